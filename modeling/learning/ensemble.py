"""An ensemble is cross-fitted: each member is trained without one fold of the dwellings or trades.

A new row gets the mean of all members. A training row gets the member that never saw its dwelling or trade.
So residuals are out of sample without extra fits, and nothing is refitted after scoring.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from common.parallel import Mapper, cores, map_in_threads
from modeling.learning.estimators import EstimatorSpec, FitJob, fit_part

FOLDS = 4
NO_FOLD = -1
SPREAD_ESTIMATOR = EstimatorSpec("extra_trees", {"max_features": 0.3, "min_samples_leaf": 30})
SPREAD_TREES = 16
SPREAD_ROWS = 20_000
MIN_SPREAD = 0.005


@dataclass(frozen=True)
class TrainingMatrix:
    features: np.ndarray
    target: np.ndarray
    weight: np.ndarray
    fold: np.ndarray

    def keeping(self, rows: np.ndarray) -> "TrainingMatrix":
        return TrainingMatrix(self.features[rows], self.target[rows], self.weight[rows], self.fold[rows])

    def job(self, part: EstimatorSpec, rows: np.ndarray, trees: int, seed: int) -> FitJob:
        return FitJob(part, self.features, self.target, self.weight, rows, trees, seed)


@dataclass(frozen=True)
class Ensemble:
    members: list[list[Any]]  # Each fold has one member, which is a list of fitted estimators.
    votes: list[int]  # These are the weights of a member's estimators in its average.
    spread_model: Any = None

    def predict(self, features: np.ndarray, fold: np.ndarray) -> np.ndarray:
        total = np.zeros(len(features))
        for number, parts in enumerate(self.members):
            rows = (fold == number) | (fold == NO_FOLD)
            if rows.any():
                chosen = features[rows]
                total[rows] += np.average([part.predict(chosen) for part in parts], 0, self.votes)
        return total / np.where(fold == NO_FOLD, len(self.members), 1)

    def spread(self, features: np.ndarray) -> np.ndarray:
        """Predict the size of each row's error, as learnt from the cross-fitted residuals."""
        return self.spread_model.predict(features).clip(min=MIN_SPREAD)


def fit_ensemble(
    matrix: TrainingMatrix, parts: list[EstimatorSpec], trees: int, seed: int, mapper: Mapper
) -> Ensemble:
    jobs = [
        matrix.job(part, np.flatnonzero(matrix.fold != fold), -(-trees // FOLDS), seed + fold)
        for part in parts  # Jobs of similar length are adjacent, so that the cores finish together.
        for fold in range(FOLDS)
    ]
    fitted = run_fits(jobs, mapper)
    members = [fitted[fold::FOLDS] for fold in range(FOLDS)]
    ensemble = Ensemble(members, [part.votes for part in parts])
    some = matrix.keeping(np.arange(0, len(matrix.target), -(-len(matrix.target) // SPREAD_ROWS)))
    errors = replace(some, target=np.abs(some.target - ensemble.predict(some.features, some.fold)))
    spread_job = errors.job(SPREAD_ESTIMATOR, np.arange(len(some.target)), SPREAD_TREES, seed)
    return replace(ensemble, spread_model=fit_part(replace(spread_job, threads=cores())))


def run_fits(jobs: list[FitJob], mapper: Mapper) -> list[Any]:
    # On a cluster each job gets one core. Locally, spare cores are shared among the jobs to grow trees.
    threads = max(1, cores() // max(len(jobs), 1)) if mapper is map_in_threads else 1
    with threadpool_limits(1, "blas"):  # Threads of matrix products would only contend with the other jobs.
        return mapper(fit_part, [replace(job, threads=threads) for job in jobs])
