"""A dwelling's features: the unit, its accessibility, the market's level and nearby prices."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from features.geography.versions import PAPER_VARIABLES
from features.grid import cells, centres_km
from features.indicators.joins import ECONOMIC_PREDICTORS, indicator_features
from features.prices.hedonic import MAX_ROOMS, Hedonic, Units
from features.prices.influence import counts_in_level, source_weights
from features.prices.kriging import Neighbourhoods
from features.prices.level import MIN_SUPPORT, MarketLevel
from features.prices.nearby import Nearby, NearbyPrices
from features.prices.rolling import RollingMedian
from features.prices.site_memory import recall_sites
from features.prices.sites import UNKNOWN, unit_keys
from features.timeline import day_numbers, latest_day_before
from modeling.learning.market import (
    INDICATORS,
    NO_ENTITY,
    THIN_EVIDENCE,
    THIN_SUPPORT,
    Evidence,
    FeatureParameters,
    FeatureSet,
)
from modeling.markets.dwellings.specification import plain_parameters, specification_of

ACCESS_PREFIX = "access:"
NO_AREA, COARSE_PLACE, NO_ATTRIBUTES = "no floor area", "coarse place", "no attributes"
MEAN_ABSOLUTE_NORMAL = 0.8
DISTRICT_DEGREES = 0.1
DAY = pd.Timedelta(days=1)
# A count within a radius is also given as a share of another within the same radius. Counts of singles and
# children reach no new model, but snapshots keep models that learnt them.
SHARES = {"rich": "households", "singles": "households", "children": "pop", "jobs": "pop", "pop": "units"}


@dataclass(frozen=True, kw_only=True)
class DwellingFeatureSet(FeatureSet):
    distance_km: np.ndarray  # to the nearest listing in training; zero if a recent one is in the same town
    stated_sqft: np.ndarray
    priced_sqft: tuple[float, float]


class DwellingFeatures:
    def __init__(self, evidence: Evidence, parameters: FeatureParameters) -> None:
        spec = self._spec = specification_of(parameters)
        self._parameters = parameters
        # The attributes are most of a wide history, and would travel to a cluster along with this object.
        self._plain_evidence = replace(evidence, history=evidence.history.assign(attributes="{}"))
        self._hedonic = Hedonic(spec, parameters)
        self._indicators, self._region = evidence.indicators, spec.indicator_region
        self._days = np.unique(day_numbers(evidence.history["known_on"]))
        history = _with_opening_rows_known_early(evidence.history, parameters["opening_ids"])
        named = pd.Series(history["entity_id"].to_numpy(), unit_keys(history)).drop(UNKNOWN, errors="ignore")
        self._entity_of_unit = named[~named.index.duplicated(keep="last")]
        degrees = spec.cell_degrees[1]
        self._trained_places = KDTree(centres_km(parameters[f"keys_{degrees}"], degrees))

        units = self._hedonic.units(history)
        self._estimates = units.estimates
        self._absences = units.estimates.statements.absences if units.estimates else None
        weights = source_weights(history, spec.influence)
        is_counted = counts_in_level(history, weights, spec.influence)
        self._level, premiums = self._level_and_premiums(history, units, is_counted)
        self._baselines = _baseline_medians(history, units, is_counted)
        self._nearby = NearbyPrices(history, units, premiums, weights, spec.scales, spec.likeness)

    def _level_and_premiums(
        self, history: pd.DataFrame, units: Units, is_counted: np.ndarray
    ) -> tuple[MarketLevel, np.ndarray]:
        like_for_like = np.log(history["price"].to_numpy()) - units.offset - units.effect
        levelled = np.where(is_counted, like_for_like - self._hedonic.place_effect(history), np.nan)
        level = MarketLevel(history, levelled, self._hedonic, self._spec.level)
        # Each neighbour's price is taken relative to the market level on its own date, so that old and new
        # prices can be averaged.
        at_close = history[["observed_on", "lat", "lon"]].assign(
            cutoff=history["known_on"] + DAY, entity_id=NO_ENTITY
        )
        premiums = like_for_like - level.at(at_close, with_trend=False)
        return level, premiums.clip(-self._spec.premium_limit, self._spec.premium_limit)

    def __call__(self, rows: pd.DataFrame) -> DwellingFeatureSet:
        rows = self._with_known_units(rows)
        units = self._hedonic.units(rows, with_features=True, absences=self._absences)
        feature_set = self._features(rows, units)
        if self._spec.plain is None or units.estimates is None:
            return feature_set
        is_plain = units.estimates.is_mostly_unknown
        if is_plain.any():
            plain = self._plain(rows[is_plain].assign(attributes="{}"))
            # What such a row does state moves its price as far as that is unusual for its size and place.
            nearby = plain.anchors["nearby"] + units.estimates.surprises[is_plain].sum(axis=1)
            feature_set = _with_plain_rows(feature_set, plain.matrix, nearby, is_plain)
        matrix = feature_set.matrix.assign(no_attributes=is_plain.astype(np.float32))
        return replace(feature_set, matrix=matrix, kinds=feature_set.kinds | {NO_ATTRIBUTES: is_plain})

    @cached_property
    def _plain(self) -> "DwellingFeatures":
        """These are the features of a model that never had attributes. Most uses never need them."""
        return DwellingFeatures(self._plain_evidence, plain_parameters(self._parameters))

    def _features(self, rows: pd.DataFrame, units: Units) -> DwellingFeatureSet:
        nearby, neighbourhoods = self._nearby.at(rows, units)
        premium, uncertainty = neighbourhoods.rough, np.ones(len(rows))
        if self._spec.covariance is not None:
            premium, uncertainty, _, weights = neighbourhoods.krige(self._spec.covariance)
            if units.estimates and self._estimates:
                added = units.estimates.from_neighbours(self._estimates, neighbourhoods.neighbours, weights)
                units = replace(units, effect=units.effect + added, quality=units.quality + added)
        remembered = {}
        if (day := self._spec.site_memory_from) is not None:
            premium, uncertainty, shift, count = recall_sites(
                rows, premium, uncertainty, self._hedonic.fit, day
            )
            remembered = {"remembered_shift": shift, "remembered_dwellings": count}
        access = {
            c.removeprefix(ACCESS_PREFIX): rows[c].to_numpy() for c in rows if c.startswith(ACCESS_PREFIX)
        }
        economy = indicator_features(
            self._indicators, rows[["cutoff"]].assign(region=self._region), keep_empty=True
        )
        economy = economy[ECONOMIC_PREDICTORS]
        columns = {
            **self._unit_columns(rows, units),
            **access,
            **_shares(access),
            **_nearby_columns(nearby, units, premium),
            "nearby_uncertainty": uncertainty,
            **remembered,
            **economy,
        }
        matrix = pd.DataFrame({name: np.asarray(v, np.float32) for name, v in columns.items()}, rows.index)
        cutoffs = day_numbers(rows["cutoff"])
        level = self._level.at(rows) + units.offset
        paper = [name for name in PAPER_VARIABLES if name in access]
        return DwellingFeatureSet(
            matrix,
            linear_columns=[
                *("sqft", "area_stated", self._spec.room_count),
                *(paper or list(access) or ["lat", "lon"]),
            ],
            optional_columns={INDICATORS: list(economy.dropna(axis=1, how="all"))},
            anchors={
                "index": level,
                "nearby": level + units.effect + premium,
                "baseline": self._baseline(rows, units, level + units.effect),
            },
            support=nearby["district"].dwellings,
            support_age_days=nearby["district"].age_days,
            stale_days=cutoffs - latest_day_before(self._days, cutoffs),
            kinds={
                NO_AREA: rows["sqft"].isna().to_numpy(),
                COARSE_PLACE: rows["is_coarse"].to_numpy(),
                THIN_EVIDENCE: nearby["district"].dwellings < THIN_SUPPORT,
            },
            added_spread=MEAN_ABSOLUTE_NORMAL * units.estimates.deviation if units.estimates else 0.0,
            distance_km=self._distance_km(rows, nearby["town"].dwellings == 0),
            stated_sqft=rows["sqft"].to_numpy(),
            priced_sqft=self._spec.priced_sqft,
        )

    def premiums(self, listings: pd.DataFrame) -> tuple[Neighbourhoods, np.ndarray]:
        """What kriging would be given for these rows of the history, and what it should find."""
        units = self._hedonic.units(listings, absences=self._absences)
        expected = self._level.at(listings) + units.offset + units.effect
        return self._nearby.at(listings, units)[1], np.log(listings["price"].to_numpy()) - expected

    def _with_known_units(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A row that names a known unit is that dwelling, so that its own reposts do not price it."""
        known = self._entity_of_unit.reindex(unit_keys(rows), fill_value=NO_ENTITY).to_numpy(np.int64)
        return rows.assign(entity_id=rows["entity_id"].mask(rows["entity_id"] == NO_ENTITY, known))

    def _unit_columns(self, rows: pd.DataFrame, units: Units) -> dict[str, np.ndarray]:
        return {
            "sqft": units.sqft,
            "area_stated": rows["sqft"].notna(),
            self._spec.room_count: units.rooms,
            "bathrooms_per_bedroom": rows["bathrooms"] / np.maximum(units.rooms, 1),
            "sqft_per_room": units.sqft / (units.rooms + 1),
            "unit_effect": units.effect,
            "unit_quality": units.quality,
            **units.features,
            "lat": rows["lat"],
            "lon": rows["lon"],
            "is_coarse": rows["is_coarse"],
        }

    def _baseline(self, rows: pd.DataFrame, units: Units, last_resort: np.ndarray) -> np.ndarray:
        recents = [
            medians.at(rows, groups, self._spec.baseline)
            for medians, groups in zip(self._baselines, _segments(rows, units), strict=True)
        ]
        usable = [recent.support >= MIN_SUPPORT for recent in recents]
        return np.select(usable, [recent.median + np.log(units.sqft) for recent in recents], last_resort)

    def _distance_km(self, rows: pd.DataFrame, isolated: np.ndarray) -> np.ndarray:
        distance, degrees = np.zeros(len(rows)), self._spec.cell_degrees[1]
        points = centres_km(cells(rows[isolated], degrees), degrees)
        distance[isolated], _ = self._trained_places.query(points)
        return distance


