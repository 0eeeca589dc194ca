"""The products of a water market, each a term and a kind of right, as its report shows them."""

import numpy as np
import pandas as pd

from common.words import capitalized
from db.markets import StoredMarket
from modeling.reports.quarterly.monthly import Series, sound_months
from modeling.reports.quarterly.parts import MIN_SAMPLE, Headline, change
from modeling.reports.quarterly.report import ALL, QUARTER, YEAR, MarketReport
from modeling.reports.water.region import region_name
from modeling.reports.water.words import DURATION_WORDS

TERMS = {term: capitalized(words) for term, words in DURATION_WORDS.items()} | {"sale": "Permanent sales"}
MOST_CHARTED = 4


def region_words(region: str, units: StoredMarket) -> str:
    return "all regions" if region == ALL else region_name(region, units)


def product_words(product: str, region: str, units: StoredMarket) -> str:
    """`sale, reliability: High` as "Permanent sales (reliability: High) in Murray"."""
    term, _, kind = product.partition(", ")
    return f"{TERMS[term]}{f' ({kind})' if kind else ''} in {region_words(region, units)}"


def most_traded(months: pd.DataFrame, quarter: pd.Timestamp, units: StoredMarket) -> list[Series]:
    """The products, each in a region or else in all, with the most trades in the last four quarters."""
    year = months[(months["month"] >= quarter + QUARTER - YEAR) & (months["month"] < quarter + QUARTER)]
    keys = ["area_level", "region", "product"]
    for level in ("region", ALL):
        trades = year[year["area_level"] == level].groupby(keys)["trades"].sum()
        if len(largest := trades[trades >= MIN_SAMPLE].nlargest(MOST_CHARTED)):
            return [
                Series(
                    product_words(product, region, units),
                    level,
                    region,
                    product,
                    months[(months[keys] == [level, region, product]).all(axis=1)],
                )
                for _, region, product in largest.index
            ]
    return []


def product_movement(report: MarketReport, months: pd.DataFrame) -> Headline:
    """The change of one product in one region, between the quarters' averages of its monthly index."""
    logs = np.log(sound_months(months)["index_value"].astype(float))
    by_quarter = logs.groupby(pd.DatetimeIndex(logs.index).to_period("Q").start_time).agg(["mean", "size"])
    levels = by_quarter.loc[by_quarter["size"] == 3, "mean"]
    changes = {
        report.period(start): np.expm1(levels[report.quarter] - levels[start])
        for start in (report.quarter - QUARTER, report.quarter - YEAR)
        if start in levels.index and report.quarter in levels.index
    }
    if not changes:
        return Headline({}, ["No change is given, because its monthly index lacks some of the months."])
    moves = " and ".join(f"{change(size)} since {period}" for period, size in changes.items())
    return Headline(
        {f"Like-for-like change since {period}": change(size) for period, size in changes.items()},
        [f"Like for like, their prices changed by {moves}, by the average of each quarter's monthly index."],
    )
