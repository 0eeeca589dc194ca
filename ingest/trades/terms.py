"""Unit, currency, price basis and money: each is stated, and never guessed or mixed."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection

from common.errors import PricegroveError
from common.markets.trade_terms import PresetTerms, TradeSettings
from common.remedies import Option
from db.engine import execute
from ingest.files.cells import keyword
from ingest.files.layout import Layout
from ingest.trades.units import BASES, CUBIC_METRES, read_basis, read_unit, unit_in_header

ADJUSTED = r"adjusted|^real|constant|(19|20)\d\d"
SCALED = r"thousand|million|billion|(?<![0-9])000|\$ ?[km]\b|\bkaf\b"
YEARLY = r"(?<!per )(?<!/)\b(annual|annually|yearly)\b|(per ?|/ ?|\ba )(year|yr|annum)\b|\bp\.?a\b"
PER_UNIT = r"per ?unit|unit ?price"
LEASE_HEADER = r"duration|(?<![a-z])lease|(?<![a-z])term(?![a-z])"
OTHER_VOLUMES = "gal|cubicf|cfs|inch|barrel|shares"
# Given a file's stated currency, such a function says why the preset does not serve the file.
Objection = Callable[[str | None], str | None]


def read_currency(text: str) -> str | None:
    return text.upper() if re.fullmatch("[A-Za-z]{3}", text) else None


def read_money(text: str) -> str | None:
    return text.lower() if re.fullmatch(r"nominal|(19|20)\d\d", text.lower()) else None


# Each term has the function that reads it, and the values that an error offers.
TERMS = {
    "unit": (read_unit, "|".join(CUBIC_METRES)),
    "currency": (read_currency, "a code, such as USD"),
    "money": (read_money, "nominal|YEAR, the year to which prices are adjusted for inflation"),
    "price_basis": (read_basis, "|".join(BASES)),
}


@dataclass
class TradeVocabulary:
    """The terms and spellings of the trades already stored, which later rows are brought into."""

    unit: str | None = None
    currency: str | None = None
    # For each attribute, the spelling of each value by its folded form.
    attributes: dict[str, dict[str, str]] = field(default_factory=dict)

    def spell(self, attribute: str, value: str) -> str:
        return self.attributes.setdefault(attribute, {}).setdefault(fold(value), value)


def fold(value: str) -> str:
    return " ".join(value.casefold().split()).rstrip(".")


def stored_vocabulary(connection: Connection, market: str) -> TradeVocabulary:
    sql = "select unit, currency from core.trades where market = :market and not retracted limit 1"
    terms = execute(connection, sql, market=market).first()
    vocabulary = TradeVocabulary(terms.unit, terms.currency) if terms else TradeVocabulary()
    values = execute(
        connection,
        """select distinct key, value
           from (select distinct attributes from core.trades where market = :market and not retracted) t,
                jsonb_each_text(attributes)
           order by key, value""",
        market=market,
    )
    for row in values:
        vocabulary.spell(row.key, row.value)
    return vocabulary


def says_yearly(header: str) -> bool:
    """`Annual price` and `$/AF/yr` name a yearly price. `Price per annual acre-foot` names a contract's."""
    return bool(re.search(YEARLY, re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", header).lower()))


def settle_terms(layout: Layout, settings: TradeSettings, objection: Objection) -> Layout:
    """Give the layout a constant for each term without a column: from --set, the file or the settings.

    The preset comes last, and serves only if there is no objection.
    """
    constants = dict(layout.constants)
    own = _terms_in_headers(layout)
    if not layout.has("region"):
        raise PricegroveError(
            "no column for region; give ",
            Option("map", "region=HEADER"),
            " or ",
            Option("set", "region=VALUE"),
        )
    likely = _likely_basis(layout) | own
    terms = {
        term: constants.get(term) or likely.get(term) or getattr(settings, term)
        for term in TERMS
        if term not in layout.columns
    }
    for term, stated in _with_preset(terms, settings.us_states, objection).items():
        read, choices = TERMS[term]
        value = read(str(stated))
        if value is None:
            raise PricegroveError(f"{term} cannot be {stated!r}; give {term}={choices}")
        if own.get(term, value) != value:
            raise PricegroveError(f"{term} is given as {value}, but the file's headers say {own[term]}")
        constants[term] = value
    price_header = layout.columns.get("price", "")
    is_total = constants.get("price_basis") in ("total", "yearly_total")
    if is_total and "price_basis" not in own and _is_unit_price(price_header):
        raise PricegroveError(
            f"column {price_header!r} is a price a unit, not a total; give ",
            Option("set", "price_basis=per_annual_unit"),
            ", per_committed_unit or yearly_per_unit",
        )
    from_settings = "money" not in layout.constants
    if from_settings and constants.get("money") == "nominal" and re.search(ADJUSTED, keyword(price_header)):
        raise PricegroveError(
            f"column {price_header!r} looks adjusted for inflation; give its base year with ",
            Option("set", "money=YEAR"),
        )
    return layout.model_copy(update={"constants": constants})


def _with_preset(terms: dict[str, Any], preset: PresetTerms, objection: Objection) -> dict[str, Any]:
    """Fill the unstated terms from the preset, and ask at once for all that are then still missing."""
    offered = {term: value for term, value in preset if value and term in terms and terms[term] is None}
    refusal = objection(terms.get("currency")) if offered else None
    terms = terms if refusal else terms | offered
    questions = [
        f"{term} is not stated; set trades.{term}, or give {Option('set', f'{term}=VALUE')}, "
        f"where VALUE is {TERMS[term][1]}"
        for term, value in terms.items()
        if value is None
    ]
    if questions:
        raise PricegroveError(". ".join([*questions, *filter(None, [refusal])]))
    return terms


def check_all_sales(headers: list[str], layout: Layout) -> None:
    """With no duration every trade is a sale, so a column of durations must not go unnoticed."""
    if any(map(layout.has, ("duration_years", "contract", "lease"))):
        return
    for header in headers:
        if header not in layout.columns.values() and re.search(LEASE_HEADER, header.lower()):
            raise PricegroveError(
                f"column {header!r} suggests leases; give ",
                Option("map", "duration_years=HEADER"),
                ", or ",
                Option("set", "contract=sale"),
                " if every trade is a sale",
            )


def _is_unit_price(header: str) -> bool:
    words = header.lower().replace("_", " ")
    return bool(re.search(PER_UNIT, words) or (re.search("per|/", words) and unit_in_header(header)))


def _terms_in_headers(layout: Layout) -> dict[str, str]:
    price = layout.columns.get("price", "")
    for header in (layout.columns.get("quantity", ""), price):
        foreign = re.search(OTHER_VOLUMES, keyword(header)) and not unit_in_header(header)
        if foreign or re.search(SCALED, header.lower()):
            raise PricegroveError(
                f"column {header!r} is not in plain money or {', '.join(CUBIC_METRES)}; convert it first"
            )
    units = {
        unit_in_header(layout.columns.get(name, "")) for name in ("quantity", "committed_quantity", "price")
    }
    named = [unit for unit in units if unit]
    terms = {"unit": named[0]} if named else {}
    if len(named) > 1:
        raise PricegroveError("the headers of quantity and price name different units; convert one of them")
    if currency := re.search(r"(?<![A-Z])(USD|AUD|CAD|NZD|EUR|GBP)(?![A-Z])", price.upper()):
        terms["currency"] = currency[1]
    if says_yearly(price):
        return terms
    if "total" in keyword(price):
        terms["price_basis"] = "total"
    elif re.search("percommitt?ed", keyword(price)):
        terms["price_basis"] = "per_committed_unit"
    elif "perannual" in keyword(price):
        terms["price_basis"] = "per_annual_unit"
    return terms


def _likely_basis(layout: Layout) -> dict[str, str]:
    """What the price's header suggests without stating it, so that an option may differ."""
    price = layout.columns.get("price", "")
    if not any(map(layout.has, ("duration_years", "contract", "lease"))):
        is_plain = re.search("per|/", price.lower()) and unit_in_header(price)
        return {"price_basis": "per_annual_unit"} if is_plain and not says_yearly(price) else {}
    # For a lease, a plain "per acre-foot" could mean one year's water or the whole contract's.
    if says_yearly(price) and _is_unit_price(price):
        return {"price_basis": "yearly_per_unit"}
    return {"price_basis": "yearly_total"} if says_yearly(price) and "total" in keyword(price) else {}
