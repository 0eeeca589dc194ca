"""Trades as the screen sees them."""

import numpy as np
import pandas as pd

from modeling.markets.screening import Grouping, ScreenTerms, by_size, by_value, codes_of
from modeling.markets.water.features import categories

SIZE_CUTS = (2, 5, 10, 20, 50, 100, 200, 500, 1000, 5000)


def screen_terms(rows: pd.DataFrame) -> ScreenTerms:
    terms = rows[categories(rows)]
    kind = terms.groupby(list(terms), dropna=False, sort=False).ngroup().to_numpy()
    size, years = np.log(rows["quantity"].to_numpy()), np.log(rows["scale"].to_numpy())
    # Parcels of one deal are registered apart, on one day and at one price.
    deal = rows.groupby([kind, "observed_on", "price"], sort=False).ngroup().to_numpy()

    def label(code: int) -> str:
        return ", ".join(terms.iloc[int(np.argmax(kind == code))].dropna().astype(str))

    return ScreenTerms(
        numbers=np.column_stack([size - size.mean(), years - years.mean()]),
        factors=[codes_of(np.digitize(rows["quantity"], SIZE_CUTS))],
        submarket=Grouping("kind of trade", kind, label),
        site=deal,
        precision=kind,
        groupings=[
            *(by_value("kind of trade", values, is_wide=True) for _, values in terms.items()),
            *by_size(rows["quantity"], SIZE_CUTS, "units"),
        ],
        mistakes={
            "totals, read as prices a unit": size,
            "prices a unit, read as totals": -size,
            "yearly payments, read as the whole contract's": -years,
            "prices in cents": np.log(100),
            "prices in thousands": -np.log(1000),
        },
    )
