"""A quote as a few lines for the terminal, and as one printable page for a client."""

import pandas as pd
from markupsafe import Markup

from modeling.markets.presentation import Table
from modeling.products.quotes import Quote
from modeling.reports.page import cell, facts, geography_credits, heading, note, paragraph, render_page, table

FLAGS = ("unfinished", "small_sample", "few_days", "poorly_matched", "awaiting_refresh")
ERROR_HEADERS = {
    "group": "Group",
    "rows": "Scored",
    "mdape": "Median error",
    "median_bias": "Median bias",
    "coverage": "Inside the range",
}
ERROR_FORMATS = {"rows": ",.0f", "mdape": ".1%", "median_bias": "+.1%", "coverage": ".1%"}


def quote_lines(quote: Quote, simulated: bool) -> list[str]:
    lines = ["Simulated data: this is no real price."] * simulated + [quote.subject]
    lines += [f"  {label}: {figure}" for label, figure in quote.headlines.items()]
    lines += [*quote.caveats, quote.support]
    rows, formats = _shown(_comparables(quote))
    if len(rows):
        texts = {name: [cell(value, spec) for value in rows[name]] for name, spec in formats.items()}
        lines += ["", "Comparables:", *rows.assign(**texts).to_string(index=False, na_rep="").split("\n")]
    return lines


def quote_page(quote: Quote, simulated: bool) -> str:
    conditions, errors = quote.conditions, Table(quote.errors, ERROR_HEADERS, ERROR_FORMATS)
    indicators = [f"Latest indicators: {'; '.join(conditions.indicators)}."] if conditions.indicators else []
    blocks = [
        facts(quote.headlines),
        *map(note, quote.caveats),
        paragraph(quote.support),
        *_section("Comparables", _comparables(quote), "The most similar ones known before that date."),
        *_section(
            "Current conditions", _quarters(quote), f"{conditions.place}, with the index adjusted for mix."
        ),
        *map(paragraph, indicators),
        *_section("Past error", errors, "On prices that the model was not trained on."),
    ]
    credits = [] if quote.credits is None else geography_credits(quote.credits)
    return render_page(quote.title, blocks, simulated=simulated, subtitle=quote.subject, credits=credits)


def _section(title: str, content: Table, caption: str) -> list[Markup]:
    rows, formats = _shown(content)
    return [heading(title), table(rows, caption, formats) if len(rows) else paragraph("None on record.")]


def _shown(content: Table) -> tuple[pd.DataFrame, dict[str, str]]:
    """The columns that have a value, and their formats, both under their headers."""
    rows = content.rows[list(content.headers)].dropna(axis="columns", how="all")
    formats = {content.headers[name]: spec for name, spec in content.formats.items() if name in rows}
    return rows.rename(columns=content.headers), formats


def _comparables(quote: Quote) -> Table:
    own = quote.comparables
    headers = own.headers | {"source_file": "Source", "source_row": "Row"}
    return Table(own.rows, headers, own.formats | {"source_row": ".0f"})


def _quarters(quote: Quote) -> Table:
    own = quote.conditions.quarters
    rows = own.rows.assign(
        quarter=own.rows["quarter"].dt.to_period("Q").astype(str),
        since=own.rows["compared_with"]
        .dt.to_period("Q")
        .astype(str)
        .where(own.rows["mix_adjusted_change"].notna()),
        note=[
            ", ".join(flag.replace("_", " ") for flag in FLAGS if row[flag]) or None
            for row in own.rows.to_dict("records")
        ],
    )
    changes = {"index_value": "Index", "mix_adjusted_change": "Change", "since": "Since", "note": "Note"}
    formats = own.formats | {"index_value": ".1f", "mix_adjusted_change": "+.1%"}
    return Table(rows, {"quarter": "Quarter"} | own.headers | changes, formats)
