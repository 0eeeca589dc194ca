"""Withdraw a bad batch or row. Rows stay in their table as `retracted`, so that they cannot come back."""

from collections.abc import Sequence

from sqlalchemy import Connection

from common.errors import PricegroveError
from db.engine import execute, lock
from db.standing import NEW_REVISION
from ingest.batches.rows import ObservationTable
from ingest.batches.sightings import Sightings


def retract_rows(connection: Connection, observations: ObservationTable, keys: Sequence[int]) -> str:
    lock(connection, observations.kind)
    retracted = execute(
        connection,
        f"""update core.{observations.kind} set retracted = true, retraction = 'row', {NEW_REVISION}
            where {observations.key} = any (:keys) and market = :market and not retracted
            returning {observations.key}""",
        market=observations.market,
        keys=list(keys),
    ).scalars()
    if unknown := sorted(set(keys) - set(retracted)):
        raise PricegroveError(
            f"{observations.key} {unknown[0]} is not in analytics.{observations.kind}; nothing was retracted"
        )
    observations.after_change(connection, keys)
    return f"Retracted {len(set(keys)):,} of the {observations.kind}."


def retract_values(connection: Connection, observations: ObservationTable, keys: Sequence[int]) -> str:
    """Withdraw these rows' prices. Unlike `retract_rows`, this lets corrected versions be imported."""
    lock(connection, observations.kind)
    by_source = execute(
        connection,
        f"""select source, array_agg({observations.key}) from core.{observations.kind}
            where {observations.key} = any (:keys) and market = :market and not retracted group by 1""",
        market=observations.market,
        keys=list(keys),
    ).all()
    for source, own in by_source:
        sightings = Sightings(connection, observations, source)
        sightings.retract_prices(own)
        sightings.settle()
    count = sum(len(own) for _, own in by_source)
    return f"Retracted {count:,} of the {observations.kind}. Corrected ones can be imported."


def retract_batch(
    connection: Connection, batch_id: int, kind: str, observations: ObservationTable | None
) -> str:
    """Retract a batch. Without `observations` its status is enough, as only loaded batches are read."""
    lock(connection, kind)
    sql = "select source from core.batches where batch_id = :id and status <> 'retracted'"
    source = execute(connection, sql, id=batch_id).scalar()
    if source is None:
        raise PricegroveError(f"batch {batch_id} is already retracted")
    sql = "update core.batches set status = 'retracted', retracted_at = now() where batch_id = :id"
    execute(connection, sql, id=batch_id)
    if observations is None:
        return f"Retracted batch {batch_id} of {kind}."

    sightings = Sightings(connection, observations, source)
    sightings.follow_retraction(batch_id)
    settled = sightings.settle()
    restored = len(settled.revised) + len(settled.returned)
    lines = [
        f"Retracted batch {batch_id}: {len(settled.withdrawn):,} {kind} withdrawn, {restored:,} restored."
    ]
    if kept := _rows_kept(connection, observations, batch_id):
        lines.append(f"Rows that stay, because other batches have them too: {kept:,}.")
    return "\n".join(lines)


def _rows_kept(connection: Connection, observations: ObservationTable, batch_id: int) -> int:
    return execute(
        connection,
        f"""select count(distinct {observations.key})
            from {observations.sightings} s join core.{observations.kind} t using ({observations.key})
            where s.batch_id = :id and not t.retracted""",
        id=batch_id,
    ).scalar_one()
