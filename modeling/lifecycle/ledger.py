"""The ledger records who is champion, and every decision with its reason."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from sqlalchemy import Connection

from common.errors import PricegroveError
from common.remedies import Command
from db.engine import execute, insert, lock
from db.journal.events import announce
from modeling.learning.gate import Verdict


@dataclass(frozen=True)
class Championship:
    """A championship is one model's time as champion. A rollback from it leads to `restores_to`."""

    championship_id: int
    model_id: int
    restores_to: int | None


_CHAMPIONSHIP = "select championship_id, model_id, restores_to from core.championships"


def current_championship(connection: Connection, market: str) -> Championship | None:
    row = execute(
        connection, f"{_CHAMPIONSHIP} where market = :market and ended_at is null", market=market
    ).first()
    return None if row is None else Championship(*row)


def require_championship(connection: Connection, market: str) -> Championship:
    championship = current_championship(connection, market)
    if championship is None:
        raise PricegroveError(f"{market} has no champion yet; run ", Command("refresh", market))
    return championship


def describe_model(connection: Connection, model_id: int) -> str:
    """Say what kind of model it is, and how accurate."""
    sql = "select description from core.model_descriptions where model_id = :model_id"
    return str(execute(connection, sql, model_id=model_id).scalar_one())


def earlier_championships(connection: Connection, championship: Championship) -> Iterator[Championship]:
    """Yield the championships that successive rollbacks would lead to, the nearest first."""
    while championship.restores_to is not None:
        sql = f"{_CHAMPIONSHIP} where championship_id = :id"
        championship = Championship(*execute(connection, sql, id=championship.restores_to).one())
        yield championship


def end_championship(connection: Connection, market: str, expected: Championship | None) -> None:
    """End the championship, or raise if the champion is no longer the one that the decision was about."""
    lock(connection, f"champion {market}")
    actual = current_championship(connection, market)
    if (actual and actual.championship_id) != (expected and expected.championship_id):
        raise PricegroveError(f"the {market} champion changed meanwhile, so nothing was published")
    sql = """update core.championships set ended_at = clock_timestamp()
             where market = :market and ended_at is null"""
    execute(connection, sql, market=market)


def begin_championship(
    connection: Connection, market: str, model_id: int, restores_to: int | None
) -> Championship:
    insert(connection, "core.championships", market=market, model_id=model_id, restores_to=restores_to)
    return require_championship(connection, market)


def record_decision(
    connection: Connection,
    market: str,
    decision: str,
    reason: str,
    champion_id: int | None,
    challenger_id: int | None,
    verdict: Verdict | None,
    holdout_from: date | None,
) -> None:
    insert(
        connection,
        "core.promotions",
        market=market,
        decision=decision,
        reason=reason,
        champion_id=champion_id,
        challenger_id=challenger_id,
        holdout_from=holdout_from,
        holdout_rows=verdict and verdict.rows,
        undecidable=verdict is not None and verdict.undecidable,
        **{
            name: getattr(verdict, name, None)
            for name in ("clusters", "champion_error", "challenger_error", "gain_lower_bound")
        },
    )
    if decision != "kept":
        kind = "promotion" if decision == "promoted" else "rollback"
        champion = f"model {challenger_id} is now champion" if challenger_id else "there is now no champion"
        announce(connection, kind, f"{market}: {champion}: {reason}")


def undecidable_in_a_row(connection: Connection, market: str, count: int) -> bool:
    latest = execute(
        connection,
        """select undecidable from core.promotions where market = :market and holdout_rows is not null
           order by promotion_id desc limit :count""",
        market=market,
        count=count,
    )
    return latest.scalars().all() == [True] * count
