"""A dataset joins a market's observations to the geography, so that a model can price them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from typing import Generic, TypeVar

import numpy as np
import pandas as pd

from common.parallel import cores, map_in_threads
from modeling.learning.ensemble import NO_FOLD
from modeling.learning.market import (
    Evidence,
    FeatureParameters,
    FeatureSet,
    Featurizer,
    Learnable,
    rows_where,
)
from modeling.learning.model import Model

MAX_CHUNK_ROWS = 12_800
MIN_CHUNK_ROWS = 2_000
STALE_DAYS = 90

# `locator(rows, version, remember)` adds each row's accessibility and zone from that version of the
# geography, and caches them if `remember` is true. Rows that have been through it are called "located".
Locator = Callable[[pd.DataFrame, int | None, bool], pd.DataFrame]

M = TypeVar("M", bound=Learnable)


@dataclass
class Dataset(Generic[M]):
    market: M
    evidence: Evidence
    locator: Locator
    version: int | None  # A model trained now would use this version of the geography.
    # The screen holds these rows singly. They have the history's columns.
    outliers: pd.DataFrame | None = None
    _located: dict[int | None, pd.DataFrame] = field(default_factory=dict)
    _last_featurizer: tuple[FeatureParameters, Featurizer] | None = field(default=None, init=False)

    def rows(self, version: int | None) -> pd.DataFrame:
        if version not in self._located:
            self._located[version] = self.locator(self.evidence.history, version, True)
        return self._located[version]

    def usable(self, columns: list[str] | None = None) -> pd.DataFrame:
        """Return the rows that are not set aside. Name the columns needed, to avoid copying the others."""
        rows = self.rows(self.version)
        return rows_where(rows.filter(columns or rows.columns), rows["set_aside"].isna())

    def located_parts(self, version: int | None, since: pd.Timestamp | None = None) -> list[pd.DataFrame]:
        """Return the accepted rows from that day on, and then the outliers if there are any.

        Outliers are priced too, as leaving them out would flatter a model. Separate frames avoid a copy.
        """
        history, since = self.evidence.history, since or pd.Timestamp("1800")
        if version in self._located or since <= history["observed_on"].min():
            rows = self.rows(version)
            rows = rows.iloc[rows["observed_on"].searchsorted(since) :]
        else:
            rows = self.locator(history[history["observed_on"] >= since], version, True)
        if self.outliers is None or (outliers := self.outliers[self.outliers["observed_on"] >= since]).empty:
            return [rows]
        outliers = self.locator(outliers.set_axis(-1 - np.arange(len(outliers))), version, True)
        return [rows, outliers]

    @property
    def frames(self) -> list[pd.DataFrame]:
        """Return the history and the outliers, unless they are empty."""
        return [rows for rows in (self.evidence.history, self.outliers) if rows is not None and len(rows)]

    @property
    def last_observation_id(self) -> int:
        return int(max(rows["observation_id"].max() for rows in self.frames))

    @property
    def known_through(self) -> date:
        return max(rows["known_on"].max() for rows in self.frames).date()

    def keeping(self, wanted: pd.Series) -> "Dataset[M]":
        located = {version: rows_where(rows, wanted) for version, rows in self._located.items()}
        return Dataset(
            self.market, self.evidence.keeping(wanted), self.locator, self.version, self.outliers, located
        )

    def featurizer(self, model: Model) -> Featurizer:
        """Return the model's featurizer. Building one takes seconds, so the last one is cached."""
        if self._last_featurizer is None or self._last_featurizer[0] is not model.parameters:
            self.forget_featurizer()
            self._last_featurizer = model.parameters, self.market.featurizer(self.evidence, model.parameters)
        return self._last_featurizer[1]

    def forget_featurizer(self) -> None:
        """Free its memory, which is more than the history's."""
        self._last_featurizer = None


