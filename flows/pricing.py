"""Proposals as ingest reads them, priced by a model: what `predict`, `quote` and requests share."""

from collections.abc import Iterator
from datetime import date
from pathlib import Path
from textwrap import shorten
from typing import Any

import pandas as pd

from common.errors import PricegroveError
from common.read_options import ReadOptions
from db.engine import execute
from db.frames import copy_frame, read_frame
from flows.context import Context
from ingest.proposals import Proposals, parse_proposals, read_proposals
from modeling.products.prices import as_published, price_terms, price_unit
from modeling.products.quotes import Quote, explain
from modeling.products.serving import champion_pricer
from modeling.products.snapshots import open_snapshot

DECLINED = "declined: "
REQUESTS_AT_ONCE = 50_000
REQUEST_TERMS = {
    "rent": "priced_on as posted_on, lat, lon, sqft, bedrooms, bathrooms",
    "water": """priced_on as traded_on, region, direction, duration_years, quantity, committed_quantity,
                attributes""",
}
ANSWER_COLUMNS = {
    "predicted": "predicted",
    "low": "predicted_low",
    "high": "predicted_high",
    "total": "predicted_total",
    "out_of_range": "out_of_range",
    "support": "support",
    "note": "note",
    "model_id": "model_id",
}


def price_file(
    context: Context, market_name: str, path: Path, options: ReadOptions, snapshot: str | None = None
) -> Iterator[tuple[Proposals, pd.DataFrame]]:
    """Each chunk of the file with its prediction columns. No date means today, or the snapshot's day."""
    engine, market, trades = context.engine, context.market(market_name), context.settings.trades
    if snapshot is None:
        pricer, day = champion_pricer(engine, market), date.today()
    else:
        frozen = open_snapshot(engine, snapshot, market)
        pricer, day = frozen.pricer, frozen.taken_on
        trades = trades.model_copy(update={"discount_rate": frozen.discount_rate})
    with engine.connect() as connection:
        unit = price_unit(connection) if market_name == "water" else None
    declaration = context.settings.declaration(market_name).model_copy(update={"trades": trades})
    for chunk in read_proposals(engine, declaration, path, options, context.settings.imports):
        prices = price_terms(pricer, market, chunk.terms, chunk.problem, day)
        yield chunk, as_published(prices, chunk.terms, unit)


def answer_requests(context: Context, market_name: str) -> int:
    """Price the market's waiting requests, or say on each why not. With no champion yet, they wait."""
    engine, market = context.engine, context.market(market_name)
    pricer, answered, today = None, 0, date.today()
    while True:
        with engine.connect() as connection:
            waiting = read_frame(
                connection,
                f"""select request_id, {REQUEST_TERMS[market_name]} from analytics.requests
                    where market = :market and answered_at is null
                      and market in (select market from analytics.champions)
                    order by request_id limit {REQUESTS_AT_ONCE}""",
                market=market_name,
            ).set_index("request_id")
        if waiting.empty:
            return answered
        pricer = pricer or champion_pricer(engine, market)
        asked = _parse(context, market_name, waiting)
        prices = price_terms(pricer, market, asked.terms, asked.problem, today)
        answers = prices.reindex(columns=list(ANSWER_COLUMNS)).rename(columns=ANSWER_COLUMNS)
        columns = ", ".join(answers.columns)
        with engine.begin() as connection:
            execute(
                connection,
                f"""create temporary table answers on commit drop
                    as select request_id, {columns} from analytics.requests with no data""",
            )
            copy_frame(connection, "answers", answers.assign(request_id=waiting.index))
            execute(
                connection,
                f"""update analytics.requests r
                    set ({columns}, answered_at) = ({", ".join(f"a.{c}" for c in answers.columns)}, now()),
                        priced_on = coalesce(r.priced_on, :today)
                    from answers a where a.request_id = r.request_id and r.answered_at is null""",
                today=today,
            )
        answered += len(waiting)


def make_quote(context: Context, market_name: str, terms: dict[str, Any]) -> Quote:
    engine, market = context.engine, context.market(market_name)
    pricer = champion_pricer(engine, market)
    asked = _parse(context, market_name, pd.DataFrame([terms]))
    prices = price_terms(pricer, market, asked.terms, asked.problem, date.today())
    if prices["predicted"].isna().all():
        reason = prices["note"].iloc[0]
        if reason.startswith(DECLINED):
            reason = f"{reason.removeprefix(DECLINED)}; {_quoted_kinds(context)}"
        raise PricegroveError(f"no quote: {reason}")
    with engine.connect() as connection:
        return explain(connection, market, asked.terms, prices)


def _parse(context: Context, market_name: str, terms: pd.DataFrame) -> Proposals:
    return parse_proposals(context.engine, context.settings.declaration(market_name), terms)


def _quoted_kinds(context: Context) -> str:
    """The terms that trades really have, since a decline is most often a term left out or misspelt."""
    with context.engine.connect() as connection:
        known = execute(
            connection,
            """select key, string_agg(distinct value, ' | ')
               from analytics.water_quotes,
                    jsonb_build_object('region', region, 'direction', direction) fixed,
                    jsonb_each_text(attributes || fixed)
               where value is not null group by key order by key""",
        )
        return "the trades have " + ", ".join(f"{term}: {shorten(values, 150)}" for term, values in known)
