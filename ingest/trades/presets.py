"""The preset unit and currency, which serve only files whose regions are US states."""

import pandas as pd

from common.markets.trade_terms import PresetTerms
from ingest.files.cells import keyword
from ingest.files.table import Table
from ingest.trades.contracts import STATE_CODES


def objection_to_preset(
    table: Table, preset: PresetTerms, market_currency: str | None, currency: str | None
) -> str | None:
    """Why the preset does not serve this file, or None if it does."""
    layout = table.layout
    # A line without a date, such as a total at the foot of a sheet, is no trade.
    regions = pd.concat(
        layout.text(chunk, "region")[layout.text(chunk, "traded_on").notna()].dropna().drop_duplicates()
        for chunk in table.chunks()
    )
    if others := [region for region in regions if keyword(region) not in STATE_CODES]:
        doubt = f"the region {others[0][:40]!r} is not one"
    elif set(map(keyword, regions)) == {"wa"} and market_currency != "USD":
        doubt = "'WA' alone may be Western Australia"
    elif currency and currency.upper() != "USD":
        doubt = f"the file's prices are in {currency}"
    else:
        return None
    advice = (
        ". `init` wrote the preset under [trades] in pricegrove.toml: change it there or, if it is right, "
        'delete the comment that ends "before the first import."'
    )
    return f"The preset serves only US states, and {doubt}{advice if preset.from_older_init else ''}"
