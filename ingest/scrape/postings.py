"""Fetches queued postings. Each page is archived, then read; every step commits, so a kill loses nothing."""

import json
import logging
from collections import Counter
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Row

from common.errors import PricegroveError
from db.engine import execute
from ingest.http import HttpError
from ingest.scrape.errors import BlockedError, LayoutError, OffLimitsError
from ingest.scrape.fetcher import GONE_STATUSES, Fetcher
from ingest.scrape.fill_rates import FEWEST_PAGES
from ingest.scrape.offers import remove_unseen
from ingest.scrape.pages import keep_page
from ingest.scrape.passes import database_time
from ingest.scrape.reading import Page
from ingest.scrape.settings import Site
from ingest.scrape.storing import POSTINGS_A_BATCH, Store

log = logging.getLogger(__name__)

# After this many failed runs a posting waits for the next sweep.
MAX_FAILURES = 3
MAX_FAILURES_IN_A_ROW = 10


class PostingQueue:
    def __init__(self, site: Site, fetcher: Fetcher, store: Store) -> None:
        self._site, self._fetcher, self._store = site, fetcher, store
        self._engine, self._run = store.engine, store.run
        self._first_tries: Counter[str] = Counter()
        self._last_fault = ""

    def work_off(self) -> None:
        waiting = in_a_row = 0
        for posting in self._queued():
            try:
                outcome = self._visit(posting)
            except BlockedError as block:
                # It goes to the back, so that one closed page cannot stop every later run.
                self._fail(posting, "unreachable", str(block))
                raise
            if not posting.failures and posting.stored_at is None:
                self._first_tries[outcome] += 1
            in_a_row = in_a_row + 1 if outcome in ("unreachable", "unread") else 0
            if in_a_row == MAX_FAILURES_IN_A_ROW:
                raise PricegroveError(
                    f"stopped after {in_a_row} failures in a row, the last: {self._last_fault}"
                )
            waiting += outcome == "read"
            if waiting == POSTINGS_A_BATCH:
                self._store.load_read_postings()
                log.info("%s: %d postings fetched", self._run.source, self._run.counts["postings"])
                waiting = 0

    def check_yield(self) -> None:
        """A few dead links are normal; a run of little else is not."""
        tries, read = self._first_tries.total(), self._first_tries["read"]
        is_site_down = self._first_tries["unreachable"] and not read
        if (is_site_down or (tries >= FEWEST_PAGES and read < tries / 2)) and not self._run.problems:
            self._run.problems.append(
                f"only {read} of {tries} new postings could be read: {self._last_fault}"
            )

    def _queued(self) -> Iterator[Row[Any]]:
        """Those that failed before come last, and one that fails now is left for the next run."""
        with self._engine.connect() as connection:
            started_at = database_time(connection)
        while True:
            with self._engine.connect() as connection:
                postings = execute(
                    connection,
                    """select key, url, failures, stored_at, missed_at from core.scrape_postings
                       where source = :source and state = 'queued'
                         and (tried_at is null or tried_at < :started_at)
                       order by failures, key limit :limit""",
                    source=self._run.source,
                    started_at=started_at,
                    limit=POSTINGS_A_BATCH,
                ).all()
            if not postings:
                return
            yield from postings

    def _visit(self, posting: Row[Any]) -> str:
        try:
            reply = self._fetcher.get(posting.url, accept=GONE_STATUSES)
        except OffLimitsError as error:
            return self._fail(posting, "skipped", str(error))
        except HttpError as error:
            return self._fail(posting, "unreachable", str(error))
        self._run.counts["postings"] += 1
        if reply.status in GONE_STATUSES:
            return self._record_gone(posting)
        with self._engine.begin() as connection:
            keep_page(connection, self._run.source, posting.url, reply.body)
        page = Page(reply.body, reply.url)
        try:
            units = page.units(self._site, posting.key)
        except LayoutError as error:
            return self._fail(posting, "unread", f"{posting.url}: {error}")
        if units is None and page.is_challenge() and not page.says_gone():
            raise BlockedError(f"{posting.url} is a challenge page", posting.url, reply.body)
        # Sites send visitors of a deleted posting back to the search, whose prices are not the posting's.
        has_no_place = not any("lat" in unit for unit in units or ())
        is_sent_to_search = reply.url != posting.url and has_no_place and page.results(self._site) is not None
        if units == [] or is_sent_to_search or (units is None and page.says_gone()):
            return self._record_gone(posting)
        if units is None:
            return self._fail(
                posting, "unread", f"{posting.url} {page.why_empty('rent, sqft, bedrooms or lat')}"
            )
        self._update(posting, state="read", units=json.dumps(units))
        return "read"

    def _record_gone(self, posting: Row[Any]) -> str:
        with self._engine.begin() as connection:
            removed = remove_unseen(connection, self._run.source, [posting.key], database_time(connection))
        self._update(posting, state="gone")
        self._run.counts.update(removals=removed, gone=int(not removed))
        self._last_fault = f"{posting.url} is gone"
        return "gone"

    def _fail(self, posting: Row[Any], outcome: str, cause: str) -> str:
        failures = posting.failures + 1
        state = "skipped" if outcome == "skipped" or failures >= MAX_FAILURES else "queued"
        self._update(posting, state=state, failures=failures)
        self._last_fault = cause
        if outcome == "unread":
            self._run.problems.append(cause)
        else:
            self._run.counts[outcome] += 1
            log.info("%s", "".join(filter(str.isprintable, cause)))
        return outcome

    def _update(self, posting: Row[Any], **values: object) -> None:
        assignments = ", ".join(f"{name} = :{name}" for name in values)
        with self._engine.begin() as connection:
            execute(
                connection,
                f"""update core.scrape_postings set tried_at = now(), {assignments}
                    where (source, key) = (:source, :key)""",
                source=self._run.source,
                key=posting.key,
                **values,
            )
