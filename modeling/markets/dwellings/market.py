"""A market of dwellings, let or sold: the log price of each listing."""

from dataclasses import dataclass
from datetime import date, timedelta
from math import ceil
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sqlalchemy import Connection, Engine

from common.listing_fields import TERM_FIELDS
from common.markets.dwellings import Dwellings
from common.memory import return_freed_memory
from common.parallel import Mapper
from common.protected_traits import protected_trait
from db.engine import execute
from db.frames import read_frame
from features.geography.accessibility_cache import accessibility
from features.geography.areas import with_city_and_place
from features.geography.settings import AccessibilitySettings
from features.geography.versions import all_zones, current_version, housing_zones, study_only_now, variables
from features.grid import cells
from features.prices.hedonic import MAX_ROOMS
from features.prices.nearby import ROOMS_STRIDE
from features.prices.sites import UNKNOWN, building_keys, hashed
from modeling.learning.market import (
    NO_ENTITY,
    Evidence,
    FeatureParameters,
    FeatureSet,
    Featurizer,
    day_after_newest,
)
from modeling.learning.model import Model
from modeling.markets.dwellings import fitting
from modeling.markets.dwellings.attribute_trials import describe_trials
from modeling.markets.dwellings.features import (
    ACCESS_PREFIX,
    COARSE_PLACE,
    NO_AREA,
    NO_ATTRIBUTES,
    DwellingFeatures,
    DwellingFeatureSet,
)
from modeling.markets.dwellings.quarters import CITY, COUNTY, DwellingQuarters
from modeling.markets.dwellings.reference import TypicalDwelling
from modeling.markets.dwellings.screening import screen_terms
from modeling.markets.dwellings.specification import specification_of
from modeling.markets.dwellings.zones import OFF_NETWORK, with_fallbacks
from modeling.markets.market import Market, PricedSpan
from modeling.markets.reference import Pricing
from modeling.markets.screening import ScreenTerms
from modeling.outlook.paths import SeriesKey

FIELD_TYPES = {field.column: float if field.kind == "number" else "str" for field in TERM_FIELDS}
CLUSTER_DEGREES = 0.002  # about 200 m: the units of one complex share their errors
# The geography serves a market of which more than this share lies within its zones' bounds.
MIN_COVERED_SHARE = 0.01
# By bedrooms: the floor area that zones are priced for, where no such listing is recent.
STANDARD_SQFT = {0: 500.0, 1: 700.0, 2: 1000.0, 3: 1400.0}
ROWS_FOR_A_PLAIN_COPY = 6  # The trees also learn from one row in this many without its attributes.
RECENT_DAYS = 90
NEIGHBOURHOOD_DEGREES = 0.02
KIND_DEGREES = (0.1, 0.5)

COLUMNS = f"""listing_id as observation_id, batch_id, source, dwelling_id as entity_id,
              posted_on as observed_on, known_on, revision, price, {", ".join(FIELD_TYPES)},
              is_coarse, cast(attributes as text) as attributes"""
SOME_PLACES = """
    (select lat, lon from core.listings where market = :market and not retracted
     order by listing_id limit 2000)
    union all
    (select lat, lon from core.listings where market = :market and not retracted
     order by listing_id desc limit 2000)"""
# Windows count back from the last day that has rows, which bridges a gap in the data.
LAST_DAY_BEFORE = """select known_on from core.accepted_listings
                     where market = :market and known_on < :day order by known_on desc limit 1"""


