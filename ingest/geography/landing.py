"""A network or set of zones lands together with a batch for each file behind it, or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from sqlalchemy import Connection, Engine

from common.errors import PricegroveError
from common.read_options import ReadOptions
from db.archive import store_bytes, store_file
from db.engine import execute, lock
from db.layers import LAYERS_LOCK, Layer, add_layer, current_layers, store_table
from ingest.batches.batch import Delivery, open_batch, record_failure
from ingest.batches.reports import BatchReport, batch_report
from ingest.files.limits import check_file
from ingest.files.table import naming
from ingest.settings import FileLimits

# Every lost street or zone lowers the variables around it, so a file with many bad rows is refused whole.
MAX_BAD_SHARE = 0.05
BAD_ROWS_ALWAYS_TOLERATED = 20


@dataclass
class Account:
    """What became of the rows of one file. Those neither duplicate nor refused are loaded."""

    delivery: Delivery
    sha256: str | None
    read: int = 0
    duplicate: int = 0
    refused: list[tuple[pd.DataFrame, pd.Series]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def refuse(self, raw: pd.DataFrame, reasons: pd.Series) -> None:
        self.refused.append((raw.loc[reasons.index], reasons))
        bad = pd.concat([reasons for _, reasons in self.refused])
        if len(bad) and len(bad) > min(
            self.read - 1, max(BAD_ROWS_ALWAYS_TOLERATED, MAX_BAD_SHARE * self.read)
        ):
            commonest = bad.mode().iloc[0]
            raise PricegroveError(
                f"{len(bad):,} of {self.read:,} rows are unusable, too many to do without; most often: "
                f"{commonest} (first in row {bad.index[bad == commonest][0]})"
            )


@dataclass(frozen=True)
class Draft:
    """A layer that is built but not stored."""

    kind: str
    points: pd.DataFrame
    edges: pd.DataFrame | None
    summary: dict[str, Any]
    accounts: list[Account]
    origin: str
    recipe: dict[str, Any] | None = None
    credit: str | None = None


def archived(engine: Engine, delivery: Delivery, payload: Path | bytes) -> Account:
    with engine.begin() as connection:
        if isinstance(payload, bytes):
            return Account(delivery, store_bytes(connection, payload, delivery.kind))
        return Account(delivery, store_file(connection, payload, delivery.kind))


def archived_file(
    engine: Engine, kind: str, source: str, path: Path, options: ReadOptions, limits: FileLimits | None
) -> Account:
    with naming(path.name):
        check_file(path, limits or FileLimits())
    return archived(
        engine, Delivery(kind, source, path.name, options.model_dump(exclude_defaults=True)), path
    )


@contextmanager
def answerable(engine: Engine, account: Account) -> Iterator[None]:
    """A failure in the block leaves a failed batch for the account's file, and names the file."""
    try:
        yield
    except PricegroveError as error:
        record_failure(engine, account.delivery, account.sha256, str(error))
        raise PricegroveError(f"{account.delivery.origin}: {error}") from None


def land(engine: Engine, drafts: list[Draft]) -> list[BatchReport]:
    """Make the drafts current in one transaction. One that equals the current layer changes nothing."""
    with engine.begin() as connection:
        lock(connection, LAYERS_LOCK)
        return [report for draft in drafts for report in _land(connection, draft)]


def _land(connection: Connection, draft: Draft) -> list[BatchReport]:
    points = store_table(connection, draft.points)
    edges = None if draft.edges is None else store_table(connection, draft.edges)
    current = current_layers(connection).get(draft.kind)
    if current is not None and (current.points_sha256, current.edges_sha256) == (points, edges):
        if draft.recipe is not None:
            sql = "update core.layers set recipe = :recipe where layer_id = :layer_id"
            execute(connection, sql, recipe=draft.recipe, layer_id=current.layer_id)
        return [batch_report(connection, batch_id, repeated=True) for batch_id in current.batch_ids]
    reports = [_record(connection, account) for account in draft.accounts]
    batch_ids = [report.batch_id for report in reports]
    layer = Layer(
        draft.kind, points, edges, batch_ids, draft.origin, draft.recipe, draft.credit, draft.summary
    )
    add_layer(connection, layer, draft.points)
    return reports


def _record(connection: Connection, account: Account) -> BatchReport:
    with open_batch(connection, account.delivery, account.sha256) as batch:
        for raw, reasons in account.refused:
            batch.quarantine(raw, reasons)
        batch.read, batch.duplicate, batch.notes = account.read, account.duplicate, account.notes
        batch.loaded = batch.read - batch.duplicate - batch.quarantined
    return batch.report()
