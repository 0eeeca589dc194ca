"""Listings as the screen sees them."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from common.attribute_table import attribute_table, holds_numbers
from common.listing_fields import SQFT_PER_SQUARE_METRE
from common.periods import whole_day_runs
from features.grid import ROW_STRIDE, cells, name_of_cell
from features.timeline import day_numbers
from modeling.markets.screening import Grouping, ScreenTerms, by_size, by_value, codes_of

METRO_DEGREES = 0.2
DISTRICT_DEGREES, NEIGHBOURHOOD_DEGREES, BLOCK_DEGREES, SITE_DEGREES = 0.1, 0.02, 0.004, 0.0003
SIZE_CUTS_SQFT = (500, 650, 800, 900, 1000, 1200, 1500, 2000, 3000)
MAX_ROOMS = 5
ATTRIBUTE_BANDS = 8
PERIOD_ROWS, MAX_SHARE_CHANGE = 300, 0.2
MAX_SQUARE_METRES = 500
PRICE_ELASTICITY_OF_AREA = 0.6


def screen_terms(rows: pd.DataFrame, price_mistakes: dict[str, float]) -> ScreenTerms:
    sqft, is_coarse = rows["sqft"], rows["is_coarse"].to_numpy(bool)
    usual_sqft = sqft.groupby(rows["bedrooms"].fillna(rows["rooms"])).transform("median")
    size = np.log(sqft.fillna(usual_sqft) / 900).fillna(0).to_numpy()
    counts = {name: rows[name].round().clip(upper=MAX_ROOMS) for name in ("bedrooms", "rooms", "bathrooms")}
    district, neighbourhood, block = (
        cells(rows, degrees) for degrees in (DISTRICT_DEGREES, NEIGHBOURHOOD_DEGREES, BLOCK_DEGREES)
    )
    site = _sites(rows, is_coarse)
    attributes, periods = _attribute_bands(rows["attributes"]), _periods(rows)
    mistakes: dict[str, np.ndarray | float] = {
        **{name: np.log(factor) for name, factor in price_mistakes.items()},
        "prices per bedroom": -np.log(rows["bedrooms"].fillna(rows["rooms"]).clip(lower=1)).to_numpy(),
        "areas in square metres, read as square feet": np.where(
            sqft < MAX_SQUARE_METRES, PRICE_ELASTICITY_OF_AREA * np.log(SQFT_PER_SQUARE_METRE), np.nan
        ),
    }
    return ScreenTerms(
        numbers=np.column_stack([size, size**2, sqft.isna()]),
        factors=[
            # Rooms say more where no floor area does.
            *(codes_of(count + 0.5 * sqft.isna()) for count in counts.values()),
            *map(codes_of, (district, neighbourhood, block)),
            *(codes_of(bands) for bands in attributes.values() if _is_steady(bands, periods)),
            site,
        ],
        submarket=_metros(rows),
        site=site,
        precision=2 * is_coarse + sqft.isna().to_numpy(),
        groupings=[
            *(_squares(rows, degrees, degrees >= DISTRICT_DEGREES) for degrees in (0.5, 0.1, 0.04)),
            by_value("place", rows["city"], is_place=True),
            _addresses(rows, site),
            *(
                by_value("size", counts[name], lambda count, name=name: f"{count:.0f} {name}")
                for name in ("bedrooms", "rooms")
            ),
            *by_size(sqft, SIZE_CUTS_SQFT, "sq ft"),
        ],
        mistakes=mistakes,
        cells=pd.DataFrame({"district": district, "neighbourhood": neighbourhood}),
    )


def _sites(rows: pd.DataFrame, is_coarse: np.ndarray) -> np.ndarray:
    """The building if it is named, or else the coordinates. A coarse place is not one site."""
    building = pd.factorize(rows["building_id"])[0]
    place = np.where(is_coarse, -rows["entity_id"].to_numpy() - 1, cells(rows, SITE_DEGREES))
    return np.where(building >= 0, building, building.max() + 1 + codes_of(place))


def _addresses(rows: pd.DataFrame, site: np.ndarray) -> Grouping:
    codes, first = np.unique(site, return_index=True)
    building, lat, lon = (rows[name].to_numpy()[first] for name in ("building_id", "lat", "lon"))

    def label(code: int) -> str:
        at = codes.searchsorted(code)
        return (
            f"building {building[at]}"
            if pd.notna(building[at])
            else f"the address at {lat[at]:.3f}, {lon[at]:.3f}"
        )

    return Grouping("place", site, label)


def _squares(rows: pd.DataFrame, degrees: float, drifts: bool) -> Grouping:
    label = partial(name_of_cell, degrees=degrees)
    return by_value("place", pd.Series(cells(rows, degrees)), label, is_place=True, drifts=drifts)


def _metros(rows: pd.DataFrame) -> Grouping:
    """Occupied cells that touch are one metropolitan area, named by the whole degree of its busiest cell."""
    cell, occupied = pd.factorize(cells(rows, METRO_DEGREES))
    steps = (1, ROW_STRIDE - 1, ROW_STRIDE, ROW_STRIDE + 1)
    beside = np.concatenate([pd.Index(occupied).get_indexer(occupied + step) for step in steps])
    own = np.tile(np.arange(len(occupied)), len(steps))[beside >= 0]
    graph = coo_array((np.ones(len(own)), (own, beside[beside >= 0])), (len(occupied),) * 2)
    metro = connected_components(graph, directed=False)[1][cell]

    def label(code: int) -> str:
        middle = rows.loc[metro == code, ["lat", "lon"]].median()
        return f"the region around {middle['lat']:.0f}, {middle['lon']:.0f}"

    return Grouping("place", metro, label, is_place=True)


def _attribute_bands(attributes: pd.Series) -> dict[str, np.ndarray]:
    """Each attribute as a category: a number by its band, and a list as a whole."""
    row, distinct = pd.factorize(attributes)
    bands = {}
    for name, values in attribute_table(pd.Series(distinct)).items():
        values = values.astype(float if holds_numbers(values) else "str")
        if values.dtype == float and values.nunique() > 2 * ATTRIBUTE_BANDS:
            values = pd.qcut(values, ATTRIBUTE_BANDS, labels=False, duplicates="drop")
        bands[name] = codes_of(values)[row]
    return bands


def _periods(rows: pd.DataFrame) -> list[np.ndarray]:
    """Return the positions of each run of at least a week, if it has enough rows to show their mix."""
    days = -day_numbers(rows["observed_on"])  # The short run that is left out is then the oldest.
    by_day = np.argsort(days, kind="stable")
    runs = [by_day[run] for run in whole_day_runs(days[by_day], PERIOD_ROWS, 7)]
    return [run for run in runs if len(run) >= PERIOD_ROWS]


def _is_steady(bands: np.ndarray, periods: list[np.ndarray]) -> bool:
    """An attribute whose values change for much of the market at once has changed its meaning.

    When a law abolishes a fee, say, "no fee" stops telling dear flats from cheap ones.
    """
    overall = np.bincount(bands) / len(bands)
    shares = (np.bincount(bands[rows], minlength=len(overall)) / len(rows) for rows in periods)
    return all(np.abs(share - overall).max() <= MAX_SHARE_CHANGE for share in shares)
