"""RentCast's long-term rental listings, under the operator's own licence (rentcast.io/terms-api)."""

import json
import os
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

from sqlalchemy import Connection, Engine

from common.errors import PricegroveError
from common.markets.declaration import SCRAPED_MARKET
from db.engine import exclusive, execute
from ingest.http import HttpClient, HttpError
from ingest.http_settings import HttpSettings
from ingest.listings.load import Listings
from ingest.scrape.errors import LayoutError
from ingest.scrape.fill_rates import HISTORY_PAGES, check_fill_rates, check_required
from ingest.scrape.offers import remove_unseen
from ingest.scrape.pages import keep_page
from ingest.scrape.passes import Pass, database_time, open_pass
from ingest.scrape.runs import SINCE_ACCEPTED, CrawlRun, RunOptions, recorded_run
from ingest.scrape.settings import RENTCAST, PageProfile, RentCastSettings
from ingest.scrape.storing import Store
from ingest.scrape.values import Row, clean_row, filled_fields

KEY_VARIABLE = "RENTCAST_API_KEY"
BASE_URL = "https://api.rentcast.io"
PATH = "/v1/listings/rental/long-term"
FIELD_OF = {
    "listedDate": "posted_on",
    "latitude": "lat",
    "longitude": "lon",
    "price": "rent",
    "squareFootage": "sqft",
    "bedrooms": "bedrooms",
    "bathrooms": "bathrooms",
    "city": "city",
    "zipCode": "place",
    "propertyType": "attributes.type",
    "yearBuilt": "attributes.year_built",
    "lotSize": "attributes.lot_size",
}
# No billing month is longer than this, whichever day it starts on.
CAP_WINDOW_DAYS = 31
# Listings reach the feed some time after their date.
OVERLAP_DAYS = 3
IN_CAP_WINDOW = f"source = '{RENTCAST}' and sent_at > now() - interval '{CAP_WINDOW_DAYS} days'"


def is_due(connection: Connection, settings: RentCastSettings) -> bool:
    """Whether a scheduled run should ask; requests cost money. After a failure it always should."""
    sql = "select started_at, status from core.scrape_runs where source = :source order by 1 desc limit 1"
    last = execute(connection, sql, source=RENTCAST).first()
    # A schedule never fires at exactly the same second.
    interval = 0.95 * timedelta(hours=settings.every_hours)
    return not last or last.status == "failed" or database_time(connection) - last.started_at >= interval


def collect_rentcast(
    engine: Engine,
    settings: RentCastSettings,
    http: HttpSettings,
    listings: Listings,
    options: RunOptions,
) -> CrawlRun:
    with exclusive(engine, f"scrape {RENTCAST}"), recorded_run(engine, RENTCAST) as run:
        key = os.environ.get(KEY_VARIABLE, "").strip()
        if not key:
            raise PricegroveError(f"set {KEY_VARIABLE} in the environment")
        with engine.begin() as connection:
            state = open_pass(connection, RENTCAST, settings.areas, settings.sweep_days, options.full)
        with HttpClient(http, secrets=[key], before_request=lambda _: _spend(engine, settings)) as client:
            url = (settings.base_url or BASE_URL).rstrip("/") + PATH
            _Feed(settings, client, key, state, Store(engine, listings, run, url, options.accept)).read()
    return run


def _requests_used(connection: Connection) -> int:
    return execute(connection, f"select count(*) from core.feed_requests where {IN_CAP_WINDOW}").scalar_one()


def _spend(engine: Engine, settings: RentCastSettings) -> None:
    """Count a request before it is sent, so that no crash can hide one."""
    with engine.begin() as connection:
        used = _requests_used(connection)
        if used >= settings.monthly_requests:
            raise PricegroveError(
                f"the monthly cap is reached: {used} requests in {CAP_WINDOW_DAYS} days "
                "(scrape.rentcast.monthly_requests)"
            )
        execute(connection, "insert into core.feed_requests (source) values (:source)", source=RENTCAST)


