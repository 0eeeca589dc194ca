"""Measure accessibility with distance decay, for the regression that prices scenarios.

A published model counts jobs or homes within a few radii. Here each count becomes a density in which near
zones weigh more than far ones. It is computed at several decay distances, and the regression picks one.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from common.protected_traits import protected_trait
from features.geography.settings import NETWORKS, Variable

RADIUS_STEP = 1.5  # Each radius, and so each decay distance, is this many times the one before.
# The weight of a radius is a bell curve in its log, centred on the decay distance. With this width, a zone's
# weight falls with distance in a way that lies between an exponential and a Gaussian.
LOG_WIDTH = 0.45
# This share of the mean density is added before taking logs, or the first job in an empty place would
# dominate.
FLOOR_SHARE = 0.01


@dataclass(frozen=True)
class AccessTerm:
    """A term is either one count within several radii, or a single other variable, such as a mean."""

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
        """Return a count's density per km² with each of `radii_m` as decay distance, or else the variable.

        If the count within one radius is unknown, as it is off the walk network, the other radii share its
        weight.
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
    """This scales a term for regression: a density is logged, and others are divided by twice their SD."""

    term: AccessTerm
    scale: np.ndarray
    low: np.ndarray  # `low` and `high` bound the values at the places that the scale came from.
    high: np.ndarray

    @classmethod
    def on(cls, term: AccessTerm, found: pd.DataFrame) -> "ScaledTerm | None":
        """Scale the term by its values at these places, or return None if it does not vary among them."""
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


def smooth_terms(variables: dict[str, Variable], zones: pd.DataFrame) -> list[AccessTerm]:
    """Make terms of the variables, except those of protected traits. No term exceeds their largest radius."""
    sums: dict[str, list[Variable]] = {}
    others = []
    for name, variable in variables.items():
        if any(protected_trait(text, counts_people=True) for text in (name, *variable.columns)):
            continue
        if variable.statistic == "sum" and variable.per is None and not (zones[variable.column] < 0).any():
            sums.setdefault(variable.column, []).append(variable)
        else:
            others.append(AccessTerm(name, {name: variable}, is_count=False))
    return [
        AccessTerm(column, _with_radii_between(own), is_count=True) for column, own in sums.items()
    ] + others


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