def price_observations(model: Model, featurize: Featurizer, rows: pd.DataFrame) -> pd.DataFrame:
    """Add a prediction and a `split` to located rows of the history. Rows that are set aside get NaN."""
    metadata = model.metadata
    fold = model.folds(rows)
    rows = rows.assign(fold=fold, seen=model.has_seen(rows))
    held_out = rows["observed_on"].between(
        pd.Timestamp(metadata.holdout_from), pd.Timestamp(metadata.holdout_through)
    )
    was_there = rows["observation_id"] <= metadata.last_observation_id
    # Some rows of the training period were left out of it, because they were held or recorded late.
    passed_over = ~model.was_not_trained_on(rows)
    split = pd.Categorical.from_codes(
        np.select([(fold != NO_FOLD) | (passed_over & was_there), held_out & was_there], [0, 1], 2),
        ["train", "holdout", "new"],
    )
    prices = _price_in_chunks(rows, lambda chunk: model.price(chunk, featurize(chunk)))
    return pd.concat([rows.assign(split=split), prices], axis=1)


def predict_prices(
    market: Learnable, model: Model, featurize: Featurizer, rows: pd.DataFrame
) -> pd.DataFrame:
    """Price located rows that are not in the history. `note` has a caveat, or why there is no price."""

    def price(chunk: pd.DataFrame) -> pd.DataFrame:
        feature_set = featurize(chunk)
        return model.price(chunk, feature_set).assign(
            note=market.decline_reasons(feature_set), caveat=_range_notes(market, model, feature_set)
        )

    prices = _price_in_chunks(rows.assign(fold=NO_FOLD, seen=False), price)
    prices = prices.reindex(columns=prices.columns.union(["note", "caveat"], sort=False))
    note = prices["note"].astype(object)
    note = note.where(note.notna() | prices["predicted"].notna(), set_aside_reasons(rows))
    prices.loc[note.notna(), ["predicted", "low", "high"]] = np.nan
    stale_days = prices.pop("stale_days").loc[lambda days: days > STALE_DAYS]
    stale = stale_days.map("the newest data is {:.0f} days older than this date".format)
    caveats = joined_notes(prices.pop("caveat"), stale.reindex(rows.index))
    return prices.assign(note=note.astype("str").fillna(caveats))


def joined_notes(first: pd.Series, second: pd.Series) -> pd.Series:
    first, second = first.astype("str"), second.astype("str")
    return (first + "; " + second).fillna(first).fillna(second)


def _range_notes(market: Learnable, model: Model, feature_set: FeatureSet) -> pd.Series:
    """Name the terms that put each row out of range, or give null."""
    flags = pd.DataFrame(model.beyond_training(feature_set), feature_set.matrix.index)
    outside, notes = flags[flags.any(axis=1)], pd.Series(None, flags.index, "str")
    for row in outside.drop_duplicates().to_numpy():
        names = [market.range_columns[name] for name in outside.columns[row]]
        terms = f"{' and '.join(names)} {'lies' if len(names) == 1 else 'lie'}"
        notes[(flags == row).all(axis=1)] = f"its {terms} outside what the model was trained on"
    return notes


def set_aside_reasons(rows: pd.DataFrame) -> pd.Series:
    """Say why each of these rows got no price."""
    return rows["set_aside"].astype(object).fillna("nothing comparable came before it")


def _price_in_chunks(rows: pd.DataFrame, price: Callable[[pd.DataFrame], pd.DataFrame]) -> pd.DataFrame:
    """Price the rows in chunks, which uses all cores and limits memory. Set-aside rows get NaN."""
    usable = np.flatnonzero(rows["set_aside"].isna())
    if len(usable) == 0:
        columns = ["predicted", "low", "high", "out_of_range", "support", "support_age_days", "stale_days"]
        return pd.DataFrame(np.nan, rows.index, columns)
    size = int(np.clip(-(-len(usable) // cores()), MIN_CHUNK_ROWS, MAX_CHUNK_ROWS))
    chunks = [usable[start : start + size] for start in range(0, len(usable), size)]
    return pd.concat(map_in_threads(lambda chunk: price(rows.iloc[chunk]), chunks)).reindex(rows.index)
