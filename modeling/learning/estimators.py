"""One fit of one estimator. They are registered in `common.estimators`."""

from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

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
    fitter = resolve_name(ESTIMATORS[job.part.kind].fitter)  # first, so that its libraries are limited too
    with threadpool_limits(1, "openmp"):  # the cores are shared out between jobs
        return fitter(job)
