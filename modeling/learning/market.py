"""What learning needs of a market: its evidence, and how that becomes features."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd

# All that defines a model's features: their "specification" as JSON, and what was fitted on training rows.
FeatureParameters = Mapping[str, np.ndarray]

NO_ENTITY = -1
INDICATORS = "indicators"
THIN_EVIDENCE = "thin evidence"
THIN_SUPPORT = 10


@dataclass(frozen=True)
class Evidence:
    """What was known on a date.

    `history` has one row an observation, in an order that does not depend on how it was loaded:
    observation_id, batch_id, revision, observed_on, known_on, cutoff (features use only what was known
    before it), entity_id (the dwelling or trade), cluster, price, scale, target = log(price / scale),
    and its terms.
    """

    history: pd.DataFrame
    indicators: pd.DataFrame

    def keeping(self, wanted: pd.Series) -> "Evidence":
        return Evidence(rows_where(self.history, wanted), self.indicators)


@dataclass(frozen=True)
class FeatureSet:
    """The features of some rows, and the levels, in units of the target, that models predict from."""

    matrix: pd.DataFrame
    linear_columns: list[str]
    # Groups of columns that can let trees memorise a period. Each is used only if it lowers the error.
    optional_columns: dict[str, list[str]]
    # "baseline", "index" and any other level that the market offers. NaN where it cannot price the row.
    anchors: dict[str, np.ndarray]
    support: np.ndarray
    support_age_days: np.ndarray
    stale_days: np.ndarray  # since the newest observation that the levels rest on
    # Flags for the kinds of row whose errors may differ in size, each of which gets its own interval widths.
    kinds: dict[str, np.ndarray] = field(default_factory=dict)


Featurizer = Callable[[pd.DataFrame], FeatureSet]


class Learnable(Protocol):
    settings: Any  # its declaration
    # Raised when a stored specification no longer yields the features that it did. Older models are refused.
    feature_version: ClassVar[int] = 1
    anchors: ClassVar[tuple[str, ...]]  # those that trees may predict from, the most local first
    linear_anchor: ClassVar[str]  # that of OLS
    variants: ClassVar[dict[str, list[dict[str, Any]]]] = {}  # by estimator, in place of those registered
    range_columns: ClassVar[tuple[str, ...]]  # features whose extremes in training bound what a model knows

    def caveats(self, evidence: Evidence, version: int | None) -> list[str]:
        """What a model trained now must do without. When these change, a new contest is due."""

    def proposals(self, terms: pd.DataFrame) -> pd.DataFrame:
        """Rows to be priced, shaped like the history but with no price."""

    def with_all_fields(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Give rows that were stored in a file an empty column for each field that was declared later."""
        return rows

    def fit_parameters(self, training: pd.DataFrame) -> FeatureParameters: ...

    def featurizer(self, evidence: Evidence, parameters: FeatureParameters) -> Featurizer: ...

    def segments(self, rows: pd.DataFrame) -> pd.DataFrame:
        """One column of labels for each way of dividing the market."""

    def vaguer(self, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Copies of located rows with a term withheld, by the kind of row that this makes them."""
        return {}

    def objections(self, feature_set: FeatureSet) -> pd.Series:
        """Why a proposal should get no quote, or null."""


def rows_where(rows: pd.DataFrame, wanted: pd.Series) -> pd.DataFrame:
    """`rows[wanted]`, with no copy if they are the first rows, as those before a date mostly are."""
    count = wanted.sum()
    return rows.iloc[:count] if wanted.iloc[:count].all() else rows[wanted]


def in_canonical_order(history: pd.DataFrame, terms: list[str]) -> pd.DataFrame:
    """By date, then by a hash of the terms, so that the order in which rows were loaded changes no model."""
    scatter = pd.util.hash_pandas_object(history[terms], index=False)
    order = np.lexsort((history["observation_id"], history["price"], scatter, history["observed_on"]))
    return history.iloc[order].reset_index(drop=True)


def day_after_newest(evidence: Evidence) -> pd.Timestamp:
    return evidence.history["known_on"].max() + pd.Timedelta(days=1)