@dataclass(frozen=True)
class DwellingMarket(Market):
    settings: Dwellings
    accessibility: AccessibilitySettings
    anchors: ClassVar[tuple[str, ...]] = ("nearby",)
    linear_anchor: ClassVar[str] = "index"
    variants: ClassVar[dict[str, list[dict[str, Any]]]] = fitting.VARIANTS
    averaged: ClassVar[tuple[str, ...]] = ("boosted_trees", "extra_trees", "neural_network")
    range_columns: ClassVar[dict[str, str]] = {
        "sqft": "floor area",
        "bedrooms": "number of bedrooms",
        "rooms": "number of rooms",
        "sqft_per_room": "floor area per room",
        "lat": "latitude",
        "lon": "longitude",
    }
    standard_prices_table: ClassVar[str] = "core.rent_quotes"

    def geography_version(self, connection: Connection) -> int | None:
        version = current_version(connection, self.accessibility)
        if version is None:
            return None
        zones, some = (
            housing_zones(connection, version),
            read_frame(connection, SOME_PLACES, market=self.name),
        )
        inside = [some[axis].between(zones[axis].min(), zones[axis].max()) for axis in ("lat", "lon")]
        return version if some.empty or (inside[0] & inside[1]).mean() > MIN_COVERED_SHARE else None

    def caveats(self, evidence: Evidence, version: int | None) -> list[str]:
        if version is None:
            return ["No network with zones covers it, so models train on location and unit attributes only."]
        return []

    def fault_in(self, connection: Connection, model: Model) -> str | None:
        waits = specification_of(model.parameters).likeness.own_after_days
        if model.metadata.choice.anchor == "nearby" and waits > 0 and not self.settings.has_reposts:
            return f"it ignores a home's own sale for {waits} days"
        sql = "select forgotten_attribute from core.ignored_columns where market = :market"
        forgotten = set(execute(connection, sql, market=self.name).scalars())
        terms = specification_of(model.parameters).terms
        if used := [term.label for term in terms if term.is_attribute and term.label in forgotten]:
            return f"it uses a forgotten attribute ({', '.join(used)})"
        return super().fault_in(connection, model)

    def protected_predictors(self, connection: Connection, model: Model) -> list[str]:
        found = [
            term.name for term in specification_of(model.parameters).terms if protected_trait(term.label)
        ]
        if model.metadata.choice.parts and (version := model.metadata.geography_version) is not None:
            barred = study_only_now(connection, version, self.accessibility)
            found += [name for name in barred if name in model.metadata.fill]
        return found

    def read_rows(self, connection: Connection, view: str, condition: str, **parameters: Any) -> pd.DataFrame:
        sql = f"select {COLUMNS} from {view} where market = :market and {condition}"
        return as_history(read_frame(connection, sql, market=self.name, **parameters))

    def evidence(self, connection: Connection, as_of: date, span: PricedSpan | None = None) -> Evidence:
        first = date.min if span is None else self._first_day_needed(connection, as_of, span)
        condition = "known_on between :first and :as_of"
        history = self.read_rows(connection, "core.accepted_listings", condition, first=first, as_of=as_of)
        return self.evidence_of(connection, history, as_of)

    def _first_day_needed(self, connection: Connection, as_of: date, span: PricedSpan) -> date:
        """For the span's prices, and to tell where a hold-out would begin."""

        def before(day: date, days: int) -> date:
            last = execute(connection, LAST_DAY_BEFORE, market=self.name, day=day).scalar()
            return last - timedelta(days) if last else date.min

        settings = self.settings
        bounding_days = min(
            settings.holdout_share_of_days, ceil(settings.holdout_days / settings.holdout_max_share)
        )
        return min(
            before(span.since, specification_of(span.parameters).lookback_days),
            before(as_of + timedelta(1), bounding_days),
        )

    def rows_to_price(self, terms: pd.DataFrame) -> pd.DataFrame:
        stated = terms.reindex(columns=[*FIELD_TYPES, "is_coarse", "attributes"])
        rows = stated.astype(FIELD_TYPES).assign(
            is_coarse=stated["is_coarse"].astype("boolean").fillna(False).astype(bool),
            attributes=stated["attributes"].astype("str").fillna("{}"),
            observed_on=terms["observed_on"],
            entity_id=NO_ENTITY,
        )
        return _shaped(rows)

    def with_all_fields(self, rows: pd.DataFrame) -> pd.DataFrame:
        absent = {name: kind for name, kind in FIELD_TYPES.items() if name not in rows}
        return rows.reindex(columns=[*rows, *absent]).astype(absent)

    def locate(
        self, engine: Engine, rows: pd.DataFrame, version: int | None, mapper: Mapper, remember: bool
    ) -> pd.DataFrame:
        if version is None:
            return super().locate(engine, rows, version, mapper, remember)
        found = accessibility(
            engine, version, rows[["lat", "lon", "is_coarse"]], mapper=mapper, remember=remember
        )
        with engine.connect() as connection:
            predictors = variables(connection, version)
        far = pd.Categorical.from_codes(found["off_network"].astype(int) - 1, [OFF_NETWORK])
        place = found[["county", "zone_id"]].assign(set_aside=far)
        return pd.concat([rows, found[predictors].add_prefix(ACCESS_PREFIX), place], axis=1)

    def fit_parameters(self, training: pd.DataFrame, later: pd.DataFrame | None = None) -> FeatureParameters:
        return fitting.fit_parameters(training, self.settings, later)

    def featurizer(self, evidence: Evidence, parameters: FeatureParameters) -> Featurizer:
        features = DwellingFeatures(evidence, parameters)
        # The threads that price rows could not reuse the memory that building this has freed.
        return_freed_memory(collect_garbage=False)
        return features

    def kinds_of(self, rows: pd.DataFrame) -> list[pd.Series]:
        size = rows["bedrooms"].round().astype("str").fillna(rows["rooms"].round().astype("str") + " rooms")
        squares = [f"{d} " + pd.Series(cells(rows, d), rows.index).astype("str") for d in KIND_DEGREES]
        return [*(square + " " + size for square in squares), *squares]

    def series_of(self, rows: pd.DataFrame) -> list[pd.DataFrame]:
        whole = pd.DataFrame(SeriesKey()._asdict(), rows.index)
        return [*(whole.assign(level=level.name, area=rows[level.name]) for level in (COUNTY, CITY)), whole]

    def shared_error_groups(self, rows: pd.DataFrame) -> list[np.ndarray]:
        squares = [cells(rows, degrees) for degrees in (*KIND_DEGREES[::-1], NEIGHBOURHOOD_DEGREES)]
        return [*squares, rows["cluster"].to_numpy()]

    def screen_terms(self, rows: pd.DataFrame) -> ScreenTerms:
        return screen_terms(rows, self.settings.price_mistakes)

    def reference(self, pricing: Pricing) -> TypicalDwelling:
        return TypicalDwelling(pricing)

    def segments(self, rows: pd.DataFrame) -> pd.DataFrame:
        labels = {size: str(size) for size in range(MAX_ROOMS)} | {MAX_ROOMS: f"{MAX_ROOMS}+"}
        sizes = {name: rows[name].clip(upper=MAX_ROOMS).round().map(labels) for name in ("bedrooms", "rooms")}
        area = rows["sqft"].isna().map({True: "unstated", False: "stated"})
        return pd.DataFrame({"county": rows["county"], "city": rows["city"], **sizes, "floor_area": area})

    def with_terms_removed(self, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
        centres = (rows[["lat", "lon"]] // NEIGHBOURHOOD_DEGREES + 0.5) * NEIGHBOURHOOD_DEGREES
        return {
            NO_AREA: rows.assign(sqft=np.nan),
            COARSE_PLACE: rows.assign(**centres, is_coarse=True),
            NO_ATTRIBUTES: rows.assign(attributes="{}"),
        }

    def practice_copies(self, sample: pd.DataFrame, parameters: FeatureParameters) -> list[pd.DataFrame]:
        if specification_of(parameters).plain is None:
            return []
        return [sample.iloc[::ROWS_FOR_A_PLAIN_COPY].assign(attributes="{}")]

    def describe_choices(self, parameters: FeatureParameters) -> list[str]:
        return describe_trials(specification_of(parameters).attribute_trials)

    def decline_reasons(self, feature_set: FeatureSet) -> pd.Series:
        assert isinstance(feature_set, DwellingFeatureSet)
        reasons = pd.Series(None, feature_set.matrix.index, object)
        (smallest, largest), sqft = feature_set.priced_sqft, feature_set.stated_sqft
        reasons[sqft < smallest] = "declined: its floor area is far smaller than any that the model knows"
        reasons[sqft > largest] = "declined: its floor area is far larger than any that the model knows"
        far = feature_set.distance_km > self.settings.quote_max_distance_km
        reasons[far] = [
            f"declined: the nearest listing is about {km:,.0f} km away" for km in feature_set.distance_km[far]
        ]
        return reasons

    def standard_terms(self, connection: Connection, evidence: Evidence, version: int | None) -> pd.DataFrame:
        if version is None:
            return pd.DataFrame()
        today = day_after_newest(evidence)
        recent = evidence.history[evidence.history["known_on"] >= today - pd.Timedelta(days=RECENT_DAYS)]
        typical = recent.drop_duplicates("entity_id").groupby("bedrooms")["sqft"].median().dropna().round(-1)
        units = pd.DataFrame(
            [(size, typical.get(size, usual)) for size, usual in STANDARD_SQFT.items()],
            columns=["bedrooms", "sqft"],
        )
        return with_city_and_place(all_zones(connection, version), recent).merge(units, how="cross")

    def complete_standard_prices(self, prices: pd.DataFrame) -> pd.DataFrame:
        return with_fallbacks(prices)

    def quarters(self, connection: Connection) -> DwellingQuarters:
        return DwellingQuarters(connection, self.settings, self.geography_version(connection))

    def standard_prices_day(self, evidence: Evidence, as_of: date) -> pd.Timestamp:
        return day_after_newest(evidence)

    def standard_prices_due(self, priced_on: date, today: pd.Timestamp) -> bool:
        return (today.date() - priced_on).days >= self.settings.zone_reprice_days


def as_history(listings: pd.DataFrame) -> pd.DataFrame:
    """By date, then scattered by content: neither load order, place nor price decides what is first."""
    scatter = pd.util.hash_pandas_object(
        listings[["lat", "lon", "sqft", "bedrooms", "bathrooms"]], index=False
    )
    alike = scatter.duplicated(keep=False)
    lowest = listings[alike].groupby(["entity_id", "observed_on"])["price"].transform("min")
    dwelling = pd.Series(hashed(lowest.to_frame()), lowest.index).reindex(listings.index, fill_value=0)
    order = np.lexsort(
        (listings["observation_id"], listings["price"], dwelling, scatter, listings["observed_on"])
    )
    rows = _shaped(listings.iloc[order].reset_index(drop=True))
    return rows.assign(target=np.log(rows["price"]))


def _shaped(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(cutoff=rows["observed_on"], scale=1.0, cluster=_clusters(rows))
    return rows.assign(subcluster=_subclusters(rows))


def _subclusters(rows: pd.DataFrame) -> np.ndarray | pd.Series:
    """Within a coarse place, only the rows of one day that are described alike may be of one site."""
    is_wide = (rows["is_coarse"] & rows["building_id"].isna()).to_numpy()
    if not is_wide.any():
        return rows["cluster"]
    subclusters = rows["cluster"].to_numpy(copy=True)
    alike = ["cluster", "observed_on", "sqft", "bathrooms", "unit_id", "attributes"]
    subclusters[is_wide] = hashed(rows.loc[is_wide, alike])
    return subclusters


def _clusters(rows: pd.DataFrame) -> np.ndarray:
    """A neighbourhood is no one site: its rows go by building or, with none named, by their rooms."""
    squares, buildings = cells(rows, CLUSTER_DEGREES), building_keys(rows)
    rooms = rows["bedrooms"].fillna(rows["rooms"]).fillna(0).to_numpy(np.int64) + 1
    coarse = np.where(buildings == UNKNOWN, squares + ROOMS_STRIDE * rooms, buildings)
    return np.where(rows["is_coarse"], coarse, squares)
