"""How the rent or the sale price of a dwelling is shown."""

import json
from collections.abc import Callable
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from db.frames import read_frame
from features.areas import AreaFinder
from modeling.markets.dwellings.quarters import main_area
from modeling.markets.presentation import (
    LATEST_QUARTERS,
    Conditions,
    Presentation,
    Row,
    Table,
    price_range,
    rounded,
)

ATTRIBUTES_COMPARED = 3
WORDS_OF_KIND = {
    "rentals": {
        "title": "Estimate of asking rent",
        "price": "Monthly rent",
        "period": " per month",
        "date": "Posted",
        "observation": "listing",
        "counted": "dwellings",
    },
    "home-sales": {
        "title": "Estimate of a sale price",
        "price": "Sale price",
        "period": "",
        "date": "Sold",
        "observation": "sale",
        "counted": "sales",
    },
}


class DwellingPresentation(Presentation):
    evidence_label = "Dwellings nearby"

    @property
    def title(self) -> str:
        return self._words["title"]

    def total(self, predicted: pd.Series, terms: pd.DataFrame) -> pd.Series:
        return pd.Series(np.nan, predicted.index)

    def prediction_columns(self, prices: pd.DataFrame, terms: pd.DataFrame) -> dict[str, Any]:
        name, units = f"predicted_{self._price}", self.units
        per_sqft = prices["predicted"] / terms["sqft"].astype(float)
        columns = {
            name: prices["predicted"],
            f"{name}_per_{units.area_unit}": per_sqft * units.sqft_per_area_unit,
            f"{name}_per_sqft": per_sqft,
            "predicted_low": prices["low"],
            "predicted_high": prices["high"],
            "listings_nearby": prices["support"],
        }
        if units.currency:
            columns["price_unit"] = units.currency + self._words["period"]
        return columns | {"support_age_days": prices["support_age_days"]}

    def subject(self, terms: Row) -> str:
        area = self._floor_area(terms)
        size = (
            [f"{area:,.{0 if area >= 200 else 1}f}".removesuffix(".0") + f" {self.units.area_label}"]
            if area
            else []
        )
        counts = {"bedrooms": "bed", "bathrooms": "bath", "rooms": "rooms"}
        size += [f"{terms[name]:g} {word}" for name, word in counts.items() if terms[name] is not None]
        point = "" if terms["is_coarse"] else f" at {terms['lat']:.5f}, {terms['lon']:.5f}"
        place = ", ".join(filter(None, [terms["place"], terms["city"]]))
        ids = [f"{name} {terms[f'{name}_id']}" for name in ("building", "unit") if terms[f"{name}_id"]]
        further = ids + [
            f"{name.replace('_', ' ')}: {_in_words(value)}" for name, value in _attributes(terms).items()
        ]
        where = point + (f" in {place}" if place else "")
        return "; ".join([(", ".join(size) or "A dwelling") + where, *further])

    def headlines(self, terms: Row, price: Row) -> dict[str, str]:
        figures = {
            self._with_currency(self._words["price"]): rounded(price["predicted"]),
            "80% range": price_range(price),
        }
        if area := self._floor_area(terms):
            figures[self._with_currency(f"Per {self.units.area_label}")] = rounded(price["predicted"] / area)
        return figures

    def caveats(self, terms: Row, price: Row) -> list[str]:
        found = []
        if price["support"] == 0:
            found.append(
                f"No recent {self._words['observation']} is near, "
                f"so the {self._price} rests on similar places elsewhere."
            )
        if terms["sqft"] is None:
            found.append("No floor area was given, so the price is less certain.")
        if terms["is_coarse"]:
            found.append(f"It is placed only at the centre of {terms['place']}.")
        return found

    def comparables(self, connection: Connection, terms: Row, day: date) -> Table:
        sql = f"""select * from analytics.{self.market.name}_comparables_at(
                      :lat, :lon, :sqft, :bedrooms, :day, of_rooms => :rooms, of_attributes => :attributes,
                      of_building => :building_id, at_coarse => :is_coarse)"""
        rows = read_frame(connection, sql, **terms, day=day)
        headers = {
            "posted_on": self._words["date"],
            self._price: self._with_currency(self._price.capitalize()),
            "floor_area": f"Area, {self.units.area_label}",
            "bedrooms": "Bedrooms",
            "rooms": "Rooms",
            "place": "Place",
            "distance_km": "Km away",
        }
        # The attributes that were asked for show how alike the comparables are.
        for name in list(_attributes(terms))[:ATTRIBUTES_COMPARED]:
            column, label = f"attribute {name}", name.replace("_", " ").capitalize()
            rows[column] = [_in_words(own[name]) if name in own else None for own in rows["attributes"]]
            headers[column] = label
        formats = {
            self._price: ",.0f",
            "floor_area": ",.0f",
            "bedrooms": "g",
            "rooms": "g",
            "distance_km": ",.2f",
        }
        return Table(rows, headers, formats)

    def conditions(self, connection: Connection, terms: Row, day: date) -> Conditions:
        area = main_area(connection, self.market.settings, pd.DataFrame([terms]))
        sql = f"select * from analytics.{self.market.name}_index where area = :area {LATEST_QUARTERS}"
        quarters = read_frame(connection, sql, area=area, day=day)
        if quarters.empty or area.startswith("("):  # such as "(no county)"
            area, quarters = "The whole market", read_frame(connection, sql, area="(all)", day=day)
        counted, median = self._words["counted"], f"median_{self._price}"
        headers = {counted: counted.capitalize(), median: self._with_currency(f"Median {self._price}")}
        return Conditions(area, Table(quarters, headers, {median: ",.0f"}), indicators=[])

    def area_columns(self, connection: Connection) -> Callable[[pd.DataFrame], pd.DataFrame]:
        finder = AreaFinder(connection)
        return lambda terms: finder.locate(terms).add_prefix("in_")

    def error_groups(self, connection: Connection, proposal: pd.DataFrame) -> pd.Series:
        county = AreaFinder(connection).locate(proposal)["county"]
        return self.market.segments(proposal.assign(county=county)).iloc[0]

    @property
    def _words(self) -> dict[str, str]:
        return WORDS_OF_KIND[self.units.kind]

    @property
    def _price(self) -> str:
        return self.market.settings.price_name

    def _floor_area(self, terms: Row) -> float | None:
        return terms["sqft"] and terms["sqft"] / self.units.sqft_per_area_unit

    def _with_currency(self, label: str) -> str:
        return f"{label}, {self.units.currency}" if self.units.currency else label


def _attributes(terms: Row) -> dict[str, Any]:
    return json.loads(terms["attributes"])


def _in_words(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return ", ".join(value) if isinstance(value, list) else str(value)
