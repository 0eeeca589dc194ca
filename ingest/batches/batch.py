"""Batches: archived first, landed whole or not at all, with every row accounted for."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from sqlalchemy import Connection, Engine

from common.errors import PricegroveError
from db.archive import store_bytes, store_file
from db.engine import execute, lock
from db.frames import copy_frame
from ingest.batches.reports import BatchReport, batch_report
from ingest.files.cells import as_text


@dataclass(frozen=True)
class Delivery:
    """Where a batch came from, and with which options it is read."""

    kind: str
    source: str
    origin: str  # the file's name or the page's address
    options: dict[str, Any] = field(default_factory=dict)
    payload_kind: str | None = None  # where it is not `kind`
    market: str | None = None  # of listings and trades; other data serves all markets


@dataclass
class Batch:
    """A batch being loaded. The loader counts; the database refuses counts that do not add up."""

    connection: Connection
    batch_id: int
    source: str
    read: int = 0
    loaded: int = 0
    duplicate: int = 0
    quarantined: int = 0
    changed: int = 0  # duplicates that revised a stored row or brought a new price
    status: str = "loaded"
    notes: list[str] = field(default_factory=list)
    layout: dict[str, Any] = field(default_factory=dict)

    def quarantine(
        self, raw: pd.DataFrame, reasons: pd.Series, implausible: pd.Series | bool = False
    ) -> None:
        """Set aside the rows of `raw` that have a reason. Both are indexed by row number."""
        if reasons.empty:
            return
        records = as_text(raw.loc[reasons.index]).to_json(orient="records", lines=True).splitlines()
        rows = {"source_row": reasons.index, "reason": reasons.to_numpy(), "raw": records}
        frame = pd.DataFrame(rows, reasons.index).assign(batch_id=self.batch_id, implausible=implausible)
        copy_frame(self.connection, "core.quarantine", frame)
        self.quarantined += len(reasons)

    def take_from_quarantine(self, source_rows: pd.Index) -> None:
        sql = "delete from core.quarantine where batch_id = :batch and source_row = any (:rows)"
        self.quarantined -= execute(
            self.connection, sql, batch=self.batch_id, rows=source_rows.tolist()
        ).rowcount

    def save(self) -> None:
        execute(
            self.connection,
            """update core.batches set status = :status, message = :message, layout = :layout,
                   rows_read = :read, rows_loaded = :loaded, rows_duplicate = :duplicate,
                   rows_quarantined = :quarantined, rows_changed = :changed
               where batch_id = :batch_id""",
            **{
                name: int(getattr(self, name))
                for name in ("read", "loaded", "duplicate", "quarantined", "changed")
            },
            batch_id=self.batch_id,
            status=self.status,
            message="\n".join(self.notes) or None,
            layout=self.layout,
        )

    def report(self) -> BatchReport:
        return batch_report(self.connection, self.batch_id)


@contextmanager
def open_batch(
    connection: Connection, delivery: Delivery, payload_sha256: str | None = None
) -> Iterator[Batch]:
    """A batch inside the caller's transaction."""
    batch_id = execute(
        connection,
        """insert into core.batches (kind, market, source, origin, options, payload_sha256, status)
           values (:kind, :market, :source, :origin, :options, :sha256, 'loaded') returning batch_id""",
        **vars(delivery),
        sha256=payload_sha256,
    ).scalar_one()
    batch = Batch(connection, batch_id, delivery.source)
    yield batch
    batch.save()


Repeat = Callable[[Connection, Delivery, str], int | None]


def same_delivery(connection: Connection, delivery: Delivery, sha256: str) -> int | None:
    """The batch that already brought this payload from this source with these options."""
    return execute(
        connection,
        """select max(batch_id) from core.batches
           where (kind, source, payload_sha256) = (:kind, :source, :sha256) and options = :options
             and market is not distinct from :market
             and (status <> 'failed' or rows_read > 0)""",
        **vars(delivery),
        sha256=sha256,
    ).scalar()


def run_batch(
    engine: Engine,
    delivery: Delivery,
    payload: Path | bytes,
    load: Callable[[Batch], object],
    repeats: Repeat | None = same_delivery,
) -> BatchReport:
    """Archive the payload, then run `load` in one transaction that holds the lock named `delivery.kind`.

    If `load` raises, nothing of it stays but the payload and a failed batch with the cause. A delivery
    in which `repeats` recognises an earlier batch changes nothing.
    """
    sha256 = _digest(payload)

    def earlier(connection: Connection) -> BatchReport | None:
        batch_id = repeats and repeats(connection, delivery, sha256)
        return batch_report(connection, batch_id, repeated=True) if batch_id else None

    with engine.begin() as connection:
        if report := earlier(connection):
            return report
        if isinstance(payload, Path):
            sha256 = store_file(connection, payload, delivery.payload_kind or delivery.kind)
        else:
            store_bytes(connection, payload, delivery.payload_kind or delivery.kind)
    try:
        with engine.begin() as connection:
            lock(connection, delivery.kind)
            if report := earlier(connection):  # a rival import may have held the lock
                return report
            with open_batch(connection, delivery, sha256) as batch:
                load(batch)
            return batch.report()
    except PricegroveError as error:
        record_failure(engine, delivery, sha256, str(error))
        raise


def record_failure(engine: Engine, delivery: Delivery, sha256: str | None, cause: str) -> None:
    """Leave a failed batch, unless the same payload has just failed in the same way."""
    with engine.begin() as connection:
        execute(
            connection,
            """insert into core.batches
                   (kind, market, source, origin, options, payload_sha256, status, message)
               select :kind, :market, :source, :origin, :options, :sha256, 'failed', :cause
               where not exists (
                   select from core.batches b
                   where (kind, source, payload_sha256, message) = (:kind, :source, :sha256, :cause)
                     and market is not distinct from :market
                     and not exists (
                         select from core.batches later
                         where later.batch_id > b.batch_id and later.source = b.source
                           and later.status <> 'failed'
                     )
               )""",
            **vars(delivery),
            sha256=sha256,
            cause=cause.replace("\0", ""),
        )


def _digest(payload: Path | bytes) -> str:
    if isinstance(payload, bytes):
        return hashlib.sha256(payload).hexdigest()
    with payload.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
