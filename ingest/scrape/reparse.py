"""Reads archived postings again with a mended profile, and corrects what the old one got wrong."""

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import pandas as pd
from sqlalchemy import Connection, RowMapping

from common.markets.declaration import SCRAPED_MARKET
from db.engine import execute, lock
from ingest.batches.loading import validate_rows
from ingest.batches.sightings import Sightings
from ingest.scrape.errors import LayoutError
from ingest.scrape.pages import kept_page
from ingest.scrape.reading import Page
from ingest.scrape.saved import as_table
from ingest.scrape.settings import Site
from ingest.scrape.storing import POSTINGS_A_BATCH, Posting, Store


def reparse_kept_pages(site: Site, store: Store) -> None:
    after = ""
    while True:
        with store.engine.begin() as connection:
            postings = execute(
                connection,
                """select key, url, card, first_seen_at::date as first_seen_on, filled
                   from core.scrape_postings
                   where source = :source and key > :after and tried_at is not null
                   order by key limit :limit""",
                source=store.run.source,
                after=after,
                limit=POSTINGS_A_BATCH,
            ).all()
            if not postings:
                return
            _reparse(connection, site, store, postings)
        after = postings[-1].key


def _reparse(connection: Connection, site: Site, store: Store, postings: Sequence[Any]) -> None:
    never_loaded, loaded = [], []
    for known in postings:
        body = kept_page(connection, store.run.source, known.url)
        if body is None:
            store.run.counts["expired"] += known.filled is not None
            continue
        store.run.counts["reparsed"] += 1
        page, units = Page(body, known.url), None
        with suppress(LayoutError):
            units = page.units(site, known.key)
        posting = Posting(known.key, known.card, units or [], known.first_seen_on)
        if known.filled is None and units:
            never_loaded.append(posting)
        # A profile mended for a new layout reads less from pages in the old one. Those stay as they are.
        elif units and posting.filled >= set(known.filled):
            loaded.append(posting)
        elif units != []:
            store.run.counts["unfit"] += 1
    store.load_postings(connection, never_loaded)
    if loaded:
        _correct(connection, store, loaded)


def _correct(connection: Connection, store: Store, postings: list[Posting]) -> None:
    source, observations = store.run.source, store.listings
    lock(connection, observations.kind)
    found = execute(
        connection,
        f"""select l.*, l.price as rent,
                  exists (select from core.offer_changes c
                               where (c.source, c.source_id) = (o.source, o.source_id)) as has_changed
           from core.offers o join core.listings l using (source, source_id)
           where source = :source and l.market = '{SCRAPED_MARKET}' and posting = any (:keys)""",
        source=source,
        keys=[posting.key for posting in postings],
    )
    listings = {listing["source_id"]: listing for listing in found.mappings()}
    offers = [(posting.key, row) for posting in postings for row in posting.rows]
    fresh = {str(row["id"]): row for _, row in offers}
    cells = as_table(list(fresh.values()))
    parsed = observations.parse(cells, observations.layout_of(cells, connection), connection)
    attributes = dict(zip(fresh, map(json.loads, parsed["attributes"]), strict=True))
    corrections, withdrawn = [], []
    for source_id, listing in listings.items():
        row = fresh.get(source_id)
        if listing["retracted"]:
            continue
        if row is None:  # unless the site took it down, it was a misreading
            withdrawn += [] if listing["has_changed"] else [listing["listing_id"]]
            continue
        if listing["has_changed"]:  # the kept page may be from after the change
            row = row | {"rent": listing["rent"], "posted_on": listing["posted_on"].isoformat()}
        values = row | {"price": row.get("rent")}
        if _differs(values, listing, observations.content) or attributes[source_id] != listing["attributes"]:
            corrections.append(row)
    if corrections or withdrawn:
        with store.new_batch(connection) as batch:
            keys, valid = withdrawn, pd.DataFrame()
            if corrections:
                raw = as_table(corrections).set_axis(range(1, len(corrections) + 1))
                ids = raw["id"].map(lambda source_id: listings[source_id]["listing_id"])
                valid, _ = validate_rows(batch, observations, [raw], observations.layout_of(raw, connection))
                keys, valid = [*withdrawn, *ids], valid.assign(listing_id=ids[valid.index])
                batch.duplicate += len(valid)
            sightings = Sightings(connection, observations, source)
            sightings.correct_rows(keys, valid, by=batch.batch_id)
            sightings.settle(batch, "corrected")
        store.run.counts.update(corrected=batch.changed, quarantined=batch.quarantined)
        execute(
            connection,
            f"""update core.offers o set rent = l.price from core.listings l
               where (o.source, o.source_id) = (l.source, l.source_id) and o.source = :source
                 and l.market = '{SCRAPED_MARKET}' and o.source_id = any (:ids)""",
            source=source,
            ids=[row["id"] for row in corrections if not listings[row["id"]]["has_changed"]],
        )
    store.load_rows(connection, [(key, row) for key, row in offers if row["id"] not in listings])


def _differs(row: Mapping[str, object], listing: RowMapping, fields: Sequence[str]) -> bool:
    def same(new: object, old: object) -> bool:
        if isinstance(new, float) and isinstance(old, float):
            return math.isclose(new, old, rel_tol=1e-9)
        return str(new) == str(old)

    return not all(same(row.get(field), listing[field]) for field in fields)
