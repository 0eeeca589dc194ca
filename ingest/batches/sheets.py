"""Find the batches that a corrected sheet replaces, as `--replace` or `--replace-batch` names them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from sqlalchemy import Connection

from common.errors import PricegroveError
from common.read_options import DEFAULT_SOURCE
from db.engine import execute
from db.frames import read_frame
from ingest.batches.batch import Batch, Delivery
from ingest.batches.rows import ObservationTable
from ingest.batches.sources import matching_scope

BATCHES_LISTED = 20


@dataclass(frozen=True)
class Sheet:
    """A sheet is what a correction replaces: a whole source, one file with its corrections, or one batch."""

    source: str
    name: str | None
    batch_id: int | None = None

    def __str__(self) -> str:
        return f"batch {self.batch_id} ({self.name})" if self.batch_id else self.name or self.source

    def batch_ids(self, connection: Connection, market: str | None) -> list[int]:
        if self.batch_id:
            return [self.batch_id]
        found = execute(
            connection,
            """select batch_id from core.batches
               where (market, source, status) = (:market, :source, 'loaded')
                 and coalesce(corrects, origin) = coalesce(:name, corrects, origin) order by 1""",
            market=market,
            **vars(self),
        )
        return list(found.scalars())

    def repeated_by(self, connection: Connection, delivery: Delivery, sha256: str) -> int | None:
        """Find the batch that this repeats. Only the latest counts, as an older one may be wanted back."""
        latest = max(self.batch_ids(connection, delivery.market), default=0)
        return execute(
            connection,
            """select batch_id from core.batches
               where batch_id = :latest and payload_sha256 = :sha256 and options = :options
                 and corrects is not null and status = 'loaded'""",
            latest=successor(connection, latest) or latest,
            sha256=sha256,
            options=delivery.options,
        ).scalar()


def successor(connection: Connection, batch_id: int) -> int | None:
    """Find the correction that has replaced this batch, if any has."""
    sql = "select max(batch_id) from core.batches where status = 'loaded' and :batch_id = any (replaces)"
    return execute(connection, sql, batch_id=batch_id).scalar()


def find_sheet(
    connection: Connection, observations: ObservationTable, wanted: str | int, source: str | None
) -> Sheet:
    """Find the sheet that `wanted` means, which is the name of a source or a file, or a batch's number."""
    if isinstance(wanted, int):
        return _find_batch(connection, observations, wanted, source)
    loaded = execute(
        connection,
        """select distinct source, coalesce(corrects, origin) as name, origin from core.batches
           where market = :market and status in ('loaded', 'retracted')
             and source = coalesce(:source, source)""",
        market=observations.market,
        source=source,
    ).all()
    in_source = sorted({row.name for row in loaded if row.source == wanted})
    if matching_scope(wanted) == DEFAULT_SOURCE and len(in_source) > 1:
        raise PricegroveError(
            f"source {wanted!r} is shared by several files ({', '.join(in_source[:BATCHES_LISTED])}); "
            "give --replace-batch the number of the one to replace, from analytics.batches"
        )
    if in_source:
        return Sheet(wanted, in_source[0] if len(in_source) == 1 else None)
    sheets = {Sheet(row.source, row.name) for row in loaded if Path(wanted).name in (row.name, row.origin)}
    if not sheets:
        raise PricegroveError(
            f"no source or file named {wanted!r} has brought {observations.kind}; "
            "give --replace-batch a number from analytics.batches"
        )
    if len(sheets) > 1:
        raise PricegroveError(
            f"more than one sheet is named {wanted!r}; say whose with --source, "
            "or give --replace-batch a number from analytics.batches"
        )
    return sheets.pop()


def check_not_superseded(connection: Connection, batch_id: int) -> None:
    """Refuse to replace a batch if another has taken its place, since both sheets would then count."""
    if later := successor(connection, batch_id):
        raise PricegroveError(f"batch {batch_id} was replaced by batch {later}; give --replace-batch {later}")
    sql = """select max(b.batch_id) from core.batches b, core.batches given
             where given.batch_id = :id and given.status = 'retracted'
               and b.batch_id = any (given.replaces) and b.status = 'loaded'"""
    if restored := execute(connection, sql, id=batch_id).scalar():
        standing = successor(connection, restored) or restored
        raise PricegroveError(
            f"batch {batch_id} is retracted, and batch {standing} stands in its place; "
            f"give --replace-batch {standing}"
        )


