"""Great Expectations on indicators: which values are refused, and why a whole batch is held."""

from collections.abc import Collection
from datetime import date

import pandas as pd

from ingest.batches.validation import Rule, RuleTally, absent, validate, within
from ingest.indicators.catalog import KEY, OWN_SOURCE, SERIES

OUT_OF_RANGE = "the value is outside the indicator's range"
MAX_SHARE_REFUSED = 0.05
MAX_SHARE_LOST = 0.01
MAX_SHARE_OF_GAPS = 0.1
MAX_SHARE_FAR = 0.5
# The CPI tripled from its 1967 base to that of 1982-84. A factor of ten is a change of unit.
REBASING_FACTORS = (0.15, 6)
MAX_STEP = 3
MAX_DEFLATOR_STEP = 1.1  # it multiplies every water price, so it has far less room
MAX_TIMES_PEAK = 5
MIN_HISTORY_FOR_PEAK = 24
MIN_COMPARED_OF_OWN = 3  # below this, a large change is someone correcting a typo
SERIES_NAMED = 4


def refusals(rows: pd.DataFrame, today: date, tally: RuleTally) -> pd.Series:
    """The reason for each value that cannot be loaded."""
    now = pd.Timestamp(today)
    sound = rows[rows["problem"].isna()]
    measures = pd.DataFrame(
        {
            "problem": rows["problem"],
            "excess": (rows["value"] - rows["value"].clip(rows["low"], rows["high"])).abs(),
            "days_ahead": (rows["period"] - now).dt.days.astype(float),
            "days_early": (rows["period"] - rows["available_on"]).dt.days.astype(float),
            "days_until_known": (rows["available_on"] - now).dt.days.astype(float),
            "versions": sound.groupby(KEY)["value"].transform("nunique").astype(float),
        }
    )
    rules = [
        absent("problem"),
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


def reasons_to_hold(
    summary: pd.DataFrame,
    rows: pd.DataFrame,
    required: Collection[tuple[str, str]],
    *,
    source: str,
    is_whole: bool,
    must_be_regular: bool,
) -> list[str]:
    """`summary` is the comparison with the last good load, and `rows` all values, with their `reason`."""
    s = summary.reindex(summary.index.union(pd.MultiIndex.from_tuples(list(required), names=SERIES)))
    is_own = source == OWN_SOURCE
    measures = pd.DataFrame(
        {
            "count": s["count"].fillna(0),
            "other_unit": s["other_unit"],
            "scale": s["scale"],
            "share_far": (s["far"] / s["compared"]).where(
                s["compared"] >= (MIN_COMPARED_OF_OWN if is_own else 1)
            ),
            "step": s["step"],
            "deflator_step": s["deflator_step"],
            "times_peak": (s["new_level"] / s["old_peak"]).where(
                s["is_listed"].eq(False) & (s["stored"] >= MIN_HISTORY_FOR_PEAK) & (s["old_peak"] > 0)
            ),
            "left_on_old_base": s["left_on_old_base"],
        }
    )
    rules = [
        within("count", 1, None, "has no values"),
        absent("other_unit", "is now in another unit, {}"),
        within("scale", *REBASING_FACTORS, "is rescaled by more than any rebasing"),
        within(
            "share_far", None, MAX_SHARE_FAR, "differs from the last good load as if its unit had changed"
        ),
        within(
            "step", None, MAX_STEP, f"jumps by more than a factor of {MAX_STEP} from one period to the next"
        ),
        within("deflator_step", None, MAX_DEFLATOR_STEP, "moves by over a tenth in a month or a quarter"),
        within("times_peak", None, MAX_TIMES_PEAK, "has new values far beyond any earlier one"),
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
    failures = _validate(measures, rules)
    reasons = [f"{_named(failed.index)} {reason}" for reason, failed in failures.groupby(failures)]
    return reasons if is_own else _too_many_refused(rows) + reasons


def _too_many_refused(rows: pd.DataFrame) -> list[str]:
    """A few bad cells are set aside, but many mean that the layout or the unit has changed."""
    newest = rows[rows["period"] == rows.groupby(SERIES)["period"].transform("max")]
    refused = rows["reason"].dropna()
    measures = {"share": len(refused) / max(len(rows), 1), "newest": (newest["reason"] == OUT_OF_RANGE).sum()}
    commonest = "".join(refused.mode()[:1])
    rules = [
        within(
            "share",
            None,
            MAX_SHARE_REFUSED,
            f"{len(refused):,} of {len(rows):,} values were refused: {commonest}",
        ),
        within("newest", None, 1, "the newest values of {} series are out of range"),
    ]
    return validate(pd.DataFrame([measures]), rules).tolist()


def _validate(measures: pd.DataFrame, rules: list[Rule]) -> pd.Series:
    """A measure that applies to no row has nothing to check."""
    return validate(measures, [rule for rule in rules if measures[rule.column].notna().any()])


def _named(series: pd.Index) -> str:
    names = [" in ".join(key) for key in series[:SERIES_NAMED]]
    others = f" and {len(series) - SERIES_NAMED} more" if len(series) > SERIES_NAMED else ""
    return ", ".join(names) + others + ":"
