"""The paper's measures of one round, and their summaries over rounds."""

import numpy as np
import pandas as pd
from scipy import stats

METRIC_LABELS = {"pcc": "PCC", "pcc_squared": "R² as PCC²", "r2": "Usual R²", "nrmse": "NRMSE"}
METRICS = list(METRIC_LABELS)
# Each regression's columns in a table of rounds. The paper prints the first, whose slope is
# near R² even for an unbiased model; the second has slope 1 for an unbiased model.
REGRESSIONS = {
    "predicted on observed": ("slope", "intercept"),
    "observed on predicted": ("reverse_slope", "reverse_intercept"),
}


def accuracy(observed: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """A measure that a constant column leaves undefined is NaN."""
    observed_variance, predicted_variance = (
        values.var() if np.ptp(values) else np.nan for values in (observed, predicted)
    )
    covariance = np.cov(observed, predicted, ddof=0)[0, 1]
    squared_error = np.mean((observed - predicted) ** 2)
    pcc = covariance / np.sqrt(observed_variance * predicted_variance)
    slope, reverse_slope = covariance / observed_variance, covariance / predicted_variance
    return {
        "pcc": pcc,
        "pcc_squared": pcc**2,
        "r2": 1 - squared_error / observed_variance,
        "nrmse": np.sqrt(squared_error) / (np.ptp(observed) or np.nan),
        "slope": slope,
        "intercept": predicted.mean() - slope * observed.mean(),
        "reverse_slope": reverse_slope,
        "reverse_intercept": observed.mean() - reverse_slope * predicted.mean(),
    }


def performance(rounds: pd.DataFrame) -> pd.DataFrame:
    """Tables 3 and 4. `best` is the mean over replications of each one's best round."""
    rows = []
    for model, own in rounds.groupby("model", sort=False):
        for metric in METRICS:
            best = own.groupby("replication")[metric].agg("min" if metric == "nrmse" else "max")
            mean = own[metric].mean()
            rows.append((model, metric, mean, best.mean(), own[metric].std() / abs(mean)))
    return pd.DataFrame(rows, columns=["model", "metric", "mean", "best", "coefficient_of_variation"])


def bias_tests(rounds: pd.DataFrame) -> pd.DataFrame:
    """Table 5: t tests, over rounds, of slope 1 and intercept 0."""
    rows = []
    for regression, (slope, intercept) in REGRESSIONS.items():
        for model, own in rounds.groupby("model", sort=False):
            lines = own[[slope, intercept]].dropna()
            row = {"regression": regression, "model": model, "degrees_of_freedom": max(len(lines) - 1, 0)}
            for name, values, expected in (("slope", lines[slope], 1), ("intercept", lines[intercept], 0)):
                t, p = stats.ttest_1samp(values, expected) if values.nunique() > 1 else (np.nan, np.nan)
                row |= {name: values.mean(), f"{name}_t": t, f"{name}_p": p}
            rows.append(row)
    return pd.DataFrame(rows)
