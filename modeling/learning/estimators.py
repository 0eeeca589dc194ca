"""One fit of one estimator. They are registered in `common.estimators`."""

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
    """One fit, with all it needs, so that it can run anywhere."""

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
    """Clip the target at `reach` times the distance from its median to its outer deciles.

    A tree's leaves are means, which a few absurd prices would otherwise drag.
    """
    low, middle, high = np.quantile(target, [0.1, 0.5, 0.9])
    return target.clip(middle - reach * (middle - low), middle + reach * (high - middle))
