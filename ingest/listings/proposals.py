"""Dwellings to be priced. A term that cannot inform the price is refused or named."""

from functools import cache
from pathlib import Path

import pandas as pd
from sqlalchemy import Connection

from common.attributes import NESTED
from common.listing_fields import AREA_UNITS, TERM_FIELDS
from common.markets.dwellings import Dwellings
from common.read_options import ReadOptions
from db.engine import execute
from ingest.files.cells import clean, map_distinct
from ingest.files.headers import no_such_term
from ingest.files.layout import Layout, joined, with_faults
from ingest.files.table import Table
from ingest.listings.attribute_values import attribute_cells, read_attributes
from ingest.listings.places import UNKNOWN_PLACE
from ingest.listings.reading import ListingReader
from ingest.listings.rules import limit_reasons, market_limits
from ingest.listings.vocabulary import MAX_SPELLINGS
from ingest.settings import FileLimits

COLUMNS = [*(field.column for field in TERM_FIELDS), "posted_on", "is_coarse", "attributes"]


class ProposedDwellings:
    def __init__(self, connection: Connection, declaration: Dwellings) -> None:
        self._reader = ListingReader.of(connection, declaration, priced=False)
        self._is_ever_stated = cache(self._find_stated)

    def open(self, path: Path, options: ReadOptions, limits: FileLimits) -> Table:
        return self._reader.open(path, options, limits)

    def layout_of(self, raw: pd.DataFrame) -> Layout:
        return self._reader.layout_of(raw)

    def parse(self, raw: pd.DataFrame, layout: Layout) -> tuple[pd.DataFrame, pd.Series, pd.Series]:
        rows = self._reader.parse(raw, layout)
        raw = self._reader.with_nested(raw, layout)
        ignored = self._never_stated(rows)
        remarks = self._remarks(rows, raw, layout, ignored)
        # They are blanked, or they would set the dwelling apart from its like listings and move its price.
        rows = rows.assign(**{name: pd.Series(None, rows.index, rows[name].dtype) for name in ignored})
        return rows[COLUMNS], self._problems(rows, raw, layout), remarks

    def _never_stated(self, rows: pd.DataFrame) -> list[str]:
        """The terms that these rows state, and no listing of the market does."""
        if not self._reader.known.has_listings:
            return []
        optional = (field.column for field in TERM_FIELDS if not field.required and field.name != "place")
        return [name for name in optional if rows[name].notna().any() and not self._is_ever_stated(name)]

    def _problems(self, rows: pd.DataFrame, raw: pd.DataFrame, layout: Layout) -> pd.Series:
        declaration, known = self._reader.declaration, self._reader.known
        lat, lon = rows["lat"].abs(), rows["lon"].abs()
        checks = {
            UNKNOWN_PLACE: rows["unplaced"].notna(),
            "no coordinates": lat.isna() | lon.isna(),
            "coordinates out of range": (lat > 90) | (lon > 180) | (lat + lon == 0),
        }
        limits = market_limits(declaration, known.currency)
        for column, reason in limit_reasons(declaration, limits).items():
            if column in COLUMNS:
                low, high = limits[column]
                if column == "sqft" and known.area_unit == "m2":
                    least, most = (limit / AREA_UNITS["m2"] for limit in (low, high))
                    reason = f"floor area outside {least:,.0f} to {most:,.0f} m²"
                checks[f"{reason}, the limits of this market's listings"] = (rows[column] < low) | (
                    rows[column] > high
                )
        for header in layout.unused(list(raw.columns)):
            if header.startswith(NESTED):
                unknown = no_such_term("attribute", header.removeprefix(NESTED), list(known.attributes))
                checks[unknown] = clean(raw[header]).notna()
        return with_faults(rows["fault"], checks)

    def _remarks(
        self, rows: pd.DataFrame, raw: pd.DataFrame, layout: Layout, ignored: list[str]
    ) -> pd.Series:
        known, remarks = self._reader.known, []
        for name in ignored:
            remark = f"{name} has no effect, as no listing of this market states it"
            remarks.append(pd.Series(remark, rows.index, "str").where(rows[name].notna()))
        for name, values in read_attributes(raw, layout, known.attributes).items():
            is_unread = attribute_cells(raw, name, layout.attribute_columns[name]).notna() & values.isna()
            remarks.append(
                pd.Series(f"{name} is unreadable, and counts as missing", rows.index).where(is_unread)
            )
            attribute = known.attributes[name]
            if attribute.type in ("category", "list") and len(attribute.levels) < MAX_SPELLINGS:
                remarks.append(_unseen(name, values, set(attribute.levels)))
        return joined(remarks, rows.index)

    def _find_stated(self, column: str) -> bool:
        sql = f"select exists (select from core.listings where market = :name and {column} is not null)"
        return bool(execute(self._reader.connection, sql, name=self._reader.declaration.name).scalar())


def _unseen(name: str, values: pd.Series, levels: set[str]) -> pd.Series:
    def remark(value: str | tuple[str, ...]) -> str | None:
        unseen = [item for item in ((value,) if isinstance(value, str) else value) if item not in levels]
        return f"no listing has {name} {' or '.join(map(repr, unseen))}" if unseen else None

    return map_distinct(values, remark)
