"""The rent model's features: the unit, its accessibility, the market's level and nearby rents."""

import numpy as np
import pandas as pd

from features import hedonic
from features.geography import PAPER_VARIABLES
from features.grid import cells
from features.indicators import ECONOMIC_PREDICTORS, indicator_features
from features.nearby import WINDOW_DAYS, NearbyRents
from features.rolling import RollingMedian, Window
from features.timeline import day_numbers, latest_day_before
from modeling.learning.market import INDICATORS, NO_ENTITY, Evidence, FeatureParameters, FeatureSet

ACCESS_PREFIX = "access:"
INDEX_WINDOW = Window(min_rows=300, min_days=7, max_days=30)
BASELINE_WINDOW = Window(min_rows=40, max_days=WINDOW_DAYS)
LOOKBACK_DAYS = WINDOW_DAYS + INDEX_WINDOW.max_days
MIN_SUPPORT = 5
DISTRICT_DEGREES = 0.1
# A count within a radius is also given as a share of another within the same radius.
SHARES = {"rich": "households", "singles": "households", "children": "pop", "jobs": "pop", "pop": "units"}


class RentFeatures:
    def __init__(self, evidence: Evidence, parameters: FeatureParameters, indicator_region: str) -> None:
        history = evidence.history
        self._parameters, self._indicators, self._region = parameters, evidence.indicators, indicator_region
        self._days = np.unique(day_numbers(history["known_on"]))
        target = history["target"].to_numpy()
        bedrooms = hedonic.bedrooms_or_typical(parameters, history)
        like_for_like = target - hedonic.unit_effect(parameters, history)
        everywhere = np.zeros(len(history), np.int64)
        self._index = RollingMedian(
            history, everywhere, like_for_like - hedonic.place_effect(parameters, history)
        )
        self._baselines = [RollingMedian(history, groups, target) for groups in _segments(history, bedrooms)]
        # A neighbour is compared with the market at the close of its own day, which is what bridges years.
        at_close = history[["observed_on"]].assign(
            cutoff=history["known_on"] + pd.Timedelta(days=1), entity_id=NO_ENTITY
        )
        self._nearby = NearbyRents(history, bedrooms, (like_for_like - self._level(at_close)).clip(-1.5, 1.5))

    def __call__(self, rows: pd.DataFrame) -> FeatureSet:
        bedrooms = hedonic.bedrooms_or_typical(self._parameters, rows)
        unit = hedonic.unit_effect(self._parameters, rows)
        nearby = self._nearby.at(rows, bedrooms)
        access = {
            c.removeprefix(ACCESS_PREFIX): rows[c].to_numpy() for c in rows if c.startswith(ACCESS_PREFIX)
        }
        economy = indicator_features(self._indicators, rows[["cutoff"]].assign(region=self._region))
        economy = economy[[name for name in ECONOMIC_PREDICTORS if name in economy]]
        columns = {
            "sqft": rows["sqft"],
            "bedrooms": bedrooms,
            "bathrooms_per_bedroom": rows["bathrooms"] / np.maximum(bedrooms, 1),
            "sqft_per_room": rows["sqft"] / (bedrooms + 1),
            "lat": rows["lat"],
            "lon": rows["lon"],
            **access,
            **_shares(access),
            **nearby,
            **{f"{scale}_estimate": unit + nearby[f"{scale}_premium"] for scale in ("district", "site")},
            **economy,
        }
        matrix = pd.DataFrame({name: np.asarray(v, np.float32) for name, v in columns.items()}, rows.index)
        cutoffs = day_numbers(rows["cutoff"])
        stale_days = cutoffs - latest_day_before(self._days, cutoffs)
        level = self._level(rows)
        paper = [name for name in PAPER_VARIABLES if name in access]
        return FeatureSet(
            matrix,
            linear_columns=["sqft", *(paper or list(access) or ["bedrooms", "lat", "lon"])],
            optional_columns={INDICATORS: list(economy)},
            anchors={
                "index": level,
                "nearby": level + unit + nearby["site_premium"],
                "baseline": self._baseline(rows, bedrooms, level + unit),
            },
            support=nearby["district_dwellings"],
            support_age_days=stale_days,
            stale_days=stale_days,
        )

    def _level(self, rows: pd.DataFrame) -> np.ndarray:
        """The rolling index. On the first days of a data set, the level fitted for a month close by."""
        recent = self._index.at(rows, np.zeros(len(rows), np.int64), INDEX_WINDOW)
        fitted, supported = hedonic.month_level(self._parameters, rows), recent.support >= MIN_SUPPORT
        fresh = supported & (recent.age_days <= 2 * INDEX_WINDOW.max_days)
        later = hedonic.is_later(self._parameters, rows)
        return np.select(
            [fresh | (supported & later), np.isfinite(fitted), later, recent.support > 0],
            [recent.median, fitted, self._parameters["effects_month"][-1], recent.median],
            np.nan,
        )

    def _baseline(self, rows: pd.DataFrame, bedrooms: np.ndarray, last_resort: np.ndarray) -> np.ndarray:
        recents = [
            medians.at(rows, groups, BASELINE_WINDOW)
            for medians, groups in zip(self._baselines, _segments(rows, bedrooms), strict=True)
        ]
        usable = [recent.support >= MIN_SUPPORT for recent in recents]
        return np.select(usable, [recent.median for recent in recents], last_resort)


def _segments(rows: pd.DataFrame, bedrooms: np.ndarray) -> list[np.ndarray]:
    """Bedrooms within a district, then within a region of ten districts a side."""
    size = np.minimum(bedrooms, hedonic.MAX_BEDROOMS).astype(np.int64)
    return [cells(rows, degrees) * 8 + size for degrees in (DISTRICT_DEGREES, 10 * DISTRICT_DEGREES)]


def _shares(access: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    shares = {}
    for name, values in access.items():
        counted, _, radius = name.partition("_")
        whole = f"{SHARES.get(counted)}_{radius}"
        if whole in access:
            shares[f"{counted}_per_{whole}"] = values / np.where(access[whole] > 0, access[whole], np.nan)
    return shares
