"""The account of one run over one source."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from sqlalchemy import Engine

from common.errors import PricegroveError
from db.engine import insert
from ingest.batches.reports import BatchReport
from ingest.scrape.passes import database_time

PROBLEMS_SHOWN = 3
SINCE_ACCEPTED = """(select coalesce(max(started_at), '-infinity') from core.scrape_runs
                     where source = :source and accepted_change)"""
COUNT_LABELS = {
    "result_pages": "result pages",
    "postings": "postings fetched",
    "reparsed": "kept pages parsed again",
    "unfit": "pages that this profile does not fit",
    "expired": "pages no longer kept",
    "loaded": "loaded",
    "duplicate": "duplicate",
    "quarantined": "quarantined",
    "corrected": "corrected",
    "price_changes": "price changes",
    "removals": "removals",
    "gone": "gone when fetched",
    "skipped": "off limits",
    "unreachable": "unreachable",
}


@dataclass(frozen=True)
class RunOptions:
    full: bool = False
    reparse: bool = False
    accept: bool = False


@dataclass
class CrawlRun:
    source: str
    counts: Counter[str] = field(default_factory=Counter)
    refusals: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)
    batch_ids: list[int] = field(default_factory=list)
    cap: str | None = None
    accepted_change: bool = False

    @property
    def status(self) -> str:
        return "failed" if self.problems else "capped" if self.cap else "ok"

    @property
    def changed_data(self) -> bool:
        return self.counts["loaded"] + self.counts["corrected"] > 0

    def add_batch(self, batch: BatchReport) -> None:
        self.batch_ids.append(batch.batch_id)
        self.counts.update(
            loaded=batch.rows_loaded, duplicate=batch.rows_duplicate, quarantined=batch.rows_quarantined
        )
        self.refusals.update({refusal.reason: refusal.rows for refusal in batch.refusals})

    def labelled_counts(self) -> list[tuple[str, int]]:
        return [(label, self.counts[name]) for name, label in COUNT_LABELS.items() if self.counts[name]]

    def cause(self) -> str:
        more = len(self.problems) - PROBLEMS_SHOWN
        text = "; ".join(self.problems[:PROBLEMS_SHOWN]) + (f"; and {more} more" if more > 0 else "")
        return "".join(filter(str.isprintable, text))

    def summary(self) -> str:
        parts = [f"{count:,} {label}" for label, count in self.labelled_counts()]
        if self.cap:
            parts.append(f"{self.cap}, and the next run goes on from there")
        elif self.problems:
            parts.append("failed")
        elif not self.changed_data:
            parts.append("nothing new")
        return f"{self.source}: {', '.join(parts)}"


@contextmanager
def recorded_run(engine: Engine, source: str) -> Iterator[CrawlRun]:
    """An expected failure ends the block and becomes one of the run's problems."""
    with engine.connect() as connection:
        run, started_at = CrawlRun(source), database_time(connection)
    try:
        yield run
    except PricegroveError as error:
        run.problems.insert(0, str(error))
    with engine.begin() as connection:
        insert(
            connection,
            "core.scrape_runs",
            source=source,
            started_at=started_at,
            accepted_change=run.accepted_change,
            status=run.status,
            message=run.cause() or run.summary(),
            counts={name: run.counts[name] for name in COUNT_LABELS},
        )