def _with_plain_rows(
    feature_set: DwellingFeatureSet, plain: pd.DataFrame, plain_nearby: np.ndarray, is_plain: np.ndarray
) -> DwellingFeatureSet:
    """Give these rows the plain features and nearby estimate. Their attributes' columns become missing."""
    matrix, nearby = feature_set.matrix.copy(), feature_set.anchors["nearby"].copy()
    matrix.loc[is_plain] = plain.reindex(columns=matrix.columns).to_numpy(np.float32)
    nearby[is_plain] = plain_nearby
    return replace(
        feature_set,
        matrix=matrix,
        anchors=feature_set.anchors | {"nearby": nearby},
        added_spread=feature_set.added_spread * ~is_plain,
    )


def _with_opening_rows_known_early(history: pd.DataFrame, opening_ids: np.ndarray) -> pd.DataFrame:
    """Training rows of the first day inform that day's other rows. `dated` stays each row's own date."""
    is_opening, dates = history["observation_id"].isin(opening_ids), history["observed_on"]
    return history.assign(
        dated=dates,
        observed_on=dates.mask(is_opening, dates - DAY),
        known_on=history["known_on"].mask(is_opening, dates - DAY),
    )


def _baseline_medians(history: pd.DataFrame, units: Units, is_counted: np.ndarray) -> list[RollingMedian]:
    per_area = np.where(is_counted, np.log(history["price"].to_numpy() / units.sqft), np.nan)
    return [RollingMedian(history, groups, per_area) for groups in _segments(history, units)]


