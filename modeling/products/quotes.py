"""One price with its reasons: factors, comparables, the state of the market, and the model's past error."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from math import log

import pandas as pd
from sqlalchemy import Connection, Engine

from common.confidence import meaning
from common.errors import PricegroveError
from common.words import capitalized, counted, first_few
from db.engine import execute
from features.geography.versions import credits, load_geography, load_version
from modeling.learning.future_dates import MONTHS_AHEAD, FutureDates, too_far_note
from modeling.markets.market import Market
from modeling.markets.reference import BASE_PRICE, EFFECT_PREFIX
from modeling.markets.response import Response
from modeling.products.past_errors import past_errors
from modeling.products.prices import DECLINED, ParsedRows, price_terms
from modeling.products.serving import Pricer, champion_pricer
from modeling.products.snapshots import comparables_source
from modeling.reports.families import presentation_of
from modeling.reports.presentation import Conditions, Presentation, QuoteTable, Row, Surroundings
from modeling.reports.words import day_words, significant

DIFFERENCES_NAMED = 3
MIN_FOR_ONE_SIDE = 3  # So many comparables on one side of the price are worth a warning.
FORECAST_DAYS = 30  # A quote mentions the outlook if its date is further than this past the data.
RANGE_MEANS = (
    "The range is set so that 8 in 10 real prices fall inside it, with 1 in 10 above and 1 in 10 below."
)


@dataclass(frozen=True)
class Factors:
    price_label: str
    base_words: str
    base_price: float
    effects: list[tuple[str, float]]  # label and factor


@dataclass(frozen=True)
class WhatIf:
    assumptions: list[str]
    headlines: dict[str, str]  # under the quote's own labels; empty if there is no estimate
    findings: list[str]


@dataclass(frozen=True)
class Quote:
    title: str
    subject: str
    opening: str | None  # This comes first, if the price is not for the date that was asked.
    noun: str
    priced_on: date
    headlines: dict[str, str]
    caveats: list[str]
    definitions: list[str]
    support: str  # sentences on the model and the evidence behind the price
    factors: Factors
    what_if: WhatIf | None
    comparables: QuoteTable  # its rows have the `adjusted` price too
    comparables_remarks: list[str]
    surroundings: Surroundings | None
    conditions: Conditions
    date_precision: str  # of the market's latest rows: day, month or year
    errors: pd.DataFrame  # as `past_errors` gives them, the most specific first
    credits: list[str] | None  # None if the model uses no geography


def make_quote(
    engine: Engine,
    market: Market,
    asked: ParsedRows,
    pricer: Pricer | None = None,
    undated_on: date | None = None,
    assumed: Mapping[str, float] | None = None,
    snapshot: str | None = None,
    currency: str | None = None,
) -> Quote:
    """For the one row that is asked. Raises, with the reason, if it gets no price.

    `snapshot` names the one that the pricer comes from. `currency` is shown if the market names none.
    """
    if problem := next(iter(asked.problem.dropna()), None):
        raise PricegroveError(f"no quote: {problem}")
    pricer, terms = pricer or champion_pricer(engine, market), _first_row(asked.terms)
    day = pd.Timestamp(terms[market.date_field] or undated_on or date.today()).date()
    subject = asked.terms.assign(**{market.date_field: pd.Timestamp(day)})
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        presentation = presentation_of(connection, market)
        units = replace(presentation.units, currency=presentation.units.currency or currency)
        presentation = replace(presentation, units=units)
        # These come first, as they reach furthest back: the pricer then loads its evidence once.
        with comparables_source(connection, presentation.units, snapshot) as (schema, view):
            comparables = presentation.comparables(connection, terms, day, schema)
            found = comparables.rows
            found["adjusted"] = _adjusted(connection, market, view, pricer, subject, found)
        response = pricer.response(assumed or {})
        price = _first_row(price_terms(pricer, presentation, asked, day, True, response))
        if price["predicted"] is None:
            raise PricegroveError(f"no quote: {price['note'].removeprefix(DECLINED)}")
        opening = None
        if price["priced_on"] != day:
            opening, price = _opening(price["priced_on"], day), _without_note_on_date(price, day)
            subject = subject.assign(**{market.date_field: pd.Timestamp(price["priced_on"])})
            day = price["priced_on"] + timedelta(days=1)  # The market is described as that day left it.
        model = execute(
            connection, "select * from analytics.models where model_id = :id", id=pricer.model_id
        ).one()
        version, located = model.geography_version, pricer.located(subject)
        geography = load_geography(connection, load_version(connection, version)) if version else None
        precision = _date_precision(connection, market, model.trained_through)
        return Quote(
            presentation.title,
            presentation.subject(terms),
            opening,
            presentation.noun,
            price["priced_on"],
            _headlines(presentation, terms, price),
            _caveats(price, snapshot) + presentation.caveats(terms, price),
            _definitions(connection, presentation, terms, price),
            _support(presentation, price, day_words(model.trained_through, precision))
            + _forecast(pricer.load(day).future, price["priced_on"]),
            _factors(presentation, _first_row(pricer.reference.row), terms, price),
            _what_if(presentation, response, located, terms, price) if response else None,
            _with_differences(comparables, price),
            _one_sided(found["adjusted"], price) + presentation.comparables_remarks(terms, found),
            presentation.surroundings(
                geography, located.iloc[0], pricer.reference.peers, found, pricer.load(day).evidence.history
            ),
            presentation.conditions(connection, terms, day),
            precision,
            past_errors(
                connection, presentation, terms, subject.assign(observed_on=pd.Timestamp(day)), pricer.model
            ),
            credits(connection, version) if version else None,
        )


def _first_row(frame: pd.DataFrame) -> Row:
    return frame.astype(object).where(frame.notna(), None).to_dict("records")[0]


def _opening(last_day: date, asked: date) -> str:
    return (
        f"This is the price of {day_words(last_day)}, the data's last day. It is not carried on to "
        f"{day_words(asked)}, since no outlook reaches over {MONTHS_AHEAD} months past the data."
    )


def _without_note_on_date(price: Row, asked: date) -> Row:
    note = price["note"].removeprefix(too_far_note(price["priced_on"], asked))
    return price | {"note": note.removeprefix("; ")}


def _headlines(presentation: Presentation, terms: Row, price: Row) -> dict[str, str]:
    return presentation.headlines(terms, price) | {"Confidence (A to D)": price["confidence"]}


def _definitions(connection: Connection, presentation: Presentation, terms: Row, price: Row) -> list[str]:
    grade = f"Confidence {price['confidence']} means that {meaning(price['confidence'])}."
    own = presentation.definitions(connection, terms, price)
    return [RANGE_MEANS] * (price["low"] is not None) + [grade, *own]


def _adjusted(
    connection: Connection,
    market: Market,
    view: str,
    pricer: Pricer,
    subject: pd.DataFrame,
    comparables: pd.DataFrame,
) -> pd.Series:
    if comparables.empty:
        return comparables["price"]
    ids, key = comparables[market.settings.key], market.settings.key
    rows = market.read_rows(connection, view, f"{key} = any(:ids)", ids=ids.tolist())
    return ids.map(pd.Series(pricer.adjusted_prices(subject, rows), rows["observation_id"]))


def _with_differences(comparables: QuoteTable, price: Row) -> QuoteTable:
    """Add a column that names what differs, starting with what moves this price most."""

    def in_words(differences: dict[str, str]) -> str | None:
        factors = sorted(differences, key=lambda name: -abs(log(price.get(EFFECT_PREFIX + name, 1))))
        return capitalized(first_few([differences[name] for name in factors], DIFFERENCES_NAMED)) or None

    rows = comparables.rows.assign(differs=list(map(in_words, comparables.rows["differences"])))
    return replace(comparables, rows=rows, headers=comparables.headers | {"differs": "How it differs"})


def _one_sided(adjusted: pd.Series, price: Row) -> list[str]:
    """Warn if every adjusted comparable, as it is written, lies on the same side of the price."""
    written = adjusted.dropna().map(significant)
    gaps = written / significant(price["predicted"]) - 1
    if len(gaps) < MIN_FOR_ONE_SIDE or not ((gaps > 0).all() or (gaps < 0).all()):
        return []
    side, miss = ("above", "low") if gaps.iloc[0] > 0 else ("below", "high")
    by = f"{abs(gaps.median()):.{0 if abs(gaps.median()) >= 0.02 else 1}%}"
    return [
        f"All {len(gaps)} comparables lie {side} the estimate once they are adjusted, typically by {by}. "
        f"The estimate draws on more prices than these, but it may be on the {miss} side."
    ]


def _date_precision(connection: Connection, market: Market, day: date) -> str:
    """The finest among the market's rows of that date."""
    sql = f"""select min(date_precision) from core.{market.observations}
              where market = :market and {market.date_field} = :day and not retracted"""
    return execute(connection, sql, market=market.name, day=day).scalar() or "day"


