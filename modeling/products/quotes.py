"""One price with its reasons: comparables, the state of the market, and the model's past error."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import pandas as pd
from sqlalchemy import Connection, Engine

from common.errors import PricegroveError
from db.engine import execute
from features.geography import credits
from modeling.learning.metrics import MIN_GROUP_ROWS, error_figures
from modeling.markets.families import presentation_of
from modeling.markets.market import Market
from modeling.markets.presentation import Conditions, Presentation, Row, Table
from modeling.products.prices import DECLINED, Proposals, price_terms
from modeling.products.serving import Pricer, champion_pricer

ERROR_METRICS = ["rows", "mdape", "median_bias", "coverage"]


@dataclass(frozen=True)
class Quote:
    title: str
    subject: str
    headlines: dict[str, str]
    caveats: list[str]
    support: str  # a sentence on the model and the evidence behind the price
    comparables: Table
    conditions: Conditions
    errors: pd.DataFrame  # `group` and ERROR_METRICS, the most specific first
    credits: list[str] | None  # None if the model uses no geography


def make_quote(engine: Engine, market: Market, asked: Proposals, pricer: Pricer | None = None) -> Quote:
    """For the one row that is asked. Raises, with the reason, if it gets no price."""
    pricer = pricer or champion_pricer(engine, market)
    with engine.connect() as connection:
        presentation = presentation_of(connection, market)
    price = _first_row(price_terms(pricer, presentation, asked, date.today()))
    with engine.connect() as connection:
        if price["predicted"] is None:
            advice = (
                presentation.advice_on_decline(connection) if price["note"].startswith(DECLINED) else None
            )
            reasons = filter(None, [price["note"].removeprefix(DECLINED), advice])
            raise PricegroveError(f"no quote: {'; '.join(reasons)}")
        return _explain(connection, presentation, asked.terms, price)


def _explain(connection: Connection, presentation: Presentation, terms: pd.DataFrame, price: Row) -> Quote:
    stated, day = _first_row(terms), price["priced_on"]
    sql = "select * from analytics.models where model_id = :id"
    model = execute(connection, sql, id=price["model_id"]).one()
    caveats = [f"{price['note'][0].upper()}{price['note'][1:]}."] if price["note"] else []
    if price["out_of_range"]:
        caveats.append("These terms lie outside what the model was trained on.")
    return Quote(
        presentation.title,
        presentation.subject(stated),
        presentation.headlines(stated, price),
        caveats + presentation.caveats(stated, price),
        _support(presentation.evidence_label, price, model),
        presentation.comparables(connection, stated, day),
        presentation.conditions(connection, stated, day),
        _past_errors(connection, presentation, terms.assign(observed_on=pd.Timestamp(day)), model.model_id),
        credits(connection, model.geography_version) if model.geography_version else None,
    )


def _first_row(frame: pd.DataFrame) -> Row:
    return frame.astype(object).where(frame.notna(), None).to_dict("records")[0]


def _support(label: str, price: Row, model: Any) -> str:
    days = price["support_age_days"] if price["support"] else None
    age = "" if days is None else f", at a median age of {days:,} day{'' if days == 1 else 's'}"
    return (
        f"Priced for {price['priced_on']} by model {model.model_id} ({model.estimator.replace('_', ' ')}, "
        f"trained through {model.trained_through}). {label} behind it: {price['support']:,}{age}."
    )


def _past_errors(
    connection: Connection, presentation: Presentation, terms: pd.DataFrame, model_id: int
) -> pd.DataFrame:
    """On the hold-out, for this kind of row and overall; and on what arrived after the model."""
    market = presentation.market
    errors, groups = [], {}
    alike = presentation.scored_alike(connection, _first_row(terms), model_id)
    if len(alike) >= MIN_GROUP_ROWS:  # its own kind says more than each of its terms alone
        errors.append({"group": f"{market.observations.capitalize()} of this kind", **error_figures(alike)})
    else:
        labels = presentation.error_groups(connection, market.proposals(terms)).dropna()
        groups = {
            f"{name}={label}": f"{name.replace('_', ' ').capitalize()}: {label}"
            for name, label in labels.items()
        }
    holdout = execute(
        connection, "select holdout_kind from analytics.models where model_id = :id", id=model_id
    )
    where = (
        ", at whole locations of one export and not in a later period"
        if holdout.scalar() == "locations"
        else ""
    )
    groups["all"] = f"All held-out {market.entities}{where}"
    sql = """select segment, json_object_agg(metric, value) from analytics.model_metrics
             where model_id = :id and split = 'holdout' group by segment"""
    figures: dict[str, dict[str, float]] = dict(execute(connection, sql, id=model_id).all())
    everything = figures.get("all")  # a group that holds all the rows would only repeat it
    errors += [
        {"group": name, **figures[segment]}
        for segment, name in groups.items()
        if segment in figures and (segment == "all" or figures[segment] != everything)
    ]
    live = execute(
        connection,
        """select observations as rows, mdape, median_bias, coverage from analytics.live_errors
           where market = :market and model_id = :id and observations >= :least""",
        market=market.name,
        id=model_id,
        least=MIN_GROUP_ROWS,
    )
    errors += [{"group": "All that arrived since", **since} for since in live.mappings()]
    return pd.DataFrame(errors).reindex(columns=["group", *ERROR_METRICS])
