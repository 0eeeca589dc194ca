"""The rent market: log monthly rent per square foot of listed dwellings."""

from dataclasses import dataclass
from datetime import date
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sqlalchemy import Connection, Engine

from common.markets.dwellings import Dwellings
from common.parallel import Mapper
from db.frames import read_frame
from features.accessibility_cache import accessibility
from features.geography import current_version, housing_zones, variables
from features.grid import cells
from features.hedonic import MAX_BEDROOMS, fit_hedonic
from features.indicators import load_indicators
from features.nearby import WINDOW_DAYS
from features.settings import AccessibilitySettings
from modeling.learning.market import (
    NO_ENTITY,
    Evidence,
    FeatureParameters,
    FeatureSet,
    Featurizer,
    day_after_newest,
    in_canonical_order,
)
from modeling.markets.dwellings.features import ACCESS_PREFIX, LOOKBACK_DAYS, RentFeatures
from modeling.markets.dwellings.quarters import DwellingQuarters
from modeling.markets.market import Market

TERMS = ["lat", "lon", "sqft", "bedrooms", "bathrooms"]
CLUSTER_DEGREES = 0.002  # about 200 m: the units of one complex share their errors
MAX_HEDONIC_ROWS = 300_000
STANDARD_SQFT = {0: 500.0, 1: 700.0, 2: 1000.0, 3: 1400.0}  # where no such listing is recent

COLUMNS = """listing_id as observation_id, batch_id, source, dwelling_id as entity_id,
             posted_on as observed_on, known_on, revision, lat, lon, price, sqft, bedrooms, bathrooms"""
RECENT = """known_on <= :as_of and known_on >= coalesce(
    (select max(known_on) from core.accepted_listings where market = :market and known_on < :since)
    - :lookback, '-infinity')"""


@dataclass(frozen=True)
class DwellingMarket(Market):
    settings: Dwellings
    accessibility: AccessibilitySettings
    anchors: ClassVar[tuple[str, ...]] = ("nearby", "index")
    range_columns: ClassVar[tuple[str, ...]] = ("sqft", "bedrooms", "sqft_per_room", "lat", "lon")
    quotes_table: ClassVar[str] = "core.rent_quotes"

    def geography_version(self, connection: Connection) -> int | None:
        return current_version(connection, self.accessibility)

    def caveats(self, evidence: Evidence, version: int | None) -> list[str]:
        if version is None:
            return ["No network with zones is loaded, so models train on location and unit attributes only."]
        return []

    def read_rows(self, connection: Connection, view: str, condition: str, **parameters: Any) -> pd.DataFrame:
        sql = f"select {COLUMNS} from {view} where market = :market and {condition}"
        rows = _shaped(in_canonical_order(read_frame(connection, sql, market=self.name, **parameters), TERMS))
        return rows.assign(target=np.log(rows["price"] / rows["scale"]))

    def evidence(self, connection: Connection, as_of: date, since: date | None = None) -> Evidence:
        lookback = max(LOOKBACK_DAYS, self.settings.holdout_share_of_days)
        history = self.read_rows(
            connection, "core.accepted_listings", RECENT, as_of=as_of, since=since, lookback=lookback
        )
        return Evidence(history, load_indicators(connection, as_of))

    def proposals(self, terms: pd.DataFrame) -> pd.DataFrame:
        rows = terms.reindex(columns=TERMS).astype(float)
        return _shaped(rows.assign(observed_on=terms["observed_on"], entity_id=NO_ENTITY))

    def locate(
        self, engine: Engine, rows: pd.DataFrame, version: int | None, mapper: Mapper, remember: bool
    ) -> pd.DataFrame:
        if version is None:
            return rows.assign(county=None, zone_id=None, set_aside=None)
        found = accessibility(engine, version, rows[["lat", "lon"]], mapper=mapper, remember=remember)
        with engine.connect() as connection:
            predictors = variables(connection, version)  # never counts by race or ethnicity
        far = pd.Categorical.from_codes(found["off_network"].astype(int) - 1, ["far from the street network"])
        place = found[["county", "zone_id"]].assign(set_aside=far)
        return pd.concat([rows, found[predictors].add_prefix(ACCESS_PREFIX), place], axis=1)

    def fit_parameters(self, training: pd.DataFrame) -> FeatureParameters:
        step = -(-len(training) // MAX_HEDONIC_ROWS)
        return fit_hedonic(training[["entity_id", "observed_on", "target", *TERMS]].iloc[::step])

    def featurizer(self, evidence: Evidence, parameters: FeatureParameters) -> Featurizer:
        return RentFeatures(evidence, parameters, self.settings.indicator_region)

    def segments(self, rows: pd.DataFrame) -> pd.DataFrame:
        labels = {size: str(size) for size in range(MAX_BEDROOMS)} | {MAX_BEDROOMS: f"{MAX_BEDROOMS}+"}
        bedrooms = rows["bedrooms"].clip(upper=MAX_BEDROOMS).round().map(labels)
        return pd.DataFrame({"county": rows["county"], "bedrooms": bedrooms})

    def objections(self, feature_set: FeatureSet) -> pd.Series:
        return pd.Series(None, feature_set.matrix.index, object)

    def standard_terms(self, connection: Connection, evidence: Evidence, version: int | None) -> pd.DataFrame:
        if version is None:
            return pd.DataFrame()
        today = day_after_newest(evidence)
        recent = evidence.history[evidence.history["known_on"] >= today - pd.Timedelta(days=WINDOW_DAYS)]
        typical = recent.drop_duplicates("entity_id").groupby("bedrooms")["sqft"].median().round(-1)
        units = pd.DataFrame(
            [(size, typical.get(size, usual)) for size, usual in STANDARD_SQFT.items()],
            columns=["bedrooms", "sqft"],
        )
        return housing_zones(connection, version).merge(units, how="cross")

    def quarters(self, connection: Connection) -> DwellingQuarters:
        return DwellingQuarters(connection, self.settings, self.geography_version(connection))

    def quote_day(self, evidence: Evidence, as_of: date) -> pd.Timestamp:
        return day_after_newest(evidence)

    def quotes_due(self, quoted_on: date, today: pd.Timestamp) -> bool:
        return (today.date() - quoted_on).days >= self.settings.zone_reprice_days


def _shaped(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(cutoff=rows["observed_on"], scale=rows["sqft"], cluster=cells(rows, CLUSTER_DEGREES))
