"""RentCast's long-term rental listings, under the operator's own licence (rentcast.io/terms-api)."""

import json
import os
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

from sqlalchemy import Connection, Engine

from common.errors import PricegroveError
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
# No billing month is longer, whichever day it starts on.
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


def _spend(engine: Engine, settings: RentCastSettings) -> None:
    """Count a request before it is sent, so that no crash can hide one."""
    with engine.begin() as connection:
        used = execute(
            connection, f"select count(*) from core.feed_requests where {IN_CAP_WINDOW}"
        ).scalar_one()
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
        """Pages are paid for, so the place is saved with each, and an interrupted pass goes on from it."""
        state, areas = self._state, self._settings.areas
        is_unbroken = state.frontier is None
        index, offset = state.frontier or (0, 0)
        previous_ids = None
        while index < len(areas):
            area = json.dumps(areas[index], sort_keys=True)
            rows = [_row(record) for record in self._fetch(areas[index], offset)]
            if rows and [row.get("id") for row in rows] == previous_ids:
                raise LayoutError("RentCast sent the same page twice; it seems to ignore the offset")
            previous_ids = [row.get("id") for row in rows]
            if not rows and not offset and state.is_sweep and not self._store.accept:
                self._run.problems.append(f"RentCast has no listings for {area}; names are case-sensitive")
            is_last_page = len(rows) < self._settings.page_size
            with self._engine.begin() as connection:
                if rows:
                    self._load(connection, area, rows)
                if is_last_page and state.is_sweep and is_unbroken and (rows or offset):
                    self._run.counts["removals"] += remove_unseen(
                        connection, RENTCAST, [area], state.started_at
                    )
                if is_last_page:
                    index, offset, previous_ids, is_unbroken = index + 1, 0, None, True
                else:
                    offset += len(rows)
                state.frontier = [index, offset]
                state.save(connection)
        with self._engine.begin() as connection:
            state.finish(connection)

    def _fetch(self, area: dict[str, Any], offset: int) -> list[dict[str, Any]]:
        query = area | {"status": "Active", "limit": self._settings.page_size, "offset": offset}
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
            if error.status == 404:  # how some queries without a match are answered
                return []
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
        return records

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
            where (l.market, l.source) = ('rent', :source) and b.created_at >= {SINCE_ACCEPTED}
            order by listing_id desc limit {HISTORY_PAGES}""",
        source=RENTCAST,
    )
    return found.scalars().all()
