"""The units in which listings give prices and floor areas: in a cell, a column, an option or a header."""

import re

import pandas as pd

from common.currencies import PER_DOLLAR, SIGNS, currency_name
from common.errors import PricegroveError
from ingest.files.cells import keyword, map_distinct
from ingest.files.layout import Layout

PERIOD_IN_HEADER = {
    "fortnight|biweek": "fortnight",  # first, since "biweekly" holds "week"
    "week|pw$|wk$": "week",
    "annual|annum|yearly|peryear|(per|rent|price|usd)(year|yr|pa)$": "year",
    "month|pcm": "month",
}
AREA_UNIT_IN_HEADER = {"m2|sqm|squaremet": "m2", "sqf|ft2|squaref|sf$|^sf|feet": "sqft"}
SHORT_STAYS = "(?<!fort)night|daily|perday"

_SIGNS = sorted({*SIGNS, *map(str.lower, PER_DOLLAR)}, key=lambda sign: (-len(sign), sign))
CURRENCY = re.compile(
    "|".join(
        (r"(?<![^\W\d_])" if sign[0].isalpha() else "")
        + re.escape(sign)
        + (r"(?![^\W\d_])\.?" if sign[-1].isalpha() else "")
        for sign in _SIGNS
    ),
    re.IGNORECASE,
)


def area_unit_in_header(header: str) -> str | None:
    return next(
        (unit for words, unit in AREA_UNIT_IN_HEADER.items() if re.search(words, keyword(header))), None
    )


def period_in_header(header: str) -> str | None:
    if re.search(SHORT_STAYS, keyword(header)):
        raise PricegroveError(f"column {header!r} prices short stays, which are not rents")
    return next((unit for words, unit in PERIOD_IN_HEADER.items() if re.search(words, keyword(header))), None)


def currency_in(text: str) -> str | None:
    """A code, or a sign that several currencies share. In `$900 CAD` the code counts."""
    names = [currency_name(sign.rstrip(".")) for sign in CURRENCY.findall(text)]
    return max(names, key=str.isupper, default=None)


def stated_currency(cell: str) -> str:
    """Of a cell that holds nothing else, so that a code need not be a known one."""
    return currency_in(cell) or ("$" if "dollar" in cell.lower() else cell.upper()[:20])


def read_currencies(raw: pd.DataFrame, layout: Layout, price: str) -> tuple[pd.Series, pd.Series]:
    """The price's cells without their currency, and the currency that each row names, if any."""
    cells = layout.text(raw, price)
    written = cells[cells.str.contains(r"[^\d.,]")]
    amounts = map_distinct(written, lambda cell: CURRENCY.sub("", cell).strip()).astype("str")
    own = map_distinct(written, currency_in).astype("str").reindex(cells.index)
    stated = map_distinct(layout.text(raw, "currency"), stated_currency).astype("str")
    if in_header := currency_in(re.sub("(?<=[a-z])(?=[A-Z])", " ", layout.columns.get(price, ""))):
        stated = stated.fillna(in_header)
    return cells.mask(cells.index.isin(written.index), amounts), _most_exact(own, stated)


def _most_exact(own: pd.Series, stated: pd.Series) -> pd.Series:
    """A cell's own currency comes first, unless it is only the sign of the stated one."""
    named = own.fillna(stated)
    for sign, codes in SIGNS.items():
        if len(codes) > 1:
            named = named.mask((own == sign) & stated.isin(codes), stated)
    return named
