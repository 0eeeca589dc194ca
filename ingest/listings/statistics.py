"""The statistics by which a delivery of listings is compared with the past of its source.

Another mix of dwellings is no fault, so a column's own distribution holds no rows. Rows are held when
columns stop agreeing with each other, or with what was said of the same dwellings before.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from common.attributes import NESTED
from common.listing_fields import TERM_FIELDS
from common.places import is_barely_known
from ingest.checks.lost_values import lost_values
from ingest.checks.results import Consequence
from ingest.checks.statistics import (
    MIN_PAST_VALUES,
    Statistic,
    column_statistics,
    price_figures,
    repeats,
    where,
)
from ingest.listings.identity import group_numbers, sites
from ingest.listings.misplaced import place_statistics

SIZES = [field.column for field in TERM_FIELDS if field.kind == "number" and not field.required]
KNOWN = "known dwellings"
SIZE_TOLERANCE = 0.03
CHANGE_SIGMAS = 0.25
MOVED_DEGREES = 0.003
SIZE_BANDS = 12
NEIGHBOURHOOD_DEGREES, DISTRICT_DEGREES, AREA_DEGREES = 0.01, 0.05, 0.25
PRICE_LEAP = 0.3  # This is in logs.


def with_sites_and_areas(rows: pd.DataFrame) -> pd.DataFrame:
    """A site is the building or else the exact place. A row that has neither is a site of its own."""
    is_named = rows["building_id"].notna()
    place = sites(rows).mask(rows["is_coarse"], -rows["dwelling_id"]).mask(is_named, 0)
    district, squares = pd.factorize(rows["lat"] // DISTRICT_DEGREES + 1j * (rows["lon"] // DISTRICT_DEGREES))
    middles = (squares.to_numpy() + 0.5 + 0.5j) * DISTRICT_DEGREES
    names = [f"the {111 * DISTRICT_DEGREES:.0f} km around {at.real:.3f}, {at.imag:.3f}" for at in middles]
    return rows.assign(
        district=pd.Categorical.from_codes(district, names),
        site=group_numbers(rows["building_id"], place),
        area=group_numbers(rows["lat"] // AREA_DEGREES, rows["lon"] // AREA_DEGREES),
    )


def listing_statistics(rows: pd.DataFrame, has_reposts: bool) -> Iterator[Statistic]:
    attributes = [name for name in rows if name.startswith(NESTED)]
    for name in ("price", "city", *SIZES):
        yield from column_statistics(rows, name)
    # In other neighbourhoods than before, an attribute such as a postcode may truly have another range.
    squares = group_numbers(*(rows[name] // NEIGHBOURHOOD_DEGREES for name in ("lat", "lon")))
    is_delivered = rows["is_delivered"]
    is_familiar = is_barely_known(squares, rows["is_reference"], is_delivered)[is_delivered].mean() < 0.5
    for name in attributes:  # No summary needs one, so they put none in doubt.
        yield from column_statistics(
            rows, name, Consequence.WARN, Consequence.IGNORE if is_familiar else None
        )
    for name in ("price", *SIZES, *attributes):
        yield from lost_values(rows, name)
    for name in ("source_id", "unit_id", "building_id"):
        if rows.loc[rows["is_reference"], name].notna().any():
            yield Statistic(name.removeprefix("source_"), "is blank", where(rows[name].isna()))
    yield from place_statistics(rows)
    yield from price_figures(rows, when_heaped=Consequence.HOLD_THOSE)
    yield from _known_dwellings(rows, attributes)
    yield from _rooms_for_floor_area(rows)

    content = group_numbers(*(rows[name] for name in ("site", "unit_id", "price", *SIZES)))
    yield from repeats(
        rows, content, rows["dwelling_id" if has_reposts else "observation_id"], Consequence.HOLD_THOSE
    )


def _known_dwellings(rows: pd.DataFrame, attributes: list[str]) -> Iterator[Statistic]:
    """Compare each row with the first earlier one of the same unit, or of the same site and floor area."""
    is_unit = rows["unit_id"].notna()
    alike = group_numbers(rows["site"], rows["sqft"].round()).where(rows["sqft"].notna())
    dwelling = alike.mask(is_unit, -rows["dwelling_id"]).where(lambda keys: keys.duplicated(keep=False))
    rows = rows.assign(position=np.arange(len(rows), dtype=float))
    columns = ["position", "price", "lat", "lon", *SIZES, *attributes]
    stated = rows.loc[~rows["is_delivered"] | rows["is_reference"], columns]
    before = stated.groupby(dwelling).first().reindex(dwelling).set_axis(rows.index)
    is_known = before["position"] < rows["position"]
    for name in SIZES:
        applies = is_known & rows[name].notna() & before[name].notna() & (is_unit | (name != "sqft"))
        change, tolerance = rows[name] - before[name], SIZE_TOLERANCE * before[name]
        for verb, is_true in (("fell", change < -tolerance), ("rose", change > tolerance)):
            yield Statistic(
                name, verb, where(is_true, applies), Consequence.HOLD_ALL, 0.1, KNOWN, change=change
            )
    # Prices that have come loose from their rows leap both ways, where a market moves them one way.
    change = np.log(rows["price"] / before["price"]).where(is_known & is_unit)
    has_leapt = (change - change.groupby(rows["period"]).transform("median")).abs() > PRICE_LEAP
    yield Statistic("price", "leapt", where(has_leapt, change.notna()), least_rise=0.1, among=KNOWN)
    has_moved = np.hypot(rows["lat"] - before["lat"], rows["lon"] - before["lon"]) > MOVED_DEGREES
    yield Statistic("place", "moved", where(has_moved, is_known & is_unit), Consequence.HOLD_ALL, 0.15, KNOWN)
    for name in attributes:
        is_changed = rows[name] != before[name]
        if pd.api.types.is_float_dtype(rows[name]):  # An age, for one, truly changes a little.
            is_changed = (rows[name] - before[name]).abs() > CHANGE_SIGMAS * stated[name].std()
        differs = where(is_changed, is_known & rows[name].notna() & before[name].notna())
        yield Statistic(name.removeprefix(NESTED), "changed", differs, Consequence.IGNORE, 0.25, KNOWN)


def _rooms_for_floor_area(rows: pd.DataFrame) -> Iterator[Statistic]:
    """Rooms go with floor area in any mix of dwellings, unless one of the two columns is wrong.

    If it is the floor areas that have moved, no row is held here: the prices will show if they are wrong.
    """
    usual = rows[rows["is_reference"]]
    name = max(("bedrooms", "rooms"), key=lambda name: usual[name].count())
    if len(areas := usual.loc[usual[name].notna(), "sqft"].dropna()) < SIZE_BANDS * MIN_PAST_VALUES:
        return
    sizes = rows[[name]].assign(sqft=np.log(rows["sqft"])).dropna()
    before, now = sizes[rows["is_reference"][sizes.index]], sizes[rows["is_delivered"][sizes.index]]
    moved = (now.mean() - before.mean()).abs() / before.std()
    cuts = areas.quantile(np.arange(1, SIZE_BANDS) / SIZE_BANDS)
    bands = pd.Series(np.digitize(rows["sqft"], cuts), rows.index).where(rows["sqft"].notna())
    by_band = usual[name].groupby(bands)
    for rooms, area, share, compare in (("low", "high", 0.2, np.less), ("high", "low", 0.8, np.greater)):
        limit = bands.map(by_band.quantile(share, "nearest").where(by_band.count() >= MIN_PAST_VALUES))
        is_true = where(compare(rows[name], limit), rows[name].notna() & limit.notna())
        if moved[name] > 2 * moved["sqft"]:
            yield Statistic(name, f"is {rooms}, given the floor area,", is_true, Consequence.HOLD_ALL)
        else:
            yield Statistic("sqft", f"is {area}, given the {name},", is_true)
