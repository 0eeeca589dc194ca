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


def without_outliers(target: np.ndarray, reach: float) -> np.ndarray:
    """A leaf predicts the mean of its rows, so a few absurd prices would otherwise distort it."""
    low, middle, high = np.quantile(target, [0.1, 0.5, 0.9])
    return target.clip(middle - reach * (middle - low), middle + reach * (high - middle))
