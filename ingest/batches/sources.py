"""A file that names no source gets one by its headers: `files`, `files-2` and so on.

Headers are weak evidence, so these sources still find duplicates, retracted rows and shared ids among each
other's rows. A wrong choice then changes which rows are compared over time, and never which are loaded.
"""

import re
from dataclasses import replace

from sqlalchemy import Connection

from common.read_options import DEFAULT_SOURCE
from common.remedies import Option
from db.engine import execute, lock
from db.standing import NEW_REVISION_SAME_STANDING, screened_through
from ingest.batches.batch import Batch
from ingest.batches.rows import ObservationTable
from ingest.files.cells import keyword

UNNAMED = re.compile(rf"{DEFAULT_SOURCE}(-\d+)?")
# A provider may respell this many of its headers at once, or this share of them if that is more.
RESPELT_HEADERS, RESPELT_SHARE = 2, 1 / 3
# A file is a known provider's, whatever its headers, if over this share of its rows repeat that provider's.
REPEATED_SHARE = 0.2


def matching_scope(source: str) -> str:
    """Rows can repeat each other only if their sources have the same scope."""
    return DEFAULT_SOURCE if UNNAMED.fullmatch(source) else source


def matching_sources(connection: Connection, market: str | None, source: str) -> list[str]:
    """Return the market's sources that have the same scope as this one."""
    if not UNNAMED.fullmatch(source):
        return [source]
    sql = "select distinct source from core.batches where market = :market and rows_read > 0"
    return sorted({source, *filter(UNNAMED.fullmatch, execute(connection, sql, market=market).scalars())})


def choose_source(batch: Batch, headers: list[str]) -> bool:
    """Give the batch the source whose headers are most like these. Return whether it is a new one."""
    known = execute(
        batch.connection,
        """select source, headers from core.batches
           where market = :market and source = any (:sources) and headers is not null
           group by 1, 2 order by max(batch_id) desc""",
        market=batch.delivery.market,
        sources=matching_sources(batch.connection, batch.delivery.market, DEFAULT_SOURCE),
    ).all()
    these = set(map(keyword, headers))
    similarity: dict[str, float] = {}
    for source, theirs in known:
        those = set(map(keyword, theirs))
        fewer = min(len(these), len(those))  # Columns that were added or dropped are no difference.
        if fewer - len(these & those) <= max(RESPELT_HEADERS, RESPELT_SHARE * fewer):
            similarity[source] = max(similarity.get(source, 0.0), len(these & those) / len(these | those))
    if known:
        _set_source(batch, max(similarity, key=similarity.__getitem__) if similarity else _unused_name(batch))
    return bool(known) and not similarity


def confirm_source(batch: Batch, observations: ObservationTable, is_new: bool) -> None:
    """Check whether a new source's rows repeat an old one's after all, and note the choice."""
    why, other = "chosen by the file's headers", _unused_name(batch)
    if is_new:
        sql = f"""select source, count(*) from {observations.sightings} s
                  join core.{observations.kind} using ({observations.key})
                  where s.batch_id = :id and source <> :source group by 1 order by 2 desc"""
        found = execute(batch.connection, sql, id=batch.batch_id, source=batch.source).first()
        closest, repeats = found or (DEFAULT_SOURCE, 0)
        if repeats > REPEATED_SHARE * (batch.loaded + batch.duplicate):
            why, other = "chosen because the file repeats its rows", batch.source
            _move_rows(batch, observations, closest)
        else:
            why, other = "new, because no earlier file has such headers", closest
    overrule = f"to overrule that, import it again with {Option('source', other)}"
    batch.notes.append(f"source {batch.source}: {why}; {overrule}")


def move_batch(connection: Connection, observations: ObservationTable, batch_id: int, source: str) -> None:
    """Give a stored batch another source of the same scope. Later files with its headers will follow it."""
    lock(connection, observations.kind)
    batch = Batch.reopen(connection, batch_id)
    batch.notes = [note for note in batch.notes if not note.startswith(f"source {batch.source}: ")]
    batch.notes.append(f"source {source}: moved from {batch.source}, and no row was loaded again")
    _move_rows(batch, observations, source)
    batch.save()


def _move_rows(batch: Batch, observations: ObservationTable, source: str) -> None:
    """Move the rows, keeping their standing. Screened ones take a new revision, so summaries follow."""
    table, key = f"core.{observations.kind}", observations.key
    given = {"id": batch.batch_id, "market": observations.market, "source": source}
    execute(batch.connection, f"update {table} set source = :source where batch_id = :id", **given)
    execute(
        batch.connection,
        f"""with renewed as (
                update {table} t set {NEW_REVISION_SAME_STANDING} from {table} was
                where t.batch_id = :id and was.{key} = t.{key} and not t.retracted
                  and coalesce(t.screen_revision, t.revision) <= :screened
                returning t.{key}, was.revision as before, t.revision
            )
            update core.held_rows set released_revision = revision from renewed
            where (observation_id, market, released_revision) = ({key}, :market, before)""",
        **given,
        screened=screened_through(batch.connection, observations.market)[0],
    )
    _set_source(batch, source)


def _set_source(batch: Batch, source: str) -> None:
    batch.delivery = replace(batch.delivery, source=source)
    sql = "update core.batches set source = :source where batch_id = :id"
    execute(batch.connection, sql, source=source, id=batch.batch_id)


def _unused_name(batch: Batch) -> str:
    used = matching_sources(batch.connection, batch.delivery.market, batch.source)
    return next(name for n in range(2, len(used) + 3) if (name := f"{DEFAULT_SOURCE}-{n}") not in used)
