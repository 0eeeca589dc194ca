"""Prices of proposed dwellings and trades, in the columns that analysts get."""

from datetime import date

import pandas as pd
from sqlalchemy import Connection

from db.engine import execute
from modeling.markets.market import Market
from modeling.products.serving import Pricer

PRICE_TYPES = {
    "predicted": float,
    "low": float,
    "high": float,
    "out_of_range": "boolean",
    "support": "Int64",
    "support_age_days": "Int64",
    "note": "str",
}


def price_terms(
    pricer: Pricer, market: Market, terms: pd.DataFrame, problem: pd.Series, undated_on: date
) -> pd.DataFrame:
    """A row for every row of `terms`. One with a problem has no price, and the problem as its note."""
    days = pd.to_datetime(terms[market.date_field]).fillna(pd.Timestamp(undated_on))
    usable = terms.assign(**{market.date_field: days})[problem.isna()]
    prices = pricer.price(usable) if len(usable) else pd.DataFrame()
    prices = prices.reindex(index=terms.index, columns=list(PRICE_TYPES)).round({"support_age_days": 0})
    prices = prices.astype(PRICE_TYPES).assign(model_id=pricer.model_id, priced_on=days[usable.index].dt.date)
    prices["note"] = prices["note"].mask(problem.notna(), problem)
    prices["out_of_range"] = prices["out_of_range"].where(prices["predicted"].notna())
    if "quantity" in terms:
        prices["total"] = prices["predicted"] * terms["quantity"]
    return prices


def price_unit(connection: Connection) -> tuple[str, str]:
    """The currency and the unit of volume of the workspace's trades."""
    sql = "select currency, unit from core.trades order by retracted, trade_id desc limit 1"
    currency, unit = execute(connection, sql).one()
    return currency, unit


def as_published(prices: pd.DataFrame, terms: pd.DataFrame, unit: tuple[str, str] | None) -> pd.DataFrame:
    """The columns that `predict` adds: for a trade, which has a `unit`, or for a dwelling."""
    interval = {"predicted_low": prices["low"], "predicted_high": prices["high"]}
    if unit is None:
        columns = {
            "predicted_rent": prices["predicted"],
            "predicted_rent_per_sqft": prices["predicted"] / terms["sqft"],
            **interval,
            "listings_nearby": prices["support"],
        }
    else:
        columns = {
            "predicted_price": prices["predicted"],
            **interval,
            "predicted_price_per_committed_unit": prices["total"] / terms["committed_quantity"],
            "predicted_total": prices["total"],
            "price_unit": "{} per {}".format(*unit),
            "supporting_trades": prices["support"],
            "support_age_days": prices["support_age_days"],
        }
    common = prices[["out_of_range", "priced_on", "model_id"]].assign(prediction_note=prices["note"])
    return pd.DataFrame(columns).round(4).join(common)
