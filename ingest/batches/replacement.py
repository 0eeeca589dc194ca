"""A corrected sheet takes the place of an earlier one, and what changed is kept as versions."""

from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import pandas as pd
from sqlalchemy import Connection

from common.errors import PricegroveError
from common.read_options import DEFAULT_SOURCE
from db.engine import execute
from ingest.batches.batch import Batch, Delivery
from ingest.batches.matching import ids_count_rows, pair
from ingest.batches.recall import recall_duplicates
from ingest.batches.rows import ObservationTable
from ingest.batches.sightings import Sightings

CHANGES_SHOWN = 10


@dataclass(frozen=True)
class Sheet:
    """What --replace names: a whole source, or one file of a source, with its later corrections."""

    source: str
    name: str | None

    def batch_ids(self, connection: Connection, market: str | None) -> list[int]:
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
        """Only the latest version counts as a repeat: an older one may be meant to come back."""
        return execute(
            connection,
            """select batch_id from core.batches
               where batch_id = :latest and payload_sha256 = :sha256 and options = :options
                 and corrects is not null""",
            latest=max(self.batch_ids(connection, delivery.market), default=0),
            sha256=sha256,
            options=delivery.options,
        ).scalar()


def find_sheet(
    connection: Connection, observations: ObservationTable, wanted: str, source: str | None
) -> Sheet:
    loaded = execute(
        connection,
        """select distinct source, coalesce(corrects, origin) as name, origin from core.batches
           where market = :market and status in ('loaded', 'retracted')
             and source = coalesce(:source, source)""",
        market=observations.market,
        source=source,
    ).all()
    in_source = sorted({row.name for row in loaded if row.source == wanted})
    if wanted == DEFAULT_SOURCE and len(in_source) > 1:
        raise PricegroveError(
            f"source {wanted!r} is shared by several files; "
            f"give --replace the one to replace: {', '.join(in_source[:20])}"
        )
    if in_source:
        return Sheet(wanted, in_source[0] if len(in_source) == 1 else None)
    sheets = {Sheet(row.source, row.name) for row in loaded if Path(wanted).name in (row.name, row.origin)}
    if not sheets:
        raise PricegroveError(
            f"no source or file named {wanted!r} has brought {observations.kind}; see analytics.batches"
        )
    if len(sheets) > 1:
        raise PricegroveError(f"more than one sheet is named {wanted!r}; say whose with --source")
    return sheets.pop()


def successor(connection: Connection, batch_id: int) -> int | None:
    """The corrected sheet that now stands in this batch's place."""
    sql = "select max(batch_id) from core.batches where status = 'loaded' and :batch_id = any (replaces)"
    return execute(connection, sql, batch_id=batch_id).scalar()


def replace_sheet(batch: Batch, observations: ObservationTable, sheet: Sheet, rows: pd.DataFrame) -> None:
    """End the sheet's sightings and record `rows` in their place. A corrected row keeps its key."""
    if rows.empty:
        raise PricegroveError("no row of the corrected sheet is usable, so nothing was replaced")
    connection = batch.connection
    replaced = [
        other for other in sheet.batch_ids(connection, observations.market) if other != batch.batch_id
    ]
    caveats = recall_duplicates(connection, observations, batch.source, replaced)
    # With those that they replaced in turn, which must not return if one between is retracted.
    replaced = execute(
        connection,
        """update core.batches set corrects = coalesce(:name, origin), replaces = array(
               select distinct unnest(replaces || batch_id) from core.batches
               where batch_id = any (:old) order by 1
           )
           where batch_id = :new returning replaces""",
        name=sheet.name,
        old=replaced,
        new=batch.batch_id,
    ).scalar_one()

    def succession(unmatched: pd.DataFrame, vacant: pd.DataFrame) -> pd.Series:
        numbered = ids_count_rows(rows["source_id"])
        return _partners(observations, unmatched, vacant[~vacant["retracted"]], numbered)

    sightings = Sightings(connection, observations, batch.source)
    had = sightings.replace_batches(replaced, by=batch.batch_id)
    has = sightings.add(batch, rows, succession)
    sightings.match_again(sightings.changing().difference(has))
    settled = sightings.settle(batch, "corrected")

    batch.notes.append(
        f"replaces {sheet.name or sheet.source}: {len(settled.revised):,} corrected, "
        f"{len(settled.withdrawn):,} withdrawn, {batch.loaded:,} added, "
        f"{len(had.intersection(has).difference(settled.revised)):,} unchanged"
    )
    if kept := len(had.difference(has).difference(settled.withdrawn)):
        batch.notes.append(f"rows that it no longer has, but that stay because other files do: {kept:,}")
    batch.notes += _describe_changes(batch, observations) + caveats


def _partners(
    observations: ObservationTable, incoming: pd.DataFrame, stored: pd.DataFrame, numbered: bool
) -> pd.Series:
    """The stored row that each incoming one stands for, by the surest evidence first."""
    new, old = observations.comparable(incoming), observations.comparable(stored)
    content = list(observations.content)
    # The two dates move together, so they count as one difference.
    others = [name for name in content if name != "known_on"]
    all_but_one = [list(keys) for keys in combinations(others, len(others) - 1)]
    weak_ids = numbered or new["source_id"].isna().all()
    passes = [
        list(observations.columns),
        ["source_id", *content],
        *([[name for name in observations.columns if name != "source_id"], content] if weak_ids else []),
        *(["source_id", *keys] for keys in all_but_one),
    ]
    found = []
    for keys in [*passes, *(all_but_one if weak_ids else []), ["source_id"]]:
        candidates = new
        if keys == ["source_id"]:  # alone, an id must be there and belong to one row
            candidates = new[~incoming["source_id"].duplicated(keep=False)[new.index]].dropna(
                subset="source_id"
            )
        found.append(pair(candidates, old, keys))
        new, old = new.drop(index=found[-1].index), old.drop(index=found[-1].to_numpy())
    return pd.concat(found).sort_index()


def _describe_changes(batch: Batch, observations: ObservationTable) -> list[str]:
    versions = execute(
        batch.connection,
        """select row_id, change, differences, before from analytics.row_versions
           where batch_id = :batch_id order by version_id limit :shown""",
        batch_id=batch.batch_id,
        shown=CHANGES_SHOWN,
    )
    lines = []
    for row in versions:
        if row.change == "withdrawn":
            details = [f"was row {row.before['source_row']} of batch {row.before['batch_id']}"]
        else:
            details = [f"{name} {was} -> {now}" for name, (was, now) in (row.differences or {}).items()]
        lines.append(f"{observations.key} {row.row_id} {row.change}: {', '.join(details)}")
    if batch.changed > CHANGES_SHOWN:
        lines.append(f"and {batch.changed - CHANGES_SHOWN:,} more; see analytics.row_versions")
    return lines
