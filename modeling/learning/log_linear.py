"""Least squares on logs."""

import numpy as np
from sklearn.base import BaseEstimator

from modeling.learning.estimators import FitJob


class LogLinear(BaseEstimator):
    """The rent paper's OLS: predictors clipped at their 99th percentile, then logged."""

    def fit(self, features: np.ndarray, target: np.ndarray, sample_weight: np.ndarray) -> "LogLinear":
        from statsmodels.regression.linear_model import WLS

        self.floor_, self.ceiling_ = features.min(axis=0), np.quantile(features, 0.99, axis=0)
        terms = self._terms(features)
        # Faint extra rows hold collinear terms, such as a category's full set of dummies, near zero.
        prior = 1e-3 * np.eye(terms.shape[1])
        weight = np.r_[sample_weight, np.ones(len(prior))]
        self.coefficients_ = (
            WLS(np.r_[target, np.zeros(len(prior))], np.r_[terms, prior], weight).fit().params
        )
        return self

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self._terms(features) @ self.coefficients_

    def _terms(self, features: np.ndarray) -> np.ndarray:
        clipped = features.clip(self.floor_, self.ceiling_).astype(np.float64)
        return np.column_stack([np.ones(len(clipped)), np.sign(clipped) * np.log1p(np.abs(clipped))])


def fit_ols(job: FitJob) -> LogLinear:
    return LogLinear().fit(job.features[job.rows], job.target[job.rows], job.weight[job.rows])
