"""Choose the quarter that a quarter is compared with, and turn the comparison into links of a chain."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from modeling.markets.quarters import MONTHS, Prepared, Quarters, month_in_quarter
from modeling.summaries.cells import (
    ALL,
    CELL,
    SERIES,
    by_months,
    covers_few_days,
    is_poorly_matched,
    summarise,
)
from modeling.summaries.doubts import Doubts

SOLID_QUARTER_ROWS = 30
MIN_PRODUCT_ROWS = 4  # A product with fewer trades in a quarter is compared with an earlier one.
MAX_QUARTERS_BACK = 8
MAX_QUARTERS_TRIED = 3  # A product starts a new chain after this many quarters that could not be linked.
MIN_ROWS_TO_SPLIT = 10  # The months of a chain's first quarter are compared only if it has this many rows.
MIN_MONTH_DAYS = 7
MIN_BASE_DAYS = 45  # The view core.index_bases has the same limit.
CHANGES = ["change", *by_months("change")]
VARIANCES = ["variance", *by_months("variance")]
RELEASED = ["change_if_released", *by_months("change_if_released")]
# A cell has these columns for the monthly index alone, besides those of each month.
MONTHLY_ONLY = ["is_total", "variance", "matched_share", "wider_level", "wider_area"]


@dataclass(frozen=True)
class Quarter:
    """This is a row of core.quarters."""

    quarter: date
    # The quarter is summarised again when this differs from `Quarters.recipe`.
    recipe: str
    observations: int
    sources: dict[str, int]  # This gives the number of rows from each source.
    products: dict[str, int]  # This gives the number of trades of each product. It is empty for dwellings.
    few_days: bool
    doubts: str  # This is a hash of the held, missing and questioned rows, from `Doubts.fingerprint`.
    compared_with: date | None = None
    depends_on: str = ""  # The quarter is also summarised again when this differs from its `references`.
    is_poorly_matched: bool = False  # This is said of the whole market's change.
    is_linked: dict[str, bool] = field(default_factory=dict)  # This says if each product's change is usable.


class References(NamedTuple):
    # These are tried in order, until one is well matched. The last is used if none is.
    candidates: list[date]
    # These products were hardly traded, or not linked, in the last candidate. Each has a quarter of its own.
    of_products: dict[str, date]

    @property
    def quarters(self) -> set[date]:
        return {*self.candidates, *self.of_products.values()}


def describe(quarters: Quarters, start: date, rows: pd.DataFrame, doubts: str) -> Quarter:
    def counts(column: str) -> dict[str, int]:
        return {str(name): int(count) for name, count in rows[column].value_counts().items()}

    return Quarter(
        start,
        quarters.recipe(),
        int(rows["is_counted"].sum()),
        counts("source"),
        {} if quarters.pools_kinds else counts("kind"),
        bool(covers_few_days(rows, np.zeros(len(rows), np.int64)).item()),
        doubts,
    )


def references(quarter: Quarter, earlier: list[Quarter]) -> References:
    """Choose the latest earlier quarter that has enough rows from the same sources.

    A quarter that covers only a few days is skipped if the one before it is fuller. One that was poorly
    matched is skipped if the one that it was compared with matches well.
    """
    enough = min(SOLID_QUARTER_ROWS, quarter.observations / 10)
    solid = [other for other in earlier if other.observations >= enough]
    alike = [
        o for o in solid if sum(min(n, o.sources.get(s, 0)) for s, n in quarter.sources.items()) >= enough
    ]
    last_two = (alike or solid)[-2:]
    best = max(last_two, key=lambda other: (not other.few_days, other.quarter), default=None)
    if best is None:
        return References([], {})
    traded = sorted(product for product, trades in quarter.products.items() if trades >= MIN_PRODUCT_ROWS)
    own = {product: _quarter_of(product, best, earlier) for product in traded}
    of_products = {product: other for product, other in own.items() if other != best.quarter}
    bridge = [best.compared_with] if best.is_poorly_matched and best.compared_with else []
    return References([*bridge, best.quarter], of_products)


def _quarter_of(product: str, usual: Quarter, earlier: list[Quarter]) -> date:
    """Choose the quarter to compare a product with. One in which it was linked carries its chain on."""
    traded = [o for o in earlier[-MAX_QUARTERS_BACK:] if o.products.get(product, 0) >= MIN_PRODUCT_ROWS]
    preferred = [*traded[-MAX_QUARTERS_TRIED:], *([usual] if usual in traded else [])]
    return ([other for other in preferred if other.is_linked.get(product)] or preferred or [usual])[
        -1
    ].quarter


def compare(
    quarters: Quarters,
    quarter: Quarter,
    earlier: list[Quarter],
    accepted_in: Callable[[date], pd.DataFrame],
    prepared: Callable[[date], Prepared],
    doubts: Doubts,
) -> tuple[Quarter, pd.DataFrame, pd.DataFrame]:
    """Return the quarter as compared, its rows of core.quarter_cells, and its links of the monthly index."""
    start, others = quarter.quarter, references(quarter, earlier)
    later = prepared(start)
    candidates: list[date | None] = [*others.candidates]
    for other in candidates or [None]:
        cells = summarise(quarters, later, prepared(other).rows if other else None)
        cells = _with_columns(cells, [*CHANGES, *VARIANCES, *MONTHLY_ONLY])
        if _share_of_market(cells, cells["change"].notna() & ~is_poorly_matched(cells)) > 0.5:
            break
    cells = doubts.with_doubts(cells, start, other)
    is_poor = _share_of_market(cells, is_poorly_matched(cells)) > 0.5

    links = cells[quarters.pools_kinds | ~cells["is_total"]].assign(compared_with=other)
    if others.of_products:
        links = _with_own_references(quarters, links, later, others.of_products, prepared)
    links = _links(quarters, links, start, accepted_in, later.rows)
    products = links[(links["level"] == ALL) & links["kind"].isin(quarter.products.keys())]
    is_linked = dict(zip(products["kind"], products["change"].notna().tolist(), strict=True))
    quarter = replace(
        quarter, compared_with=other, depends_on=str(others), is_poorly_matched=is_poor, is_linked=is_linked
    )
    cells = cells[quarters.pools_kinds | cells["is_total"]]
    monthly = [*MONTHLY_ONLY, *cells.filter(regex=r"_\d$")]
    return quarter, cells.drop(columns=monthly).assign(link=_quarterly_links(quarters, cells)), links


def _with_columns(cells: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    return cells.reindex(columns=list(dict.fromkeys([*cells, *names])))


def _share_of_market(cells: pd.DataFrame, is_so: pd.Series) -> float:
    rows = cells["observations"].where((cells["level"] == ALL) & cells["is_total"], 0)
    return float(rows[is_so].sum() / max(rows.sum(), 1))


def _quarterly_links(quarters: Quarters, cells: pd.DataFrame) -> pd.Series:
    """Return what enters each chain. The whole market's change stands in for a poorly matched one."""
    sound = cells["change"].mask(is_poorly_matched(cells))
    of_market = sound.set_axis(cells["kind"])[(cells["level"] == ALL).to_numpy()]
    wider = of_market.get(ALL, np.nan) if quarters.pools_kinds else cells["kind"].map(of_market)
    return sound.fillna(wider).where(cells["change"].notna())


