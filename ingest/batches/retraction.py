"""Withdrawing a batch or a row found bad. The rows stay in their table, marked, so that it lasts."""

from collections.abc import Sequence

from sqlalchemy import Connection

from common.errors import PricegroveError
from db.engine import execute, lock
from ingest.batches.replacement import successor
from ingest.batches.rows import NEW_REVISION, ObservationTable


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


def retract_batch(
    connection: Connection, batch_id: int, kind: str, observations: ObservationTable | None
) -> str:
    """Data other than listings and trades needs no more: it is read only from batches that are loaded."""
    lock(connection, kind)
    marked = execute(
        connection,
        """update core.batches set status = 'retracted', retracted_at = now()
           where batch_id = :batch_id and status <> 'retracted'""",
        batch_id=batch_id,
    )
    if not marked.rowcount:
        raise PricegroveError(f"batch {batch_id} is already retracted")
    if observations is None:
        return f"Retracted batch {batch_id} of {kind}."
    observations.forget(connection, batch_id)
    if later := successor(connection, batch_id):
        kept = execute(
            connection,
            f"""update core.{kind} set batch_id = :later, source_row = null
                where batch_id = :batch_id and not retracted""",
            later=later,
            batch_id=batch_id,
        ).rowcount
        return (
            f"Retracted batch {batch_id}. Its correction, batch {later}, confirms {kept:,} rows, which stay."
        )

    restored = _undo_changes(connection, observations, batch_id)
    withdrawn = execute(
        connection,
        f"""update core.{kind} set retracted = true, retraction = 'batch', {NEW_REVISION}
            where not retracted and batch_id in (
                select batch_id from core.batches where status = 'retracted' and market = :market
            )
            returning {observations.key}""",
        market=observations.market,
    )
    keys = list(withdrawn.scalars())
    observations.after_change(connection, sorted({*keys, *restored}))
    returned = len(set(restored) - set(keys))
    return f"Retracted batch {batch_id}: {len(keys):,} {kind} withdrawn, {returned:,} restored."


def _undo_changes(connection: Connection, observations: ObservationTable, batch_id: int) -> list[int]:
    """Return rows that the batch changed to their last version from a batch that stands."""
    table = f"core.{observations.kind}"
    columns = ("batch_id", "source_row", "retracted", "retraction", *observations.columns)
    restored = execute(
        connection,
        f"""with undone as (
                select distinct on (row_id) row_id, before from core.row_versions v
                where kind = :kind
                  and row_id in (select row_id from core.row_versions where batch_id = :batch_id)
                  and not exists (
                      select from core.row_versions since join core.batches b using (batch_id)
                      where (since.kind, since.row_id) = (v.kind, v.row_id)
                        and since.version_id >= v.version_id and b.status <> 'retracted'
                  )
                order by row_id, version_id
            )
            update {table} t set {", ".join(f"{name} = was.{name}" for name in columns)}, {NEW_REVISION}
            from undone, jsonb_populate_record(null::{table}, before) was
            where t.{observations.key} = row_id and t.retraction is distinct from 'row'
            returning row_id""",
        kind=observations.kind,
        batch_id=batch_id,
    )
    return list(restored.scalars())
