"""A quote as a few lines for the terminal, and as one printable page for a client."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from markupsafe import Markup
from tabulate import tabulate

from modeling.products.quotes import Factors, Quote
from modeling.reports.page import (
    bullets,
    cell,
    facts,
    geography_credits,
    heading,
    note,
    paragraph,
    render_page,
    table,
)
from modeling.reports.presentation import QuoteTable
from modeling.reports.words import day_words, estimate, period_words, significant

if TYPE_CHECKING:
    from modeling.reports.places.atlas import Atlas

FLAGS = {
    "unfinished": "not complete",
    "small_sample": "few prices",
    "few_days": "only a few days covered",
    "poorly_matched": "hard to compare",
    "awaiting_refresh": "being updated",
    "in_doubt_because": "in doubt",
}
ERROR_HEADERS = {
    "group": "Tested on",
    "period": "Their dates",
    "rows": "Prices checked",
    "mdape": "Typical error",
    "median_bias": "Typical bias",
    "coverage": "Inside the range",
}
ERROR_FORMATS = {"rows": ",.0f", "mdape": ".1%", "median_bias": "+.1%", "coverage": ".0%"}
ERROR_CAPTION = (
    "Against real prices that the model was not trained on. Half of its estimates missed by less than the "
    "typical error. A bias above zero means that it tended to be high."
)
WIDE_CHANGE = 0.1  # A quarter's change is given with its 95% interval if that is wider than this.
UNTESTED_DAYS = 90  # A quote says so if its date is further than this beyond the last test.


def quote_lines(quote: Quote, simulated: bool) -> list[str]:
    lines = ["Simulated data: this is no real price."] * simulated
    lines += filter(None, [quote.opening, quote.subject])
    lines += [f"  {label}: {figure}" for label, figure in quote.headlines.items()]
    lines += [*quote.caveats, *quote.definitions, quote.support]
    if what_if := quote.what_if:
        lines += ["", "What if:", *(f"  {assumption}" for assumption in what_if.assumptions)]
        lines += [*_text_table(_side_by_side(quote)), *what_if.findings]
    lines += ["", "Why this price:", _base_sentence(quote.factors), *_text_table(_steps(quote.factors))]
    if len(quote.comparables.rows):
        lines += ["", "Comparables:", *_text_table(_comparables(quote)), _adjusted_sentence(quote)]
        lines += quote.comparables_remarks
    if quote.surroundings and quote.surroundings.within_reach:
        lines += ["", *_text_table(quote.surroundings.within_reach)]
    return lines


def quote_page(quote: Quote, simulated: bool, region: str = "") -> str:
    """`region` ends the title, as in "in the Seattle area", unless the home's own place can be named."""
    from modeling.reports.places.atlas import Atlas  # The terminal's lines do not need its libraries.

    atlas = Atlas(simulated)
    conditions, figures = quote.conditions, list(quote.headlines.items())
    width = 2 if len(figures) == 4 else 3
    index = f"For {conditions.of}. Index and change compare like with like, so the mix does not move them."
    blocks = [
        *([note(quote.opening)] if quote.opening else []),
        *(facts(dict(figures[start : start + width])) for start in range(0, len(figures), width)),
        *map(note, quote.caveats),
        paragraph(" ".join(quote.definitions)),
        paragraph(quote.support),
        *_what_if(quote),
        heading("Why this price"),
        paragraph(_base_sentence(quote.factors)),
        *_table(
            _steps(quote.factors),
            "Each factor compares with the base. Apart from rounding, they multiply to the estimate.",
        ),
        heading("Comparables"),
        *(
            _table(_comparables(quote), f"The most similar {quote.noun}s known by that date.")
            or [paragraph("None on record.")]
        ),
        *([paragraph(_adjusted_sentence(quote))] if len(quote.comparables.rows) else []),
        *([note(" ".join(quote.comparables_remarks))] if quote.comparables_remarks else []),
        *_surroundings(quote, atlas),
        *_section(
            "The market",
            *_table(_quarters(quote), index),
            *_table(conditions.indicators, "Conditions in the region, as known on that date."),
        ),
        *_accuracy(quote),
    ]
    credits = [] if quote.credits is None else geography_credits(quote.credits)
    around = quote.surroundings
    where = atlas.describe(*around.point) if around and not around.is_centre else None
    title = f"{quote.title}, {where}" if where else f"{quote.title} {region}".strip()
    return render_page(
        title, blocks, simulated=simulated, subtitle=quote.subject, credits=credits + atlas.credits
    )


def _section(title: str, *blocks: Markup) -> list[Markup]:
    return [heading(title), *blocks] if blocks else []


def _table(content: QuoteTable | None, caption: str) -> list[Markup]:
    if content is None or content.rows.empty:
        return []
    return [table(content.rows, caption, content.formats, headers=_shown(content))]


def _text_table(content: QuoteTable) -> list[str]:
    if content.rows.empty:
        return []
    headers, formats = _shown(content), content.formats
    cells = [
        [" ".join(cell(row[name], formats.get(name, "")).split()) for name in headers]
        for row in content.rows.to_dict("records")
    ]
    sides = ["right" if name in formats else "left" for name in headers]
    text = tabulate(cells, list(headers.values()), disable_numparse=True, colalign=sides)
    return [f"  {line}" for line in text.split("\n")]


def _shown(content: QuoteTable) -> dict[str, str]:
    """Return the headers of the columns that have any value."""
    return {name: header for name, header in content.headers.items() if content.rows[name].notna().any()}


def _base_sentence(factors: Factors) -> str:
    return f"The base price is the model's estimate for {factors.base_words}."


