"""Tell the operator what can be done about a batch that has no usable row."""

from sqlalchemy import Connection

from common.remedies import Command
from db.engine import execute
from ingest.batches.reports import BatchReport
from ingest.batches.retracted import SAME_AS
from ingest.batches.rows import ObservationTable
from ingest.files.layout import Layout


def why_unusable(connection: Connection, observations: ObservationTable, report: BatchReport) -> str:
    """Name the cause. `replay` and `release` mend no cell, so they are advised only for waivable rules."""
    commonest, batch_id = report.refusals[0], report.batch_id
    sql = "select layout from core.batches where batch_id = :batch_id"
    rules = observations.rules(Layout(**execute(connection, sql, batch_id=batch_id).scalar_one()))
    cause = f"no row is usable (most often: {commonest.reason}, first in row {commonest.example_row})"
    if commonest.reason.startswith(SAME_AS):
        return f"{cause}; if the rows are right after all, run {Command('release', batch_id)}"
    if any(rule.waivable and commonest.reason.startswith(rule.reason.partition("{}")[0]) for rule in rules):
        return f"{cause}; if the rows are right, change that setting and run {Command('replay', batch_id)}"
    return f"{cause}; analytics.quarantine has the rows as they were read"
