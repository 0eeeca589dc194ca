"""This module runs one fit of one estimator. The estimators are listed in `common.estimators`."""

from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any

import numpy as np

from common.estimators import AVERAGE_VOTES, ESTIMATORS


@dataclass(frozen=True)
class EstimatorSpec:
    kind: str
    parameters: dict[str, Any] = field(default_factory=dict)

    @property
    def votes(self) -> int:
        return AVERAGE_VOTES.get(self.kind, 1)


@dataclass(frozen=True)
class FitJob:
    """A job carries all the data of one fit, so that it can run on any worker."""

    part: EstimatorSpec
    features: np.ndarray
    target: np.ndarray
    weight: np.ndarray
    rows: np.ndarray
    trees: int
    seed: int
    threads: int = 1


def fit_part(job: FitJob) -> Any:
    return resolve_name(ESTIMATORS[job.part.kind].fitter)(job)


def typical_deviation(target: np.ndarray) -> float:
    """Return the median distance from the median, or the mean distance if most values are equal."""
    distances = np.abs(target - np.median(target))
    return float(np.median(distances) or distances.mean() or 1e-6)


def capped_weights(weight: np.ndarray, full_weight_share: float) -> np.ndarray:
    """Cap the weights at one, so that this share of the rows all have the highest weight."""
    return (weight / np.quantile(weight, 1 - full_weight_share)).clip(max=1)
