"""What a series' own past lets its next values do.

Each value is measured against the values before it, stored or in the same file. So a series meets much the
same limits whether it is loaded whole or a period at a time.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ingest.checks.limits import FALSE_ALARM_RATE, highest_share
from ingest.checks.results import Consequence

MIN_PAST, RECENT_VALUES = 12, 300
TESTS_A_VALUE = 5
BULK = 0.8  # The tail of a measure is judged from how far its largest value lies beyond this quantile.
LIGHTEST_TAIL = 0.2
# These changes are always allowed, since the calmest series has its crises.
LEAST_STEP, LEAST_DISTANCE, LEAST_REVISION, LEAST_REORDERING = 1.2, 0.25, 0.25, 0.2
# These steps never are. A price index multiplies every water price, so it has far less room.
STEADY_STEP, DEFLATOR_STEP = 3, 1.1
DEFLATOR = "cpi|deflator|price_index"
EXACT_RESCALING = 0.05  # This is the limit where every value is revised by one and the same factor.
MIN_COMPARED = 3  # Below this, a large change to an operator's series is the correction of a typo.
MIN_REGIONS = 4
RESTING_VALUES = (0, 100)  # Snow, or the share of a state in drought, may stay at these for any time.


@dataclass(frozen=True)
class Measure:
    """`observed` must not exceed `limit`. Both are indexed by the row of the periods that they concern."""

    name: str
    failure: str  # This ends the sentence "INDICATOR in REGION ...".
    observed: pd.Series
    limit: pd.Series | float
    form: str = "{:.0%}"
    consequence: Consequence = Consequence.HOLD_BATCH


class SeriesHistory:
    """The series of a batch as they would stand once it is loaded. `periods` is a Comparison's."""

    def __init__(self, periods: pd.DataFrame) -> None:
        old = periods["value_stored"] * periods["scale"]
        # The size of a revision has its own measure, so it must not show again as a step to older values.
        ratios = (periods["value"] / old.where(old != 0)).groupby(periods["series"])
        revision = ratios.transform("median").where(ratios.transform("count") >= MIN_PAST, 1)
        p = periods.assign(old=old, merged=periods["value"].fillna(old * revision)).dropna(subset="merged")
        self._p, self._series, self._value = p, p["series"], p["merged"]
        self._is_news = p["value"].notna() & ~np.isclose(p["value"], p["old"], rtol=1e-9, atol=0)
        self._tests = TESTS_A_VALUE * max(int(self._is_news.sum()), 1)
        # Among many series, one is likelier to have a crisis.
        self._widening = max(self._series.nunique(), 1) ** 0.1
        self._previous = self._value.groupby(self._series).shift()
        self._gap = p["period"].groupby(self._series).diff().dt.days
        self._spacing = p["spacing_days"].groupby(self._series).transform("first")
        season = 12 * self._series + p["period"].dt.month.where(self._spacing < 100, 1)
        self._season_and_year = [season.rename("season"), p["period"].dt.year]
        # The values of one month are too much alike to count as several.
        self._months = (~pd.concat(self._season_and_year, axis=1).duplicated()).groupby(self._series).cumsum()
        self._peak = self._earlier(self._value.abs(), MIN_PAST, "max")

    def measures(self, is_own: bool) -> Iterator[Measure]:
        yield from self._steps()
        yield from self._range()
        yield from self._repeats()
        yield from self._revisions(MIN_COMPARED if is_own else 1)
        yield from self._coverage()

    def spikes(self) -> pd.DataFrame:
        """Return the single values that lie out of range, between two sound ones of the same file."""
        measure, given = next(self._range()), self._p["value"].groupby(self._series)
        before, after = given.shift(), given.shift(-1)
        is_alone = (after - before).abs() < (self._value - before).abs() / 10
        return self._p[is_alone & (measure.observed > measure.limit)]

    def _earlier(
        self, values: pd.Series, least: int, statistic: str, *arguments: float, latest: int = 10**6
    ) -> pd.Series:
        """Return, for each row, a statistic of the series' earlier values, once it has `least` of them."""
        windows = values.groupby(self._series).shift().groupby(self._series).rolling(latest, least)
        return getattr(windows, statistic)(*arguments).droplevel(0).reindex(values.index)

    def _usual_in_season(self, values: pd.Series, years: int, least: int) -> pd.Series:
        """Return, for each row, the median of its calendar month in earlier years."""
        yearly = values.groupby(self._season_and_year).median().groupby("season").shift()
        usual = yearly.groupby("season").rolling(years, least).median().droplevel(0)
        return usual.reindex(pd.MultiIndex.from_arrays(self._season_and_year)).set_axis(values.index)

    def _limit(self, sizes: pd.Series, least: float) -> pd.Series:
        """Extend the earlier sizes' tail, as a power law, to the size that the false alarms allow.

        A series that is mostly still and then leaps has a heavy tail, and so gets a wide limit.
        """
        largest = self._earlier(sizes, MIN_PAST, "max")
        count = sizes.notna().groupby(self._series).cumsum().clip(lower=1)
        bulk = self._earlier(sizes, MIN_PAST, "quantile", BULK)
        tail = (np.log(largest / bulk) / np.log((1 - BULK) * count + 1)).clip(lower=LIGHTEST_TAIL)
        rarity = (self._tests / (count.clip(upper=self._months) * FALSE_ALARM_RATE)).clip(lower=4)
        return (largest * rarity**tail).clip(lower=least * self._widening)

    def _steps(self) -> Iterator[Measure]:
        """A step is a ratio, so it is measured only while a series has never been zero or below."""
        p, value = self._p, self._value
        lowest = self._earlier(value, 1, "min")
        is_sudden_zero = (value == 0) & (lowest > self._peak / 10)
        applies = (lowest > 0) & ((value > 0) | is_sudden_zero) & (self._gap <= 2 * self._spacing)
        steps = np.log((value / self._previous).where(applies).clip(lower=1e-9))
        is_deflator = p["indicator"].str.contains(DEFLATOR) & (self._spacing < 100)
        most = np.select([is_deflator, p["is_steady"].eq(True)], [DEFLATOR_STEP, STEADY_STEP], np.nan)
        by_season = steps - self._usual_in_season(steps, 10, 2)
        for name, sizes in (("step", steps.abs()), ("step, less the season's usual one", by_season.abs())):
            limit = np.fmin(np.exp(self._limit(sizes, np.log(LEAST_STEP)).clip(upper=30)), most)
            failure = "jumps from one period to the next"
            yield Measure(name, failure, np.exp(sizes).where(self._is_news), limit, "a factor of {:,.2f}")

    def _range(self) -> Iterator[Measure]:
        usual = self._usual_in_season(self._value, 5, 1).fillna(self._earlier(self._value, 1, "median"))
        distances = (self._value - usual).abs() / self._peak.where(self._peak > 0)
        name, failure = "distance from the season's usual value", "lies far from its season's usual value"
        limit = self._limit(distances, LEAST_DISTANCE)
        yield Measure(name, failure, distances.where(self._is_news), limit, "{:,.0%} of its peak")
        # Values that have slipped to other regions may each be in range, but are not in their usual order.
        cell = self._p.groupby(["indicator", "period"]).ngroup()
        ranks = pd.DataFrame({"now": self._value, "usual": usual}).dropna().groupby(cell).rank(pct=True)
        moves = (ranks["now"] - ranks["usual"]).abs().reindex(cell.index).groupby(cell)
        move = moves.transform("mean").where(moves.transform("count") >= 2 * MIN_REGIONS)
        # Ranks have no long tail, and chance alone moves a few of them far.
        limit = np.maximum(1.5 * self._earlier(move, MIN_PAST, "max"), LEAST_REORDERING)
        failure = "is out of its usual order among the regions, as if rows had shifted"
        observed = move.where(self._is_news.groupby(cell).transform("all") & (self._months > 2 * MIN_PAST))
        yield Measure("mean change of rank among the regions", failure, observed, limit)

    def _repeats(self) -> Iterator[Measure]:
        """A value is frozen if it lasts far longer than any before, or if most regions' stop at once."""
        p, can_repeat = self._p, self._previous.notna() & ~self._value.isin(RESTING_VALUES)
        repeats = (self._value == self._previous) & (self._gap <= 2 * self._spacing)
        days = (p["period"] - p["period"].where(~repeats).ffill()).dt.days
        # Old values have fewer digits, and so repeat more often.
        chance = self._earlier(
            repeats.astype(float).where(can_repeat), MIN_PAST, "mean", latest=RECENT_VALUES
        )
        longest = self._earlier(days, MIN_PAST, "max", latest=RECENT_VALUES)
        periods = np.log(FALSE_ALARM_RATE / self._tests) / np.log(chance.clip(0.03, 0.95))
        limit = longest + np.maximum(longest, periods * self._earlier(self._gap, 1, "mean"))
        limit = limit.mask(repeats).groupby((~repeats).cumsum()).transform("first")  # as when the run began
        days = days.where(self._is_news & can_repeat)
        yield Measure("time without change", "seems frozen", days, limit, "{:,.0f} days")

        shares, limits = pd.Series(np.nan, p.index), pd.Series(np.nan, p.index)
        facts = p[["indicator", "period"]].assign(repeats=repeats, is_news=self._is_news, row=p.index)
        for _, rows in facts[can_repeat].groupby("indicator"):
            by_period = rows.groupby("period").agg(
                share=("repeats", "mean"),
                size=("row", "size"),
                is_news=("is_news", "all"),
                row=("row", "first"),
            )
            by_period = by_period[by_period["size"] >= MIN_REGIONS]
            past, new = by_period[~by_period["is_news"]], by_period[by_period["is_news"]]
            if len(past) >= MIN_PAST and len(new):
                earlier = past["share"].to_numpy(), past["size"].to_numpy()
                limit = highest_share(*earlier, False, new["size"].min(), TESTS_A_VALUE * len(new))
                shares[new["row"]], limits[new["row"]] = new["share"], max(limit, past["share"].max() + 0.5)
        name = "share of regions that repeat the period before"
        yield Measure(name, "seems frozen, as do the other regions", shares, limits)

    def _revisions(self, least_compared: int) -> Iterator[Measure]:
        p = self._p
        typical = p["old"].abs().groupby(self._series).transform("mean")
        p = p[p["value"].notna() & p["old"].notna() & ((p["value"] != 0) | (p["old"] != 0))]
        p = p[p.groupby("series")["value"].transform("size") >= least_compared]
        value, old, series = p["value"], p["old"], p["series"]

        def each(values: pd.Series, statistic: str = "median") -> pd.Series:
            return values.groupby(series).transform(statistic)

        size = each((value - old).abs() / np.minimum(value.abs(), old.abs()).clip(lower=typical[p.index] / 4))
        ratios = (value / old).where(old != 0)
        is_long = each(value, "size") >= MIN_PAST
        is_exact = is_long & (each((ratios / each(ratios) - 1).abs()) < 1e-3 * size)
        limit = np.fmax(3 * each(p["usual_revision_stored"]), LEAST_REVISION).mask(is_exact, EXACT_RESCALING)
        failure = "differs from the last good load as if its unit had changed"
        # One region among many may be revised further than the typical region may.
        yield Measure("typical revision", failure, size, limit * max(series.nunique(), 1) ** 0.25)
        first = p.drop_duplicates("series")
        regions = pd.DataFrame({"size": size, "limit": limit}).loc[first.index].groupby(first["indicator"])
        yield Measure(
            "revision of the typical region", failure, *(v for _, v in regions.transform("median").items())
        )

        stored = self._p["value_stored"]
        beside = pd.concat([stored.groupby(self._series).shift(by)[p.index] for by in (1, -1)], axis=1)
        cells = pd.MultiIndex.from_arrays([self._p["period"], stored])
        is_elsewhere = pd.MultiIndex.from_arrays([p["period"], value]).isin(cells)
        is_revised = self._is_news[p.index] & (value != p["value_stored"])
        is_moved = (beside.eq(value, axis=0).any(axis=1) | is_elsewhere).astype(float).where(is_revised)
        moved = each(is_moved, "mean").where(each(is_revised, "sum") >= MIN_PAST)
        # Coarse values equal others by chance, as often as the stored ones do.
        has_twin = pd.Series(cells.duplicated(keep=False), stored.index)[p.index]
        chance = each(beside.eq(p["value_stored"], axis=0).any(axis=1) | has_twin, "mean")
        failure = "has the values of another period or series, as if a column had shifted"
        yield Measure("share of revisions that are another cell's value", failure, moved, 0.6 + chance)

    def _coverage(self) -> Iterator[Measure]:
        """The values that did come are no worse for those that did not, so these only warn."""
        p, is_new = self._p, self._p["old"].isna()
        follows_blank = (self._gap > 1.5 * self._spacing).astype(float).where(self._gap.notna())
        new, past = (follows_blank.where(side).groupby(self._series) for side in (is_new, ~is_new))
        share = new.transform("mean").where(is_new & (new.transform("count") >= MIN_PAST / 2))
        limit = past.transform("mean").where(past.transform("count") >= MIN_PAST) + 0.5
        name = "share of new values that follow a blank"
        yield Measure(name, "has far more blanks than usual", share, limit, consequence=Consequence.WARN)
        usual = p["usual_regions_stored"].groupby(p["indicator"]).transform("max")
        absent = 1 - p.groupby("indicator")["series"].transform("nunique") / usual.where(usual >= MIN_REGIONS)
        name, failure = (
            "share of the usual regions that are absent",
            "comes without most of the usual regions",
        )
        yield Measure(name, failure, absent.clip(lower=0).where(is_new), 0.5, consequence=Consequence.WARN)
