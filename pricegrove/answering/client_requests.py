"""The work on a client's frame, and on the file of `predict` or the terms of `quote`, a turn at a time."""

import io
import json
from collections.abc import Generator
from datetime import date
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from click import ClickException
from pydantic import BaseModel, Field, ValidationError

from common.errors import PricegroveError
from common.read_options import ReadOptions
from db.analysts.answering import ClientRequest
from db.analysts.portfolios import portfolios
from ingest.proposals import Proposals, read_proposals
from modeling.products.loaded import LoadedChampion, earliest_day
from modeling.products.prices import predict_columns, price_terms
from operations.context import Context
from pricegrove.client import NotAnswering
from pricegrove.client.exchange import MAX_ROWS, Answer
from pricegrove.output import write_csv
from pricegrove.predictions import quote_texts, split_assumptions, write_predictions

# Far below a file's, so that nothing that is sent can take the process's memory or keep it for long.
LIMITS = {
    "max_rows": MAX_ROWS,
    "max_columns": 200,
    "max_absent_cells": 200_000,
    "max_unpacked_mb": 10,
    "max_workbook_mb": 10,
    "max_workbook_cells": 500_000,
}

# Most of a turn's time does not depend on its rows, so 2,500 take little longer than 500.
PLAIN_ROWS_A_TURN, EXPLAINED_ROWS_A_TURN = 2500, 20

Work = Generator[None, None, Answer]  # it pauses wherever another login may have a turn


class FileArguments(BaseModel):
    name: str = "the frame"
    options: ReadOptions
    explain: bool
    rows: int = Field(default=0, ge=0, le=MAX_ROWS)


def work_on(request: ClientRequest, context: Context, champion: LoadedChampion) -> Work:
    """Raises PricegroveError for the request's fault, and NotAnswering if a command should go on alone."""
    if request.kind == "frame":
        return (yield from _price_frame(request, context, champion))
    if request.kind == "page":
        return _portfolio_page(request, context)
    if request.arguments["today"] != str(date.today()):
        raise NotAnswering("the command is in another time zone")
    arguments = json.loads(request.arguments["command"])
    if request.kind == "predict":
        return (yield from _predict(FileArguments(**arguments), request.content, context, champion))
    texts = quote_texts(context, champion.market.name, **arguments, loaded=champion)
    return Answer(json.dumps(texts).encode(), [])


def _portfolio_page(request: ClientRequest, context: Context) -> Answer:
    from modeling.products.portfolio_page import portfolio_page

    wanted = request.arguments.get("portfolio_id") if isinstance(request.arguments, dict) else None
    with context.engine.connect() as connection:
        condition = "cast(portfolio_id as text) = :id and (is_shared or owner = :login)"
        found = portfolios(connection, condition, id=str(wanted), login=request.login)
    if not found:
        raise PricegroveError("there is no such portfolio that you may see")
    return Answer(portfolio_page(context.engine, found[0], context.settings.simulated).html.encode(), [])


def _price_frame(request: ClientRequest, context: Context, champion: LoadedChampion) -> Work:
    try:
        arguments = FileArguments.model_validate(request.arguments).model_copy(update={"name": "the frame"})
    except ValidationError as error:
        problem = error.errors()[0]
        raise PricegroveError(f"{'.'.join(map(str, problem['loc'][-1:]))}: {problem['msg']}") from None
    if not request.content.startswith(b'[{"'):  # analysts get no reader but that of JSON
        raise PricegroveError("the frame is not an array of JSON objects")
    asked, prices = yield from _price(arguments, request.content, context, champion)
    prices = prices.reindex(range(1, arguments.rows + 1))  # the reader leaves blank rows out
    prices.loc[~prices.index.isin(asked.terms.index), "prediction_note"] = "the row is empty"
    types = {"priced_on": "datetime64[us]", "model_id": "Int64"}
    return Answer(prices.astype(types).to_parquet(index=False), asked.notes)


def _predict(arguments: FileArguments, content: bytes, context: Context, champion: LoadedChampion) -> Work:
    text, notes = io.StringIO(), list[str]()
    try:
        priced = yield from _price(arguments, content, context, champion)
        write_predictions(champion.market.settings, [priced], partial(write_csv, text), notes.append)
    except (PricegroveError, ClickException) as error:
        # The limits here may be the only cause. If not, the command meets it too, and says more.
        raise NotAnswering(str(error)) from None
    return Answer(text.getvalue().encode(), notes)


def _read(
    name: str, options: ReadOptions, content: bytes, context: Context, champion: LoadedChampion
) -> Proposals:
    """By the reader of `predict`, and whole, so that units and date order hold for all rows."""
    own = context.settings.imports
    limits = own.model_copy(update={key: min(most, getattr(own, key)) for key, most in LIMITS.items()})
    with TemporaryDirectory() as folder:
        path = Path(folder, Path(name).name)
        path.write_bytes(content)
        chunks = list(read_proposals(context.engine, champion.market.settings, path, options, limits))
    cells, terms, problem, remark = (pd.concat(parts) for parts in list(zip(*chunks, strict=True))[:4])
    return Proposals(cells, terms, problem, remark, chunks[0].notes)


def _price(
    arguments: FileArguments, content: bytes, context: Context, champion: LoadedChampion
) -> Generator[None, None, tuple[Proposals, pd.DataFrame]]:
    """All by one champion, even if another takes over meanwhile."""
    options, assumed = split_assumptions(context, champion.market.name, arguments.options)
    asked, explain = _read(arguments.name, options, content, context, champion), arguments.explain
    today, size = date.today(), EXPLAINED_ROWS_A_TURN if explain else PLAIN_ROWS_A_TURN
    pricer, parts = champion.pricer(earliest_day(champion.market, asked, today)), []
    response = pricer.response(assumed)
    for start in range(0, len(asked.terms), size):
        if start:
            yield
        cells, terms, problem, remark = (part.iloc[start : start + size] for part in asked[:4])
        some = Proposals(cells, terms, problem, remark, [])
        parts.append(price_terms(pricer, champion.presentation, some, today, explain, response))
    return asked, predict_columns(champion.presentation, champion.areas_of, asked, pd.concat(parts))
