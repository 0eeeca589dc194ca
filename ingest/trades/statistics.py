"""The statistics by which a delivery of trades is compared with the past of its source."""

from collections.abc import Iterator

import pandas as pd

from common.attributes import NESTED
from ingest.checks.lost_values import lost_values
from ingest.checks.results import Consequence
from ingest.checks.statistics import Statistic, column_statistics, price_figures, repeats


def with_sites_and_areas(rows: pd.DataFrame) -> pd.DataFrame:
    """The parcels of one deal are registered apart, on one day and at one price. They count as one site."""
    site = rows.groupby(["day", "region", "price"]).ngroup()
    return rows.assign(site=site, district=rows["region"].astype("category"), area=rows["region"])


def trade_statistics(rows: pd.DataFrame) -> Iterator[Statistic]:
    """No attribute of a trade is ever ignored, since it says what kind of right was traded."""
    terms = ["region", "direction", "duration_years", *(name for name in rows if name.startswith(NESTED))]
    for name in ("quantity", *terms):
        yield from column_statistics(rows, name)
    for name in ("price", "quantity", *terms):
        yield from lost_values(rows, name)
    # A scheme or a large buyer may truly pay one price to all.
    yield from price_figures(rows, when_heaped=Consequence.DOUBT)
    content = rows.groupby([*terms, "quantity", "price"], dropna=False).ngroup()
    # A deal may truly be cut into many equal parcels.
    yield from repeats(rows, content, rows["observation_id"], when_alike=Consequence.QUESTION)
