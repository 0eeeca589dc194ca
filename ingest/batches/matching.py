"""Which rows of a file repeat stored ones, where no id says so. Equal rows are counted, not merged."""

import json
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

Details = dict[str, Any]

# However rare look-alikes are within two files, a few between them may be chance, among enough other rows.
FEW_LOOK_ALIKES = 3
SMALL_SHARE = 0.2


@dataclass(frozen=True)
class Likeness:
    """Two rows are alike if their essentials are equal, and each detail or attribute that both state."""

    essentials: tuple[str, ...]
    details: tuple[str, ...]
    dates: tuple[str, ...]  # by any of which an export may have been cut


def ids_count_rows(ids: pd.Series) -> bool:
    """Whether the ids do no more than number the file's rows, and so mean nothing in another file."""
    if len(ids) < 2 or not ids.str.fullmatch("[0-9]{1,9}").all():
        return False
    numbers = ids.astype("int64[pyarrow]").astype("int64")
    return bool(numbers.is_monotonic_increasing and numbers.is_unique and (numbers <= ids.index).all())


def without_ids(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(source_id=pd.Series(None, rows.index, "str"))


def renumbered(keys: pd.Series, numbers: pd.Series) -> pd.Series:
    """The keys, with another number for each that `numbers` lists."""
    return keys.map(numbers).fillna(keys).astype("int64")


def pair(left: pd.DataFrame, right: pd.DataFrame, keys: Sequence[str]) -> pd.Series:
    """Labels of `right` under those of `left`. Among equal rows, the nth goes with the nth."""

    def ranked(rows: pd.DataFrame) -> pd.DataFrame:
        rank = rows.groupby(list(keys), dropna=False, sort=False).cumcount()
        return rows[list(keys)].assign(rank=rank, label=rows.index).reset_index(drop=True)

    if left.empty or right.empty:
        return pd.Series([], left.index[:0], "int64")
    both = ranked(left).merge(ranked(right), on=[*keys, "rank"])
    return pd.Series(both["label_y"].to_numpy(), both["label_x"].to_numpy())


def pair_alike(rows: pd.DataFrame, stored: pd.DataFrame, likeness: Likeness) -> pd.Series:
    """Labels of `stored` under those of `rows`, one to one. Both have `attributes` as canonical JSON."""
    rows, stored = _sharing_essentials(rows, stored, likeness)
    equal = pair(rows, stored, [*likeness.essentials, *likeness.details, "attributes"])
    rows, stored = _sharing_essentials(rows.drop(index=equal.index), stored.drop(index=equal), likeness)
    if rows.empty:
        return equal
    waiting: dict[int, _Candidates] = defaultdict(_Candidates)
    for label, group, details in zip(stored.index, stored["group"], _details(stored, likeness), strict=True):
        waiting[group].add(label, details)
    found = {}
    incoming = zip(rows.index, rows["group"], _details(rows, likeness), strict=True)
    # Rows that say most have the fewest possible partners, so they choose first.
    for label, group, details in sorted(incoming, key=lambda row: -len(row[2])):
        if (partner := waiting[group].take(details)) is not None:
            found[label] = partner
    return pd.concat([equal, pd.Series(list(found.values()), pd.Index(found, "int64"), "int64")])


def pair_repeats(rows: pd.DataFrame, stored: pd.DataFrame, likeness: Likeness, notes: list[str]) -> pd.Series:
    """As `pair_alike`, but not with batches that `rows` resemble only by chance.

    `stored` must have all the source's rows of the period, with their `batch_id`.
    """
    partners = pair_alike(rows, stored, likeness)
    if partners.empty:
        return partners
    batches = stored["batch_id"]
    share_matched = pd.Series(stored.index.isin(partners), stored.index).groupby(batches).mean()
    resembled = _sharing_essentials(rows, stored, likeness)[1]["batch_id"].unique()
    separate = [
        batch_id
        for batch_id in resembled
        if share_matched[batch_id] < 0.5 and _alike_by_chance(rows, stored[batches == batch_id], likeness)
    ]
    if not separate:
        return partners
    repeats = pair_alike(rows, stored[~batches.isin(separate)], likeness)
    if kept := len(partners) - len(repeats):
        notes.append(
            f"rows that look like ones of batch {', '.join(map(str, separate[:5]))} but were loaded, "
            f"since the files do not otherwise overlap: {kept:,}"
        )
    return repeats


def _alike_by_chance(rows: pd.DataFrame, others: pd.DataFrame, likeness: Likeness) -> bool:
    """Exports that overlap share most rows of their common period, or far more than chance would give."""
    partners = pair_alike(rows, others, likeness)
    ids = rows["source_id"].dropna()
    if ids.is_unique and others.loc[partners[partners.index.isin(ids.index)], "source_id"].notna().any():
        return False
    periods = [
        _in_common_period(rows, others, date)
        for date in likeness.dates
        if rows[date].notna().all() and others[date].notna().all()
    ]
    these, those = min(periods, key=lambda sides: min(map(len, sides)))
    smaller = min(len(these), len(those))
    if 2 * len(partners) >= smaller:
        return False
    # If one table of n + m rows is dealt into two files, twins part 2nm times for n² + m² that they do not.
    columns = [*likeness.essentials, *likeness.details, "attributes"]
    twins = these.duplicated(columns).sum() + those.duplicated(columns).sum()
    expected = twins * 2 * len(these) * len(those) / (len(these) ** 2 + len(those) ** 2)
    margin = expected / 2 + 3 * np.sqrt(expected) + min(FEW_LOOK_ALIKES, SMALL_SHARE * smaller)
    return bool(len(partners) <= expected + margin)


def _in_common_period(these: pd.DataFrame, those: pd.DataFrame, date: str) -> list[pd.DataFrame]:
    first, last = max(these[date].min(), those[date].min()), min(these[date].max(), those[date].max())
    return [side[side[date].between(first, last)] for side in (these, those)]


def _sharing_essentials(
    rows: pd.DataFrame, stored: pd.DataFrame, likeness: Likeness
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Those of each side whose essentials the other side has too, with a number for them in `group`."""
    if rows.empty or stored.empty:
        return rows.iloc[:0], stored.iloc[:0]
    columns = list(likeness.essentials)
    both = pd.concat([rows[columns], stored[columns]], ignore_index=True)
    these, those = np.split(both.groupby(columns, dropna=False, sort=False).ngroup().to_numpy(), [len(rows)])
    return rows.assign(group=these)[np.isin(these, those)], stored.assign(group=those)[np.isin(those, these)]


def _details(rows: pd.DataFrame, likeness: Likeness) -> list[Details]:
    attributes = {
        text: {f"attributes.{name}": str(value) for name, value in json.loads(text).items()}
        for text in rows["attributes"].unique()
    }
    stated = rows[list(likeness.details)].to_dict("records")
    return [
        {name: value for name, value in row.items() if pd.notna(value)} | attributes[text]
        for row, text in zip(stated, rows["attributes"], strict=True)
    ]


class _Candidates:
    """Stored rows with the same essentials, indexed so that a large group is not searched for each row."""

    def __init__(self) -> None:
        self._by_stated: dict[frozenset[str], list[tuple[int, Details]]] = defaultdict(list)
        self._indexes: dict[tuple[frozenset[str], tuple[str, ...]], dict[tuple[Any, ...], deque[int]]] = {}
        self._taken: set[int] = set()

    def add(self, label: int, details: Details) -> None:
        self._by_stated[frozenset(details)].append((label, details))

    def take(self, details: Details) -> int | None:
        """The row that agrees in the most details and differs in none."""
        for stated in sorted(self._by_stated, key=lambda names: -len(names.intersection(details))):
            shared = tuple(sorted(stated.intersection(details)))
            queue = self._index(stated, shared)[tuple(details[name] for name in shared)]
            while queue:
                if (label := queue.popleft()) not in self._taken:
                    self._taken.add(label)
                    return label
        return None

    def _index(self, stated: frozenset[str], shared: tuple[str, ...]) -> dict[tuple[Any, ...], deque[int]]:
        if (stated, shared) not in self._indexes:
            index = self._indexes[stated, shared] = defaultdict(deque)
            for label, details in self._by_stated[stated]:
                index[tuple(details[name] for name in shared)].append(label)
        return self._indexes[stated, shared]