def _steps(factors: Factors) -> QuoteTable:
    """From the base to the price."""
    labels, effects = zip(*factors.effects, strict=True)
    running = pd.Series(factors.base_price * np.cumprod([1, *effects])).map(significant)
    written = np.round([np.nan, *effects], 3)
    rows = {"step": ["Base price", *labels], "effect": written - 1, "factor": written, "price": running}
    headers = {"step": "Step", "effect": "Effect", "factor": "Factor", "price": factors.price_label}
    formats = {"effect": "+.1%", "factor": ".3f", "price": _money_format(running)}
    return QuoteTable(pd.DataFrame(rows), headers, formats)


def _money_format(amounts: pd.Series) -> str:
    return ",.0f" if amounts.min() >= 100 else ",.2f" if amounts.min() >= 1 else ".3g"


def _comparables(quote: Quote) -> QuoteTable:
    own = quote.comparables
    numbers = own.rows["source_row"].map(lambda row: f", row {row:.0f}", na_action="ignore")
    rows = own.rows.assign(
        source=own.rows["source_file"].astype("str") + numbers.astype("str").fillna(""),
        adjusted=own.rows["adjusted"].astype(float).map(significant),
    )
    names = list(own.headers)
    prices = {name: own.headers[name] for name in names[: names.index("price") + 1]}
    headers = {"rank": "No.", **prices, "adjusted": "Adjusted price", **own.headers}
    formats = own.formats | {"rank": ".0f", "adjusted": _money_format(rows["adjusted"])}
    return QuoteTable(rows, headers | {"source": "Source"}, formats)


def _adjusted_sentence(quote: Quote) -> str:
    adjusted = quote.comparables.rows["adjusted"].dropna()
    middle = f" Their median is {estimate(adjusted.median())}." if len(adjusted) > 1 else ""
    return (
        f"Each adjusted price allows for what the model makes of the differences from this {quote.noun}, "
        f"listed here or not, and for the market's move since.{middle}"
    )


def _surroundings(quote: Quote, atlas: "Atlas") -> list[Markup]:
    from modeling.reports import maps  # This loads Matplotlib, which the terminal's lines do not need.

    if (around := quote.surroundings) is None:
        return []
    blocks = []
    if around.others is not None:
        caption = "North is up. The numbers are those of the comparables."
        blocks.append(
            maps.point_map(around.point, around.others, caption, around.streets, around.homes, atlas)
        )
    elif where := atlas.describe(*around.point):
        subject = "The star is the centre of the home's postcode or neighbourhood, which"
        caption = f"{subject if around.is_centre else 'The home'} is {where}."
        blocks.append(maps.locator_map(around.point, atlas, caption))
    if around.remark:
        blocks.append(paragraph(around.remark))
    caption = "Counted along the streets, and compared with a sample of the market's recent homes."
    return _section("Location", *blocks, *_table(around.within_reach, caption))


def _accuracy(quote: Quote) -> list[Markup]:
    errors, precision = quote.errors, quote.date_precision
    if errors.empty:
        return []
    spans = zip(errors["first_on"], errors["last_on"], strict=True)
    rows = errors.assign(period=[period_words(first, last, precision) for first, last in spans])
    blocks = _table(QuoteTable(rows, ERROR_HEADERS, ERROR_FORMATS), ERROR_CAPTION)
    last = errors["last_on"].max()
    if (quote.priced_on - last).days > UNTESTED_DAYS + 365 * (precision == "year"):
        blocks.append(
            paragraph(
                f"It was last tested on prices of {day_words(last, precision)}. An estimate for "
                f"{day_words(quote.priced_on)} may miss by more."
            )
        )
    return _section("How accurate it has been", *blocks)


def _what_if(quote: Quote) -> list[Markup]:
    if (what_if := quote.what_if) is None:
        return []
    figures = _table(
        _side_by_side(quote), "The ranges on the right include the doubt about how prices respond."
    )
    return _section("What if", bullets(what_if.assumptions), *figures, note(" ".join(what_if.findings)))


def _side_by_side(quote: Quote) -> QuoteTable:
    supposed = quote.what_if.headlines if quote.what_if else {}
    headers = {"figure": "Figure", "real": "As things are", "supposed": "Under these conditions"}
    rows = [(label, quote.headlines[label], figure) for label, figure in supposed.items()]
    return QuoteTable(pd.DataFrame(rows, columns=list(headers)), headers, {})


def _caution(quarter: dict) -> str | None:
    cautions = [words for flag, words in FLAGS.items() if quarter[flag]]
    low, high = quarter["change_low"], quarter["change_high"]
    if high - low > WIDE_CHANGE:
        cautions.append(f"the change could be {low:+z.0%} to {high:+z.0%}")
    return ", ".join(cautions) or None


def _quarters(quote: Quote) -> QuoteTable:
    own = quote.conditions.quarters
    # Rows that are known only by their year are all filed under its first quarter.
    by_year = quote.date_precision == "year" and (own.rows["quarter"].dt.month == 1).all()
    period, written = ("Year", "%Y") if by_year else ("Quarter", "Q%q %Y")
    since = own.rows["compared_with"].where(own.rows["mix_adjusted_change"].notna())
    rows = own.rows.assign(
        quarter=own.rows["quarter"].dt.to_period("Q").dt.strftime(written),
        since=since.dt.to_period("Q").dt.strftime(written),
        note=list(map(_caution, own.rows.fillna({"in_doubt_because": ""}).to_dict("records"))),
    )
    changes = {"index_value": "Index", "mix_adjusted_change": "Change", "since": "Since", "note": "Caution"}
    formats = own.formats | {"index_value": ".1f", "mix_adjusted_change": "+.1%"}
    return QuoteTable(rows, {"quarter": period} | own.headers | changes, formats)
