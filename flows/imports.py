"""Flows that load files of listings and trades, and the artifact that tells what became of a batch."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from common.errors import PricegroveError
from common.markets.declaration import Declaration
from common.read_options import ReadOptions
from db.analytics import update_market_views
from db.engine import exclusive
from db.events import close_incident, open_incident
from flows.artifacts import markdown_table, publish_markdown, text
from flows.context import Context, current
from flows.runtime import operation, step
from ingest.batches.reports import BatchReport

log = logging.getLogger(__name__)

INBOX_INCIDENT = "inbox files not loaded"
ROWS_SHOWN = 50
FAILURES_NAMED = 10


@dataclass
class Imported:
    reports: list[BatchReport] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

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
) -> list[BatchReport]:
    """Load files, or folders of them, each as one batch. Without a market, into `rent` or `water`."""
    from ingest.imports import files_in

    context, imported = current(), Imported()
    declaration = context.settings.declaration_for(kind, market)
    files = files_in(map(Path, paths))
    if replace and len(files) != 1:
        raise PricegroveError("--replace takes one corrected sheet")
    for path in files:
        _import(context, imported, declaration, path, ReadOptions(**(options or {})), source, replace)
    publish_batches(f"import {kind}", imported.reports, imported.failures)
    imported.raise_failures()
    return imported.reports


@operation("inbox", "inbox")
def import_inbox() -> list[BatchReport]:
    """Load the files that have been dropped in each market's folder of the inbox."""
    from ingest.inbox import needing_attention, put_away, waiting_files
    from ingest.scrape.saved import is_saved_page

    context, imported = current(), Imported()
    inbox = context.settings.inbox
    markets = {market.inbox_folder: market for market in context.settings.declarations.values()}
    with exclusive(context.engine, "inbox"):
        for name, declaration in markets.items():
            folder = declaration.inbox
            options = ReadOptions(**folder.model_dump(exclude={"source"}))
            for path in waiting_files(inbox, name):
                own = ReadOptions() if is_saved_page(path) else options  # the folder's are for tables
                loaded = _import(context, imported, declaration, path, own, folder.source, None)
                put_away(path, "done" if loaded else "failed")
        # The next run will succeed, having nothing to do, so the failed files keep an incident of their own.
        with context.engine.begin() as connection:
            if stuck := [str(path.relative_to(inbox.folder)) for path in needing_attention(inbox, markets)]:
                advice = f"put each file in {'/ or '.join(markets)}/, mended if need be, or remove it"
                causes = [f"{', '.join(stuck[:5])} in the inbox: {advice}", *imported.failures[:1]]
                open_incident(connection, INBOX_INCIDENT, "; ".join(causes))
            else:
                close_incident(connection, INBOX_INCIDENT)
    publish_batches("inbox", imported.reports, imported.failures)
    imported.raise_failures()
    return imported.reports


def publish_batches(key: str, reports: Sequence[BatchReport], failures: Sequence[str] = ()) -> None:
    """Rows in, out and why, with an example of each expectation that failed."""
    if not reports and not failures:
        return
    new = [report for report in reports if not report.repeated]
    counts = [
        (r.batch_id, r.origin, r.status, r.rows_read, r.rows_loaded, r.rows_duplicate, r.rows_quarantined)
        for r in new
    ]
    refusals = [
        (r.batch_id, refusal.reason, refusal.rows, refusal.example_row, _cells(refusal.example))
        for r in new
        for refusal in r.refusals
    ]
    parts = [f"**Not loaded.** {text(failure)}\n" for failure in failures[:ROWS_SHOWN]]
    if counts:
        header = ["Batch", "From", "Status", "Read", "Loaded", "Duplicate", "Quarantined"]
        parts.append(markdown_table(header, counts[:ROWS_SHOWN]))
    if len(counts) > ROWS_SHOWN:
        parts.append(f"{len(counts) - ROWS_SHOWN:,} more batches are in `analytics.batches`.\n")
    if refusals:
        commonest = sorted(refusals, key=lambda refusal: -refusal[2])[:ROWS_SHOWN]
        parts += [
            "### Failed expectations\n",
            markdown_table(["Batch", "Reason", "Rows", "First row", "Its cells"], commonest),
        ]
    notes = [f"- Batch {r.batch_id}: {text(note)}" for r in new for note in r.notes]
    notes += [f"- {text(report.summary())}" for report in reports if report.repeated]
    loaded, read = sum(r.rows_loaded for r in new), sum(r.rows_read for r in new)
    publish_markdown(key, "\n".join(parts + notes[:ROWS_SHOWN]), f"{loaded:,} of {read:,} rows loaded")


def _cells(raw: dict[str, Any]) -> str:
    return "; ".join(f"{header}: {str(cell)[:40]}" for header, cell in raw.items() if cell)[:400]


def _import(
    context: Context,
    imported: Imported,
    market: Declaration,
    path: Path,
    options: ReadOptions,
    source: str | None,
    replace: str | None,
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
            if replace or options != ReadOptions():
                raise PricegroveError(f"{path.name}: a saved page takes no option but --source")
            report = step(name, import_saved_page, engine, path, table, settings.scrape, source)
        else:
            report = step(name, import_file, engine, table, path, options, source, replace)
        imported.reports.append(report)
        if report.warning:
            log.warning("%s: %s", path.name, report.warning)
        with engine.begin() as connection:
            update_market_views(connection)  # the file may have settled the market's units
            if report.status == "failed":
                imported.failures.append(f"{path.name}: {why_unusable(connection, table, report)}")
    except PricegroveError as error:
        imported.failures.append(str(error))
        return False
    return report.status != "failed"
