"""Flows that load files of listings and trades: those that are named, and those dropped in the inbox."""

import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from dataclasses import replace as changed
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection

from common.errors import PricegroveError
from common.markets.declaration import Declaration
from common.memory import reuse_freed_memory
from common.read_options import ReadOptions
from db.engine import exclusive, execute
from db.journal.events import close_incident, open_incident
from db.schema.analytics import update_market_views
from flows.artifacts.batches import loaded_rows, publish_batches
from flows.runtime import conclude, operation, reworded, step
from ingest.batches.reports import BatchReport, batch_report
from operations.context import Context, current
from operations.wording import for_inbox

log = logging.getLogger(__name__)

INBOX_INCIDENT = "inbox files not loaded"
FAILURES_NAMED = 10


class LeftFile(NamedTuple):
    name: str  # within the inbox
    state: str
    cause: str


@dataclass
class Imported:
    reports: list[BatchReport] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    reword: Callable[[str], str] = str  # puts advice in the terms of where its reader gives options

    def raise_failures(self) -> None:
        if self.failures:
            unnamed = len(self.failures) - FAILURES_NAMED
            more = [f"{unnamed:,} more files failed; see analytics.batches"] if unnamed > 0 else []
            raise ImportFailed(" | ".join(self.failures[:FAILURES_NAMED] + more), self.reports)


class ImportFailed(PricegroveError):
    """Each file is a batch of its own, so others may have loaded."""

    def __init__(self, cause: str, reports: Sequence[BatchReport] = ()) -> None:
        super().__init__(cause)
        self.reports = reports


@operation("import", "import {kind}")
def import_files(
    kind: Literal["listings", "trades"],
    paths: list[str],
    options: dict[str, Any] | None = None,
    source: str | None = None,
    replace: str | None = None,
    market: str | None = None,
    replace_batch: int | None = None,
) -> list[BatchReport]:
    """Load files, or folders of them, each as one batch. Without a market, into `rent` or `water`.

    A corrected sheet names what it corrects: a source or file in `replace`, or a batch in `replace_batch`.
    """
    from ingest.imports import files_in

    reuse_freed_memory()
    context, imported = current(), Imported()
    declaration = context.settings.declaration_for(kind, market)
    files = files_in(map(Path, paths))
    if replace and replace_batch is not None:
        raise PricegroveError("give either --replace or --replace-batch")
    corrected = replace or replace_batch
    if corrected is not None and len(files) != 1:
        raise PricegroveError("--replace and --replace-batch take one corrected sheet")
    for path in files:
        _import(context, imported, declaration, path, ReadOptions(**(options or {})), source, corrected)
    publish_batches(f"import {kind}", imported.reports, imported.failures)
    conclude(
        f"{declaration.name}, {loaded_rows(imported.reports)}",
        *(report.summary() for report in imported.reports),
    )
    imported.raise_failures()
    return imported.reports


@operation("inbox", "inbox")
def import_inbox() -> list[BatchReport]:
    """Load the files that have been dropped in each market's folder of the inbox."""
    from ingest.inbox import put_away, waiting_files
    from ingest.scrape.saved import is_saved_page

    context, imported = current(), Imported()
    with exclusive(context.engine, "inbox"):
        for market in context.settings.declarations.values():
            options = ReadOptions(**market.inbox.model_dump(exclude={"source"}))
            imported.reword = partial(for_inbox, table=market.inbox_table)
            for path in waiting_files(context.settings.inbox, market.inbox_folder):
                own = ReadOptions() if is_saved_page(path) else options  # the folder's are for tables
                loaded = _import(context, imported, market, path, own, market.inbox.source, None)
                put_away(path, "done" if loaded else "failed")
        left, incident_closed = _review_inbox(context)
    closing = [f"Every file is dealt with, so the incident '{INBOX_INCIDENT}' is closed."] * incident_closed
    remarks = [f"{file.name}: {file.state}. {file.cause}" for file in left] + closing
    publish_batches("inbox", imported.reports, imported.failures, remarks)
    counts = Counter(file.state for file in left)
    result = [
        *([loaded_rows(imported.reports)] if imported.reports else []),
        *(f"{count} {state}" for state, count in counts.items()),
        *["incident closed"] * incident_closed,
    ]
    conclude(", ".join(result) or "no new file", *(report.summary() for report in imported.reports), *remarks)
    imported.raise_failures()
    return imported.reports


