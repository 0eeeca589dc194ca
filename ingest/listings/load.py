"""Listings: what makes one valid, and loading them from any source."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from common.listing_fields import STORED_FIELDS
from common.markets.declaration import Declaration
from common.markets.dwellings import Dwellings
from common.read_options import ReadOptions
from db.engine import execute, lock
from ingest.batches.batch import Batch
from ingest.batches.loading import screen
from ingest.batches.rows import ObservationTable
from ingest.batches.validation import Rule
from ingest.files.cells import as_text
from ingest.files.layout import Layout
from ingest.files.table import Table
from ingest.listings.columns import canonical_json
from ingest.listings.dwellings import place_keys, relink
from ingest.listings.posts import first_versions, number_posts
from ingest.listings.reading import ListingReader, remarks_on_rows
from ingest.listings.rules import listing_rules, reasons_of_gaps, with_checked_columns
from ingest.listings.store import store_listings
from ingest.listings.vocabulary import remember
from ingest.settings import FileLimits


class Listings(ObservationTable):
    kind, key = "listings", "listing_id"
    content = ("posted_on", "lat", "lon", "price", "sqft", "bedrooms", "bathrooms")
    columns = (*(field.column for field in STORED_FIELDS), "is_coarse", "attributes", "place_key")

    declaration: Dwellings
    limits: FileLimits

    def __init__(self, declaration: Declaration, limits: FileLimits) -> None:
        assert isinstance(declaration, Dwellings)
        self.declaration, self.limits = declaration, limits

    @property
    def select_list(self) -> str:
        return super().select_list.replace("attributes", "attributes::text")

    def open(self, path: Path, options: ReadOptions, connection: Connection) -> Table:
        return ListingReader.of(connection, self.declaration).open(path, options, self.limits)

    def layout_of(self, raw: pd.DataFrame, connection: Connection) -> Layout:
        return ListingReader.of(connection, self.declaration).layout_of(raw)

    def parse(self, raw: pd.DataFrame, layout: Layout, connection: Connection) -> pd.DataFrame:
        reader = ListingReader.of(connection, self.declaration)
        rows = with_checked_columns(
            reader.parse(raw, layout), raw, layout, self.declaration, reader.known.currency
        )
        return rows.assign(place_key=place_keys(rows))

    def rules(self, layout: Layout) -> list[Rule]:
        return listing_rules(self.declaration, layout)

    def remember(self, connection: Connection, rows: pd.DataFrame, layout: Layout) -> None:
        if len(rows):
            remember(connection, self.declaration, rows, layout)

    def store(self, batch: Batch, rows: pd.DataFrame) -> None:
        store_listings(batch, self, rows)

    def remarks(self, rows: pd.DataFrame, layout: Layout) -> list[str]:
        return [*layout.notes, *remarks_on_rows(rows, layout)]

    def comparable(self, rows: pd.DataFrame) -> pd.DataFrame:
        return super().comparable(rows).assign(attributes=canonical_json(rows["attributes"]))

    def distinct(self, rows: pd.DataFrame) -> pd.DataFrame:
        versions = rows.assign(listing_id=np.nan)
        return first_versions(versions, number_posts(versions))[rows.columns]

    def superseded(self, refused: pd.DataFrame, rows: pd.DataFrame) -> pd.Index:
        gaps = refused[refused["reason"].isin(reasons_of_gaps(self.declaration))].dropna(subset="source_id")
        both = gaps.reset_index(names="row").merge(rows, on="source_id", suffixes=("", "_valid"))
        agrees = [both[name].isna() | (both[name] == both[f"{name}_valid"]) for name in self.content]
        return pd.Index(both.loc[np.all(agrees, axis=0), "row"].unique())

    def after_change(self, connection: Connection, keys: Sequence[int]) -> None:
        relink(connection, self.market, keys)

    def forget(self, connection: Connection, batch_id: int) -> None:
        execute(connection, "delete from core.listing_sightings where batch_id = :id", id=batch_id)


def load_listings(batch: Batch, frame: pd.DataFrame, observations: Listings) -> pd.Series:
    """Load a frame, typed or as text, whose columns are matched as a file's headers are.

    Returns the reason of each quarantined row, under the frame's index.
    """
    if not len(frame):
        return pd.Series([], frame.index, "str")
    lock(batch.connection, Listings.kind)
    first = batch.read + 1
    raw = as_text(frame).set_axis(range(first, first + len(frame)))
    layout = observations.layout_of(raw, batch.connection)
    rows, reasons = screen(batch, observations, [raw], layout)
    observations.store(batch, rows)
    if len(rows):
        batch.notes += observations.remarks(rows, layout)
    return reasons.set_axis(frame.index.take(reasons.index - first))