def check_no_period_is_lost(batch: Batch, observations: ObservationTable, sheet: Sheet) -> None:
    """Refuse a name that stands for batches of different periods, if the new file leaves one of them out.

    It is called once the file's sightings are recorded. Retracted and failed batches count too. The file may
    be meant to replace one of those, and would then wipe out the only loaded batch of that name.
    """
    connection, day = batch.connection, observations.date_column
    named = read_frame(
        connection,
        f"""with named as (
                select batch_id, origin, status, rows_read, replaces from core.batches
                where (market, source) = (:market, :source) and batch_id <> :new
                  and coalesce(corrects, origin) = coalesce(:name, corrects, origin)
            )
            select batch_id, origin, status, rows_read, first_on, last_on from named n
            left join (select batch_id, min({day}) as first_on, max({day}) as last_on
                       from {observations.sightings} where batch_id in (select batch_id from named)
                       group by 1) periods using (batch_id)
            where batch_id not in (select unnest(replaces) from named where status = 'loaded')
              and case status
                  when 'retracted' then replaces is null
                  when 'failed' then batch_id > (select max(batch_id) from named where status = 'loaded')
                  else true end
            order by 1""",
        market=observations.market,
        source=sheet.source,
        name=sheet.name,
        new=batch.batch_id,
    )
    if len(named[["first_on", "last_on"]].drop_duplicates()) < 2:
        return
    if not _leaves_out_a_batch(batch, observations, named["batch_id"][named["status"] == "loaded"].tolist()):
        return
    listed = list(map(_describe, named.itertuples()))
    earlier = [f"{len(listed) - BATCHES_LISTED:,} earlier ones"] if len(listed) > BATCHES_LISTED else []
    raise PricegroveError(
        f"{str(sheet)!r} stands for batches of different periods, so nothing was replaced: "
        f"{', '.join(earlier + listed[-BATCHES_LISTED:])}; name the one to replace with --replace-batch N"
    )


def _describe(batch: Any) -> str:
    facts = [batch.origin]
    if pd.notna(batch.first_on):
        facts += [f"{batch.rows_read:,} rows", f"{batch.first_on:%Y-%m-%d} to {batch.last_on:%Y-%m-%d}"]
    if batch.status != "loaded":
        facts.append(batch.status)
    return f"batch {batch.batch_id} ({', '.join(facts)})"


def _leaves_out_a_batch(batch: Batch, observations: ObservationTable, batch_ids: list[int]) -> bool:
    """Tell whether the new file lacks most rows of its closest batch, or most that another batch adds."""
    key, day = observations.key, observations.date_column
    sightings = read_frame(
        batch.connection,
        f"""select distinct batch_id, {key} as key, {day} as day from {observations.sightings}
            where batch_id = any (:batch_ids) and not retracted""",
        batch_ids=[*batch_ids, batch.batch_id],
    )
    is_new, rows = (
        sightings["batch_id"] == batch.batch_id,
        pd.MultiIndex.from_frame(sightings[["key", "day"]]),
    )
    seen = sightings.assign(is_kept=rows.isin(rows[is_new]))[~is_new]
    if seen.empty:
        return False
    is_closest = seen["batch_id"] == seen.groupby("batch_id")["is_kept"].sum().idxmax()
    own = seen[is_closest | ~seen["key"].isin(seen["key"][is_closest])]
    return bool((own.groupby("batch_id")["is_kept"].mean() < 0.5).any())


def _find_batch(
    connection: Connection, observations: ObservationTable, batch_id: int, source: str | None
) -> Sheet:
    sql = """select kind, market, source, status, coalesce(corrects, origin) as name from core.batches
             where batch_id = :id"""
    found = execute(connection, sql, id=batch_id).first()
    if found is None:
        raise PricegroveError(f"there is no batch {batch_id}; see analytics.batches")
    if found.kind != observations.kind:
        raise PricegroveError(f"batch {batch_id} holds {found.kind}, not {observations.kind}")
    if found.market != observations.market:
        raise PricegroveError(f"batch {batch_id} is of another market; give --market {found.market}")
    if source not in (None, found.source):
        raise PricegroveError(f"batch {batch_id} is of the source {found.source!r}; leave out --source")
    if found.status == "failed":
        raise PricegroveError(f"batch {batch_id} loaded nothing; import the file without --replace-batch")
    return Sheet(found.source, found.name, batch_id)