def _with_own_references(
    quarters: Quarters,
    links: pd.DataFrame,
    later: Prepared,
    of_products: dict[str, date],
    prepared: Callable[[date], Prepared],
) -> pd.DataFrame:
    """Compare these products with the last quarters in which they were traded."""
    earlier = [
        prepared(other).rows.loc[lambda rows, other=other: rows["kind"].map(of_products) == other]
        for other in sorted(set(of_products.values()))
    ]
    found = summarise(quarters, later, pd.concat(earlier, ignore_index=True))
    is_own = links["kind"].isin(of_products.keys())
    compared = [*CHANGES, *VARIANCES, "matched_share", "mismatch"]
    own = links[is_own].drop(columns=[*compared, *RELEASED], errors="ignore")
    own = own.merge(found[[*CELL, *compared]], on=CELL).assign(
        compared_with=lambda o: o["kind"].map(of_products)
    )
    return pd.concat([links[~is_own], own], ignore_index=True)


def _links(
    quarters: Quarters,
    cells: pd.DataFrame,
    start: date,
    accepted_in: Callable[[date], pd.DataFrame],
    rows: pd.DataFrame,
) -> pd.DataFrame:
    """Return what the monthly index needs of the cells. Changes become logs, and poorly matched ones NaN."""
    cells = _with_columns(cells, [*RELEASED, "mismatch"])
    # A level that places no row only repeats the whole market.
    is_placed = ~cells["area"].isin([level.elsewhere for level in quarters.levels()])
    cells = cells[cells["level"].isin(cells.loc[is_placed, "level"].unique())].reset_index(drop=True)
    is_poor = is_poorly_matched(cells)
    changes = np.log1p(cells[[*CHANGES, *RELEASED]].astype(float)).mask(
        is_poor | cells["change"].isna(), axis=0
    )
    kept = [*SERIES, "observations", "matched_share", *VARIANCES]
    summed = [
        column for name in ("observations", "doubt", *quarters.amounts(rows)) for column in by_months(name)
    ]
    month = month_in_quarter(rows)
    few_days = covers_few_days(rows[["observed_on", "observed_until"]], month, MIN_MONTH_DAYS)
    few_days &= pd.Series(month).value_counts()[few_days.index] >= MIN_ROWS_TO_SPLIT
    links = pd.concat(
        [cells[kept + summed], changes, cells[["wider_level", "wider_area"]].astype("str")], axis=1
    )
    links = links.assign(
        quarter=pd.Timestamp(start).as_unit("us"),
        compared_with=pd.to_datetime(cells["compared_with"]).astype("datetime64[us]"),
        mismatch=cells["mismatch"].astype("str").where(is_poor),
        is_full=~cells["few_days"] & ((cells["last_on"] - cells["first_on"]).dt.days >= MIN_BASE_DAYS),
        **{name: bool(few_days.get(month, False)) for month, name in enumerate(by_months("few_days"))},
    )
    is_widest = (links["level"] == ALL) & ((links["kind"] == ALL) | (not quarters.pools_kinds))
    starts_chain = is_widest & links["change"].isna() & (links["observations"] >= MIN_ROWS_TO_SPLIT)
    found = _from_first_month(quarters, start, accepted_in(start)) if starts_chain.any() else None
    return links.join(_within_quarter(links, found))


