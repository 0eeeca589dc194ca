"""Answers to the rows that analysts insert into analytics.requests."""

import logging
from collections.abc import Callable
from datetime import date

import pandas as pd
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import OperationalError

from db.engine import execute
from db.frames import copy_frame, read_frame
from db.requests import TERM_COLUMNS
from modeling.markets.families import presentation_of
from modeling.markets.market import Market
from modeling.products.prices import Proposals, joined_notes, price_terms
from modeling.products.serving import champion_pricer

log = logging.getLogger(__name__)

REQUESTS_AT_ONCE = 50_000
REQUESTS_A_REFRESH = 500_000
MAX_FAILED_ATTEMPTS = 200
MAX_NOTE_LENGTH = 1_000
ANSWER_COLUMNS = {
    "predicted": "predicted",
    "low": "predicted_low",
    "high": "predicted_high",
    "total": "predicted_total",
    "out_of_range": "out_of_range",
    "support": "support",
    "note": "note",
    "model_id": "model_id",
    "currency": "currency",
}

# Logins take turns, so that one with a million requests does not keep the others waiting.
WAITING = """
    select request_id from analytics.requests
    where market = :market and answered_at is null and market in (select market from analytics.champions)
    order by row_number() over (partition by requested_by order by request_id), request_id limit :most"""


def answer_requests(engine: Engine, market: Market, parse: Callable[[pd.DataFrame], Proposals]) -> int:
    """Price the market's waiting requests, or say on each why not. With no champion yet, they wait."""
    with engine.connect() as connection:
        ids = execute(connection, WAITING, market=market.name, most=REQUESTS_A_REFRESH).scalars().all()
        if not ids:
            return 0
        presentation = presentation_of(connection, market)
    pricer, today, answered = champion_pricer(engine, market), date.today(), 0

    def price(requests: pd.DataFrame) -> pd.DataFrame:
        prices = price_terms(pricer, presentation, parse(requests.drop(columns="unused")), today)
        note = joined_notes(prices["note"], requests["unused"]).str[:MAX_NOTE_LENGTH]
        return prices.assign(note=note, currency=presentation.units.currency)

    for start in range(0, len(ids), REQUESTS_AT_ONCE):
        with engine.connect() as connection:
            waiting = _read_terms(connection, market, list(ids[start : start + REQUESTS_AT_ONCE]))
        for prices in _isolating_failures(price, waiting):
            with engine.begin() as connection:
                _store_answers(connection, prices, today)
            answered += len(prices)
    return answered


def _read_terms(connection: Connection, market: Market, ids: list[int]) -> pd.DataFrame:
    """The market's own terms, and in `unused` a note on any term of another family that was given."""
    own = [field.name for field in market.settings.terms]
    others = ", ".join(f"case when {c} is not null then '{c}' end" for c in TERM_COLUMNS if c not in own)
    sql = f"""select request_id, priced_on as {market.date_field}, {", ".join(own)}, attributes,
                     nullif(concat_ws(', ', {others}), '') || ' had no effect in this market' as unused
              from analytics.requests where request_id = any (:ids) order by request_id"""
    return read_frame(connection, sql, ids=ids).set_index("request_id")


def _isolating_failures(
    price: Callable[[pd.DataFrame], pd.DataFrame], requests: pd.DataFrame
) -> list[pd.DataFrame]:
    """Analysts write the terms, and none may fail a refresh: a part that raises is halved until the cause
    stands alone. After too many attempts, what is left waits for the next refresh."""
    parts, answers, failures = [requests], [], 0
    while parts and failures < MAX_FAILED_ATTEMPTS:
        part = parts.pop()
        try:
            answers.append(price(part))
        except OperationalError:
            raise  # the database's trouble, not the request's
        except Exception as error:
            failures += 1
            if len(part) > 1:
                parts += [part.iloc[len(part) // 2 :], part.iloc[: len(part) // 2]]
                continue
            note = f"could not be priced: {error}"[:MAX_NOTE_LENGTH]
            log.warning("Request %s %s", part.index[0], note)
            answers.append(pd.DataFrame({"note": note}, part.index))
    return answers


def _store_answers(connection: Connection, prices: pd.DataFrame, today: date) -> None:
    answers = prices.filter(list(ANSWER_COLUMNS)).rename(columns=ANSWER_COLUMNS)
    columns = ", ".join(answers.columns)
    execute(
        connection,
        f"""create temporary table answers on commit drop
            as select request_id, {columns} from analytics.requests with no data""",
    )
    copy_frame(connection, "answers", answers.assign(request_id=prices.index))
    execute(
        connection,
        f"""update analytics.requests r
            set ({columns}, answered_at) = ({", ".join(f"a.{c}" for c in answers.columns)}, now()),
                priced_on = coalesce(r.priced_on, :today)
            from answers a where a.request_id = r.request_id and r.answered_at is null""",
        today=today,
    )
