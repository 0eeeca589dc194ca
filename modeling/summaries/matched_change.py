"""The change in prices between two periods, with the mix of what was on offer held constant.

Log price is regressed on the period and on some controls within strata of like things (a time-dummy
regression with fixed effects), so only strata seen in both periods speak. Each cluster's share of the
estimate is kept apart, from which the change and its interval follow for any grouping of the clusters.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import stdtrit

from modeling.markets.quarters import is_matched

CONFIDENCE = 0.95
MIN_EFFECTIVE_CLUSTERS = 4
TRIMMING_ROUNDS = 2
OUTLIER_DEVIATIONS = 4
SMALLEST_OUTLIER = 0.25  # in logs; where most prices are identical, a small difference is still no outlier
MAD_TO_DEVIATION = 1.4826
MAX_SOURCE_GAP = 0.03  # in logs, between one source's change and the median of the sources
RIDGE_PENALTY = 1.0
MIN_SHARE_BEYOND_PERIOD = 0.1  # of a control's variance; with less, its effect cannot be told from the change


class Fit(NamedTuple):
    """Each as a deviation from its stratum's mean."""

    period: np.ndarray
    adjusted_price: np.ndarray
    residual: np.ndarray


def contributions(pair: pd.DataFrame, controls: np.ndarray) -> pd.DataFrame:
    """What each cluster adds to the estimate, with its `market_part`.

    `pair` has `later`, `log_price`, `day`, `weight`, and integer codes that nest: `market_part`, `group`
    (one source's rows of it), `stratum` and `cluster`. The first of the `controls` is log size.
    """
    gap = np.diff(pair.groupby("later")["day"].mean()).item()
    rows = _in_both_periods(pair.reset_index(drop=True))
    for _ in range(TRIMMING_ROUNDS):
        if rows.empty:
            break
        error = np.abs(_fit(rows, controls[rows.index]).residual)
        limit = max(OUTLIER_DEVIATIONS * MAD_TO_DEVIATION * np.median(error), SMALLEST_OUTLIER)
        rows = _in_both_periods(rows[error <= limit])
    fit = _fit(rows, controls[rows.index])
    leverage = rows["weight"].to_numpy() * fit.period
    parts = {
        "weight": leverage * fit.period,
        "movement": leverage * fit.adjusted_price,
        "elapsed": leverage * _within(rows, rows[["day"]].to_numpy(float))[:, 0] / gap,
        "matched": 1,
    }
    clusters = pd.DataFrame(parts, rows.index).groupby(rows["cluster"]).sum()
    first = rows.drop_duplicates("cluster").set_index("cluster")
    # Taking out a stratum's mean shrinks the residuals of the clusters inside it.
    siblings = first.groupby("stratum")["group"].transform("size")
    clusters = clusters.join(first[["market_part", "group"]])
    return clusters.assign(inflation=siblings / (siblings - 1).clip(lower=1), excess=_excess(clusters))


def changes(clusters: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
    """By label: `change`, `change_low`, `change_high` (NaN where too little is matched) and `matched`.

    `disagreement` is how much further, in logs, the change would lie if no source were held back.
    """
    totals = clusters[["weight", "movement", "excess", "elapsed", "matched"]].groupby(labels).sum()
    estimate = (totals["movement"] - totals["excess"]) / totals["weight"]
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
            "disagreement": (totals["excess"] / totals["weight"]).abs(),
        }
    )


def _in_both_periods(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[is_matched(rows["stratum"].to_numpy(), rows["later"].to_numpy())]


def _excess(clusters: pd.DataFrame) -> pd.Series:
    """Each cluster's share of the movement by which its source strays too far from the others."""
    sources = clusters.groupby(["market_part", "group"], as_index=False)[["weight", "movement"]].sum()
    sources = sources.assign(change=sources["movement"] / sources["weight"]).sort_values("change")
    weights = sources.groupby("market_part")["weight"]
    past_half = sources[weights.cumsum() >= weights.transform("sum") / 2]
    median = sources["market_part"].map(past_half.groupby("market_part")["change"].first())
    gap = (sources["change"] - median).set_axis(sources["group"])
    return clusters["weight"] * clusters["group"].map(gap - gap.clip(-MAX_SOURCE_GAP, MAX_SOURCE_GAP))


def _sums(codes: np.ndarray, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row, the weighted column sums of `values` over the rows with its code."""
    shape = (codes.max(initial=0) + 1, len(codes))
    return (csr_array((weights, (codes, np.arange(len(codes)))), shape) @ values)[codes]


def _within(rows: pd.DataFrame, values: np.ndarray) -> np.ndarray:
    stratum, weight = rows["stratum"].to_numpy(), rows["weight"].to_numpy()
    return values - _sums(stratum, weight / np.bincount(stratum, weight)[stratum], values)


def _fit(rows: pd.DataFrame, controls: np.ndarray) -> Fit:
    """Each group has its own change, and all share the slopes on the controls (Frisch-Waugh-Lovell)."""
    group, weight = rows["group"].to_numpy(), rows["weight"].to_numpy()
    within = _within(rows, np.column_stack([rows[["later", "log_price"]].to_numpy(float), controls]))
    period, price, controls = within[:, 0], within[:, 1], within[:, 2:]
    leverage = weight * period / np.bincount(group, weight * period**2)[group]
    beyond_period = within[:, 1:] - period[:, None] * _sums(group, leverage, within[:, 1:])
    free_price, free_controls = beyond_period[:, 0], beyond_period[:, 1:]

    gram = free_controls.T @ (weight[:, None] * free_controls)
    usable = np.diag(gram) > MIN_SHARE_BEYOND_PERIOD * (weight @ controls**2)
    usable[0] = True
    penalty = np.r_[1e-6, np.full(len(gram) - 1, RIDGE_PENALTY)]  # size always counts in full
    slopes = np.zeros(len(gram))
    slopes[usable] = np.linalg.solve(
        (gram + np.diag(penalty))[np.ix_(usable, usable)], (free_controls.T @ (weight * free_price))[usable]
    )
    return Fit(period, price - controls @ slopes, free_price - free_controls @ slopes)
