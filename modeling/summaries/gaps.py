"""Find the dates for which a source, or one area or size of it, has sent no rows though the others have.

These pure functions read a tally, which counts accepted rows by `source`, `batch_id`, `level`, `part` and
`day`. A level is one way to divide a source's rows, such as by city, and a part is then one city.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise

import numpy as np
import pandas as pd

from features.timeline import day_numbers

WHOLE = "source"  # This level has one part, with all of a source's rows.
EPOCH = date(1970, 1, 1)
MIN_GAP_DAYS, MIN_PAST_DAYS, USUAL_DAYS, YEAR_DAYS = 7, 21, 91, 365
MIN_MISSING_ROWS = 20
MIN_PAUSE_DAYS = 28  # The whole market may pause for less than this, as over a holiday.
MIN_SURPRISE = 16  # A gap needs odds of under exp(-16), or one in nine million, of being chance.
TRICKLE_SHARE = 0.05  # A day counts as empty if a part has less than this much of its usual share.
OFF_SEASON_SHARE = 0.3
LONGER = 1.5  # A gap must last this many times as long as the longest usual pause.
# A gap's status says why its rows are absent. They are missing until they are overdue, and then stopped.
MISSING, STOPPED, HELD, RETRACTED, WRITTEN_OFF = "missing", "stopped", "held", "retracted", "written off"


@dataclass(frozen=True)
class Gap:
    source: str
    level: str
    part: str
    first_on: date
    last_on: date
    rows: float  # About this many are missing.
    is_open: bool  # The part has sent nothing since.
    status: str = MISSING

    def lack(self, observations: str) -> str:
        part = f" for {self.part}" if self.part else ""
        return f"no {observations}{part} dated after {self.first_on - timedelta(1)}"


def tally(rows: pd.DataFrame, parts: pd.DataFrame) -> pd.DataFrame:
    """Count the rows, given a column of `parts` for each level.

    A row dated by month counts on its last day.
    """
    keys = rows[["source", "batch_id"]].assign(day=day_numbers(rows["observed_until"]))
    codes = keys.groupby(list(keys)).ngroup().to_numpy()
    distinct = keys.groupby(codes).first()
    counts = {
        level: part.groupby([codes, part]).size().rename_axis(["key", "part"]).reset_index(1, name="rows")
        for level, part in parts.assign(**{WHOLE: ""}).items()
    }
    counted = pd.concat(counts, names=["level"]).reset_index("level").join(distinct)
    return counted.astype({"level": pd.CategoricalDtype(counts), "part": "str"}).reset_index(drop=True)


def days_remembered(life: int) -> int:
    """Return how long a gap may last: as long as the part had delivered, between a quarter and a year."""
    return int(np.clip(life, USUAL_DAYS, YEAR_DAYS))


def newest_day(counts: pd.DataFrame) -> date:
    """Return the newest date of the data, ignoring a few stray rows that are dated after the others."""
    rows = counts[counts["level"] == WHOLE].groupby("day")["rows"].sum()
    days, totals = rows.index.to_numpy(), np.r_[0, rows.cumsum()]
    is_solid = np.ones(len(days), bool)
    for window in (7, 28):
        recent = totals[1:] - totals[days.searchsorted(days - window, "right")]
        usual = np.quantile(recent, 0.5, weights=rows.to_numpy(), method="inverted_cdf")
        is_solid &= recent >= np.clip(usual / 10, min(4, usual / 2), 50)
    return _date(days[is_solid | ~is_solid.any()][-1])


def find_gaps(counts: pd.DataFrame) -> list[Gap]:
    """Find gaps by comparing each source with the others, and each part with the rest of its source."""
    if counts.empty:
        return []
    sources = counts[counts["level"] == WHOLE].assign(part=lambda rows: rows["source"])
    found = [Gap(source, WHOLE, "", *gap) for source, *gap in _gaps_among(sources, newest_day(sources))]
    found += _pauses(sources)
    for source, own in counts.groupby("source"):
        newest = newest_day(own)
        gaps = [
            Gap(source, level, *gap)
            for level, parts in own[own["level"] != WHOLE].groupby("level")
            for gap in _gaps_among(parts, newest)
        ]
        found += [gap for gap in gaps if gap.level == _level_to_report(gap, gaps)]
    return found


def _pauses(sources: pd.DataFrame) -> Iterator[Gap]:
    """Find a month or more without any rows, as when the only source's file was skipped or retracted."""
    days = np.unique(sources["day"])
    days = days[days <= (newest_day(sources) - EPOCH).days]
    for last, following in pairwise(days):
        if following - last < MIN_PAUSE_DAYS:
            continue
        past = days[(days <= last) & (days > last - YEAR_DAYS - MIN_PAUSE_DAYS * 2)]
        life, longest = last - past[0], np.diff(past).max(initial=0)
        empty = min(following - last - longest, days_remembered(life))
        if life >= MIN_PAST_DAYS and empty >= max(MIN_PAUSE_DAYS, (LONGER - 1) * longest):
            since = max(last - USUAL_DAYS, past[0])
            recent = sources[sources["day"].between(since, last, "right")].groupby("source")["rows"].sum()
            for source, due in (recent * empty / (last - since)).items():
                if due >= MIN_MISSING_ROWS:
                    yield Gap(source, WHOLE, "", _date(last + 1), _date(last + empty), due, is_open=False)


