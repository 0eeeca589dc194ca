"""A quote in words and tables: a few lines for the terminal, and one printable page for a client."""

import pandas as pd

from modeling.products.quotes import Quote
from modeling.reports.page import facts, geography_credits, heading, note, paragraph, render_page, table

ERROR_HEADERS = {
    "group": "Group",
    "rows": "Scored",
    "mdape": "Median error",
    "median_bias": "Median bias",
    "coverage": "Inside the range",
}
FORMATS = {
    **dict.fromkeys(["Scored", "Rent", "Sq ft", "Median rent"], ",.0f"),
    **dict.fromkeys(["Median error", "Inside the range"], ".1%"),
    **dict.fromkeys(["Median bias", "Change"], "+.1%"),
    **dict.fromkeys(["Bedrooms", "Quantity", "Years"], ",g"),
    **dict.fromkeys(["Km away", "Price", "Value"], ",.2f"),
    "Index": ".1f",
    "Row": ".0f",
}


def subject(quote: Quote) -> str:
    terms = quote.terms
    if quote.unit is None:
        rooms = [
            f"{terms[kind]:g} {word}"
            for kind, word in (("bedrooms", "bed"), ("bathrooms", "bath"))
            if terms[kind] is not None
        ]
        return (
            ", ".join([f"{terms['sqft']:,.0f} sq ft", *rooms]) + f" at {terms['lat']:.5f}, {terms['lon']:.5f}"
        )
    volume, years = f"{terms['quantity']:,.10g} {quote.unit[1]}", terms["duration_years"]
    contract = f"Sale of {volume}" if years is None else f"{years:g}-year lease of {volume} a year"
    direction = [terms["direction"].replace("_", " ")] if terms["direction"] else []
    attributes = [f"{name} {value}" for name, value in sorted(terms["attributes"].items())]
    return ", ".join([f"{contract} in {terms['region']}", *direction, *attributes])


def headlines(quote: Quote) -> dict[str, str]:
    price = quote.price
    interval = f"{_money(price['low'])} to {_money(price['high'])}"
    if quote.unit is None:
        figures = {
            "Monthly rent": _money(price["predicted"]),
            "80% range": interval,
            "Per sq ft": _money(price["predicted"] / quote.terms["sqft"]),
        }
    else:
        (currency, unit), quantity = quote.unit, quote.terms["quantity"]
        figures = {
            f"{currency} per annual {unit}": _money(price["predicted"]),
            "80% range": interval,
            f"{currency} per committed {unit}": _money(price["total"] / quote.terms["committed_quantity"]),
            f"Contract total, {currency}": _money(price["total"]),
            "80% range of the total": f"{_money(price['low'] * quantity)} to {_money(price['high'] * quantity)}",
        }
    return figures | {"Priced for": str(price["priced_on"])}


def caveats(quote: Quote) -> list[str]:
    price = quote.price
    found = [f"{price['note'][0].upper()}{price['note'][1:]}."] if price["note"] else []
    if price["out_of_range"]:
        found.append("These terms lie outside what the model was trained on.")
    if price["support"] == 0:
        found.append("No recent listing is near, so the rent rests on similar places elsewhere.")
    return found


def basis(quote: Quote) -> str:
    price, model = quote.price, quote.model
    evidence = "recent dwellings nearby" if quote.unit is None else "like trades"
    age = "" if price["support_age_days"] is None else f", typically {price['support_age_days']:,} days old"
    return (
        f"Model {model.model_id} ({model.estimator.replace('_', ' ')}, trained through {model.trained_through}), "
        f"supported by {price['support']:,} {evidence}{age}."
    )


def comparables(quote: Quote) -> pd.DataFrame:
    rows = quote.comparables
    if quote.unit is None:
        shown = {
            "posted_on": "Posted",
            "rent": "Rent",
            "sqft": "Sq ft",
            "bedrooms": "Bedrooms",
            "distance_km": "Km away",
        }
    else:
        shown = {
            "traded_on": "Traded",
            "price": "Price",
            "quantity": "Quantity",
            "duration_years": "Years",
            "kind": "Kind",
        }
        kinds = zip(rows["region"], rows["direction"].fillna(""), rows["attributes"], strict=True)
        rows = rows.assign(
            kind=[
                ", ".join(filter(None, [region, use.replace("_", " "), *more.values()]))
                for region, use, more in kinds
            ]
        )
    shown |= {"source_file": "Source", "source_row": "Row"}
    return rows[list(shown)].rename(columns=shown).dropna(axis="columns", how="all")


def quote_page(quote: Quote, simulated: bool) -> str:
    blocks = [facts(headlines(quote)), *map(note, caveats(quote)), paragraph(basis(quote))]
    sections = {
        "Comparables": (comparables(quote), "The most similar ones known before that date."),
        "Current conditions": (
            _quarters(quote),
            f"{quote.place}: the index and its change hold the mix constant.",
        ),
        "Past error": (
            quote.errors.rename(columns=ERROR_HEADERS),
            "On prices that the model was not trained on. Half of its errors are below the median error.",
        ),
    }
    for title, (rows, caption) in sections.items():
        blocks += [
            heading(title),
            table(rows, caption, FORMATS) if len(rows) else paragraph("None on record."),
        ]
        if title == "Current conditions" and len(quote.indicators):
            blocks.append(
                table(quote.indicators.rename(columns=str.capitalize), "Latest indicators.", FORMATS)
            )
    title = "Estimate of asking rent" if quote.unit is None else "Estimate of a water price"
    return render_page(
        title, blocks, simulated=simulated, subtitle=subject(quote), credits=geography_credits(quote.credits)
    )


def _quarters(quote: Quote) -> pd.DataFrame:
    rows = quote.quarters
    shown = (
        {"dwellings": "Dwellings", "median_rent": "Median rent"}
        if quote.unit is None
        else {"trades": "Trades"}
    )
    shown |= {"index_value": "Index", "mix_adjusted_change": "Change"}
    flags = zip(rows["unfinished"], rows["small_sample"], strict=True)
    quarters = rows[list(shown)].rename(columns=shown)
    quarters.insert(0, "Quarter", rows["quarter"].dt.to_period("Q").astype(str))
    quarters["Since"] = rows["compared_with"].dt.to_period("Q").astype(str).where(quarters["Change"].notna())
    quarters["Note"] = [
        ", ".join(["unfinished"] * open_ + ["small sample"] * small) for open_, small in flags
    ]
    return quarters.dropna(axis="columns", how="all")


def _money(amount: float) -> str:
    return f"{amount:,.0f}" if amount >= 100 else f"{amount:,.2f}" if amount >= 1 else f"{amount:.3g}"
