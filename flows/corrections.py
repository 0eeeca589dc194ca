"""Operators' flows that withdraw data found bad, or accept data that was set aside."""

from typing import Literal

from sqlalchemy import Connection

from common.errors import PricegroveError
from common.markets.dwellings import Dwellings
from common.remedies import Command
from common.words import first_few
from db.engine import exclusive, execute
from db.journal.events import record_action, require_reason
from db.journal.run_changes import note_change
from flows.refresh import refresh_market
from flows.runtime import operation, step, tell
from ingest.batches.reports import batch_report
from operations.context import Context, current

_DONE = {
    "retract": "retracted",
    "release": "released",
    "replay": "replayed",
    "write off": "wrote off",
    "forget": "forgot",
}


@operation("retract", "retract")
def retract(
    what: Literal["batch", "listing", "trade", "hold"] | None = None,
    ids: list[int] | None = None,
    who: str = "",
    why: str = "",
    holds: list[int] | None = None,
    batches: list[int] | None = None,
    listings: list[int] | None = None,
    trades: list[int] | None = None,
) -> str:
    """Withdraw the rows of holds, whole batches, or single listings or trades for good, and refresh."""
    named = [(what, ids), ("hold", holds), ("batch", batches), ("listing", listings), ("trade", trades)]
    chosen = [(kind, numbers) for kind, numbers in named if kind and numbers]
    if len(chosen) != 1:
        raise PricegroveError(
            "choose holds, batches, listings or trades to retract, and only one of the four"
        )
    context, (kind, numbers) = current(), chosen[0]
    with context.engine.begin() as connection:
        _record(connection, "retract", f"{kind} {', '.join(map(str, numbers))}", who, why)
        markets, outcome = step("retract", _retract, context, connection, kind, numbers)
        sql = "select market from analytics.champions union select market from analytics.holds"
        markets &= set(execute(connection, sql).scalars())
    return _then_refresh(tell("retract", "What retract did", outcome), markets)


@operation("release hold", "release hold {hold_id}")
def release_hold(hold_id: int, who: str, why: str) -> str:
    """Accept the rows of a hold as true, and publish them. The same move is then not held again."""
    from modeling.lifecycle.holds import open_hold, release_rows

    context = current()
    with context.engine.connect() as connection:
        market = context.market(open_hold(connection, hold_id)[0])
    with exclusive(context.engine, f"refresh {market.name}"), context.engine.begin() as connection:
        _record(connection, "release", f"hold {hold_id}", who, why)
        count = release_rows(connection, market, hold_id=hold_id)
    outcome = f"Released hold {hold_id}: {count:,} {market.observations}."
    return _then_refresh(tell("release", "What release did", outcome), {market.name})


@operation("release", "release batch {batch_id}")
def release(
    batch_id: int, who: str, why: str, rows: list[int] | None = None, reason: str | None = None
) -> str:
    """Accept what is held or in doubt of a batch or, if nothing is, load its implausible quarantined rows.

    `rows` (source_row numbers) and `reason` (part of a quarantine's text) narrow it to some of its rows.
    """
    from modeling.lifecycle.failed_checks import release_questioned
    from modeling.lifecycle.holds import release_rows

    context = current()
    with context.engine.connect() as connection:
        name = batch_report(connection, batch_id).market
    if name and not reason:
        market, outcomes = context.market(name), []
        with exclusive(context.engine, f"refresh {name}"), context.engine.begin() as connection:
            if count := release_rows(connection, market, batch_id=batch_id, source_rows=rows or []):
                _record(connection, "release", f"held rows of batch {batch_id}", who, why)
                outcomes.append(f"Released {count:,} held {market.observations} of batch {batch_id}.")
            if not rows and (settled := release_questioned(connection, name, batch_id)):
                batches = f"batch{'es' * (len(settled) > 1)} {', '.join(map(str, settled))}"
                _record(connection, "release", f"failed checks of {batches}", who, why)
                outcomes.append(f"The failed checks of {batches} no longer put figures in doubt.")
        if outcomes:
            return _then_refresh(tell("release", "What release did", " ".join(outcomes)), {name})
    return _review("release", batch_id, who, why, rows or [], reason)


@operation("replay", "replay batch {batch_id}")
def replay(
    batch_id: int, who: str, why: str, rows: list[int] | None = None, reason: str | None = None
) -> str:
    """Validate quarantined rows again under today's settings, and load those that pass.

    `rows` (source_row numbers) and `reason` (part of its text) narrow it to some of the batch's rows.
    """
    return _review("replay", batch_id, who, why, rows or [], reason)


