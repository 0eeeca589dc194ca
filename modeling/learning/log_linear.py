"""This module fits ordinary least squares (OLS) on logarithms."""

from dataclasses import dataclass

import numpy as np

from modeling.learning.estimators import FitJob


@dataclass(frozen=True)
class LogLinear:
    """As in the rent paper, predictors are clipped at their 99th percentile and then logged."""

    floor_: np.ndarray
    ceiling_: np.ndarray
    coefficients_: np.ndarray

    def predict(self, features: np.ndarray) -> np.ndarray:
        return _terms(features.clip(self.floor_, self.ceiling_)) @ self.coefficients_


def fit_ols(job: FitJob) -> LogLinear:
    return fit_log_linear(job.features[job.rows], job.target[job.rows], job.weight[job.rows])


def fit_log_linear(features: np.ndarray, target: np.ndarray, weight: np.ndarray) -> LogLinear:
    root_weight = np.sqrt(weight)
    floor, ceiling = features.min(axis=0), np.quantile(features, 0.99, axis=0)
    terms = _terms(features.clip(floor, ceiling)) * root_weight[:, None]
    # These extra rows are a weak ridge penalty. It keeps the coefficients of collinear terms small, such as
    # those of a category's full set of dummies.
    prior = 1e-3 * np.eye(terms.shape[1])
    target = np.r_[target * root_weight, np.zeros(len(prior))]
    return LogLinear(floor, ceiling, np.linalg.lstsq(np.r_[terms, prior], target)[0])


def _terms(clipped: np.ndarray) -> np.ndarray:
    clipped = clipped.astype(np.float64)
    return np.column_stack([np.ones(len(clipped)), np.sign(clipped) * np.log1p(np.abs(clipped))])