def _review_inbox(context: Context) -> tuple[list[LeftFile], bool]:
    """The files that are not loaded, and whether their incident has just closed.

    The next run will succeed, having nothing to do, so refused files keep an incident of their own.
    """
    from ingest.inbox import files_in_folder, misplaced

    inbox, markets = context.settings.inbox, context.settings.declarations.values()
    folders = [market.inbox_folder for market in markets]

    def left(path: Path, state: str, cause: str) -> LeftFile:
        return LeftFile(os.fsencode(path.relative_to(inbox.folder)).decode(errors="replace"), state, cause)

    with context.engine.begin() as connection:
        stuck = [
            left(path, "refused", _refusal(connection, market, path))
            for market in markets
            for path in files_in_folder(inbox.folder / market.inbox_folder / "failed")
        ]
        elsewhere = f"Only files directly in {'/ or '.join(folders)}/ are read."
        stuck += [left(path, "misplaced", elsewhere) for path in misplaced(inbox, folders)]
        if stuck:
            names = ", ".join(f"{file.name} ({file.state})" for file in stuck[:5])
            more = f" and {len(stuck) - 5} more" if len(stuck) > 5 else ""
            open_incident(connection, INBOX_INCIDENT, f"{names}{more}. {stuck[0].cause}")
        incident_closed = not stuck and close_incident(connection, INBOX_INCIDENT)
    recent = f"A file is loaded by the first run after it has lain still for {inbox.settle_seconds} s."
    settling = [path for folder in folders for path in files_in_folder(inbox.folder / folder)]
    return stuck + [left(path, "still settling", recent) for path in settling], incident_closed


def _refusal(connection: Connection, market: Declaration, path: Path) -> str:
    """Why a file lies in failed/, where a second of its name has a number in front."""
    batch_id = execute(
        connection,
        """select max(batch_id) from core.batches
           where market = :market and status = 'failed' and origin in (:name, :unnumbered)""",
        market=market.name,
        name=path.name,
        unnumbered=re.sub(r"^\d+-", "", path.name),
    ).scalar()
    advice = f"Mend it and move it back into {market.inbox_folder}/, or remove it."
    if batch_id is None:
        return advice
    report = batch_report(connection, batch_id)
    cause = f"no row is usable: {report.refusals[0].reason}" if report.refusals else report.message or ""
    return f"Batch {batch_id}: {for_inbox(cause, market.inbox_table)}. {advice}"


def _import(
    context: Context,
    imported: Imported,
    market: Declaration,
    path: Path,
    options: ReadOptions,
    source: str | None,
    replace: str | int | None,
) -> bool:
    """False if the file failed; the cause is then among `imported.failures`."""
    from ingest.batches.advice import why_unusable
    from ingest.imports import import_file, import_saved_page
    from ingest.listings.load import Listings
    from ingest.scrape.saved import is_saved_page

    engine, settings, name = context.engine, context.settings, f"load {path.name}"
    log.info("Reading %s", path.name)
    table = context.observations(market.name)
    try:
        if isinstance(table, Listings) and is_saved_page(path):
            if replace is not None:
                raise PricegroveError(f"{path.name}: a saved page cannot replace a batch; only a sheet can")
            report = step(name, import_saved_page, engine, path, table, settings.scrape, source, options)
        else:
            report = step(
                name, reworded(imported.reword)(import_file), engine, table, path, options, source, replace
            )
        advice = "\n".join(map(imported.reword, (report.message or "").splitlines()))
        imported.reports.append(changed(report, message=advice or None))
        if report.warning:
            log.warning("%s: %s", path.name, report.warning)
        with engine.begin() as connection:
            update_market_views(connection)  # the file may have settled the market's units
            if report.status == "failed":
                cause = f"{path.name}: {why_unusable(connection, table, report)}"
                imported.failures.append(imported.reword(cause))
    except PricegroveError as error:
        imported.failures.append(str(error))
        return False
    return report.status != "failed"
