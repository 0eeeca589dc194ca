"""Listings: what makes one valid, and loading them from any source."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from common.markets.declaration import Declaration
from common.markets.dwellings import Dwellings
from common.read_options import ReadOptions
from db.engine import execute, lock
from ingest.batches.batch import Batch
from ingest.batches.loading import screen
from ingest.batches.rows import ObservationTable
from ingest.batches.validation import Rule, above, absent, present, within
from ingest.files.cells import as_text
from ingest.files.layout import Layout, named_layout
from ingest.files.table import Table, open_table
from ingest.listings.columns import UNSTATED, canonical_json, with_unstated
from ingest.listings.dwellings import place_keys, relink
from ingest.listings.fields import FIELDS, parse_listings
from ingest.listings.posts import first_versions, number_posts
from ingest.listings.store import store_listings
from ingest.settings import ImportSettings

EARLIEST_YEAR = 1980
REQUIRED = {
    "posted_on": "no date",
    "price": "no rent",
    "lat": "no coordinates",
    "lon": "no coordinates",
    "sqft": "no floor area (sqft)",
}


class Listings(ObservationTable):
    kind, key = "listings", "listing_id"
    content = ("posted_on", "lat", "lon", "price", "sqft", "bedrooms", "bathrooms")
    columns = ("source_id", "repost_of", "known_on", "place_key", *content, *UNSTATED)

    declaration: Dwellings
    limits: ImportSettings

    def __init__(self, declaration: Declaration, limits: ImportSettings) -> None:
        assert isinstance(declaration, Dwellings)
        self.declaration, self.limits = declaration, limits

    @property
    def select_list(self) -> str:
        return super().select_list.replace("attributes", "attributes::text")

    def open(self, path: Path, options: ReadOptions, connection: Connection) -> Table:
        return open_table(path, FIELDS, options, self.limits)

    def parse(self, raw: pd.DataFrame, layout: Layout, connection: Connection) -> pd.DataFrame:
        rows = with_unstated(parse_listings(raw, layout).rename(columns={"rent": "price"}))
        return rows.assign(
            place_key=place_keys(rows),
            rent_per_sqft=rows["price"] / rows["sqft"],
            year=rows["posted_on"].dt.year,
            degrees_from_origin=rows["lat"].abs() + rows["lon"].abs(),
        )

    def rules(self, layout: Layout) -> list[Rule]:
        plausible = {
            name: getattr(self.limits, name)
            for name in ("rent", "sqft", "rent_per_sqft", "bedrooms", "bathrooms")
        }
        return [
            absent("fault"),
            *(present(name, reason) for name, reason in REQUIRED.items()),
            within("days_ahead", None, 0, "dated in the future"),
            within("year", EARLIEST_YEAR, None, f"dated before {EARLIEST_YEAR}"),
            within("lat", -90, 90, "latitude beyond 90 degrees"),
            within("lon", -180, 180, "longitude beyond 180 degrees"),
            above("degrees_from_origin", 0.01, "coordinates at (0, 0)"),
            above("price", 0, "rent is not above zero"),
            above("sqft", 0, "sqft is not above zero"),
            *(
                within(
                    "price" if name == "rent" else name,
                    low,
                    high,
                    f"{name} outside {low:,g} to {high:,g}",
                    waivable=True,
                )
                for name, (low, high) in plausible.items()
            ),
        ]

    def store(self, batch: Batch, rows: pd.DataFrame) -> None:
        store_listings(batch, self, rows)

    def remarks(self, rows: pd.DataFrame, layout: Layout) -> list[str]:
        empty = [name for name in ("bedrooms", "bathrooms") if rows[name].isna().all()]
        remarks = [
            f"column {layout.columns[name]!r} has no values" for name in empty if name in layout.columns
        ]
        if not layout.has("bedrooms"):
            remarks.append("no column for bedrooms; if the file has one, name it with --map bedrooms=HEADER")
        return remarks

    def comparable(self, rows: pd.DataFrame) -> pd.DataFrame:
        return super().comparable(rows).assign(attributes=canonical_json(rows["attributes"]))

    def distinct(self, rows: pd.DataFrame) -> pd.DataFrame:
        versions = rows.assign(listing_id=np.nan)
        return first_versions(versions, number_posts(versions))[rows.columns]

    def superseded(self, refused: pd.DataFrame, rows: pd.DataFrame) -> pd.Index:
        gaps = refused[refused["reason"].isin(REQUIRED.values())].dropna(subset="source_id")
        both = gaps.reset_index(names="row").merge(rows, on="source_id", suffixes=("", "_valid"))
        agrees = [both[name].isna() | (both[name] == both[f"{name}_valid"]) for name in self.content]
        return pd.Index(both.loc[np.all(agrees, axis=0), "row"].unique())

    def after_change(self, connection: Connection, keys: Sequence[int]) -> None:
        relink(connection, self.market, keys)

    def forget(self, connection: Connection, batch_id: int) -> None:
        execute(connection, "delete from core.listing_sightings where batch_id = :id", id=batch_id)


def load_listings(batch: Batch, frame: pd.DataFrame, observations: Listings) -> pd.Series:
    """Load a frame with the fields' own names, typed or as text. Other columns show only in quarantine.

    Returns the reason of each quarantined row, under the frame's index.
    """
    if not len(frame):
        return pd.Series([], frame.index, "str")
    lock(batch.connection, Listings.kind)
    first = batch.read + 1
    raw = as_text(frame).set_axis(range(first, first + len(frame)))
    rows, reasons = screen(batch, observations, [raw], named_layout(raw, FIELDS))
    observations.store(batch, rows)
    return reasons.set_axis(frame.index.take(reasons.index - first))
