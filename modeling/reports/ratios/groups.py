"""The ways in which a ratio study divides its sales: by price decile, area, term and attribute."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from common.attribute_table import attribute_table
from common.attributes import tidy
from common.errors import PricegroveError
from db.frames import read_frame
from modeling.reports.ratios.deciles import price_deciles
from modeling.reports.ratios.family import RatioFamily
from modeling.reports.ratios.statistics import DECILE, OVERALL

INCOME = "neighbourhood_income"
INCOME_FIFTHS = ["Poorest fifth", "Second", "Middle", "Fourth", "Richest fifth"]
MAX_VALUES = 30  # A number with more distinct values than this is grouped into fifths.
AREA_NAMES = re.compile(r"city|place|(zip|post|postal)_?code|zip|neighbou?rhood|district|borough|ward")
INCOME_OF_SALES = """
    select observation_id, income_fifth
    from core.predictions p
    join core.models m using (model_id)
    join core.geography_versions v on v.version_id = m.geography_version
    join core.zone_income z on (z.layer_id, z.zone_id) = (v.zones_layer, p.zone_id)
    where p.market = :market and observation_id = any (:ids)"""


@dataclass(frozen=True)
class Groups:
    labels: pd.DataFrame  # This has a categorical column for each grouping.
    main: list[str]  # A page shows these groupings unless it is asked for others.
    segments: pd.DataFrame  # These are the segments in which the gate looks for harm.
    areas: list[str]  # These groupings divide the sales by where they are. The main ones come first.

    def named(self, wanted: str) -> str:
        """Return the grouping that a user means, whatever its capitals and spaces."""
        known = {tidy(name): name for name in self.labels}
        for spelling in (tidy(wanted), tidy(wanted).removeprefix("in ")):
            if spelling in known:
                return known[spelling]
        raise PricegroveError(f"these rows have no {wanted} to group by; they have {', '.join(self.labels)}")


def groups_of(connection: Connection, family: RatioFamily, sales: pd.DataFrame) -> Groups:
    """Group sales that have a `confidence`. Deciles go by their `adjusted_price`."""
    market, areas, attributes = family.market, family.areas(connection, sales), attribute_columns(sales)
    segments = market.segments(sales.assign(county=areas.get("county")))
    terms = sales.filter([field.column for field in market.settings.terms])
    described = pd.concat([terms, attributes.add_prefix("attribute ")], axis=1)
    main = {
        DECILE: price_deciles(described, sales["adjusted_price"], sales["cluster"]),
        "confidence": sales["confidence"],
        "quarter": sales["observed_on"].dt.to_period("Q").astype("str"),
        INCOME: _income_fifths(connection, market.name, sales),
    }
    main |= {name: values for name, values in {**segments, **areas}.items() if name not in (OVERALL, *main)}
    others = {**family.further_terms(sales)}
    for name, values in attributes.items():
        if name not in segments:
            others[f"attribute_{name}" if name in (OVERALL, *main, *others) else name] = values
    labels = pd.DataFrame({name: labelled(values) for name, values in (others | main).items()})
    labels = labels[list(main | others)].dropna(axis=1, how="all")
    # Postcodes that were read as numbers and cut into fifths are no areas.
    banded = [name for name, values in others.items() if _is_banded(values)]
    places = [name for name in labels if name in areas or (AREA_NAMES.fullmatch(name) and name not in banded)]
    return Groups(labels, [name for name in main if name in labels], segments, places)


def attribute_columns(sales: pd.DataFrame) -> pd.DataFrame:
    """Return a column for each attribute. Each item of a list, such as an amenity, gets a column of flags."""
    stated = attribute_table(sales["attributes"]).infer_objects()
    columns = {}
    for name, values in stated.items():
        if isinstance(next(iter(values.dropna()), None), list):
            items = values.explode().dropna()
            for item in items.value_counts().index[:MAX_VALUES]:
                columns[f"{name}_{item}"] = pd.Series(
                    sales.index.isin(items.index[items == item]), sales.index
                )
        else:
            columns[name] = values
    return pd.DataFrame(columns, sales.index)


def _income_fifths(connection: Connection, market: str, sales: pd.DataFrame) -> pd.Series:
    """A sale that is placed only by its neighbourhood has no zone of its own, and gets no fifth."""
    ids = sales["observation_id"].mask(sales.get("is_coarse", pd.Series(False, sales.index)), -1)
    found = read_frame(connection, INCOME_OF_SALES, market=market, ids=ids.tolist())
    fifths = ids.map(found.set_index("observation_id")["income_fifth"]).fillna(0).astype(int)
    return pd.Series(pd.Categorical.from_codes(fifths - 1, INCOME_FIFTHS), sales.index)


def _is_banded(values: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(values) and values.nunique() > MAX_VALUES


def labelled(values: pd.Series) -> pd.Series:
    """Return the values as a categorical of text, whose categories are in the order to show them."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values
    if pd.api.types.infer_dtype(values) == "boolean":
        return values.map({True: "yes", False: "no"}).astype("category")
    if not pd.api.types.is_numeric_dtype(values):
        return values.astype("str").astype("category")
    bands = values
    if _is_banded(values):
        limits = values.quantile([0.2, 0.4, 0.6, 0.8])
        bands = pd.Series(np.searchsorted(limits, values), values.index).where(values.notna())
    ends = values.groupby(bands).agg(["min", "max"])
    names = [" to ".join(dict.fromkeys(f"{end:.10g}" for end in pair)) for pair in ends.to_numpy()]
    return bands.map(pd.Series(names, ends.index)).astype(pd.CategoricalDtype(list(dict.fromkeys(names))))
