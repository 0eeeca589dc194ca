"""Batches loaded before sightings were kept only counted their duplicates. The archive says which they were.

They are read again when it first matters: as an earlier batch of their source is retracted or replaced.
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from sqlalchemy import Connection

from common.errors import PricegroveError
from common.read_options import ReadOptions
from db.archive import load_bytes
from db.engine import execute
from ingest.batches.batch import Batch
from ingest.batches.rows import ObservationTable
from ingest.batches.sightings import Sightings
from ingest.batches.validation import validate
from ingest.files.layout import Layout


def recall_duplicates(
    connection: Connection, observations: ObservationTable, source: str, leaving: Sequence[int]
) -> list[str]:
    """Record the duplicates of batches after those `leaving`. Returns a line for each that cannot be read."""
    later = execute(
        connection,
        """select batch_id from core.batches b
           where (market, source, status) = (:market, :source, 'loaded') and duplicates_unrecorded
             and batch_id > any (cast(:leaving as bigint[])) and batch_id <> all (cast(:leaving as bigint[]))
             and not exists (
                 select from core.batches c where c.status = 'loaded' and b.batch_id = any (c.replaces)
             )
           order by 1""",
        market=observations.market,
        source=source,
        leaving=list(leaving),
    )
    caveats = []
    for batch_id in later.scalars().all():
        batch = Batch.reopen(connection, batch_id)
        try:
            rows = _duplicates(batch, observations)
        except PricegroveError as error:
            caveats.append(
                f"Batch {batch_id} may have had some of the same rows, but its file cannot be read again "
                f"({error}); to keep them, import it with --replace-batch {batch_id}"
            )
            continue
        if len(rows):
            sightings = Sightings(connection, observations, source)
            sightings.add_repeats(batch_id, rows)
            sightings.settle(batch, "completed")
        sql = "update core.batches set duplicates_unrecorded = false where batch_id = :id"
        execute(connection, sql, id=batch_id)
    return caveats


def _duplicates(batch: Batch, observations: ObservationTable) -> pd.DataFrame:
    """The valid rows of the batch's file that are neither stored under its id nor quarantined."""
    connection = batch.connection
    if batch.sha256 is None:
        raise PricegroveError("it has left the archive")
    layout, found = Layout(**batch.layout), []
    rules = [rule for rule in observations.rules(layout) if not rule.waivable]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"payload{''.join(Path(batch.delivery.origin).suffixes)}")
        path.write_bytes(load_bytes(connection, batch.sha256))
        for raw in observations.open(path, ReadOptions(**batch.delivery.options), connection).chunks():
            if not set(layout.columns.values()) <= set(raw.columns):
                raise PricegroveError("its headers are read differently now")
            rows = observations.parse(raw, layout, connection)
            found.append(rows.drop(index=validate(rows, rules).index)[list(observations.columns)])
    accounted = execute(
        connection,
        f"""select source_row from core.quarantine where batch_id = :id
            union select source_row from core.{observations.kind} where batch_id = :id
            union select source_row from {observations.sightings} where batch_id = :id""",
        id=batch.batch_id,
    )
    rows = pd.concat(found)
    return rows[~rows.index.isin(accounted.scalars().all())]