def _segments(rows: pd.DataFrame, units: Units) -> list[np.ndarray]:
    """Rooms within a district, then within a region of ten districts a side."""
    size = np.minimum(units.rooms, MAX_ROOMS).astype(np.int64)
    return [cells(rows, degrees) * 8 + size for degrees in (DISTRICT_DEGREES, 10 * DISTRICT_DEGREES)]


def _nearby_columns(nearby: dict[str, Nearby], units: Units, premium: np.ndarray) -> dict[str, np.ndarray]:
    columns = {}
    for scale, found in nearby.items():
        for name in ("premium", "weight", "spread", "dwellings", "unit_gap"):
            columns[f"{scale}_{name}"] = getattr(found, name)
        columns[f"{scale}_gap"] = found.premium - premium
    return columns | {
        "nearby_premium": premium,
        "best_match_premium": nearby["block"].best_match,
        "best_match_gap": nearby["site"].best_match - premium,
        "site_age_days": nearby["site"].age_days,
        **{f"{scale}_estimate": units.effect + nearby[scale].premium for scale in ("district", "site")},
    }


def _shares(access: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    shares = {}
    for name, values in access.items():
        counted, _, radius = name.partition("_")
        whole = f"{SHARES.get(counted)}_{radius}"
        if whole in access:
            shares[f"{counted}_per_{whole}"] = values / np.where(access[whole] > 0, access[whole], np.nan)
    return shares
