"""Operators' flows that withdraw data found bad, or accept data that was set aside."""

from typing import Literal

from sqlalchemy import Connection

from common.errors import PricegroveError
from db.engine import execute
from db.events import record_action
from flows.artifacts import publish_markdown, text
from flows.context import Context, current
from flows.refresh import refresh_market
from flows.runtime import operation, step
from ingest.batches.reports import batch_report

MARKETS_OF_KIND = {"trades": ["water"], "indicators": ["rent", "water"]}  # any other kind bears on rent


@operation("retract", "retract {what}")
def retract(what: Literal["batch", "listing", "trade"], ids: list[int], who: str, why: str) -> str:
    """Withdraw batches, listings or trades for good, then refresh each market that they bear on."""
    context = current()
    with context.engine.begin() as connection:
        _record(connection, "retract", f"{what} {', '.join(map(str, ids))}", who, why)
        kinds, outcome = step("retract", _retract, context, connection, what, ids)
        reigning = execute(connection, "select market from analytics.champions order by 1").scalars().all()
    lines = [_publish("retract", outcome)]
    for market in reigning:
        if any(market in MARKETS_OF_KIND.get(kind, ["rent"]) for kind in kinds):
            try:
                lines.append(refresh_market(market, skip_if_empty=True).sentence)
            except PricegroveError as error:
                raise PricegroveError(
                    f"{outcome} The {market} refresh that followed failed: {error}"
                ) from None
    return "\n".join(lines)


@operation("release", "release batch {batch_id}")
def release(
    batch_id: int, who: str, why: str, rows: list[int] | None = None, reason: str | None = None
) -> str:
    """Load quarantined rows though they look implausible, or accept a held batch of indicators.

    `rows` (source_row numbers) and `reason` (part of its text) narrow it to some of the batch's rows.
    """
    return _review("release", batch_id, who, why, rows or [], reason)


@operation("replay", "replay batch {batch_id}")
def replay(
    batch_id: int, who: str, why: str, rows: list[int] | None = None, reason: str | None = None
) -> str:
    """Validate quarantined rows again under today's settings, and load those that pass.

    `rows` (source_row numbers) and `reason` (part of its text) narrow it to some of the batch's rows.
    """
    return _review("replay", batch_id, who, why, rows or [], reason)


def _retract(context: Context, connection: Connection, what: str, ids: list[int]) -> tuple[set[str], str]:
    from ingest.batches.retraction import retract_batch, retract_rows

    if what != "batch":
        observations = context.observations(context.settings.declaration_for(f"{what}s").name)
        return {observations.kind}, retract_rows(connection, observations, ids)
    kinds = {batch_id: batch_report(connection, batch_id).kind for batch_id in sorted(ids, reverse=True)}
    outcomes = [
        retract_batch(connection, batch_id, kind, context.observations(market) if market else None)
        for batch_id, kind in kinds.items()
        for market in [batch_report(connection, batch_id).market]
    ]
    return set(kinds.values()), "\n".join(outcomes)


def _review(action: str, batch_id: int, who: str, why: str, rows: list[int], reason: str | None) -> str:
    from ingest.batches.quarantine import review_quarantine
    from ingest.indicators.loading import release_held

    context = current()
    chosen = [
        f"batch {batch_id}",
        *(f"row {row}" for row in rows),
        *([f"reason {reason!r}"] if reason else []),
    ]
    with context.engine.begin() as connection:
        _record(connection, action, ", ".join(chosen), who, why)
        batch = batch_report(connection, batch_id)
        if batch.market:
            observations = context.observations(batch.market)
            waive = action == "release"
            outcome = step(
                action, review_quarantine, connection, observations, batch_id, waive, rows, reason
            ).summary()
        elif batch.status != "held":
            raise PricegroveError(f"batch {batch_id} holds {batch.kind}; correct its file and import that")
        elif action == "release" and len(chosen) == 1:
            outcome = step(action, release_held, connection, batch_id)
        else:
            raise PricegroveError(f"batch {batch_id} is held as a whole; accept it with `release {batch_id}`")
    return _publish(action, outcome)


def _record(connection: Connection, action: str, target: str, who: str, why: str) -> None:
    if not (who.strip() and why.strip()):
        raise PricegroveError(f"{action} is recorded, so it needs who and why")
    record_action(connection, action, target, who, why)


def _publish(action: str, outcome: str) -> str:
    publish_markdown(action, "\n\n".join(map(text, outcome.splitlines())), f"What {action} did")
    return outcome