class _Feed:
    def __init__(
        self, settings: RentCastSettings, client: HttpClient, key: str, state: Pass, store: Store
    ) -> None:
        self._settings, self._client, self._key, self._state = settings, client, key, state
        self._store, self._engine, self._run = store, store.engine, store.run

    def read(self) -> None:
        """Read each area. An interrupted pass goes on with the area in which it stopped."""
        state = self._state
        first, offset, pages = state.frontier or (0, 0, 0)
        if offset and pages <= self._settings.monthly_requests:
            # RentCast reorders its lists all the time, so an earlier run's offset would skip listings.
            self._require_requests(first, pages)
            offset = 0
        for index in range(first, len(self._settings.areas)):
            self._read_area(index, offset if index == first else 0)
        with self._engine.begin() as connection:
            state.finish(connection)

    def _require_requests(self, index: int, pages: int) -> None:
        """Wait for enough requests. Otherwise each one that the cap frees would buy the first page again."""
        with self._engine.connect() as connection:
            left = max(0, self._settings.monthly_requests - _requests_used(connection))
        if left < pages:
            raise PricegroveError(
                f"the monthly cap is too near: {self._area(index)} needs {pages} requests in one run, "
                f"and {left} are left (scrape.rentcast.monthly_requests)"
            )

    def _area(self, index: int) -> str:
        return json.dumps(self._settings.areas[index], sort_keys=True)

    def _read_area(self, index: int, start: int) -> None:
        """Save the pass's place with each page: the area, the offset and the pages that the area needs."""
        state, area, page_size = self._state, self._area(index), self._settings.page_size
        if start:
            self._note_incomplete(
                f"{area} has more pages than the monthly cap allows, and is read in parts; "
                "raise scrape.rentcast.monthly_requests or choose a smaller area"
            )
        offset, total, is_last_page = start, 0, False
        previous_ids, seen_ids = None, set()
        while not is_last_page:
            records, counted = self._fetch(self._settings.areas[index], offset)
            rows = [_row(record) for record in records]
            ids = [row.get("id") for row in rows]
            if rows and ids == previous_ids:
                raise LayoutError("RentCast sent the same page twice; it seems to ignore the offset")
            if not rows and not offset and state.is_sweep and not self._store.accept:
                self._run.problems.append(f"RentCast has no listings for {area}; names are case-sensitive")
            previous_ids, total, offset = ids, total or counted, offset + len(rows)
            seen_ids.update(ids)
            is_last_page = len(rows) < page_size
            has_shifted = is_last_page and offset >= page_size and not start and len(seen_ids) < total
            if has_shifted:
                self._note_incomplete(f"the list for {area} changed while it was read")
            with self._engine.begin() as connection:
                if rows:
                    self._load(connection, area, rows)
                if is_last_page and state.is_sweep and offset and not (start or has_shifted):
                    self._run.counts["removals"] += remove_unseen(
                        connection, RENTCAST, [area], state.started_at
                    )
                pages = max(total, offset) // page_size + 1
                state.frontier = [index + 1, 0, 0] if is_last_page else [index, offset, pages]
                state.save(connection)

    def _note_incomplete(self, cause: str) -> None:
        self._state.is_whole = False
        self._run.problems.append(f"listings may have been missed, so the next pass asks again: {cause}")

    def _fetch(self, area: dict[str, Any], offset: int) -> tuple[list[dict[str, Any]], int]:
        """A page of listings, and how many the area has in all, or 0 if the reply does not say."""
        query = area | {"status": "Active", "limit": self._settings.page_size, "offset": offset}
        if offset == 0:  # Counting slows the reply, so only the first page asks for it.
            query["includeTotalCount"] = "true"
        if self._state.current_to and not self._state.is_sweep:
            query["daysOld"] = (date.today() - self._state.current_to.date()).days + OVERLAP_DAYS
        try:
            reply = self._client.get(
                self._store.origin,
                params={name: str(value) for name, value in query.items()},
                headers={"X-Api-Key": self._key, "Accept": "application/json"},
                follow_redirects=False,
            )
        except HttpError as error:
            if error.status:
                self._refund()
            if error.status == 404:  # RentCast may answer so when nothing matches.
                return [], 0
            hint = f"; check {KEY_VARIABLE} and the plan" if error.status in (401, 403) else ""
            raise PricegroveError(f"{error}{hint}") from None
        self._run.counts["result_pages"] += 1
        with self._engine.begin() as connection:
            keep_page(connection, RENTCAST, reply.url, reply.body)
        try:
            records = json.loads(reply.body, parse_int=float)
        except (ValueError, RecursionError):
            records = None
        if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
            raise LayoutError(f"{reply.url} did not answer with a list of listings")
        total = reply.headers.get("X-Total-Count", "")
        return records, int(total) if total.isdecimal() else 0

    def _refund(self) -> None:
        """Only replies with status 200 are billed, and a wrong key must not use up the month."""
        with self._engine.begin() as connection:
            latest = f"select max(request_id) from core.feed_requests where {IN_CAP_WINDOW}"
            execute(connection, f"delete from core.feed_requests where request_id = ({latest})")

    def _load(self, connection: Connection, area: str, rows: list[Row]) -> None:
        if not all("id" in row for row in rows):
            raise LayoutError("RentCast sent listings without an id")
        filled = [filled_fields(row) for row in rows]
        try:
            check_fill_rates(filled, _filled_so_far(connection))
            check_required(filled)
        except LayoutError as error:
            self._store.refuse_or_accept(error)
        self._store.load_rows(connection, [(area, row) for row in rows])


def _row(record: dict[str, Any]) -> Row:
    raw = {
        field: record[name] for name, field in FIELD_OF.items() if isinstance(record.get(name), str | float)
    }
    row = clean_row(raw, PageProfile())
    # RentCast's id names the property, which is listed again and again.
    if not record.get("id"):
        return row
    return row | {
        "id": f"{record['id']}@{row.get('posted_on', '')}",
        "unit_id": str(record["id"]),
        "currency": "USD",
    }


def _filled_so_far(connection: Connection) -> Sequence[list[str]]:
    found = execute(
        connection,
        f"""select array['posted_on', 'lat', 'lon', 'rent', case when bedrooms >= 0 then 'bedrooms' end,
                         case when bathrooms >= 0 then 'bathrooms' end, case when sqft > 0 then 'sqft' end]
            from core.listings l join core.batches b using (batch_id)
            where (l.market, l.source) = ('{SCRAPED_MARKET}', :source) and b.created_at >= {SINCE_ACCEPTED}
            order by listing_id desc limit {HISTORY_PAGES}""",
        source=RENTCAST,
    )
    return found.scalars().all()
