"""Great Expectations on indicators: which values are refused, and why a whole batch is held."""

from collections.abc import Collection
from datetime import date

import pandas as pd

from ingest.batches.validation import RuleTally, absent, failing_rows, validate, within
from ingest.checks.results import Check
from ingest.indicators.catalog import KEY, SERIES
from ingest.indicators.history import SeriesHistory

OUT_OF_RANGE = "the value is outside the indicator's range"
TOO_MANY = "too many values were refused"
MAX_SHARE_REFUSED = 0.05
MAX_SHARE_LOST = 0.01
MAX_SHARE_OF_GAPS = 0.1
# The CPI tripled from its 1967 base to that of 1982-84. A factor of ten is a change of unit.
REBASING_FACTORS = (0.15, 6)
NO_LIMIT = 1e6  # A limit beyond this is shown as none.
SERIES_NAMED = 4


def refusals(rows: pd.DataFrame, today: date, tally: RuleTally) -> pd.Series:
    """The reason for each value that cannot be loaded."""
    now = pd.Timestamp(today)
    sound = rows[rows["problem"].isna()]
    measures = pd.DataFrame(
        {
            "unreadable": rows["problem"],
            "excess": (rows["value"] - rows["value"].clip(rows["low"], rows["high"])).abs(),
            "days_ahead": (rows["period"] - now).dt.days.astype(float),
            "days_early": (rows["period"] - rows["available_on"]).dt.days.astype(float),
            "days_until_known": (rows["available_on"] - now).dt.days.astype(float),
            "versions": sound.groupby(KEY)["value"].transform("nunique").astype(float),
        }
    )
    rules = [
        absent("unreadable"),
        within("excess", None, 0, OUT_OF_RANGE),
        within("days_ahead", None, 0, "the period lies in the future"),
        within("days_early", None, 0, "available_on lies before the period"),
        within("days_until_known", None, 0, "available_on lies in the future"),
        within("versions", None, 1, "the file gives this period different values"),
    ]
    return validate(measures, rules, tally)


def apart_by_frequency(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Values never revise a series of another frequency. They get a name of their own, and hold the batch."""
    differs = rows["stored_frequency"].notna()
    reasons = [
        f"{_named(pd.MultiIndex.from_frame(series[SERIES]).unique())} is stored by {stored}, but this file's "
        f"frequency is by {given}, so a release would add it as {series['indicator'].iloc[0]}_by_{given}; "
        f"if these are values of single {stored}s, import it with --set frequency={stored}"
        for (stored, given), series in rows[differs].groupby(["stored_frequency", "frequency"])
    ]
    names = rows["indicator"].mask(differs, rows["indicator"] + "_by_" + rows["frequency"].astype("str"))
    return rows.assign(indicator=names), reasons


def check_history(history: SeriesHistory, periods: pd.DataFrame, is_own: bool) -> list[Check]:
    """Return a check for each measure of each indicator. It shows the value that came nearest its limit."""
    measures = list(history.measures(is_own))
    limits = [pd.Series(measure.limit, measure.observed.index) for measure in measures]
    ratios = pd.DataFrame({str(i): m.observed / limits[i] for i, m in enumerate(measures)}).dropna(how="all")
    failing = failing_rows(ratios.reset_index(drop=True), [within(name, None, 1, "") for name in ratios])
    checks = []
    for measure, limit, name, positions in zip(measures, limits, ratios, failing, strict=True):
        failed = periods.loc[ratios.index[positions], SERIES].drop_duplicates()
        for indicator, row in ratios[name].dropna().groupby(periods["indicator"]).idxmax().items():
            region, period = periods.loc[row, ["region", "period"]]
            expected = f"at most {measure.form.format(limit[row])}" if limit[row] < NO_LIMIT else "any"
            observed = f"{measure.form.format(measure.observed[row])} ({region}, {period:%Y-%m-%d})"
            series = pd.MultiIndex.from_frame(failed[failed["indicator"] == indicator])
            finding = f"{_named(series)} {measure.failure}: {observed}, where its past allows {expected}"
            found = finding if len(series) else None
            checks.append(Check(indicator, measure.name, expected, observed, found, measure.consequence))
    return checks


def reasons_to_hold(
    summary: pd.DataFrame,
    rows: pd.DataFrame,
    required: Collection[tuple[str, str]],
    tally: RuleTally,
    *,
    is_own: bool,
    is_whole: bool,
    must_be_regular: bool,
) -> list[str]:
    """Apply the rules that need no history. `rows` are all the batch's values, with their `reason`."""
    s = summary.reindex(summary.index.union(pd.MultiIndex.from_tuples(list(required), names=SERIES)))
    measures = s[["other_unit", "scale", "left_on_old_base"]].assign(count=s["count"].fillna(0))
    rules = [
        within("count", 1, None, "has no values"),
        absent("other_unit", "is now in another unit, {}"),
        within("scale", *REBASING_FACTORS, "is rescaled by more than any rebasing"),
        within("left_on_old_base", None, 0, "is rebased but does not cover all stored periods"),
    ]
    if is_whole:
        measures["days_short"] = (s["newest_stored"] - s["newest"]).dt.days
        measures["share_lost"] = (s["lost"] / s["stored"]).where(s["lost"] > 1)
        rules += [
            within("days_short", None, 0, "ends earlier than the last good load"),
            within("share_lost", None, MAX_SHARE_LOST, "lacks periods that the last good load had"),
        ]
    if must_be_regular:
        regular = s[s.index.isin(required) & s["is_listed"].eq(True)]
        behind = regular.groupby("indicator")["newest"].transform("max") - regular["newest"]
        span = (regular["newest"] - regular["first"]).dt.days / regular["spacing_days"] + 1
        measures["periods_behind"] = behind.dt.days / regular["spacing_days"]
        measures["share_of_gaps"] = 1 - regular["count"] / span
        rules += [
            within("periods_behind", None, 1, "ends earlier than in other states"),
            within("share_of_gaps", None, MAX_SHARE_OF_GAPS, "lacks many of its periods"),
        ]
    failures = validate(measures, rules, tally)
    reasons = [f"{_named(failed.index)} {reason}" for reason, failed in failures.groupby(failures)]
    return reasons if is_own else _too_many_refused(rows, tally) + reasons


def _too_many_refused(rows: pd.DataFrame, tally: RuleTally) -> list[str]:
    """A few bad cells are set aside, but many mean that the layout or the unit has changed."""
    newest = rows[rows["period"] == rows.groupby(SERIES)["period"].transform("max")]
    refused = rows["reason"].dropna()
    measures = {
        "share_refused": len(refused) / max(len(rows), 1),
        "newest_refused": (newest["reason"] == OUT_OF_RANGE).sum(),
    }
    rules = [
        within("share_refused", None, MAX_SHARE_REFUSED, TOO_MANY),
        within("newest_refused", None, 1, "the newest values of {} series are out of range"),
    ]
    counted = f"{len(refused):,} of {len(rows):,} values were refused: {''.join(refused.mode()[:1])}"
    return validate(pd.DataFrame([measures]), rules, tally).replace(TOO_MANY, counted).tolist()


def _named(series: pd.Index) -> str:
    names = [" in ".join(key) for key in series[:SERIES_NAMED]]
    others = f" and {len(series) - SERIES_NAMED} more" if len(series) > SERIES_NAMED else ""
    return ", ".join(names) + others + ":"
