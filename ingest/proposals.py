"""Dwellings and trades to be priced: read as imports are, but with no rent or price, and nothing stored."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from sqlalchemy import Engine

from common.markets.trade_terms import TradeSettings
from common.read_options import ReadOptions
from ingest.files.cells import as_text
from ingest.files.headers import Field
from ingest.files.layout import SURPLUS, Layout, faults, named_layout, with_faults
from ingest.files.table import naming, open_table
from ingest.listings.fields import FIELDS, parse_listings
from ingest.settings import FileLimits
from ingest.trades.contracts import parse_contracts
from ingest.trades.fields import CONTRACT_FIELDS, attribute_fields, attribute_names
from ingest.trades.terms import VICTORIAN_TERMS, Vocabulary, is_victorian, stored_vocabulary
from ingest.trades.units import unit_in_header

DWELLING = ["lat", "lon", "sqft", "bedrooms", "bathrooms", "posted_on"]


class Proposals(NamedTuple):
    """All three have the same index."""

    cells: pd.DataFrame  # as typed
    terms: pd.DataFrame  # in the columns of the market's own table; a missing date is null
    problem: pd.Series  # why a row cannot be priced, or null


def read_proposals(
    engine: Engine,
    market: str,
    path: Path,
    options: ReadOptions,
    limits: FileLimits,
    trades: TradeSettings,
) -> Iterator[Proposals]:
    """Every row of the file, in order, in chunks of bounded size."""
    reader = _Reader(engine, market, trades)
    with naming(path.name):
        table = open_table(path, reader.fields(options), options, limits)
        for raw in table.chunks():
            yield reader.parse(raw, table.layout)


def parse_proposals(engine: Engine, market: str, frame: pd.DataFrame, trades: TradeSettings) -> Proposals:
    """The same for a frame with the fields' own names, typed or as text.

    A trade's attributes may be columns of their own, or dicts in a column `attributes`.
    """
    reader, raw = _Reader(engine, market, trades), as_text(frame)
    return reader.parse(raw, named_layout(raw, reader.fields(ReadOptions())))


class _Reader:
    def __init__(self, engine: Engine, market: str, trades: TradeSettings) -> None:
        self.trades = trades
        self.vocabulary: Vocabulary | None = None
        if market == "water":
            with engine.connect() as connection:
                self.vocabulary = stored_vocabulary(connection, market)

    def fields(self, options: ReadOptions) -> list[Field]:
        if self.vocabulary is None:
            wanted = [field for field in FIELDS if field.name in (*DWELLING, "coordinates", "area_unit")]
        else:
            names = attribute_names([*self.trades.attributes, *self.vocabulary.attributes], options)
            wanted = [*CONTRACT_FIELDS, *attribute_fields(names)]
        return [replace(field, required=False) if field.kind == "date" else field for field in wanted]

    def parse(self, raw: pd.DataFrame, layout: Layout) -> Proposals:
        if self.vocabulary is None:
            terms, problem = _dwellings(raw, layout)
        else:
            terms, problem = _trades(raw, layout, self.vocabulary, self.trades)
        return Proposals(raw.drop(columns=SURPLUS, errors="ignore"), terms, problem)


def _dwellings(raw: pd.DataFrame, layout: Layout) -> tuple[pd.DataFrame, pd.Series]:
    rows = parse_listings(raw, layout)
    lat, lon = rows["lat"].abs(), rows["lon"].abs()
    checks = {
        "no coordinates": lat.isna() | lon.isna(),
        "coordinates out of range": (lat > 90) | (lon > 180) | (lat + lon == 0),
        "no floor area (sqft)": rows["sqft"].isna(),
        "sqft is not above zero": rows["sqft"] <= 0,
        "bedrooms or bathrooms below zero": (rows["bedrooms"] < 0) | (rows["bathrooms"] < 0),
    }
    return rows[DWELLING], with_faults(rows["fault"], checks)


def _trades(
    raw: pd.DataFrame, layout: Layout, vocabulary: Vocabulary, settings: TradeSettings
) -> tuple[pd.DataFrame, pd.Series]:
    """Quantities are in the workspace's unit unless the file names another, and are converted if it does."""
    unit = (
        unit_in_header(layout.columns.get("quantity", "")) or vocabulary.unit or settings.unit or "acre-foot"
    )
    implied = {**(VICTORIAN_TERMS if is_victorian(layout) else {}), "unit": unit}
    layout = layout.model_copy(update={"constants": implied | layout.constants})
    rows = parse_contracts(raw, layout, vocabulary, settings.discount_rate)
    dates = layout.text(raw, "traded_on")
    rows["traded_on"] = layout.dates(dates)["first_day"]
    checks = {
        "no region": rows["region"].isna(),
        "no quantity": rows["quantity"].isna(),
        "quantity is not above zero": rows["quantity"] <= 0,
    }
    problem = rows["fault"].fillna(faults(raw, [("traded_on", dates, rows["traded_on"])]))
    return rows.drop(columns=["fault", "scale"]), with_faults(problem, checks)
