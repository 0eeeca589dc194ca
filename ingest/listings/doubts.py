"""Units are settled for a whole file. One that the values put in doubt loads nothing."""

import re
from collections.abc import Callable

import pandas as pd

from common.currencies import PER_DOLLAR, SIGNS, currencies_of
from common.errors import PricegroveError
from common.listing_fields import AREA_UNITS, PERIODS, Limits, limited_fields
from common.markets.dwellings import Dwellings
from common.remedies import Option
from ingest.files.cells import clean, keyword, map_distinct
from ingest.files.layout import Layout
from ingest.listings.parsing import area_cells
from ingest.listings.units import area_unit_in_header, read_currencies, stated_currency
from ingest.listings.vocabulary import ListingVocabulary, is_code

UNIT_WORDS = {"sqft": "square feet", "m2": "square metres"}
OTHER_UNIT = {"sqft": "m2", "m2": "sqft"}
# The median floor areas that are believed of a file: where its header names the unit, and where it does not.
BELIEVED_IF_NAMED = {"sqft": (150, float("inf")), "m2": (0, 600)}
BELIEVED = {"sqft": (250, float("inf")), "m2": (0, 400)}
FEWEST_TO_DOUBT = 3
SHARE_BEYOND_LIMITS = 0.03
MOST_UNITS = 10
OTHER_PERIODS = "lease|term|contract|tenancy|hoa|fee|tax|charge"
MONEY = "cur|ccy|money|moneda|moeda|devise|valuta|waluta|hrung|unit|price|rent"
DOLLAR = "$"
MARKET = Option("market")


def settle_area_unit(
    sample: pd.DataFrame, layout: Layout, known: ListingVocabulary, strict: bool
) -> dict[str, str]:
    """`area_unit` is that of bare numbers, and `usual_area_unit` that of most of the file's areas."""
    cells = area_cells(sample, layout)
    named = area_unit_in_header(layout.columns.get("sqft", "sqft"))
    unit = named or known.area_unit or "sqft"
    numbers = layout.numbers(cells, dict.fromkeys(AREA_UNITS, 1))
    factors = (layout.numbers(cells, {**AREA_UNITS, "": float("nan")}) / numbers).fillna(
        map_distinct(layout.text(sample, "area_unit"), keyword).map(AREA_UNITS).astype(float)
    )[numbers > 0]
    bare = numbers[factors.index[factors.isna()]]
    labelled = factors.dropna().gt(1).map({True: "m2", False: "sqft"})
    is_mostly_labelled = len(labelled) > len(bare)
    usual = labelled.mode()[0] if is_mostly_labelled else unit
    unit = named or usual
    low, high = (BELIEVED_IF_NAMED if named else BELIEVED)[unit]
    if len(bare) >= (FEWEST_TO_DOUBT if named else 1) and not low <= bare.median() <= high:
        if is_mostly_labelled and not named:
            unit = OTHER_UNIT[unit]
        elif strict and "sqft" in layout.columns:
            other = OTHER_UNIT[unit]
            raise PricegroveError(
                f"the floor areas in {layout.columns['sqft']!r} (median {bare.median():,.0f}) look like "
                f"{UNIT_WORDS[other]}, not {UNIT_WORDS[unit]}; give ",
                Option("set", f"area_unit={other}", f"area_unit={unit}"),
                ", or ",
                Option("ignore", layout.columns["sqft"]),
                " if the column holds something else",
            )
    return {"area_unit": unit} | ({"usual_area_unit": usual} if len(factors) and strict else {})


def settle_currency(
    sample: pd.DataFrame,
    layout: Layout,
    declaration: Dwellings,
    known: ListingVocabulary,
    strict: bool,
    is_beside_listings: Callable[[], bool],
) -> dict[str, str]:
    """`currency` is that of the rows that may load, or `$`. `new_currency` becomes the market's."""
    given = layout.constants.get("currency") and stated_currency(layout.constants["currency"])
    if given and not is_code(given):
        raise PricegroveError(
            Option("set", f"currency={given}"), " is not one currency; give its code, such as USD"
        )
    cells, currencies = read_currencies(sample, layout, declaration.price_name)
    counts = currencies[cells.notna()].fillna("").value_counts(sort=False)
    commonest = given or (counts.idxmax() if len(counts) else "") or DOLLAR
    another = f"declare another market with `market add NAME --kind {declaration.kind}` and use ", MARKET
    if known.currency:
        is_foreign = [bool(name) and known.currency not in currencies_of(name) for name in counts.index]
        if strict and len(counts) and (all(is_foreign) or given not in (None, known.currency)):
            raise PricegroveError(
                f"the prices are in {commonest}, and those of the market {declaration.name} in "
                f"{known.currency}; ",
                *another,
            )
        return {"currency": known.currency}
    if commonest == DOLLAR:
        return {"currency": DOLLAR}
    if strict and not is_code(commonest):
        choices = [f"currency={code}" for code in SIGNS.get(commonest, ["CODE"])]
        raise PricegroveError(f"{commonest} is not one currency; give ", Option("set", *choices))
    # Listings that named no currency are taken to share that of their neighbours, or else to be in dollars.
    if known.has_listings and not given and commonest != "USD" and not is_beside_listings():
        if not strict:
            return {"currency": DOLLAR}
        raise PricegroveError(
            f"the prices are in {commonest}, and the market {declaration.name} has listings that named no "
            "currency; give ",
            Option("set", f"currency={commonest}"),
            " if they are in it too, or else ",
            *another,
        )
    settles = is_code(commonest) and (strict or not known.has_listings)
    return {"currency": commonest} | ({"new_currency": commonest} if settles else {})


