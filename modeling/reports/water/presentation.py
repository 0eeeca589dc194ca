"""How the price of a trade is shown."""

import json
from datetime import date
from typing import Any

import pandas as pd
from sqlalchemy import Connection

from common.words import capitalized, counted, spelt_out
from db.engine import execute, to_json
from db.frames import read_frame
from features.indicators.joins import OWN_SOURCE, SEVERE_DROUGHT
from features.indicators.names import indicator_name
from modeling.markets.water.reference import CONDITIONS, KIND, TERM, VOLUME
from modeling.reports.presentation import LATEST_QUARTERS, RANGE, Conditions, Presentation, QuoteTable, Row
from modeling.reports.water import words
from modeling.reports.water.card import card_subject
from modeling.reports.water.ratios import WaterRatios
from modeling.reports.water.region import region_name
from modeling.reports.words import dates_as_known, day_words, significant

LIKE_PARCEL_RATIO = 3  # A parcel is of like size from a third of the volume to three times it.
INDICATORS_SHOWN = ["pdsi", SEVERE_DROUGHT, "swe", "precip", "mean_temp"]  # and the operator's own
# The newest value of each series that was out by the day, unless the series has long since stopped.
INDICATORS = """
    with known as (
        select * from analytics.indicators_as_of(cast(:day as date) - 1)
        where region in (upper(:region), 'ALL') and (source = :own or indicator = any(:shown))
    ), newest as (
        select distinct on (indicator) * from known where period > cast(:day as date) - 800
        order by indicator, period desc
    )
    select indicator, period, value, unit, frequency,
           (select avg(k.value) from known k
            where (k.source, k.indicator, k.region) = (n.source, n.indicator, n.region)
              and extract(month from k.period) = extract(month from n.period) and k.period < n.period - 300
            having count(distinct extract(year from k.period)) >= 5) as usual
    from newest n order by array_position(:shown, indicator), indicator limit 10"""


