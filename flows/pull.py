"""Flows that bring indicators in: from the agencies, and from files."""

import logging
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path

from common.errors import PartialFailure, PricegroveError
from common.read_options import ReadOptions
from db.engine import execute
from flows.artifacts.batches import loaded_rows, publish_batches
from flows.artifacts.publishing import publish_markdown
from flows.runtime import conclude, operation, step
from ingest.batches.reports import BatchReport
from ingest.indicators.importing import groups_of_files, import_indicators
from ingest.indicators.pulling import Pull, fate, pull_source, record_pull
from operations.context import Context, current
from operations.markdown import markdown_table

log = logging.getLogger(__name__)

GEOGRAPHY = "geography"


@operation("pull", "pull indicators and geography")
def pull(source: str | None = None) -> list[str]:
    """Pull one source, or all that are on. Returns a line for each."""
    context = current()
    settings = context.settings
    names = [] if source == GEOGRAPHY else settings.indicators.sources_to_pull(source, settings.offline)
    if source is None:
        record_pull(context.engine, names)
    pulls = _side_by_side(context, names)
    if pulls:
        faults = [f"{done.source}: {fault}" for done in pulls for fault in done.faults]
        publish_batches("indicators", [report for done in pulls for report in done.reports], faults)
        _publish_freshness(context)
    lines = [done.summary() for done in pulls]
    causes = [f"{done.source}: {'; '.join(done.faults)}" for done in pulls if done.faults]
    if source == GEOGRAPHY or (source is None and settings.geography.is_on(settings.offline)):
        from flows.geography import pull_geography

        try:
            lines += [report.summary() for report in pull_geography()] or [f"{GEOGRAPHY}: nothing new"]
        except PricegroveError as error:
            causes.append(f"{GEOGRAPHY}: {error}")
    if causes:
        raise PartialFailure(" | ".join(causes), lines)
    changed = [line.partition(":")[0] for line in lines if not line.endswith(": nothing new")]
    conclude(
        f"news from {', '.join(changed)}" if changed else "nothing new" if lines else "no source is on",
        *lines,
    )
    return lines


@operation("import indicators", "import indicators")
def import_indicator_files(paths: list[str], source: str | None, options: ReadOptions) -> list[str]:
    """Load an agency's files, or with no `source` an operator's own series. A bad file stops no other."""
    context = current()
    given = (source, context.settings.indicators, context.settings.imports, options)
    reports: list[BatchReport] = []
    causes = []
    for files in groups_of_files(list(map(Path, paths)), source):
        try:
            reports.append(step(f"import {files[0].name}", import_indicators, context.engine, files, *given))
        except PricegroveError as error:
            causes.append(str(error))
    publish_batches("indicator files", reports, causes)
    causes += [
        f"{report.origin}: {fate(report)}" for report in reports if report.status in ("held", "failed")
    ]
    lines = [report.summary() for report in reports if report.status != "held"]
    if causes:
        raise PartialFailure(" | ".join(causes), lines)
    conclude(loaded_rows(reports), *lines)
    return lines


def _side_by_side(context: Context, names: list[str]) -> list[Pull]:
    settings, pulls = context.settings, {}

    def pull_one(name: str) -> None:
        pulls[name] = pull_source(context.engine, name, settings.indicators, settings.http, settings.imports)
        log.info("%s is done", name)
        if pulls[name].faults:  # so that its task shows as failed
            raise PricegroveError(pulls[name].summary())

    with ThreadPoolExecutor(len(names) or 1) as pool:
        tasks = {
            name: pool.submit(copy_context().run, step, f"pull {name}", pull_one, name) for name in names
        }
    return [pulls.get(name) or Pull(name, faults=[str(task.exception())]) for name, task in tasks.items()]


def _publish_freshness(context: Context) -> None:
    with context.engine.connect() as connection:
        rows = execute(
            connection,
            """select source, status, newest_period, due_on, to_char(last_success_at, 'YYYY-MM-DD HH24:MI'),
                      coalesce(last_error, overdue_indicators)
               from analytics.source_status order by source""",
        ).all()
    header = ["Source", "Status", "Newest period", "Overdue after", "Last success", "Cause"]
    publish_markdown("source-freshness", markdown_table(header, rows), "How current each indicator source is")
