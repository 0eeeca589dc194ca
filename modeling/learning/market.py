"""This module defines what learning needs from a market: its evidence, and the features made from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd

from common.estimators import ESTIMATORS

# These arrays define a model's features. "specification" is JSON, and the others were fitted in training.
FeatureParameters = Mapping[str, np.ndarray]

NO_ENTITY = -1
INDICATORS = "indicators"
THIN_EVIDENCE = "thin evidence"
THIN_SUPPORT = 10


@dataclass(frozen=True)
class Evidence:
    """The evidence is the observations and indicators that were known on a date.

    `history` has one row for each observation, in an order that does not depend on how it was loaded. It has
    the market's own fields, observation_id, batch_id, revision, observed_on, known_on and these:

    - `cutoff`: the row's features use only what was known before this day.
    - `entity_id` identifies the dwelling or the trade.
    - `cluster` groups rows whose errors go together.
    - `subcluster`, if there is one, divides the clusters that are whole postcodes or neighbourhoods.
    - `target` is what models predict: log(`price` / `scale`).
    """

    history: pd.DataFrame
    indicators: pd.DataFrame

    def keeping(self, wanted: pd.Series) -> "Evidence":
        return Evidence(rows_where(self.history, wanted), self.indicators)


@dataclass(frozen=True)
class FeatureSet:
    """A feature set has some rows' features, and their anchors.

    An anchor is a simple estimate of the target, such as a recent median. A model predicts the difference
    between the target and one anchor, because trees cannot follow a trend.
    """

    matrix: pd.DataFrame
    linear_columns: list[str]
    # Groups of columns that can let trees memorise a period. Each is used only if it lowers the error.
    optional_columns: dict[str, list[str]]
    # The keys are "baseline", "index" and any others of the market. A row that one cannot price has NaN.
    anchors: dict[str, np.ndarray]
    # A price rests on this many earlier observations, which are typically this old.
    support: np.ndarray
    support_age_days: np.ndarray
    stale_days: np.ndarray  # The newest observation behind the anchors is this many days old.
    # These flag the kinds of row whose errors may differ in size. Each kind gets its own interval widths.
    kinds: dict[str, np.ndarray] = field(default_factory=dict)
    # Terms that a row leaves unknown add an error of this mean size, which the trees cannot see.
    added_spread: np.ndarray | float = 0.0
    # The outlook has carried the anchors on by so many days, which widens the interval below and above.
    days_ahead: np.ndarray | int = 0
    outlook_widths: tuple[np.ndarray | float, np.ndarray | float] = (0.0, 0.0)


Featurizer = Callable[[pd.DataFrame], FeatureSet]


class Learnable(Protocol):
    settings: Any  # This is the market's declaration.
    # Raise this when a stored specification no longer gives the same features. Older models are then refused.
    feature_version: ClassVar[int] = 1
    # Trees may start from any of these anchors. The most local comes first.
    anchors: ClassVar[tuple[str, ...]]
    linear_anchor: ClassVar[str]  # OLS starts from this anchor.
    # These replace an estimator's default parameters.
    variants: ClassVar[dict[str, list[dict[str, Any]]]] = {}
    # These estimators make up `forest_average`.
    averaged: ClassVar[tuple[str, ...]] = ("boosted_trees", "extra_trees", "random_forest")
    # A row is out of range if one of these features lies beyond its extremes in training.
    # Each has the words that name it in a note.
    range_columns: ClassVar[dict[str, str]]

    def variants_of(self, kind: str) -> list[dict[str, Any]]:
        return self.variants.get(kind, ESTIMATORS[kind].variants)

    def caveats(self, evidence: Evidence, version: int | None) -> list[str]:
        """Describe the inputs that a model trained now would lack. A change makes a new contest due."""

    def rows_to_price(self, terms: pd.DataFrame) -> pd.DataFrame:
        """Give described dwellings or trades the columns of the history, apart from a price."""

    def with_all_fields(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Give rows that were stored in a file an empty column for each field that was declared later."""
        return rows

    def fit_parameters(self, training: pd.DataFrame, later: pd.DataFrame | None = None) -> FeatureParameters:
        """`later` has the hold-out's rows without their prices, only to show which columns still arrive."""

    def featurizer(self, evidence: Evidence, parameters: FeatureParameters) -> Featurizer: ...

    def segments(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return a column of labels for each way of dividing the market, such as by county."""

    def series_of(self, rows: pd.DataFrame) -> list[pd.DataFrame]:
        """Name the series of the monthly index that located rows follow, the narrowest first.

        Each frame has a `level`, an `area` and a `kind` for each row.
        """

    def with_terms_removed(self, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Copy located rows with one term removed, such as the floor area. Each key is the resulting kind."""
        return {}

    def practice_copies(self, sample: pd.DataFrame, parameters: FeatureParameters) -> list[pd.DataFrame]:
        """Copy some training rows as users may describe them, if the trees would never meet such rows."""
        return []

    def describe_choices(self, parameters: FeatureParameters) -> list[str]:
        """Say in sentences what the training rows decided about these features, for a refresh's report."""
        return []

    def decline_reasons(self, feature_set: FeatureSet) -> pd.Series:
        """Say why each row should get no price, or give null."""


def rows_where(rows: pd.DataFrame, wanted: pd.Series | np.ndarray) -> pd.DataFrame:
    """Return `rows[wanted]`, without a copy if they are the first rows, as those before a date often are."""
    count = wanted.sum()
    return rows.iloc[:count] if np.asarray(wanted)[:count].all() else rows[wanted]


def day_after_newest(evidence: Evidence) -> pd.Timestamp:
    return evidence.history["known_on"].max() + pd.Timedelta(days=1)
