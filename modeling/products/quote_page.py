"""A quote in words and tables: a few lines for the terminal, and one printable page for a client."""

import pandas as pd
from markupsafe import Markup

from modeling.products.quotes import Quote
from modeling.reports.page import facts, geography_credits, heading, note, paragraph, render_page, table

FLAGS = ("unfinished", "small_sample", "poorly_matched", "awaiting_refresh")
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
    **dict.fromkeys(["Km away", "Price"], ",.2f"),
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
    if quote.unit is None:
        figures = {
            "Monthly rent": _rounded(price["predicted"]),
            "80% range": _range(quote),
            "Per sq ft": _rounded(price["predicted"] / quote.terms["sqft"]),
        }
    else:
        (currency, unit), quantity = quote.unit, quote.terms["quantity"]
        figures = {
            f"{currency} per annual {unit}": _rounded(price["predicted"]),
            "80% range": _range(quote),
            f"{currency} per committed {unit}": _rounded(price["total"] / quote.terms["committed_quantity"]),
            f"Contract total, {currency}": _rounded(price["total"]),
            "80% range of the total": _range(quote, quantity),
        }
    return figures


def caveats(quote: Quote) -> list[str]:
    price = quote.price
    found = [f"{price['note'][0].upper()}{price['note'][1:]}."] if price["note"] else []
    if price["out_of_range"]:
        found.append("These terms lie outside what the model was trained on.")
    if price["support"] == 0:
        found.append("No recent listing is near, so the rent rests on similar places elsewhere.")
    return found


def support_sentence(quote: Quote) -> str:
    price, model = quote.price, quote.model
    evidence = "Dwellings nearby" if quote.unit is None else "Like trades"
    days = price["support_age_days"]
    age = "" if days is None else f", at a median age of {days:,} day{'' if days == 1 else 's'}"
    return (
        f"Priced for {price['priced_on']} by model {model.model_id} ({model.estimator.replace('_', ' ')}, "
        f"trained through {model.trained_through}). {evidence} behind it: {price['support']:,}{age}."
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
    errors = quote.errors.rename(columns=ERROR_HEADERS)
    blocks = [
        facts(headlines(quote)),
        *map(note, caveats(quote)),
        paragraph(support_sentence(quote)),
        *_section("Comparables", comparables(quote), "The most similar ones known before that date."),
        *_section("Current conditions", _quarters(quote), f"{quote.place}, with the index adjusted for mix."),
        *map(paragraph, _indicators(quote)),
        *_section("Past error", errors, "On prices that the model was not trained on."),
    ]
    title = "Estimate of asking rent" if quote.unit is None else "Estimate of a water price"
    credits = geography_credits(quote.credits) if quote.model.geography_version else []
    return render_page(title, blocks, simulated=simulated, subtitle=subject(quote), credits=credits)


def _section(title: str, rows: pd.DataFrame, caption: str) -> list[Markup]:
    return [heading(title), table(rows, caption, FORMATS) if len(rows) else paragraph("None on record.")]


def _quarters(quote: Quote) -> pd.DataFrame:
    rows = quote.quarters
    shown = (
        {"dwellings": "Dwellings", "median_rent": "Median rent"}
        if quote.unit is None
        else {"trades": "Trades"}
    )
    shown |= {"index_value": "Index", "mix_adjusted_change": "Change"}
    quarters = rows[list(shown)].rename(columns=shown)
    quarters.insert(0, "Quarter", rows["quarter"].dt.to_period("Q").astype(str))
    quarters["Since"] = rows["compared_with"].dt.to_period("Q").astype(str).where(quarters["Change"].notna())
    quarters["Note"] = [
        ", ".join(flag.replace("_", " ") for flag in FLAGS if row[flag]) for row in rows.to_dict("records")
    ]
    return quarters.dropna(axis="columns", how="all")


def _indicators(quote: Quote) -> list[str]:
    readings = [
        f"{row.indicator} {_rounded(row.value)} {row.unit}".removesuffix(" unstated")
        + f" ({row.period:%b %Y})"
        for row in quote.indicators.itertuples()
    ]
    return [f"Latest indicators: {'; '.join(readings)}."] if readings else []


def _range(quote: Quote, units: float = 1) -> str:
    if pd.isna(quote.price["low"]):
        return "too few rows to give a range"
    return " to ".join(_rounded(units * quote.price[end]) for end in ("low", "high"))


def _rounded(amount: float) -> str:
    size = abs(amount)
    return f"{amount:,.0f}" if size >= 100 else f"{amount:,.2f}" if size >= 1 else f"{amount:.3g}"
