"""The end of an upgrade from version 0.1.0: the work that a migration cannot do without the program.

Each task leaves core.upgrade_tasks in the transaction that does it, so an interrupted upgrade carries on.
"""

import logging
import tempfile
from datetime import date
from pathlib import Path

import pandas as pd
from sqlalchemy import Connection

from common.errors import PricegroveError
from common.parallel import map_in_threads
from common.read_options import ReadOptions
from db.archive import restore_file, store_bytes
from db.engine import execute, lock
from db.frames import pack_frames
from ingest.batches.batch import Batch
from ingest.batches.quarantine import review_quarantine
from ingest.batches.rows import ObservationTable
from ingest.batches.sightings import Sightings
from ingest.batches.validation import validate
from ingest.files.layout import Layout
from modeling.learning.feature_check import CHECKED_ROWS, EVIDENCE_ROWS, draw_feature_check
from modeling.lifecycle.registry import load_metadata
from operations.context import Context

log = logging.getLogger(__name__)

NEXT_TASK = """delete from core.upgrade_tasks where task_id = (select min(task_id) from core.upgrade_tasks)
               returning task, market, subject_id"""


def finish_upgrade(context: Context) -> None:
    tasks = {
        "draw a feature check": _draw_feature_check,
        "record duplicates": _record_duplicates,
        "load rows with no floor area": _load_rows_with_no_area,
    }
    while True:
        with context.engine.begin() as connection:
            lock(connection, "upgrade tasks")
            if (due := execute(connection, NEXT_TASK).first()) is None:
                return
            tasks[due.task](connection, context, due.market, due.subject_id)


def _draw_feature_check(connection: Connection, context: Context, name: str, model_id: int) -> None:
    """Any of the market's rows will do, since the check only compares the feature code with itself."""
    market, model = context.market(name), load_metadata(connection, model_id)
    key, table = market.settings.key, f"core.{market.observations}"
    latest = (
        f"{key} in (select {key} from {table} where market = :market order by 1 desc limit {EVIDENCE_ROWS})"
    )
    rows = market.read_rows(connection, table, latest)
    version, evidence = model.metadata.geography_version, market.evidence_of(connection, rows, date.today())
    located = market.locate(context.engine, rows.tail(CHECKED_ROWS), version, map_in_threads, False)
    check = draw_feature_check(market, model.parameters, evidence, located)
    sha256 = store_bytes(connection, pack_frames(vars(check)), "model")
    sql = "update core.models set feature_check_sha256 = :sha256 where model_id = :id"
    execute(connection, sql, sha256=sha256, id=model_id)


def _load_rows_with_no_area(connection: Connection, context: Context, name: str, batch_id: int) -> None:
    review = review_quarantine(connection, context.observations(name), batch_id, False, (), "no floor area")
    log.info("Listings with no floor area now load; %s", review.summary())


def _record_duplicates(connection: Connection, context: Context, name: str, batch_id: int) -> None:
    """Version 0.1.0 only counted a file's duplicates. Once recorded, they outlast a retraction."""
    observations = context.observations(name)
    lock(connection, observations.kind)
    batch = Batch.reopen(connection, batch_id)
    try:
        rows = _duplicates(batch, observations)
    except PricegroveError as error:
        batch.notes.append(
            f"the file cannot be read again ({error}), so its duplicates would go if the batch that first "
            f"had them were retracted; to prevent that, import it with --replace-batch {batch_id}"
        )
        log.warning("Batch %s: %s.", batch_id, batch.notes[-1])
    else:
        sightings = Sightings(connection, observations, batch.source)
        if len(rows):
            sightings.add_repeats(batch_id, rows)
        sightings.settle(batch, "completed")
    batch.save()


def _duplicates(batch: Batch, observations: ObservationTable) -> pd.DataFrame:
    """Read the valid rows of the batch's file that are neither stored under its id nor quarantined."""
    connection, layout, found = batch.connection, Layout(**batch.layout), []
    if batch.sha256 is None:
        raise PricegroveError("it has left the archive")
    rules = [rule for rule in observations.rules(layout) if not rule.waivable]
    with tempfile.TemporaryDirectory() as folder:
        path = restore_file(connection, batch.sha256, batch.delivery.origin, Path(folder))
        for raw in observations.open(path, ReadOptions(**batch.delivery.options), connection).chunks():
            if not set(layout.columns.values()) <= set(raw.columns):
                raise PricegroveError("its headers are read differently now")
            rows = observations.parse(raw, layout, connection)
            found.append(rows.drop(index=validate(rows, rules).index)[list(observations.columns)])
    tables = ("core.quarantine", f"core.{observations.kind}", observations.sightings)
    sql = " union ".join(f"select source_row from {table} where batch_id = :id" for table in tables)
    rows = pd.concat(found)
    return rows[~rows.index.isin(execute(connection, sql, id=batch.batch_id).scalars().all())]