def _caveats(price: Row, snapshot: str | None) -> list[str]:
    caveats = [f"{capitalized(price['note'])}."] if price["note"] else []
    if snapshot:
        caveats.append(
            f"The price, its factors and its comparables are those of snapshot {snapshot}. The market's "
            "figures and past errors are read from today's records."
        )
    return caveats


def _support(presentation: Presentation, price: Row, trained_through: str) -> str:
    days = price["support_age_days"] if price["support"] else None
    age = "" if days is None else f" They are typically {counted(days, 'day')} older than that date."
    return (
        f"Priced for {day_words(price['priced_on'])} by model {price['model_id']} "
        f"(trained on prices up to {trained_through}). "
        f"It rests on {presentation.evidence_words(price['support'])}.{age}"
    )


def _forecast(future: FutureDates, priced_on: date) -> str:
    """Say that a date well past the data rests on a forecast."""
    if (last_day := future.last_day.date()) >= priced_on - timedelta(days=FORECAST_DAYS):
        return ""
    return (
        f" The data end on {day_words(last_day)}. From there on the price follows the market's outlook, "
        "which is a forecast, and the range is widened for its error."
    )


def _factors(presentation: Presentation, reference: Row, terms: Row, price: Row) -> Factors:
    labels = presentation.factor_labels(terms, price["priced_on"])
    return Factors(
        presentation.units.with_currency(presentation.price_label(terms)),
        presentation.base_words(reference),
        price[BASE_PRICE],
        # An attribute that the model has not learnt has no factor.
        [(label, price.get(EFFECT_PREFIX + factor, 1.0)) for factor, label in labels.items()],
    )


def _what_if(
    presentation: Presentation, response: Response, located: pd.DataFrame, terms: Row, price: Row
) -> WhatIf:
    findings = [f"{capitalized(price['what_if_note'])}."] if price["what_if_note"] else []
    if price["what_if_price"] is None:
        return WhatIf(response.assumptions(located), {}, findings)
    change, low, high = (price[f"what_if_change{end}"] for end in ("", "_low", "_high"))
    size = f"The price changes by {change:+.1%}. " if change else ""
    findings.append(
        f"{size}With 95% confidence the change lies between {low:+.1%} and {high:+.1%}, judging by "
        f"{response.basis(located)}."
    )
    if change:
        findings.append("That is how prices have gone with such conditions, and no proof of cause.")
    supposed = {
        "predicted": price["what_if_price"],
        "low": price["what_if_low"],
        "high": price["what_if_high"],
        "confidence": price["what_if_confidence"],
    }
    return WhatIf(response.assumptions(located), _headlines(presentation, terms, price | supposed), findings)