def _from_first_month(quarters: Quarters, start: date, rows: pd.DataFrame) -> pd.DataFrame | None:
    """Compare a quarter's other months with its first solid one, which then has a change of 0."""
    month = month_in_quarter(rows)
    counts = np.bincount(month[month >= 0], minlength=len(MONTHS))
    first = int(np.argmax(counts >= min(SOLID_QUARTER_ROWS, counts.sum() / len(MONTHS))))
    if counts[first] == counts.sum():
        return None
    earlier, later = (
        quarters.prepare(rows[is_so].reset_index(drop=True), start)
        for is_so in (month == first, (month != first) & (month >= 0))
    )
    cells = summarise(quarters, later, earlier.rows)
    if "change" not in cells:
        return None
    cells = cells[(quarters.pools_kinds | ~cells["is_total"]) & ~is_poorly_matched(cells)]
    # The first month's own error is about half of that of a change from it.
    variance = cells[by_months("variance")].min(axis=1) / 2
    return cells.assign(**{f"change_{first}": 0 * variance, f"variance_{first}": variance})


def _within_quarter(links: pd.DataFrame, found: pd.DataFrame | None) -> pd.DataFrame:
    """Return each month's log distance from the mean of its quarter, for a chain that starts here."""
    rows = links[by_months("observations")].to_numpy()
    change, variance = np.full((2, *rows.shape), np.nan)
    if found is not None:
        found = links[SERIES].merge(found, "left", SERIES)
        change = np.log1p(found[by_months("change")].to_numpy(float))
        variance = found[by_months("variance")].to_numpy(float)
    is_only_month = (rows > 0) & (rows == rows.sum(axis=1, keepdims=True))
    change, variance = np.where(is_only_month, 0, change), np.where(is_only_month, 0, variance)
    weight = rows * np.isfinite(change)
    change -= (np.nansum(weight * change, axis=1) / weight.sum(axis=1).clip(min=1))[:, None]
    return pd.DataFrame(
        np.c_[change, variance], columns=[*by_months("within"), *by_months("within_variance")]
    )
