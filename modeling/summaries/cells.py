"""A cell summarises one quarter for one area and one kind of row, such as two-bedroom flats in a county.

A series is the same cell over the quarters. Cells named "(all)" are totals over areas or over kinds.
"""

import hashlib

import numpy as np
import pandas as pd

from features.timeline import day_numbers
from modeling.learning.market import rows_where
from modeling.markets.quarters import AreaLevel, Quarters, is_matched
from modeling.summaries.matched_change import changes, contributions
from modeling.summaries.price_ranges import find_cut_offs

ALL = "(all)"
MIN_DAYS = 28
MIN_ROWS_TO_JUDGE_DAYS = 10  # Fewer rows than this may fall on a few days by chance.
MIN_MATCHED_SHARE = 0.5
MAX_CUT_SHARE = 0.05
MAX_DISAGREEMENT = 0.02


def summarise(quarters: Quarters, rows: pd.DataFrame, earlier: pd.DataFrame | None) -> pd.DataFrame:
    """Return the cells of the quarter of `rows`, with their change since the quarter of `earlier`."""
    comparison, levels = _Comparison(quarters, rows, earlier), quarters.levels()
    by_kind: list[list[str]] = [[], ["kind"]] if quarters.pools_kinds else [[]]
    cells = [comparison.of_level(level, pooled) for level in levels for pooled in by_kind]
    if rows["in_region"].any():
        cells += [comparison.of_region(pooled) for pooled in by_kind]
    return pd.concat(cells, ignore_index=True)


def covers_few_days(rows: pd.DataFrame, series: np.ndarray) -> pd.Series:
    """Say for each series whether nine tenths of its rows lie within four weeks."""
    codes, names = pd.factorize(series)
    last_rank = np.bincount(codes) - 1
    first = _ranked_days(rows["observed_on"], codes, np.floor(0.05 * last_rank))
    last = _ranked_days(rows["observed_until"], codes, np.ceil(0.95 * last_rank))
    return pd.Series(last - first + 1 < MIN_DAYS, names)


