"""This module measures the change in prices between two periods, holding the mix of rows constant.

Log price is regressed on the period and on some controls, within strata of similar rows (a time-dummy
regression with fixed effects). So only strata that have rows in both periods count. Each cluster's
contribution is kept, so that the change and its interval can be summed for any group of clusters.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csc_array
from scipy.special import stdtrit

from modeling.markets.quarters import is_matched

CONFIDENCE = 0.95
MIN_EFFECTIVE_CLUSTERS = 4
TRIMMING_ROUNDS = 2
OUTLIER_DEVIATIONS = 4
SMALLEST_OUTLIER = 0.25  # A log error under this is never an outlier, even where most prices are identical.
MAD_TO_DEVIATION = 1.4826
MAX_SOURCE_GAP = 0.03  # A source's log change counts only up to this far from the median of the sources.
RIDGE_PENALTY = 1.0
# A control is dropped unless this share of its variance is independent of the period. Otherwise its effect
# cannot be told from the change in prices.
MIN_SHARE_BEYOND_PERIOD = 0.1


class WithinFit(NamedTuple):
    """Each array has, for each row, the deviation from the mean of its stratum."""

    period: np.ndarray
    adjusted_price: np.ndarray
    residual: np.ndarray


def contributions(pair: pd.DataFrame, controls: np.ndarray) -> pd.DataFrame:
    """Return what each cluster contributes to the estimate, with its `market_part`.

    `pair` has the rows of both periods, with `later`, `log_price`, `day` and `weight`. It also has integer
    codes, each of which subdivides the one before: `market_part` (an area and kind), `group` (one source's
    rows of that), `stratum` and `cluster`. The first of the `controls` is log size.
    """
    later, day = pair["later"].to_numpy(), pair["day"].to_numpy(float)
    stratum, group, weight = (pair[name].to_numpy() for name in ("stratum", "group", "weight"))
    values = np.ascontiguousarray(np.column_stack([later, pair["log_price"], controls]))
    gap = day[later].mean() - day[~later].mean()

    def fit_to(rows: np.ndarray) -> WithinFit:
        return _fit(_within(values, rows, stratum[rows], weight[rows]), group[rows], weight[rows])

    rows = np.flatnonzero(is_matched(stratum, later))
    for _ in range(TRIMMING_ROUNDS):
        if len(rows) == 0:
            break
        error = np.abs(fit_to(rows).residual)
        rows = rows[error <= max(OUTLIER_DEVIATIONS * MAD_TO_DEVIATION * np.median(error), SMALLEST_OUTLIER)]
        rows = rows[is_matched(stratum[rows], later[rows])]
    fit = fit_to(rows)
    leverage = weight[rows] * fit.period
    parts = {
        "weight": leverage * fit.period,
        "movement": leverage * fit.adjusted_price,
        "elapsed": leverage * _within(day[:, None], rows, stratum[rows], weight[rows])[:, 0] / gap,
    }
    cluster = pair["cluster"].to_numpy()[rows]
    matched = np.bincount(cluster)
    sums = {name: np.bincount(cluster, part) for name, part in parts.items()}
    clusters = pd.DataFrame(sums | {"matched": matched})[matched > 0]
    any_row = np.zeros(len(matched), np.int64)
    any_row[cluster] = rows
    first = pair[["market_part", "group", "stratum"]].iloc[any_row[matched > 0]].set_axis(clusters.index)
    # Subtracting a stratum's mean shrinks the residuals of its clusters, and `inflation` makes up for that.
    siblings = first.groupby("stratum")["group"].transform("size")
    clusters = clusters.join(first[["market_part", "group"]])
    return clusters.assign(inflation=siblings / (siblings - 1).clip(lower=1), excess=_excess(clusters))


def changes(clusters: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
    """Return `change`, `change_low`, `change_high` and `matched` for each label.

    The changes are NaN where too few rows are matched. `disagreement` is how far, in logs, the change would
    move if no source were limited by MAX_SOURCE_GAP.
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


def _excess(clusters: pd.DataFrame) -> pd.Series:
    """Return the part of each cluster's movement by which its source exceeds MAX_SOURCE_GAP."""
    sources = clusters.groupby(["market_part", "group"], as_index=False)[["weight", "movement"]].sum()
    sources = sources.assign(change=sources["movement"] / sources["weight"]).sort_values("change")
    weights = sources.groupby("market_part")["weight"]
    past_half = sources[weights.cumsum() >= weights.transform("sum") / 2]
    median = sources["market_part"].map(past_half.groupby("market_part")["change"].first())
    gap = (sources["change"] - median).set_axis(sources["group"])
    return clusters["weight"] * clusters["group"].map(gap - gap.clip(-MAX_SOURCE_GAP, MAX_SOURCE_GAP))


def _sums(values: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted column sums of each code's rows."""
    shape = (codes.max(initial=0) + 1, len(codes))
    return csc_array((weights, codes, np.arange(len(codes) + 1)), shape) @ values


def _within(values: np.ndarray, rows: np.ndarray, stratum: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return these rows of the values, minus the means of their strata."""
    within = values.take(rows, axis=0)
    within -= _sums(within, stratum, weight / np.bincount(stratum, weight)[stratum]).take(stratum, axis=0)
    return within


def _fit(within: np.ndarray, group: np.ndarray, weight: np.ndarray) -> WithinFit:
    """Fit a change for each group, and slopes on the controls that all share (Frisch-Waugh-Lovell).

    The columns of `within` are the period, the price and the controls. The array is overwritten.
    """
    period, root_weight = within[:, 0].copy(), np.sqrt(weight)
    with_period = _sums(within, group, weight * period)
    on_period = with_period / with_period[:, :1].clip(min=1e-12)  # This is each column's slope, by group.
    within *= root_weight[:, None]
    whole = within.T @ within
    beyond_period = whole - with_period.T @ on_period
    gram, with_price = beyond_period[2:, 2:], beyond_period[2:, 1]

    usable = np.diag(gram) > MIN_SHARE_BEYOND_PERIOD * np.diag(whole)[2:]
    usable[0] = True
    penalty = np.r_[1e-6, np.full(len(gram) - 1, RIDGE_PENALTY)]  # The slope on size is not penalised.
    slopes = np.zeros(len(gram))
    slopes[usable] = np.linalg.solve((gram + np.diag(penalty))[np.ix_(usable, usable)], with_price[usable])
    less_controls = np.r_[0, 1, -slopes]
    adjusted = within @ less_controls / root_weight
    return WithinFit(period, adjusted, adjusted - period * (on_period @ less_controls)[group])