@operation("write off", "write off {source} in {market}")
def write_off(market: str, source: str, who: str, why: str, part: str | None = None) -> str:
    """Say that rows which are missing from a source will never come, and publish the figures without them."""
    from modeling.lifecycle import deliveries

    context = current()
    with exclusive(context.engine, f"refresh {market}"), context.engine.begin() as connection:
        _record(connection, "write off", ", ".join(filter(None, [market, source, part])), who, why)
        gaps = deliveries.write_off(connection, market, source, part)
    outcome = f"Written off for {source}: {'; '.join(gaps)}."
    return _then_refresh(tell("write off", "What writing off did", outcome), {market})


@operation("forget attribute", "forget {attribute} in {market}")
def forget_attribute(market: str, attribute: str, who: str, why: str) -> str:
    """Take an attribute out of a market's listings and later files, and publish prices made without it."""
    from ingest.listings import forgetting

    context = current()
    declaration = context.settings.declaration(market)
    if not isinstance(declaration, Dwellings):
        raise PricegroveError(f"{market} has no listings; its attributes are named in its settings")
    with exclusive(context.engine, f"refresh {market}"), context.engine.begin() as connection:
        _record(connection, "forget", f"attribute {attribute} of {market}", who, why)
        outcome = forgetting.forget_attribute(connection, declaration, attribute)
        published = {market} & set(execute(connection, "select market from analytics.champions").scalars())
    return _then_refresh(tell("forget", "What forgetting did", outcome), published)


def _retract(context: Context, connection: Connection, what: str, ids: list[int]) -> tuple[set[str], str]:
    """Returns the markets that it bears on, and what was done."""
    from ingest.batches.retraction import retract_batch, retract_rows, retract_values

    markets, outcomes, declarations = set(), [], context.settings.declarations
    if what != "batch":
        for market, keys in _rows_by_market(context, connection, what, ids).items():
            markets.add(market)
            withdraw = retract_values if what == "hold" else retract_rows
            outcomes.append(withdraw(connection, context.observations(market), keys))
        subject = f"{what.capitalize()} {first_few([str(number) for number in ids], 5)}"
        return markets, f"{subject}: " + "\n".join(outcomes)
    for batch in [batch_report(connection, batch_id) for batch_id in sorted(ids, reverse=True)]:
        observations = context.observations(batch.market) if batch.market else None
        outcomes.append(retract_batch(connection, batch.batch_id, batch.kind, observations))
        sharing = {name for name, d in declarations.items() if batch.kind in d.shared_inputs}
        markets |= {batch.market} if batch.market else sharing
    return markets, "\n".join(outcomes)


def _rows_by_market(
    context: Context, connection: Connection, what: str, ids: list[int]
) -> dict[str, list[int]]:
    from modeling.lifecycle.holds import open_hold

    found: dict[str, list[int]] = {}
    if what == "hold":
        for market, keys in (open_hold(connection, hold_id) for hold_id in ids):
            found.setdefault(market, []).extend(keys)
        return found
    usual = context.settings.declaration_for(f"{what}s")
    sql = f"select {usual.key}, market from core.{usual.observations} where {usual.key} = any (:ids)"
    market_of = dict(execute(connection, sql, ids=ids).all())
    for key in ids:
        found.setdefault(market_of.get(key, usual.name), []).append(key)
    return found


def _then_refresh(outcome: str, markets: set[str]) -> str:
    lines = [outcome]
    for market in sorted(markets):
        try:
            report = refresh_market(market, skip_if_empty=True)
        except PricegroveError as error:
            raise PricegroveError(
                f"{outcome} The {market} refresh that followed failed: ", *error.args
            ) from None
        lines += [report.sentence, *report.portfolios]
        lines += [f"Still open: {hold}" for hold in report.screening.open_holds]
    return "\n".join(lines)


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
            raise PricegroveError(
                f"batch {batch_id} is held as a whole; accept it with ", Command("release", batch_id)
            )
    return tell(action, f"What {action} did", outcome)


def _record(connection: Connection, action: str, target: str, who: str, why: str) -> None:
    require_reason(action, who, why)
    record_action(connection, action, target, who, why)
    note_change(connection, f"{_DONE[action]} {target}")