def _ranked_days(dates: pd.Series, codes: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Return each code's date of the given rank. Counting a quarter's few days is faster than sorting."""
    days = day_numbers(dates)
    if len(days) == 0:
        return days
    first, span = days.min(), np.ptp(days) + 1
    counts = np.bincount(codes * span + (days - first), minlength=len(ranks) * span).reshape(-1, span)
    return first + (counts.cumsum(axis=1) <= ranks[:, None]).sum(axis=1)


class _Comparison:
    """This compares the rows of a quarter with those of an earlier quarter, if there is one."""

    def __init__(self, quarters: Quarters, rows: pd.DataFrame, earlier: pd.DataFrame | None) -> None:
        self._quarters, self._has_earlier = quarters, earlier is not None
        self._pair = pair = pd.concat([rows, earlier], ignore_index=True)
        pair["later"] = later = pair.index < len(rows)
        pair["few_days"] = covers_few_days(pair, later).reindex([False, True]).to_numpy(bool)[later * 1]
        pair["beyond_range"] = pair["in_cut_file"] = False
        pair["source"] = pd.factorize(pair["source"])[0]
        self._kinds = pd.factorize(pair["kind"])
        self._areas = {level: _areas(pair.pop(level.column), level) for level in quarters.levels()}
        # The names are stored as categories, which are cheap to copy.
        for level, (codes, names) in self._areas.items():
            pair[level.column] = pd.Categorical.from_codes(codes, names)
        # Results are cached by how the rows are divided, because several levels may divide them alike.
        self._clusters: dict[bytes, pd.DataFrame] = {}
        self._figures: dict[bytes, pd.DataFrame] = {}
        if earlier is not None:
            self._controls = quarters.controls(pair).to_numpy(float)
            if quarters.has_price_filters:
                part = self._areas[quarters.levels()[0]][0] * len(self._kinds[1]) + self._kinds[0]
                stratified = self._stratified(pair.assign(market_part=part))
                pair[["beyond_range", "in_cut_file"]] = find_cut_offs(stratified)
        self._pair = pair.drop(columns=["kind", "attributes"], errors="ignore")

    def of_level(self, level: AreaLevel, pooled: list[str]) -> pd.DataFrame:
        """Return a level's cells. If no row lies in any of its areas, they repeat the whole market's."""
        everywhere = np.ones(len(self._pair), bool)
        if list(self._areas[level][1]) != [level.elsewhere]:
            return self._cells(level, pooled, everywhere).assign(level=level.name)
        cells = self._cells(self._quarters.levels()[0], ["area", *pooled], everywhere)
        return cells.assign(level=level.name, area=level.elsewhere)

    def of_region(self, pooled: list[str]) -> pd.DataFrame:
        inside = self._pair["in_region"].to_numpy()
        return self._cells(self._quarters.levels()[0], ["area", *pooled], inside).assign(level=ALL)

    def _cells(self, level: AreaLevel, pooled: list[str], inside: np.ndarray) -> pd.DataFrame:
        """Return the cells of the rows `inside`, totalled over what `pooled` lists: area, kind or both."""
        (area, areas), (kind, kinds) = self._areas[level], self._kinds
        part = np.where(inside, area * len(kinds) + kind, -1)
        parts = np.arange(len(areas) * len(kinds))
        area_of, kind_of = np.divmod(parts, len(kinds))
        series_of_part = area_of * ("area" not in pooled) * len(kinds) + kind_of * ("kind" not in pooled)
        division = _fingerprint(part)
        if (key := division + _fingerprint(series_of_part)) not in self._figures:
            pair = rows_where(self._pair.assign(market_part=part, series=series_of_part[part]), inside)
            self._figures[key] = self._figures_by_series(pair, division, series_of_part)
        figures = self._figures[key]
        area, kind = np.divmod(figures.index.to_numpy(), len(kinds))
        return figures.assign(**{"area": areas[area], "kind": kinds[kind]} | dict.fromkeys(pooled, ALL))

    def _figures_by_series(
        self, pair: pd.DataFrame, division: bytes, series_of_part: np.ndarray
    ) -> pd.DataFrame:
        later = pair["later"].to_numpy()
        counted = rows_where(pair.iloc[: later.sum()], pair["is_counted"].to_numpy()[later])
        series = counted["series"].to_numpy()
        cells = counted["observed_on"].groupby(series).agg(observations="size", first_on="min", last_on="max")
        cells = cells.join(self._quarters.describe(counted, series)).assign(few_days=_few_days(counted))
        cells["spread"] = np.log(counted["price"]).groupby(series).std()
        if not self._has_earlier or later.all():
            return cells
        if division not in self._clusters:
            compared = self._stratified(rows_where(pair, ~pair["beyond_range"].to_numpy()))
            self._clusters[division] = contributions(compared, self._controls[compared.index])
        clusters = self._clusters[division]
        labels = pd.Series(series_of_part[clusters["market_part"]], clusters.index)
        cells = cells.join(changes(clusters, labels))
        return cells.assign(mismatch=_mismatch(cells, pair)).drop(columns="disagreement")

    def _stratified(self, pair: pd.DataFrame) -> pd.DataFrame:
        source = pair["source"].to_numpy()
        pair = pair.assign(
            group=pd.factorize(pair["market_part"].to_numpy() * (source.max() + 1) + source)[0]
        )
        strata = self._quarters.strata(pair)
        return pair.assign(stratum=strata["stratum"].to_numpy(), cluster=strata["cluster"].to_numpy())


def _areas(names: pd.Series, level: AreaLevel) -> tuple[np.ndarray, pd.Index]:
    """Return a code for each row's area, and the names that the codes stand for."""
    codes, distinct = pd.factorize(names, use_na_sentinel=False)
    distinct = pd.Series(distinct).astype("str")
    merged, areas = pd.factorize(distinct.mask(distinct == ALL).fillna(level.elsewhere))
    return merged[codes], areas


def _fingerprint(codes: np.ndarray) -> bytes:
    return hashlib.sha256(codes.astype(np.int32).data).digest()


def _few_days(rows: pd.DataFrame) -> pd.Series:
    """Say for each series of one quarter whether it, or the whole quarter, covers only a few days."""
    series = rows["series"].to_numpy()
    own = covers_few_days(rows, series)
    return (own & (np.bincount(series)[own.index] >= MIN_ROWS_TO_JUDGE_DAYS)) | rows["few_days"].any()


def _mismatch(cells: pd.DataFrame, pair: pd.DataFrame) -> pd.Series:
    """Say why each cell cannot fairly be compared with the earlier quarter, or give null."""
    series, source, later = (pair[name].to_numpy() for name in ("series", "source", "later"))
    facts = {
        "later": later,
        "one_sided": ~is_matched(series * (source.max() + 1) + source, later),
        "is_cut": pair["beyond_range"] | pair["in_cut_file"],
    }
    sizes = np.bincount(series)[cells.index]
    shares = {name: np.bincount(series, fact)[cells.index] / sizes for name, fact in facts.items()}
    matched_share = cells["matched"] / sizes
    earlier_few_days = _few_days(pair.iloc[later.sum() :]).reindex(cells.index, fill_value=False)
    has_change = cells["change"].notna()
    reasons = {
        "different sources": (shares["later"] < 1) & (shares["one_sided"] > 1 - MIN_MATCHED_SHARE),
        "different price ranges": has_change & (shares["is_cut"] > MAX_CUT_SHARE),
        "sources disagree": has_change & (cells["disagreement"] > MAX_DISAGREEMENT),
        "few matches": has_change & (matched_share < MIN_MATCHED_SHARE),
        "few days": has_change & (cells["few_days"] | earlier_few_days),
    }
    return pd.Series(None, cells.index, "str").case_when([(test, why) for why, test in reasons.items()])
