"""Who is champion, and the record of every decision."""

from dataclasses import dataclass
from datetime import date

from sqlalchemy import Connection

from db.engine import execute, lock
from db.errors import PricegroveError
from db.events import announce
from modeling.gate import Verdict


@dataclass(frozen=True)
class Reign:
    reign_id: int
    model_id: int
    restores_to: int | None
    tainted: bool


_REIGN = """select reign_id, model_id, restores_to, tainted
            from core.reigns r join analytics.models using (model_id)"""


def current_reign(connection: Connection, market: str) -> Reign | None:
    row = execute(
        connection, f"{_REIGN} where r.market = :market and ended_at is null", market=market
    ).first()
    return None if row is None else Reign(*row)


def require_reign(connection: Connection, market: str) -> Reign:
    reign = current_reign(connection, market)
    if reign is None:
        raise PricegroveError(f"{market} has no champion yet; run `pricegrove refresh {market}`")
    return reign


def rollback_target(connection: Connection, reign: Reign) -> Reign | None:
    """The reign before, passing over models that trained on a retracted batch."""
    while reign.restores_to is not None:
        reign = Reign(*execute(connection, f"{_REIGN} where reign_id = :id", id=reign.restores_to).one())
        if not reign.tainted:
            return reign
    return None


def end_reign(connection: Connection, market: str, expected: Reign | None) -> None:
    """Refuses if the champion is no longer the one that the decision was about."""
    lock(connection, f"champion {market}")
    actual = current_reign(connection, market)
    if (actual and actual.reign_id) != (expected and expected.reign_id):
        raise PricegroveError(f"the {market} champion changed meanwhile, so nothing was published")
    sql = "update core.reigns set ended_at = clock_timestamp() where market = :market and ended_at is null"
    execute(connection, sql, market=market)


def crown(
    connection: Connection, market: str, model_id: int, expected: Reign | None, restores_to: int | None
) -> Reign:
    end_reign(connection, market, expected)
    execute(
        connection,
        "insert into core.reigns (market, model_id, restores_to) values (:market, :model_id, :restores_to)",
        market=market,
        model_id=model_id,
        restores_to=restores_to,
    )
    return require_reign(connection, market)


def record_decision(
    connection: Connection,
    market: str,
    decision: str,
    reason: str,
    champion_id: int | None,
    challenger_id: int | None,
    verdict: Verdict | None = None,
    holdout_from: date | None = None,
) -> None:
    execute(
        connection,
        """insert into core.promotions (
               market, decision, reason, champion_id, challenger_id, holdout_from, holdout_rows, clusters,
               champion_error, challenger_error, gain_lower_bound, undecidable)
           values (:market, :decision, :reason, :champion_id, :challenger_id, :holdout_from, :rows, :clusters,
                   :champion_error, :challenger_error, :gain_lower_bound, :undecidable)""",
        market=market,
        decision=decision,
        reason=reason,
        champion_id=champion_id,
        challenger_id=challenger_id,
        holdout_from=holdout_from,
        undecidable=verdict is not None and verdict.undecidable,
        **{
            name: getattr(verdict, name, None)
            for name in ("rows", "clusters", "champion_error", "challenger_error", "gain_lower_bound")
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
