"""Accessibility that fades with distance: the terms of a smooth model of prices.

A published model counts jobs or homes within a few radii. Here each count becomes one density that weighs
near zones more than far ones, for each of several reaches, between which the prices can choose.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from common.protected_traits import protected_trait
from features.geography.settings import NETWORKS, Variable

RADIUS_STEP = 1.5  # between radii, and between reaches
# The weight of a radius is a bell curve in its log, around the reach. This width makes the weight of a zone
# fall with distance in a way that lies between an exponential and a Gaussian.
LOG_WIDTH = 0.45
# A share of the usual density is added before the log, or an empty place's first job would count for all.
FLOOR_SHARE = 0.01


@dataclass(frozen=True)
class Term:
    """A count within several radii, or one variable of another kind, such as a mean."""

    label: str
    variables: dict[str, Variable]
    is_count: bool

    @property
    def radii_m(self) -> np.ndarray:
        return np.array([variable.radius_m for variable in self.variables.values()])

    @property
    def columns(self) -> set[str]:
        return {column for variable in self.variables.values() for column in variable.columns}

    def options(self, found: pd.DataFrame) -> np.ndarray:
        """For each place, the density a square kilometre for each of `radii_m` as the reach, or the variable.

        A radius whose count is unknown, as off the walk network, leaves its weight to the others.
        """
        values = found[list(self.variables)].to_numpy(float)
        if not self.is_count:
            return values
        density, logs = values / (np.pi * (self.radii_m / 1000) ** 2), np.log(self.radii_m)
        weights = np.exp(-0.5 * ((logs[:, None] - logs) / LOG_WIDTH) ** 2)
        known = np.isfinite(density) @ weights
        return np.nan_to_num(density) @ weights / np.where(known > 0, known, np.nan)


@dataclass(frozen=True)
class ScaledTerm:
    """A term as a regression takes it: a density in logs, anything else over two standard deviations."""

    term: Term
    scale: np.ndarray
    low: np.ndarray  # of the options at the places that it was scaled on
    high: np.ndarray

    @classmethod
    def on(cls, term: Term, found: pd.DataFrame) -> "ScaledTerm | None":
        """None where it does not vary among these places."""
        options = pd.DataFrame(term.options(found))
        if not (options.max() - options.min() > 0).any():
            return None
        scale = FLOOR_SHARE * options.mean() if term.is_count else 2 * options.std()
        return cls(term, scale.to_numpy(), options.min().to_numpy(), options.max().to_numpy())

    def values(self, found: pd.DataFrame) -> np.ndarray:
        scaled = self.term.options(found) / np.where(self.scale > 0, self.scale, np.inf)
        return np.log1p(scaled) if self.term.is_count else scaled

    def is_beyond(self, found: pd.DataFrame, option: int) -> np.ndarray:
        values = self.term.options(found)[:, option]
        return (values < self.low[option]) | (values > self.high[option])


def smooth_terms(variables: dict[str, Variable], zones: pd.DataFrame) -> list[Term]:
    """Terms for these variables, less those of protected traits. None reaches farther than they do."""
    sums: dict[str, list[Variable]] = {}
    others = []
    for name, variable in variables.items():
        if any(protected_trait(text, counts_people=True) for text in (name, *variable.columns)):
            continue
        if variable.statistic == "sum" and variable.per is None and not (zones[variable.column] < 0).any():
            sums.setdefault(variable.column, []).append(variable)
        else:
            others.append(Term(name, {name: variable}, is_count=False))
    return [Term(column, _with_radii_between(own), is_count=True) for column, own in sums.items()] + others


def _with_radii_between(sums: list[Variable]) -> dict[str, Variable]:
    filled = {}
    for network in NETWORKS:
        if own := sorted((v for v in sums if v.network == network), key=lambda v: v.radius_m):
            least, most = own[0].radius_m, own[-1].radius_m
            steps = round(np.log(most / least) / np.log(RADIUS_STEP))
            for radius in np.geomspace(most, least, steps + 1)[::-1].round(3):
                name = f"{own[0].column} {network} {radius}"
                filled[name] = own[0].model_copy(update={"radius_m": float(radius)})
    return filled