class WaterPresentation(Presentation):
    title = "Estimate of a water price"
    noun = "trade"
    group_words = staticmethod(words.group_words)
    card_subject = staticmethod(card_subject)
    ratio_family = WaterRatios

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
        volume, years = self._volume(terms["quantity"]), terms["duration_years"]
        contract = f"Sale of {volume}" if years is None else f"{years:g}-year lease of {volume}"
        return f"{contract} a year in {self._kind(terms)}"

    def price_label(self, terms: Row) -> str:
        return f"Price per {self._unit}" + (", whole lease" if (terms["duration_years"] or 0) > 1 else "")

    def headlines(self, terms: Row, price: Row) -> dict[str, str]:
        figures = {self.price_label(terms): self.money(price["predicted"]), RANGE: self.price_range(price)}
        if (years := terms["duration_years"] or 0) > 1:
            figures[f"Price per {self._unit}, each year"] = self.money(price["predicted"], 1 / years)
        return figures | {
            "Contract total": self.money(price["predicted"], terms["quantity"]),
            "Likely range of the total": self.price_range(price, terms["quantity"]),
        }

    def definitions(self, connection: Connection, terms: Row, price: Row) -> list[str]:
        """The price per committed unit serves only to compare contracts of different lengths."""
        sql = """select exists (select from core.accepted_trades where market = :market
                                and duration_years is distinct from cast(:years as double precision))"""
        committed, years = terms["committed_quantity"], terms["duration_years"]
        if committed == terms["quantity"]:
            return []
        if not execute(connection, sql, market=self.market.name, years=years).scalar():
            return []
        return [
            f"To compare it with contracts of other lengths, add up the water of all years, counting later "
            f"ones less. That gives {self._volume(significant(committed))} committed, at "
            f"{self.money(price['total'] / committed)} each."
        ]

    def evidence_words(self, support: int) -> str:
        return f"the latest {counted(support, 'like trade')}"

    def base_words(self, reference: Row) -> str:
        trade = self.subject(reference | {"attributes": json.loads(reference["attributes"])})
        day = day_words(reference["observed_on"])
        return f"the commonest recent trade ({trade[0].lower()}{trade[1:]}), on {day}"

    def factor_labels(self, terms: Row, day: date) -> dict[str, str]:
        years = terms["duration_years"]
        return {
            TERM: f"Term: {'permanent sale' if years is None else f'{years:g}-year lease'}",
            KIND: f"Kind: {self._kind(terms)}",
            VOLUME: f"Volume: {self._volume(terms['quantity'])} a year",
            CONDITIONS: f"Market conditions on {day_words(day)}",
        }

    def comparables(self, connection: Connection, terms: Row, day: date, schema: str) -> QuoteTable:
        sql = f"""select c.*, t.date_precision from {schema}.{self.market.name}_comparables_at(
                      :region, :quantity, :duration_years, :direction, :attributes, :day) c
                  join core.trades t using (trade_id) order by rank"""
        rows = read_frame(connection, sql, **_parameters(terms), day=day)
        rows["date"] = dates_as_known(rows["traded_on"], rows["date_precision"])
        own = self._terms_of_kind(terms)
        rows["differences"] = [
            {
                name: f"{name} {other.get(name, 'not stated')}"
                for name in own | other
                if own.get(name) != other.get(name)
            }
            for other in map(self._terms_of_kind, rows.fillna({"direction": ""}).to_dict("records"))
        ]
        rows["yearly"] = _yearly(rows["price"], rows["duration_years"])
        price = f"{self.units.currency} per {self._unit}"
        headers = {
            **({"yearly": f"{price}, each year"} if (terms["duration_years"] or 0) > 1 else {}),
            "price": f"{price}, whole lease" if (terms["duration_years"] or 0) > 1 else price,
            "date": "Traded",
            "quantity": f"{capitalized(self._units)} a year",
            "duration_years": "Years",
        }
        money = ",.0f" if (rows["price"] >= 100).all() else ",.2f"
        return QuoteTable(
            rows, headers, {"price": money, "yearly": ",.2f", "quantity": ",.10g", "duration_years": ",g"}
        )

    def comparables_remarks(self, terms: Row, comparables: pd.DataFrame) -> list[str]:
        own, count = self._terms_of_kind(terms), len(comparables)
        unlike = sum(bool(own.keys() & found.keys()) for found in comparables["differences"])
        return [f"{unlike} of the {count} comparables are of another region or kind."] * bool(unlike)

    def conditions(self, connection: Connection, terms: Row, day: date) -> Conditions:
        sql = "select analytics.duration_class(:duration_years)"
        term = execute(connection, sql, duration_years=terms["duration_years"]).scalar_one()
        sql = f"""select * from analytics.{self.market.name}_index
                  where region = :region and duration_class = :term {LATEST_QUARTERS}"""
        quarters = read_frame(connection, sql, region=terms["region"], term=term, day=day)
        return Conditions(
            f"{words.DURATION_WORDS[term]} in {region_name(terms['region'], self.units)}",
            QuoteTable(quarters, {"trades": "Trades"}, {}),
            _indicators(connection, terms["region"], day),
        )

    def scored_alike(self, connection: Connection, terms: Row, model_id: int) -> dict[str, pd.DataFrame]:
        sql = f"""
            select price, predicted_price as predicted, predicted_low as low, predicted_high as high,
                   1 as scale, traded_on as observed_on, quantity
            from analytics.{self.market.name}_predictions
            where split <> 'train' and model_id = :model_id and region = :region and attributes @> :attributes
              and analytics.duration_class(duration_years) = analytics.duration_class(:duration_years)
              and (direction = :direction or :direction is null)"""
        alike = read_frame(connection, sql, **_parameters(terms), model_id=model_id)
        least, most = (significant(terms["quantity"] * LIKE_PARCEL_RATIO**power, 2) for power in (-1, 1))
        parcels = alike[alike["quantity"].between(least, most)]
        by_size = {f"Trades of this kind, of {least:,.10g} to {self._volume(most)}": parcels}
        return (by_size if len(parcels) < len(alike) else {}) | {"Trades of this kind": alike}

    @property
    def _unit(self) -> str:
        return str(self.units.volume_unit).replace("m3", "m³")

    @property
    def _units(self) -> str:
        return self._unit.replace("foot", "feet")

    def _volume(self, quantity: float) -> str:
        return f"{quantity:,.10g} {self._unit if quantity == 1 else self._units}"

    def _kind(self, terms: Row) -> str:
        direction = [words.direction_words(terms["direction"])] if terms["direction"] else []
        attributes = [f"{spelt_out(name)} {value}" for name, value in sorted(terms["attributes"].items())]
        return ", ".join([region_name(terms["region"], self.units), *direction, *attributes])

    def _terms_of_kind(self, terms: Row) -> dict[str, str]:
        direction = {"direction": words.direction_words(terms["direction"])} if terms["direction"] else {}
        attributes = {spelt_out(name): value for name, value in terms["attributes"].items()}
        return {"region": region_name(terms["region"], self.units), **direction, **attributes}


def _indicators(connection: Connection, region: str, day: date) -> QuoteTable:
    found = read_frame(connection, INDICATORS, day=day, region=region, own=OWN_SOURCE, shown=INDICATORS_SHOWN)
    precisions = found["frequency"].map({"day": "day", "week": "day", "year": "year"}).fillna("month")
    units = (
        found["unit"].mask(found["unit"] == "unstated").mask(found["indicator"] == "pdsi", "below 0 is dry")
    )
    rows = found.assign(
        name=found["indicator"].map(indicator_name),
        unit=units,
        period=dates_as_known(found["period"], precisions),
    )
    for name in ("value", "usual"):
        rows[name] = rows[name].astype(float).map(significant)
    headers = {
        "name": "Indicator",
        "period": "For",
        "value": "Latest",
        "usual": "Usual at that time of year",
        "unit": "Unit",
    }
    return QuoteTable(rows, headers, dict.fromkeys(["value", "usual"], ",.10g"))


def _yearly(prices: pd.Series, duration_years: pd.Series) -> pd.Series:
    """As analytics.yearly_price."""
    return prices / duration_years.astype(float).clip(lower=1)


def _parameters(terms: Row) -> Row:
    return terms | {"attributes": to_json(terms["attributes"])}
