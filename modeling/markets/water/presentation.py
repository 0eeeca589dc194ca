"""How the price of a trade is shown."""

from datetime import date
from textwrap import shorten
from typing import Any

import pandas as pd
from sqlalchemy import Connection

from db.engine import execute, to_json
from db.frames import read_frame
from modeling.markets.presentation import (
    LATEST_QUARTERS,
    Conditions,
    Presentation,
    Row,
    Table,
    price_range,
    rounded,
)

# The newest value of each series that was out by the day, unless the series has long since stopped.
INDICATORS = """
    select * from (
        select distinct on (indicator) indicator, period, value, unit
        from analytics.indicators_as_of(cast(:day as date) - 1)
        where region in (:region, 'ALL') and period > cast(:day as date) - 800
        order by indicator, period desc
    ) newest order by period desc, indicator limit 12"""


class WaterPresentation(Presentation):
    title = "Estimate of a water price"
    evidence_label = "Like trades"

    def total(self, predicted: pd.Series, terms: pd.DataFrame) -> pd.Series:
        return predicted * terms["quantity"]

    def prediction_columns(self, prices: pd.DataFrame, terms: pd.DataFrame) -> dict[str, Any]:
        return {
            "predicted_price": prices["predicted"],
            "predicted_low": prices["low"],
            "predicted_high": prices["high"],
            "predicted_price_per_committed_unit": prices["total"] / terms["committed_quantity"],
            "predicted_yearly_price": _yearly(prices["predicted"], terms["duration_years"]),
            "predicted_total": prices["total"],
            "price_unit": f"{self.units.currency} per {self.units.volume_unit}",
            "supporting_trades": prices["support"],
            "support_age_days": prices["support_age_days"],
        }

    def subject(self, terms: Row) -> str:
        volume, years = f"{terms['quantity']:,.10g} {self.units.volume_unit}", terms["duration_years"]
        contract = f"Sale of {volume}" if years is None else f"{years:g}-year lease of {volume} a year"
        direction = [terms["direction"].replace("_", " ")] if terms["direction"] else []
        attributes = [f"{name} {value}" for name, value in sorted(terms["attributes"].items())]
        return ", ".join([f"{contract} in {terms['region']}", *direction, *attributes])

    def headlines(self, terms: Row, price: Row) -> dict[str, str]:
        currency, unit = self.units.currency, self.units.volume_unit
        years = terms["duration_years"]
        span = "" if years is None else ", whole lease"
        yearly = (
            {} if years is None else {f"{currency} per {unit}, each year": price["predicted"] / max(years, 1)}
        )
        return {
            f"{currency} per annual {unit}{span}": rounded(price["predicted"]),
            "80% range": price_range(price),
            **{label: rounded(amount) for label, amount in yearly.items()},
            f"{currency} per committed {unit}": rounded(price["total"] / terms["committed_quantity"]),
            f"Contract total, {currency}": rounded(price["total"]),
            "80% range of the total": price_range(price, terms["quantity"]),
        }

    def comparables(self, connection: Connection, terms: Row, day: date) -> Table:
        sql = f"""select * from analytics.{self.market.name}_comparables_at(
                      :region, :quantity, :duration_years, :direction, :attributes, :day)"""
        rows = read_frame(connection, sql, **_parameters(terms), day=day)
        kinds = zip(rows["region"], rows["direction"].fillna(""), rows["attributes"], strict=True)
        rows["kind"] = [
            ", ".join(filter(None, [region, use.replace("_", " "), *more.values()]))
            for region, use, more in kinds
        ]
        rows["yearly"] = _yearly(rows["price"], rows["duration_years"])
        headers = {
            "traded_on": "Traded",
            "price": f"Price, {self.units.currency}",
            **({} if terms["duration_years"] is None else {"yearly": "Each year"}),
            "quantity": f"Quantity, {self.units.volume_unit}",
            "duration_years": "Years",
            "kind": "Kind",
        }
        return Table(
            rows, headers, {"price": ",.2f", "yearly": ",.2f", "quantity": ",g", "duration_years": ",g"}
        )

    def conditions(self, connection: Connection, terms: Row, day: date) -> Conditions:
        sql = f"""select * from analytics.{self.market.name}_index where region = :region
                  and duration_class = analytics.duration_class(:duration_years) {LATEST_QUARTERS}"""
        quarters = read_frame(connection, sql, **_parameters(terms), day=day)
        indicators = [
            f"{row.indicator} {rounded(row.value)} {row.unit}".removesuffix(" unstated")
            + f" ({row.period:%b %Y})"
            for row in read_frame(connection, INDICATORS, day=day, region=terms["region"]).itertuples()
        ]
        return Conditions(terms["region"], Table(quarters, {"trades": "Trades"}, {}), indicators)

    def error_groups(self, connection: Connection, proposal: pd.DataFrame) -> pd.Series:
        return self.market.segments(proposal).iloc[0]

    def scored_alike(self, connection: Connection, terms: Row, model_id: int) -> pd.DataFrame:
        sql = f"""
            select price, predicted_price as predicted, predicted_low as low, predicted_high as high,
                   1 as scale
            from analytics.{self.market.name}_predictions
            where split <> 'train' and model_id = :model_id and region = :region and attributes @> :attributes
              and analytics.duration_class(duration_years) = analytics.duration_class(:duration_years)
              and (direction = :direction or :direction is null)"""
        return read_frame(connection, sql, **_parameters(terms), model_id=model_id)

    def advice_on_decline(self, connection: Connection) -> str:
        """The terms that trades really have, since a decline is most often a term left out or misspelt."""
        known = execute(
            connection,
            f"""select key, string_agg(distinct value, ' | ')
                from analytics.{self.market.name}_quotes,
                     jsonb_build_object('region', region, 'direction', direction) fixed,
                     jsonb_each_text(attributes || fixed)
                where value is not null group by key order by key""",
        )
        return "the trades have " + ", ".join(f"{term}: {shorten(values, 150)}" for term, values in known)


def _yearly(prices: pd.Series, duration_years: pd.Series) -> pd.Series:
    """As analytics.yearly_price."""
    return prices / duration_years.astype(float).clip(lower=1)


def _parameters(terms: Row) -> Row:
    return terms | {"attributes": to_json(terms["attributes"])}
