"""How water prices have gone with drought, snow and the operator's own series.

The champion follows recent like trades, and so hardly reads indicators. The response comes from a regression
of the log price on the indicators that are set, given the kind of trade, its volume, the season and a trend.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from common.errors import PricegroveError
from common.trade_fields import CONTRACT_FIELDS
from db.engine import execute
from features.indicators.joins import OWN_SOURCE, SEVERE_DROUGHT, SNOW, WEATHER, indicator_level
from features.indicators.known_series import mean_of_known
from features.indicators.names import indicator_name
from modeling.learning.market import Evidence
from modeling.markets.response import Response
from modeling.markets.water.features import categories, labels

BUILT_IN = (*WEATHER.values(), SEVERE_DROUGHT)
MIN_TRADES, MIN_YEARS = 50, 5
MAX_LEVELS = 100
# A straight line is trusted this far beyond the values that trades have met, as a share of their range.
MAX_OVERREACH = 0.5


def assumed_indicators(connection: Connection, market: str, given: Mapping[str, str]) -> dict[str, float]:
    """Those of `given` that set an indicator, as numbers. A term of the same name comes first."""
    sql = "select distinct jsonb_object_keys(attributes) from core.trades where market = :market"
    terms = [*(field.name for field in CONTRACT_FIELDS), *execute(connection, sql, market=market).scalars()]
    sql = """select distinct indicator from core.indicator_series
             where not is_index and (source = :own or indicator = any(:built_in)) order by 1"""
    loaded = list(execute(connection, sql, own=OWN_SOURCE, built_in=list(BUILT_IN)).scalars())
    assumed = {}
    for name, value in given.items():
        if (key := name.lower()) in map(str.lower, terms):
            continue
        if key in loaded:
            assumed[name] = float(pd.to_numeric(value, errors="coerce"))
            if not np.isfinite(assumed[name]):
                raise PricegroveError(
                    f"{name} takes a number in the indicator's own unit, not {value[:40]!r}"
                )
        elif any(key in f"{known} {indicator_name(known).lower()}" for known in (*loaded, *BUILT_IN)):
            listed = ", ".join(f"{known} ({indicator_name(known)})" for known in loaded)
            raise PricegroveError(
                f"there is no attribute or loaded indicator {name[:40]!r}; "
                + (f"the indicators that can be set are {listed}" if loaded else "no indicator is loaded")
            )
    return assumed


@dataclass(frozen=True)
class Fit:
    slopes: np.ndarray
    covariance: np.ndarray
    years: int
    trades: int


class IndicatorResponse(Response):
    """Sales and leases are fitted apart: a dry year moves the rent of water more than its capital value."""

    def __init__(self, evidence: Evidence, assumed: Mapping[str, float]) -> None:
        self._indicators, history = evidence.indicators, evidence.history
        self._names, self._values = [name.lower() for name in assumed], np.array(list(assumed.values()))
        spans = self._levels_over_dates(history)
        levels = mean_of_known(spans)
        known = np.isfinite(levels).all(axis=1)
        self._fits = {}
        for is_sale in (True, False):
            chosen = known & (history["is_sale"] == is_sale).to_numpy()
            self._fits[is_sale] = _fit(history[chosen], levels[chosen])
        self._is_extreme = bool(known.any()) and self._overreach(spans[known]) > 0

    def at(self, rows: pd.DataFrame) -> pd.DataFrame:
        found = pd.DataFrame(np.nan, rows.index, ["log_change", "standard_error", "degrees_of_freedom"])
        found["note"] = pd.Series(None, rows.index, "str")
        steps = self._values - self._levels(rows, stale_too=True)
        for is_sale, fit in self._fits.items():
            kind, chosen = "sales" if is_sale else "leases", (rows["is_sale"] == is_sale).to_numpy()
            if fit is None:
                found.loc[chosen, "note"] = (
                    f"the data cannot show a response: that takes {MIN_TRADES} {kind} in {MIN_YEARS} "
                    f"different years, over which {' and '.join(self._names)} varied"
                )
                continue
            step = steps[chosen]
            found.loc[chosen, "log_change"] = (step * fit.slopes).sum(axis=1)
            variance = np.einsum("ri,ij,rj->r", step, fit.covariance, step)
            found.loc[chosen, "standard_error"] = np.sqrt(variance.clip(min=0))
            found.loc[chosen, "degrees_of_freedom"] = fit.years - 1
            if self._is_extreme:
                found.loc[chosen, "note"] = "no trade on record met conditions so extreme"
        unknown = np.isnan(steps).any(axis=1)
        found.loc[unknown, "note"] = f"its region has no record of {' and '.join(self._names)} by that date"
        return found

    def assumptions(self, row: pd.DataFrame) -> list[str]:
        [latest], [fresh] = self._levels(row, stale_too=True), self._levels(row, stale_too=False)
        return [
            f"{indicator_name(name)}, {'peak of the past year' if name in SNOW else 'mean of three months'}: "
            f"{value:,.10g}"
            + ("" if np.isnan(now) else f" in place of {now:,.{0 if abs(now) >= 100 else 2}f}")
            + (" (the last on record, which is out of date)" if np.isnan(new) and not np.isnan(now) else "")
            for name, value, now, new in zip(self._names, self._values, latest, fresh, strict=True)
        ]

    def basis(self, row: pd.DataFrame) -> str | None:
        is_sale = bool(row["is_sale"].iloc[0])
        fit = self._fits[is_sale]
        return f"{fit.trades:,} {'sales' if is_sale else 'leases'} in {fit.years} years" if fit else None

    def _levels(self, rows: pd.DataFrame, stale_too: bool) -> np.ndarray:
        return np.column_stack(
            [indicator_level(self._indicators, rows, name, stale_too) for name in self._names]
        )

    def _levels_over_dates(self, trades: pd.DataFrame) -> np.ndarray:
        """By trade, indicator and month.

        A trade known only by its year may have met any month of it. The first alone dilutes the response.
        """
        spans = np.full((len(trades), len(self._names), 12), np.nan)
        spans[:, :, 0] = self._levels(trades, stale_too=False)
        is_yearly = (trades.reindex(columns=["date_precision"])["date_precision"] == "year").to_numpy()
        yearly = trades.loc[is_yearly, ["region", "cutoff"]]
        for month in range(1, 12 if len(yearly) else 1):
            later = yearly.assign(cutoff=yearly["cutoff"] + pd.DateOffset(months=month))
            spans[is_yearly, :, month] = self._levels(later, stale_too=False)
        return spans

    def _overreach(self, spans: np.ndarray) -> float:
        """How far the values lie beyond those that trades have met. Raises if that is too far."""
        lowest, highest = np.nanmin(spans, axis=(0, 2)), np.nanmax(spans, axis=(0, 2))
        beyond = np.maximum(lowest - self._values, self._values - highest)
        for name, value, gap, low, high in zip(
            self._names, self._values, beyond, lowest, highest, strict=True
        ):
            if gap > MAX_OVERREACH * (high - low) > 0:
                raise PricegroveError(
                    f"{name}={value:g} is too far from anything that the trades have met, "
                    f"which is {low:,.2f} to {high:,.2f}"
                )
        return beyond.max()


def _fit(trades: pd.DataFrame, levels: np.ndarray) -> Fit | None:
    """Least squares. A year's trades share its weather, so errors come from leaving out each year in turn."""
    years = trades["observed_on"].dt.year.to_numpy()
    count, width = len(np.unique(years)), levels.shape[1]
    if len(trades) < MIN_TRADES or count < MIN_YEARS or not np.ptp(levels, axis=0).all():
        return None
    scale = levels.std(axis=0)
    design = np.column_stack([(levels - levels.mean(axis=0)) / scale, _controls(trades)])
    real = (trades["target"] - np.log(trades["price_level"]).fillna(0)).to_numpy()
    gram, moments = design.T @ design, design.T @ real
    if np.linalg.matrix_rank(gram) - np.linalg.matrix_rank(gram[width:, width:]) < width:
        return None  # an indicator says nothing that the region, the season or another one does not

    def slopes_without(left_out: np.ndarray) -> np.ndarray:
        part = design[left_out]
        solution = np.linalg.lstsq(gram - part.T @ part, moments - part.T @ real[left_out], rcond=1e-10)[0]
        return solution[:width] / scale

    slopes = slopes_without(np.zeros(len(years), bool))
    gaps = np.array([slopes_without(years == year) for year in np.unique(years)]) - slopes
    covariance = (count - 1) / count * gaps.T @ gaps
    return Fit(slopes, covariance, count, len(trades))


def _controls(trades: pd.DataFrame) -> np.ndarray:
    dates, kinds = trades["observed_on"], {}
    for name in categories(trades):
        values = labels(trades, name)
        kinds[name] = values.where(values.isin(values.value_counts().index[:MAX_LEVELS]))
    dummies = pd.get_dummies(pd.DataFrame(kinds).assign(month=dates.dt.month.astype(str)), dtype=float)
    decades = (dates - dates.mean()).dt.days / 3650
    return np.column_stack([dummies, decades, np.log(trades["committed_quantity"])])
