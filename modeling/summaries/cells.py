"""The cells that summarise a quarter: one for each level, area and kind, and their totals."""

import hashlib

import numpy as np
import pandas as pd

from modeling.markets.quarters import Level, Quarters
from modeling.summaries.matched_change import changes, contributions
from modeling.summaries.price_ranges import find_cut_offs

ALL = "(all)"
MIN_DAYS = 28
MIN_ROWS_TO_JUDGE_DAYS = 10  # fewer may fall close together by chance
MIN_MATCHED_SHARE = 0.5
MAX_CUT_SHARE = 0.05
MAX_DISAGREEMENT = 0.02


def summarise(quarters: Quarters, rows: pd.DataFrame, earlier: pd.DataFrame | None) -> pd.DataFrame:
    """The cells of the quarter that holds `rows`, with their change since `earlier`."""
    comparison, levels = _Comparison(quarters, rows, earlier), quarters.levels()
    by_kind: list[list[str]] = [[], ["kind"]] if quarters.pools_kinds else [[]]
    cells = [
        comparison.cells(level, pooled).assign(level=level.name) for level in levels for pooled in by_kind
    ]
    if rows["in_region"].any():
        cells += [comparison.cells(levels[0], ["area", *pooled]).assign(level=ALL) for pooled in by_kind]
    return pd.concat(cells, ignore_index=True)


def covers_few_days(rows: pd.DataFrame, series: np.ndarray) -> pd.Series:
    """By series, whether nine tenths of its rows lie within four weeks."""
    by_series = rows.groupby(series)
    first = by_series["observed_on"].quantile(0.05, interpolation="lower")
    last = by_series["observed_until"].quantile(0.95, interpolation="higher")
    return (last - first).dt.days + 1 < MIN_DAYS


class _Comparison:
    """The rows of a quarter and of the one that it is compared with, if any."""

    def __init__(self, quarters: Quarters, rows: pd.DataFrame, earlier: pd.DataFrame | None) -> None:
        self._quarters, self._has_earlier = quarters, earlier is not None
        self._pair = pair = pd.concat([rows, earlier], ignore_index=True)
        pair["later"] = pair.index < len(rows)
        pair["few_days"] = pair["later"].map(covers_few_days(pair, pair["later"].to_numpy()))
        pair["beyond_range"] = pair["in_cut_file"] = False
        self._kinds = pd.factorize(pair["kind"])
        # Levels that divide the rows alike, such as those that place none, share the work.
        self._clusters: dict[bytes, pd.DataFrame] = {}
        self._figures: dict[bytes, pd.DataFrame] = {}
        if earlier is not None:
            self._controls = quarters.controls(pair).to_numpy(float)
            if quarters.has_price_filters:
                part = self._areas(quarters.levels()[0])[0] * len(self._kinds[1]) + self._kinds[0]
                stratified = self._stratified(pair.assign(market_part=part))
                pair[["beyond_range", "in_cut_file"]] = find_cut_offs(stratified)

    def cells(self, level: Level, pooled: list[str]) -> pd.DataFrame:
        """`pooled` names what the cells are not divided by: `area`, `kind`, both or neither."""
        area, areas = self._areas(level)
        kind, kinds = self._kinds
        inside = self._pair["in_region"].to_numpy() | ("area" not in pooled)
        part = np.where(inside, area * len(kinds) + kind, -1)
        series = (area * ("area" not in pooled) * len(kinds) + kind * ("kind" not in pooled))[inside]
        division = _fingerprint(part) + _fingerprint(series)
        if division not in self._figures:
            pair = self._pair.assign(market_part=part)[inside].assign(series=series)
            self._figures[division] = self._figures_by_series(pair)
        figures = self._figures[division]
        area, kind = np.divmod(figures.index.to_numpy(), len(kinds))
        return figures.assign(**{"area": areas[area], "kind": kinds[kind]} | dict.fromkeys(pooled, ALL))

    def _figures_by_series(self, pair: pd.DataFrame) -> pd.DataFrame:
        counted = pair[pair["later"] & pair["is_counted"]]
        series = counted["series"].to_numpy()
        cells = counted["observed_on"].groupby(series).agg(observations="size", first_on="min", last_on="max")
        cells = cells.join(self._quarters.describe(counted, series)).assign(few_days=_few_days(counted))
        if not self._has_earlier or pair["later"].all():
            return cells
        clusters = self._contributions(pair)
        series_of_part = pair.groupby("market_part")["series"].first()
        cells = cells.join(changes(clusters, clusters["market_part"].map(series_of_part)))
        return cells.assign(mismatch=_mismatch(cells, pair)).drop(columns="disagreement")

    def _areas(self, level: Level) -> tuple[np.ndarray, pd.Index]:
        """Each row's code, and the names that the codes stand for."""
        area = self._pair[level.column].astype("str")
        return pd.factorize(area.mask(area == ALL).fillna(level.elsewhere))

    def _stratified(self, pair: pd.DataFrame) -> pd.DataFrame:
        pair = pair.assign(group=pair.groupby(["market_part", "source"]).ngroup())
        strata = self._quarters.strata(pair)
        return pair.assign(stratum=strata["stratum"].to_numpy(), cluster=strata["cluster"].to_numpy())

    def _contributions(self, pair: pd.DataFrame) -> pd.DataFrame:
        division = _fingerprint(np.r_[pair.index, pair["market_part"]])
        if division not in self._clusters:
            compared = self._stratified(pair[~pair["beyond_range"]])
            numbers = ["later", "log_price", "day", "weight", "market_part", "group", "stratum", "cluster"]
            self._clusters[division] = contributions(compared[numbers], self._controls[compared.index])
        return self._clusters[division]


def _fingerprint(codes: np.ndarray) -> bytes:
    return hashlib.sha256(codes.tobytes()).digest()


def _few_days(rows: pd.DataFrame) -> pd.Series:
    """By series, for the rows of one quarter."""
    by_series = rows.groupby("series")
    own = covers_few_days(rows, rows["series"].to_numpy()) & (by_series.size() >= MIN_ROWS_TO_JUDGE_DAYS)
    return own | by_series["few_days"].first()


def _mismatch(cells: pd.DataFrame, pair: pd.DataFrame) -> pd.Series:
    """Why a cell's two quarters are not alike, or null."""
    sides = pair.groupby(["series", "source"])["later"].transform("nunique")
    facts = pair.assign(one_sided=sides == 1, is_cut=pair["beyond_range"] | pair["in_cut_file"])
    shares = facts.groupby("series")[["later", "one_sided", "is_cut"]].mean().reindex(cells.index)
    matched_share = cells["matched"] / pair.groupby("series").size().reindex(cells.index)
    earlier_few_days = _few_days(pair[~pair["later"]]).reindex(cells.index, fill_value=False)
    has_change = cells["change"].notna()
    reasons = {
        "different sources": (shares["later"] < 1) & (shares["one_sided"] > 1 - MIN_MATCHED_SHARE),
        "different price ranges": has_change & (shares["is_cut"] > MAX_CUT_SHARE),
        "sources disagree": has_change & (cells["disagreement"] > MAX_DISAGREEMENT),
        "few matches": has_change & (matched_share < MIN_MATCHED_SHARE),
        "few days": has_change & (cells["few_days"] | earlier_few_days),
    }
    return pd.Series(None, cells.index, "str").case_when([(test, why) for why, test in reasons.items()])
