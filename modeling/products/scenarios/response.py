"""How prices go with accessibility, by a smooth model that is fitted to the market's own listings."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from common.earth import METRES_PER_DEGREE
from common.errors import PricegroveError
from common.positions import in_space
from features.geography.accessibility import Geography
from features.geography.gravity import ScaledTerm, smooth_terms
from features.grid import cells
from features.prices.hedonic import fit_hedonic
from features.prices.sites import site_keys
from modeling.learning.spatial_regression import bootstrap_coefficients

Z_95 = 2.13  # Student's t for the bootstrap's 16 districts
MAX_DWELLINGS = 100_000  # the latest
MIN_CELLS, MAX_CELLS = 30, 2000
SMALLEST_CELL_DEGREES = 0.002
SMALL_REGION_SHARE = 2 / 3  # of the widest radius
OUTLYING_SHARE = 0.005  # of the premiums at each end, which are pulled in


@dataclass(frozen=True)
class AccessibilityResponse:
    terms: list[ScaledTerm]
    draws: np.ndarray  # of the coefficients of all the terms' options, side by side
    dwellings: int
    span_m: float  # of their region, across its longest side

    @property
    def region_is_small(self) -> bool:
        """Whether most places reach most of the region, so that the wider counts hardly differ."""
        return self.span_m < SMALL_REGION_SHARE * max(scaled.term.radii_m.max() for scaled in self.terms)

    def changes(self, differences: np.ndarray) -> pd.DataFrame:
        """For each row of `differences`, the change in price, where 0.02 is 2%, and its 95% interval."""
        logs, covariance = differences @ self.draws.mean(axis=0), np.atleast_2d(np.cov(self.draws.T))
        deviation = np.sqrt(((differences @ covariance) * differences).sum(axis=1).clip(min=0))
        ends = {"change": logs, "change_low": logs - Z_95 * deviation, "change_high": logs + Z_95 * deviation}
        return np.expm1(pd.DataFrame(ends)) + 0.0  # never -0

    def is_extrapolated(self, after: pd.DataFrame, differences: np.ndarray) -> np.ndarray:
        """Flag the places that a change leaves with more or less of something than any listing has."""
        beyond = np.zeros(len(after), bool)
        for term, own in zip(self.terms, self._slices, strict=True):
            option = self._usual_option(own)
            beyond |= term.is_beyond(after, option) & (differences[:, own][:, option] != 0)
        return beyond

    def differences(self, before: pd.DataFrame, after: pd.DataFrame) -> np.ndarray:
        """What the coefficients multiply, for places `described` twice. A variable counts if both know it.

        Exactly 0 where nothing in reach has changed.
        """
        before, after = before.where(after.notna()), after.where(before.notna())
        differences = np.column_stack([term.values(after) - term.values(before) for term in self.terms])
        return np.nan_to_num(differences)

    def associations(self) -> pd.DataFrame:
        """For each term, the change with a tenth more of a count, or a `step` more of another variable."""
        rows = []
        for scaled, own in zip(self.terms, self._slices, strict=True):
            more, is_count = np.zeros((1, self.draws.shape[1])), scaled.term.is_count
            more[0, own] = np.log(1.1) if is_count else 0.5
            usual = list(scaled.term.variables.values())[self._usual_option(own)]
            about = {"label": scaled.term.label, "network": usual.network, "reach_m": usual.radius_m}
            rows.append(self.changes(more).assign(**about, step=np.nan if is_count else scaled.scale[0] / 2))
        return pd.concat(rows, ignore_index=True)

    def _usual_option(self, own: slice) -> int:
        return int(np.count_nonzero(self.draws[:, own], axis=0).argmax())

    @property
    def _slices(self) -> list[slice]:
        ends = np.cumsum([0, *(len(term.scale) for term in self.terms)])
        return list(map(slice, ends[:-1], ends[1:]))


def for_response(geography: Geography, predictors: list[str]) -> Geography:
    """The same zones and networks, with the variables that `smooth_terms` makes of these predictors."""
    terms = smooth_terms({name: geography.variables[name] for name in predictors}, geography.zones)
    return replace(geography, variables={n: v for term in terms for n, v in term.variables.items()})


def described(geography: Geography, points: pd.DataFrame) -> pd.DataFrame:
    return geography.variables_at(points)[list(geography.variables)]


def fit_response(history: pd.DataFrame, geography: Geography) -> AccessibilityResponse:
    """`geography` is from `for_response`. Each dwelling counts once, and so does each site in its cell."""
    listings = history.drop_duplicates("entity_id", keep="last").tail(MAX_DWELLINGS)
    found = geography.variables_at(listings[["lat", "lon", "is_coarse"]])
    listings, found = listings[~found["off_network"]], found[~found["off_network"]]
    cell = _cells(listings)
    terms = [
        scaled
        for term in smooth_terms(geography.variables, geography.zones)
        if (scaled := ScaledTerm.on(term, found))
    ]
    if len(np.unique(cell)) < MIN_CELLS or not terms:
        raise PricegroveError(
            f"a scenario needs listings in at least {MIN_CELLS} places of differing accessibility, to learn "
            f"how prices go with it; there are {len(np.unique(cell))} places near the networks"
        )
    hedonic = fit_hedonic(listings)
    premium = np.log(listings["price"]) - hedonic.units(listings).effect - hedonic.month_level(listings)
    premium = premium.clip(*premium.quantile([OUTLYING_SHARE, 1 - OUTLYING_SHARE]))
    sites = site_keys(listings)

    def by_cell(values: np.ndarray) -> np.ndarray:
        means = pd.DataFrame(values).groupby([cell, sites]).mean().groupby(level=0).mean()
        return means.fillna(means.median()).fillna(0).to_numpy()

    # A cell's sites share about half of their error, so a crowded cell weighs at most twice a lone site.
    counts = pd.Series(sites).groupby(cell).nunique().to_numpy()
    draws = bootstrap_coefficients(
        [by_cell(term.values(found)) for term in terms],
        by_cell(premium.to_numpy())[:, 0],
        by_cell(in_space(listings["lat"], listings["lon"])),
        counts / (counts + 1),
    )
    return AccessibilityResponse(terms, draws, len(listings), _span_m(listings))


def _span_m(listings: pd.DataFrame) -> float:
    north, east = (np.ptp(listings[axis].quantile([0.01, 0.99])) for axis in ("lat", "lon"))
    return METRES_PER_DEGREE * max(north, east * np.cos(np.radians(listings["lat"].median())))


def _cells(listings: pd.DataFrame) -> np.ndarray:
    """The finest grid that puts the listings in no more than MAX_CELLS."""
    degrees = SMALLEST_CELL_DEGREES
    while len(np.unique(cell := cells(listings, degrees))) > MAX_CELLS:
        degrees *= 1.1
    return cell
