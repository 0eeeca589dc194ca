"""An outlook as the rows and remarks that `pricegrove outlook` prints."""

from collections import Counter
from collections.abc import Collection, Mapping
from datetime import date

import numpy as np
import pandas as pd

from modeling.outlook.history import AHEAD, MONTHS_AHEAD
from modeling.outlook.paths import ALL, NO_CHANGE, SeriesKey
from modeling.outlook.pools import Outlooks
from modeling.products.outlook_cases import case_remarks, with_cases
from modeling.summaries.outlook_inputs import Indicator

CHANGES = ["change", "change_low", "change_high"]
VALUES = ["value", "value_low", "value_high"]
# A monthly figure is usually out within this many months, so an older one means that its source has stopped.
USUAL_AGE_MONTHS = 3


def outlook_table(outlooks: Outlooks, indicator: Indicator | None = None) -> pd.DataFrame:
    """Return a row for each series and month ahead. An indicator's rows end with its values."""
    paths = outlooks.current.paths
    names = region_names(paths)
    keys = sorted(paths, key=lambda key: (key.level != ALL, key.level, key.area, key.kind != ALL, key.kind))
    change, below, above = (
        np.ravel([getattr(paths[key], name) for key in keys]) for name in ("change", "below", "above")
    )
    moves = np.column_stack([change, change - below, change + above])
    months = np.array([paths[key].last_month for key in keys], "datetime64[M]")[:, None] + AHEAD
    table = pd.DataFrame(
        {
            "region": np.repeat([names[key] for key in keys], MONTHS_AHEAD),
            "month": months.ravel().astype("datetime64[D]").astype(str),
            "months_ahead": np.tile(AHEAD, len(keys)),
            **dict(zip(CHANGES, np.expm1(moves).T if _is_in_logs(indicator) else moves.T, strict=True)),
            "method": np.repeat([paths[key].method for key in keys], MONTHS_AHEAD),
        }
    )
    if indicator is None:
        return with_cases(table, outlooks, keys)
    history = pd.DataFrame(indicator.pool.history.logs.T, columns=[key.area for key in indicator.pool.keys])
    last = history.ffill().iloc[-1][[key.area for key in keys]].to_numpy().repeat(MONTHS_AHEAD)[:, None]
    if indicator.is_in_logs:
        table[VALUES] = np.exp(last + moves)
    else:
        is_amount = history.min().min() >= 0
        table[VALUES] = values = (last + moves).clip(0 if is_amount else None)
        table[CHANGES] = values / np.where(is_amount & (last > 0), last, np.nan) - 1
    return with_cases(table, outlooks, keys)


def region_names(keys: Collection[SeriesKey]) -> Mapping[SeriesKey, str]:
    """Name each series by its area and kind, and by its level where two levels share the area's name."""
    levels = Counter(area for _, area in {key[:2] for key in keys})

    def name(key: SeriesKey) -> str:
        area = key.area if levels[key.area] == 1 else f"{key.area} ({key.level})"
        kind = f"{key.kind} bedroom{'' if key.kind == '1' else 's'}" if key.kind.isdigit() else key.kind
        return area if kind == ALL else f"{area} / {kind}"

    return {key: name(key) for key in keys}


def remarks(outlooks: Outlooks, as_of: date, indicator: Indicator | None = None) -> list[str]:
    """Say what the outlook starts from, and how earlier ones would have done."""
    paths = outlooks.current.paths.values()
    last = max(path.last_month for path in paths)
    age = 12 * (as_of.year - last.year) + as_of.month - last.month
    lines = [f"Changes are from {last:%B %Y}, the last month known."]
    if age > USUAL_AGE_MONTHS:
        lines.append(f"That is {age} months before {as_of}, so its source may have stopped.")
    if earlier := sum(path.last_month < last for path in paths):
        lines.append(f"For {earlier:,} of the {len(paths):,} series they are from an earlier month.")
    if not _is_in_logs(indicator):
        lines.append(
            "The series reaches zero, so read its values: a change from zero or below is left blank."
        )
    if all(path.method == NO_CHANGE for path in paths):
        lines.append("No method has clearly beaten no change here, so the outlook is its range.")
    return [*lines, _track_record(outlooks, _is_in_logs(indicator)), *case_remarks(outlooks)]


def _track_record(outlooks: Outlooks, is_in_logs: bool) -> str:
    records = outlooks.records.values()
    counts = np.array([record.outlooks for record in records])
    if not counts.any():
        return "The history is too short for a backtest, so the ranges are mostly assumed."
    step = np.flatnonzero(counts.any(axis=0))[-1]
    error, no_change, coverage = (
        np.average(np.nan_to_num([getattr(r, name)[step] for r in records]), weights=counts[:, step])
        for name in ("error", "no_change_error", "coverage")
    )
    errors = f"{error:,.4g} against {no_change:,.4g}"
    if is_in_logs:
        errors = f"{100 * error:.1f} log points against {100 * no_change:.1f}"
    return (
        f"Backtest of {counts[:, step].sum():,} outlooks for month {step + 1}: a mean error of {errors} "
        f"for no change, and {coverage:.0%} of outcomes within the 80% range."
    )


def _is_in_logs(indicator: Indicator | None) -> bool:
    return indicator is None or indicator.is_in_logs
