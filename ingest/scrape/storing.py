"""Hands what pages gave to the same validation and quarantine as file imports."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date

from sqlalchemy import Connection, Engine

from common.remedies import Parameter
from db.engine import execute
from ingest.batches.batch import Batch, Delivery, attempt, land
from ingest.listings.load import Listings, load_listings
from ingest.scrape.errors import LayoutError
from ingest.scrape.fill_rates import FEWEST_PAGES, HISTORY_PAGES, check_fill_rates, check_required
from ingest.scrape.offers import observe, remove_unseen, unfamiliar
from ingest.scrape.passes import database_time
from ingest.scrape.runs import SINCE_ACCEPTED, CrawlRun
from ingest.scrape.saved import as_table
from ingest.scrape.values import Row, filled_fields

POSTINGS_A_BATCH = 200


@dataclass(frozen=True)
class Posting:
    key: str
    card: Row
    units: list[Row]
    first_seen_on: date

    @property
    def filled(self) -> set[str]:
        """What the page itself gave, so that the result list cannot hide a broken selector."""
        return set().union(*map(filled_fields, self.units))

    @property
    def rows(self) -> list[Row]:
        """The list's values fill a single dwelling's gaps. An undated offer held when it was first seen."""
        card = {
            k: v for k, v in self.card.items() if len(self.units) == 1 or k in ("posted_on", "lat", "lon")
        }
        return [{"posted_on": self.first_seen_on.isoformat()} | card | unit for unit in self.units]


@dataclass(frozen=True)
class Store:
    engine: Engine
    listings: Listings
    run: CrawlRun
    origin: str
    accept: bool

    @contextmanager
    def new_batch(self, connection: Connection) -> Iterator[Batch]:
        """It has no payload of its own: each page was archived as it was fetched."""
        batch = Batch(Delivery(self.listings.kind, self.run.source, self.origin, market=self.listings.market))
        with attempt(self.engine, batch), land(connection, batch):
            yield batch

    def load_read_postings(self) -> None:
        """If a field has collapsed nothing is loaded, and the postings go back in the queue."""
        source = self.run.source
        with self.engine.connect() as connection:
            found = execute(
                connection,
                """select key, card, units, first_seen_at::date as first_seen_on from core.scrape_postings
                   where source = :source and state = 'read' order by key""",
                source=source,
            )
            postings = [Posting(**row) for row in found.mappings()]
        try:
            with self.engine.begin() as connection:
                self.load_postings(connection, postings)
        except LayoutError:
            with self.engine.begin() as connection:
                sql = """update core.scrape_postings set state = 'queued'
                         where source = :source and state = 'read'"""
                execute(connection, sql, source=source)
            raise

    def load_postings(self, connection: Connection, postings: list[Posting]) -> None:
        if not postings:
            return
        source = self.run.source
        history = (
            execute(
                connection,
                f"""select filled from core.scrape_postings
                where source = :source and stored_at >= {SINCE_ACCEPTED}
                order by stored_at desc limit {HISTORY_PAGES}""",
                source=source,
            )
            .scalars()
            .all()
        )
        try:
            if len(history) < FEWEST_PAGES:
                check_required([set().union(*map(filled_fields, posting.rows)) for posting in postings])
            check_fill_rates([posting.filled for posting in postings], history)
        except LayoutError as error:
            self.refuse_or_accept(error)
        self.load_rows(connection, [(posting.key, row) for posting in postings for row in posting.rows])
        keys = [posting.key for posting in postings]
        self.run.counts["removals"] += remove_unseen(connection, source, keys, database_time(connection))
        execute(
            connection,
            """update core.scrape_postings p
               set state = 'stored', units = null, failures = 0, stored_at = coalesce(stored_at, now()),
                   filled = array(select jsonb_array_elements_text(f.value))
               from jsonb_each(:filled) f where (p.source, p.key) = (:source, f.key)""",
            source=source,
            filled={posting.key: sorted(posting.filled) for posting in postings},
        )

    def refuse_or_accept(self, error: LayoutError) -> None:
        if not self.accept:
            raise LayoutError(
                f"{error}; the pages are kept and were not loaded (",
                Parameter("accept"),
                " loads them as they are)",
            )
        self.run.accepted_change = True

    def load_rows(self, connection: Connection, offers: list[tuple[str, Row]]) -> None:
        """Load (posting, row) pairs. A listing keeps its first rent; a later one is recorded as a change."""
        new_ids = unfamiliar(connection, self.run.source, offers)
        rows = [row for _, row in offers if row["id"] in new_ids]
        if rows:
            with self.new_batch(connection) as batch:
                load_listings(batch, as_table(rows), self.listings)
                batch.read += len(offers) - len(rows)
                batch.duplicate += len(offers) - len(rows)
            self.run.add_batch(batch.report())
        else:
            self.run.counts["duplicate"] += len(offers)
        self.run.counts["price_changes"] += observe(connection, self.run.source, offers)