def _level_to_report(gap: Gap, gaps: list[Gap]) -> str:
    """Choose the one level at which to report a gap that shows at several, as a lost city does.

    It is the first level that misses at least half as many rows as any other.
    """
    rows: dict[str, float] = {}
    for other in gaps:
        if gap.first_on - timedelta(MIN_PAST_DAYS) <= other.first_on <= gap.last_on:
            rows[other.level] = rows.get(other.level, 0) + other.rows
    return next(level for level in rows if rows[level] >= max(rows.values()) / 2)


def _gaps_among(counts: pd.DataFrame, newest: date) -> Iterator[tuple]:
    counts = counts[counts["day"] <= (newest - EPOCH).days]
    (part, parts), (day, days) = pd.factorize(counts["part"]), pd.factorize(counts["day"], sort=True)
    table = np.bincount(part * len(days) + day, counts["rows"], len(parts) * len(days))
    table = table.reshape(len(parts), len(days))
    total = table.sum(axis=0)
    for name, own in zip(parts, table, strict=True):
        if own.sum() >= MIN_MISSING_ROWS:
            yield from ((name, *gap) for gap in _Series(days.to_numpy(), own, total - own).gaps())


class _Series:
    """This compares one part's daily row counts with those of all the other parts together."""

    def __init__(self, days: np.ndarray, own: np.ndarray, others: np.ndarray) -> None:
        self._days, self._own, self._others = days, own, others
        share = own.sum() / max(others[own.nonzero()[0][0] :].sum(), 1)
        self._active = np.flatnonzero(own > TRICKLE_SHARE * min(share, 10) * others)

    def gaps(self) -> Iterator[tuple[date, date, float, bool]]:
        days, active = self._days, self._active
        ends = np.r_[active[1:] - 1, len(days) - 1][: len(active)]
        pauses, is_usual = days[ends] - days[active], np.ones(len(active), bool)
        for number in map(int, np.flatnonzero(pauses >= MIN_GAP_DAYS)):
            last, end = days[active[number]], days[ends[number]]
            life, earlier = last - days[active[0]], days[active[:number]] > last - YEAR_DAYS
            longest = pauses[:number][earlier & is_usual[:number]].max(initial=0)
            if life < MIN_PAST_DAYS or pauses[number] <= LONGER * longest:
                continue
            end = min(end, last + days_remembered(life))
            since = max(min(last - USUAL_DAYS, days[active[max(number - 3, 0)]]), days[active[0]])
            if missing := self._missing(since, last, end):
                is_usual[number] = False
                if not any(self._is_off_season(since + n, last + n, end + n) for n in (-365, -335, 365, 395)):
                    yield _date(last + 1), _date(end), missing, bool(end == days[-1])

    def _missing(self, since: int, last: int, end: int) -> float:
        """Return how many rows were due after day `last`, or 0 if chance can explain that none came."""
        (own, others), (_, meanwhile) = self._between(since, last), self._between(last, end)
        if not (own.any() and others.any()):
            return 0
        share = own.sum() / others.sum()
        due = min(share * meanwhile.sum(), own.sum() * (end - last) / (last - since))
        # Rows that arrive in bunches make an empty spell likelier, so the count is taken as negative
        # binomial.
        bunch = max(((own - share * others) ** 2).sum() / own.sum() / (1 + share), 1.01)
        is_certain = due * np.log(bunch) / (bunch - 1) >= MIN_SURPRISE
        return float(due) if is_certain and due >= MIN_MISSING_ROWS else 0

    def _is_off_season(self, since: int, last: int, end: int) -> bool:
        """Say whether the part's share of the rows also fell at these dates, which are of another year."""
        before, others_before = (rows.sum() for rows in self._between(since, last))
        during, others_during = (rows.sum() for rows in self._between(last, end))
        return during * others_before < OFF_SEASON_SHARE * before * others_during

    def _between(self, after: int, through: int) -> tuple[np.ndarray, np.ndarray]:
        days = slice(*self._days.searchsorted([after, through], "right"))
        return self._own[days], self._others[days]


def _date(day: int) -> date:
    return EPOCH + timedelta(int(day))
