"""The change in prices between two periods, with the mix of what was on offer held constant.

Log price is regressed on the period and on log size within strata of like things (a time-dummy regression
with fixed effects), so only strata seen in both periods speak. Each cluster's share of the estimate is
kept apart, from which the change and its interval follow for any grouping of the clusters.
"""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from modeling.markets.quarters import is_matched

CONFIDENCE = 0.95
MIN_EFFECTIVE_CLUSTERS = 4
TRIMMING_ROUNDS = 2
OUTLIER_DEVIATIONS = 4
SMALLEST_OUTLIER = 0.25  # in logs; where most prices are identical, a small difference is still no outlier
MAD_TO_DEVIATION = 1.4826


def contributions(pair: pd.DataFrame) -> pd.DataFrame:
    """What each cluster adds to the estimate.

    `pair` has `later`, `log_price`, `log_size`, `day`, and codes from 0 up in `group`, `stratum` (within a
    group) and `cluster` (a whole stratum, or one row). The result has each cluster's `group`.
    """
    gap = np.diff(pair.groupby("later")["day"].mean()).item()
    rows = _in_both_periods(pair)
    for _ in range(TRIMMING_ROUNDS):
        if rows.empty:
            break
        error = np.abs(_fit(rows)[2])
        limit = max(OUTLIER_DEVIATIONS * MAD_TO_DEVIATION * np.median(error), SMALLEST_OUTLIER)
        rows = _in_both_periods(rows[error <= limit])
    period, adjusted, _ = _fit(rows)
    parts = pd.DataFrame(
        {
            "cluster": rows["cluster"].to_numpy(),
            "weight": period**2,
            "movement": period * adjusted,
            "elapsed": period * _within(rows, "day") / gap,
            "matched": 1,
        }
    )
    clusters = parts.groupby("cluster").sum()
    first = rows.drop_duplicates("cluster").set_index("cluster")
    # Taking out a stratum's mean shrinks the residuals of the clusters inside it.
    siblings = first.groupby("stratum")["group"].transform("size")
    return clusters.assign(group=first["group"], inflation=siblings / (siblings - 1).clip(lower=1))


def changes(clusters: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
    """`change`, `change_low`, `change_high` and `matched` by label; NaN where too little is matched."""
    totals = clusters[["weight", "movement", "elapsed", "matched"]].groupby(labels).sum()
    estimate = totals["movement"] / totals["weight"]
    score = clusters["movement"] - labels.map(estimate).astype(float) * clusters["weight"]
    # A few heavy clusters carry less information than their number suggests.
    effective = totals["weight"] ** 2 / (clusters["weight"] ** 2).groupby(labels).sum()
    freedom = (effective - 1).where(effective >= MIN_EFFECTIVE_CLUSTERS)
    variance = (score**2 * clusters["inflation"]).groupby(labels).sum() / totals["weight"] ** 2
    margin = stdtrit(freedom, (1 + CONFIDENCE) / 2) * np.sqrt(variance * effective / freedom)
    # Matched rows can lie closer in time than the periods do, as when a dwelling is reposted over a
    # quarter's end. Their change is scaled to the full time between the periods.
    elapsed = totals["elapsed"] / totals["weight"]
    elapsed = elapsed.where((elapsed >= 1 / 3) & margin.notna())
    return pd.DataFrame(
        {
            "change": np.expm1(estimate / elapsed),
            "change_low": np.expm1((estimate - margin) / elapsed),
            "change_high": np.expm1((estimate + margin) / elapsed),
            "matched": totals["matched"],
        }
    )


def _in_both_periods(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[is_matched(rows["stratum"].to_numpy(), rows["later"].to_numpy())]


def _within(rows: pd.DataFrame, column: str) -> np.ndarray:
    stratum, values = rows["stratum"].to_numpy(), rows[column].to_numpy(float)
    return values - (np.bincount(stratum, values) / np.bincount(stratum).clip(1))[stratum]


def _fit(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The period and the size-adjusted price, both within strata, and the residual.

    Each group has its own change, and all share one slope on size.
    """
    group = rows["group"].to_numpy()
    period, size, price = (_within(rows, column) for column in ("later", "log_size", "log_price"))
    weight = np.bincount(group, period**2)[group]

    def beyond_period(values: np.ndarray) -> np.ndarray:
        return values - period * np.bincount(group, period * values)[group] / weight

    free_size = beyond_period(size)
    slope = np.sum(free_size * price) / (np.sum(free_size**2) + 1e-6)  # 0 where all sizes are the same
    adjusted = price - slope * size
    return period, adjusted, beyond_period(adjusted)