def check_unused_units(sample: pd.DataFrame, layout: Layout, declaration: Dwellings) -> None:
    """A column of units under an unusual header would otherwise leave every row in the default unit."""
    own_currency = layout.implied["currency"].replace(DOLLAR, "USD")
    for header in layout.unused(list(sample.columns)):
        cells = clean(sample[header]).dropna()
        if keyword(header) in map(keyword, layout.ignore) or not 0 < cells.nunique() <= MOST_UNITS:
            continue
        # Short words prove nothing: PA is a state, and MAD an airport.
        periods = map_distinct(cells[cells.str.len() > 3], keyword).map(PERIODS).dropna()
        are_periods = len(periods) > 0.9 * len(cells) and not re.search(OTHER_PERIODS, keyword(header))
        are_codes = cells.isin(PER_DOLLAR).all() and (
            cells.nunique() > 1 or re.search(MONEY, keyword(header))
        )
        doubted = {
            "rent_period": are_periods and declaration.price_name == "rent" and (periods != 1).any(),
            "currency": are_codes and (cells != own_currency).any(),
        }
        for field in (field for field in doubted if doubted[field] and not layout.has(field)):
            raise PricegroveError(
                f"column {header!r} seems to give the {field.replace('_', ' ')}; give ",
                Option("map", f"{field}={header}"),
                ", or ",
                Option("ignore", header),
                " if it is about something else",
            )


def check_coordinates(rows: pd.DataFrame, layout: Layout) -> None:
    placed = rows[["lat", "lon"]].dropna().abs()
    if placed.empty or (placed.max(axis=1) > 360).mean() <= 0.5:
        return
    example = ", ".join(f"{value:.10g}" for value in rows.loc[placed.max(axis=1).idxmax(), ["lat", "lon"]])
    if (placed % 1 == 0).all(axis=None) and keyword(layout.columns.get("lat", "")) != "y":
        raise PricegroveError(
            f"the coordinates, such as {example}, seem to have lost their decimal point; export the file "
            "again, or open it in a spreadsheet with the right decimal mark"
        )
    raise PricegroveError(
        f"the coordinates, such as {example}, are not degrees; convert them to WGS84 (EPSG:4326)"
    )


def check_prices(rows: pd.DataFrame, layout: Layout, declaration: Dwellings, limits: Limits) -> None:
    """When most prices are beyond the limits, the few within them are as wrong as the rest."""
    prices = rows["price"][rows["price"] > 0]
    low, high = limits["price"]
    if prices.nunique() < FEWEST_TO_DOUBT or low <= prices.median() <= high:
        return
    is_rent = declaration.price_name == "rent"
    remedies: list[str | Option] = []
    if not is_code(layout.implied["currency"]):
        remedies += ["name their currency with ", Option("set", "currency=CODE"), ", or "]
    if is_rent:
        period = "year" if prices.median() > high else "week"
        remedies += ["give ", Option("set", f"rent_period={period}"), " if that is so, or "]
    if is_rent == (prices.median() > high):
        kind = "home-sales" if is_rent else "rentals"
        remedies += [f"load them into a market of the kind {kind} with ", MARKET, ", or "]
    raise PricegroveError(
        f"most prices (median {prices.median():,.0f}) are outside {low:,.10g} to {high:,.10g}; ",
        *remedies,
        f"set {_limit_setting(declaration, declaration.price_name)}",
    )


def on_limits(rows: pd.DataFrame, declaration: Dwellings, limits: Limits) -> list[str]:
    """A limit that refuses many rows may be wrong for the market, and then biases its prices."""
    rows, notes = rows.assign(price_per_sqft=rows["price"] / rows["sqft"]), []
    for field in limited_fields(declaration.kind):
        values = rows[field.column].dropna()
        beyond = ~values.between(*limits[field.column])
        if beyond.sum() >= FEWEST_TO_DOUBT and beyond.mean() > SHARE_BEYOND_LIMITS:
            notes.append(
                f"{beyond.mean():.0%} of the values of {field.name} are beyond its limits; if they are "
                f"right, set {_limit_setting(declaration, field.name)} and `replay` this batch"
            )
    return notes


def _limit_setting(declaration: Dwellings, field: str) -> str:
    return f"limits.{field} = [LOW, HIGH] under [{declaration.section}]"
