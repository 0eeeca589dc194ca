"""Turn a listing's other fields and attributes into terms of the hedonic model, and into features."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from common.protected_traits import protected_trait

ATTRIBUTE_PREFIX = "attribute:"
MIN_ROWS = 10  # A category, or a missing value, needs this many rows to get an effect of its own.
# A blank gets an effect of its own only if this share of rows has one.
MIN_UNSTATED_SHARE = 0.03
MAX_LEVELS = 250
MAX_KNOTS = 8
LEVELS_AS_FEATURES = 6

Kind = Literal["number", "yes_no", "category", "list"]


@dataclass(frozen=True)
class Term:
    """A term is one column's effect on log price, linear between `knots` or summed over `levels`."""

    name: str
    kind: Kind
    knots: list[float] = field(default_factory=list)
    levels: list[str] = field(default_factory=list)  # The commonest comes first.
    often_unstated: bool = False
    # Each column of the basis has an effect. They average zero, which is also what an unseen value gets.
    effects: list[float] = field(default_factory=list)
    stated_share: float = 1.0  # This share of rows stated it, while the files had its column.

    @property
    def label(self) -> str:
        return self.name.removeprefix(ATTRIBUTE_PREFIX)

    @property
    def is_attribute(self) -> bool:
        return self.name.startswith(ATTRIBUTE_PREFIX)

    @property
    def is_usually_stated(self) -> bool:
        """A blank is then a value that nobody recorded. Otherwise it is likelier to mean "none"."""
        return self.stated_share >= 0.5 and self.kind != "list" and len(self.knots or self.levels) > 1

    def basis(self, values: pd.Series) -> sparse.csr_array:
        values = values.reset_index(drop=True)
        if self.knots:
            numbers = _numbers(values)
            unstated = np.isnan(numbers)
            rows = np.flatnonzero(~unstated)
            position = np.interp(numbers[rows], self.knots, np.arange(len(self.knots)))
            below = np.minimum(position.astype(int), len(self.knots) - 2)
            rows, columns = np.r_[rows, rows], np.r_[below, below + 1]
            weights = np.r_[below + 1 - position, position - below]
        else:
            unstated = values.isna().to_numpy()
            items = values.explode() if self.kind == "list" else values
            columns = pd.Index(self.levels).get_indexer(items.dropna().astype(str))
            rows, columns = items.dropna().index.to_numpy()[columns >= 0], columns[columns >= 0]
            weights = np.ones(len(rows))
        width = len(self.knots or self.levels)
        if self.often_unstated:
            absent = np.flatnonzero(unstated)
            rows, columns = np.r_[rows, absent], np.r_[columns, np.full(len(absent), width)]
            weights, width = np.r_[weights, np.ones(len(absent))], width + 1
        return sparse.csr_array((weights, (rows, columns)), (len(values), width))

    def has_level(self, values: pd.Series) -> np.ndarray:
        """Flag the values that have an effect of their own. A rare or new category has none."""
        if self.kind == "category":
            return values.isin(self.levels).to_numpy()
        return np.isfinite(_numbers(values)) if self.knots else values.notna().to_numpy()

    def rank(self, values: pd.Series) -> np.ndarray:
        """Place numbers on a scale from 0 to 1, on which the knots are evenly spaced."""
        return np.interp(_numbers(values), self.knots, np.linspace(0, 1, len(self.knots)))

    def number_at(self, ranks: np.ndarray) -> np.ndarray:
        return np.interp(ranks, np.linspace(0, 1, len(self.knots)), self.knots)

    def features(self, values: pd.Series, basis: sparse.csr_array) -> dict[str, np.ndarray]:
        """Make columns for the trees. Only the commonest levels get their own, beside the term's effect."""
        if self.knots:
            stated = {f"{self.name} stated": np.isfinite(_numbers(values))} if self.often_unstated else {}
            return {self.name: _numbers(values), **stated}
        effect = {self.name: basis @ np.array(self.effects)}
        if self.kind == "yes_no" or len(self.levels) <= 2:
            return effect
        common = self.levels[:LEVELS_AS_FEATURES]
        is_level = basis[:, : len(common)].toarray().T
        return effect | {f"{self.name}={level}": is_it for level, is_it in zip(common, is_level, strict=True)}


def learn_term(name: str, values: pd.Series, max_levels: int = MAX_LEVELS) -> Term | None:
    """Return a term without its effects, or None if the column hardly varies or holds a protected trait."""
    stated = values.dropna()
    if len(stated) < MIN_ROWS or protected_trait(name.removeprefix(ATTRIBUTE_PREFIX)):
        return None
    kind = _kind_of(stated.iloc[0])
    often_unstated = len(values) - len(stated) >= max(MIN_ROWS, MIN_UNSTATED_SHARE * len(values))
    if kind == "number":
        numbers = _numbers(stated)
        shares = np.r_[0.002, np.arange(1, MAX_KNOTS - 1) / (MAX_KNOTS - 1), 0.998]
        knots = np.unique(np.nanquantile(numbers, shares, method="nearest"))
        if len(knots) > 1:
            return Term(name, kind, knots=knots.tolist(), often_unstated=often_unstated)
        return None
    counts = (stated.explode() if kind == "list" else stated).dropna().astype(str).value_counts()
    counts = counts[(counts >= MIN_ROWS) & (counts < len(values))].sort_index()
    levels = counts.sort_values(ascending=False, kind="stable").index[:max_levels].tolist()
    return Term(name, kind, levels=levels, often_unstated=often_unstated) if levels else None


def _kind_of(value: Any) -> Kind:
    if isinstance(value, bool):
        return "yes_no"
    if isinstance(value, list):
        return "list"
    return "category" if isinstance(value, str) else "number"


def _numbers(values: pd.Series) -> np.ndarray:
    return pd.to_numeric(values, errors="coerce").to_numpy(float)
