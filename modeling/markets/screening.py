"""What a family tells the screen about its rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

NO_GROUP = -1


@dataclass(frozen=True)
class Grouping:
    """One way in which rows may share a fault. A label means the same rows in every refresh."""

    name: str
    codes: np.ndarray
    label: Callable[[int], str]
    is_wide: bool = False  # whether a group stands for its market, and so may move only as the market may
    is_place: bool = False
    drifts: bool = False  # whether each group is also compared with its own past

    def has(self, label: str) -> np.ndarray:
        """Say which rows are in the group of that label."""
        return np.isin(
            self.codes, [code for code in np.unique(self.codes) if code >= 0 and self.label(code) == label]
        )


@dataclass(frozen=True)
class ScreenTerms:
    """Arrays have one entry for each row that was described."""

    numbers: np.ndarray  # rows by predictors of the log price, with no gaps
    factors: list[np.ndarray]  # codes of categories that predict it
    submarket: Grouping  # rows that share a price level, such as a city
    site: np.ndarray  # rows whose errors go together, such as a building's
    precision: np.ndarray  # rows that can be predicted equally well
    groupings: list[Grouping]
    # Usual mistakes, each with what it would add to each row's log price.
    mistakes: dict[str, np.ndarray | float]
    # Where rows have coordinates: these are their district (about 10 km) and neighbourhood (2 km).
    cells: pd.DataFrame | None = None


def codes_of(values: pd.Series | np.ndarray) -> np.ndarray:
    """A missing value has a code of its own."""
    return pd.factorize(values, use_na_sentinel=False)[0]


def by_value(name: str, values: pd.Series, label: Callable[..., str] = str, **traits: bool) -> Grouping:
    codes, distinct = pd.factorize(values)
    return Grouping(name, codes.astype(np.int32), lambda code: label(distinct[code]), **traits)


def by_size(sizes: pd.Series, cuts: tuple[float, ...], unit: str) -> list[Grouping]:
    """The rows above and below each cut."""
    return [
        by_value(
            "size",
            (sizes > cut).astype(float).where(sizes.notna()),
            lambda above, cut=cut: f"{'over' if above else 'up to'} {cut:,g} {unit}",
        )
        for cut in cuts
        if sizes.min() <= cut < sizes.max()
    ]
