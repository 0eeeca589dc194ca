"""Writing valid listings: new posts are added, and known ones completed or given a later rent."""

import numpy as np
import pandas as pd

from db.engine import execute
from db.frames import copy_frame
from ingest.batches.batch import Batch
from ingest.batches.rows import ObservationTable, ids_count_rows, renumbered, revise, stage
from ingest.listings.dwellings import link, neighbours
from ingest.listings.posts import first_versions, number_posts


def store_listings(batch: Batch, observations: ObservationTable, rows: pd.DataFrame) -> None:
    if rows.empty:
        return
    near = neighbours(batch.connection, observations.market, rows)
    stored = near[near["source"] == batch.source]
    incoming = rows.assign(batch_id=batch.batch_id, source_row=rows.index, listing_id=np.nan)
    versions = pd.concat([stored[incoming.columns], incoming], ignore_index=True)
    posts = number_posts(versions)
    best = first_versions(versions, posts).set_index("post")
    stored = stored.set_axis(posts[: len(stored)])

    new = best.drop(index=stored.index)
    unclaimed = stored[~stored.index.isin(posts[len(stored) :])]
    new = new.drop(index=renumbered(new, unclaimed, observations.content, ids_count_rows(rows["source_id"])))
    new = _insert(batch, new.assign(market=observations.market), near)
    batch.loaded += len(new)
    batch.duplicate += len(rows) - len(new)

    live = stored[~stored["retracted"].astype(bool)]
    known = best.loc[live.index].assign(listing_id=live["listing_id"])
    revise(batch, observations, known[observations.differ(known, live)], "completed")
    _record_sightings(batch, versions.set_axis(posts), pd.concat([new, known]))


def _insert(batch: Batch, new: pd.DataFrame, near: pd.DataFrame) -> pd.DataFrame:
    if new.empty:
        return new.astype({"listing_id": "int64"})
    # The table's lock is held, so the whole range is this batch's.
    last = execute(
        batch.connection,
        "select setval(s, nextval(s) + :more) from pg_get_serial_sequence('core.listings', 'listing_id') s",
        more=len(new) - 1,
    ).scalar_one()
    new = new.assign(listing_id=np.arange(last - len(new), last) + 1, source=batch.source)
    copy_frame(batch.connection, "core.listings", new.assign(dwelling_id=link(batch.connection, new, near)))
    return new


def _record_sightings(batch: Batch, versions: pd.DataFrame, listings: pd.DataFrame) -> None:
    """Both frames are indexed by post."""
    seen = versions.loc[versions.index.duplicated(keep=False), ["known_on", "price", "batch_id"]]
    seen = seen.join(listings[["listing_id", "known_on", "price"]].add_prefix("first_"), how="inner")
    seen = seen[(seen["known_on"] != seen["first_known_on"]) | (seen["price"] != seen["first_price"])]
    if seen.empty:
        return
    sightings = seen.rename(columns={"first_listing_id": "listing_id", "known_on": "seen_on"})
    columns = ["listing_id", "seen_on", "price", "batch_id"]
    stage(batch.connection, "seen", "core.listing_sightings", sightings[columns])
    repriced = execute(
        batch.connection,
        """with added as (
               insert into core.listing_sightings select * from seen on conflict do nothing returning *
           )
           select count(distinct listing_id) from added join core.listings l using (listing_id)
           where added.price <> l.price""",
    ).scalar_one()
    if repriced:
        batch.notes.append(f"posts seen at another rent: {repriced:,}; see analytics.rent_changes")
