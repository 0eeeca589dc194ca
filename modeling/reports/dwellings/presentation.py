"""How the rent or the sale price of a dwelling is shown."""

import json
from collections.abc import Callable
from datetime import date
from typing import Any

import pandas as pd
from sqlalchemy import Connection

from common.home_types import is_home_type
from common.words import capitalized, counted, plain, spelt_out
from db.frames import read_frame
from features.geography.accessibility import Geography
from features.geography.areas import AreaFinder
from modeling.learning.market import THIN_SUPPORT
from modeling.markets.dwellings.quarters import main_area
from modeling.markets.dwellings.reference import DATE, LOCATION, SIZE, factor_of
from modeling.markets.reference import EFFECT_PREFIX
from modeling.reports.dwellings import comparables as compared
from modeling.reports.dwellings import words
from modeling.reports.dwellings.card import card_subject
from modeling.reports.dwellings.ratios import DwellingRatios
from modeling.reports.dwellings.surroundings import homes_around, streets_around, within_reach
from modeling.reports.places.names import county_name
from modeling.reports.presentation import (
    LATEST_QUARTERS,
    RANGE,
    Conditions,
    Presentation,
    QuoteTable,
    Row,
    Surroundings,
)
from modeling.reports.words import dates_as_known, day_words


class DwellingPresentation(Presentation):
    noun = "home"
    group_words = staticmethod(words.group_words)
    card_subject = staticmethod(card_subject)
    ratio_family = DwellingRatios

    @property
    def title(self) -> str:
        return self._words["title"]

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
        point = "" if terms["is_coarse"] else f" at {terms['lat']:.5f}, {terms['lon']:.5f}"
        place = ", ".join(filter(None, [terms["place"], terms["city"]]))
        ids = [f"{name} {terms[f'{name}_id']}" for name in ("building", "unit") if terms[f"{name}_id"]]
        further = ids + [
            f"{spelt_out(name)}: {words.value_words(value)}" for name, value in _attributes(terms).items()
        ]
        where = point + (f" in {place}" if place else "")
        return "; ".join([capitalized(self._size(terms) or "a home") + where, *further])

    def price_label(self, terms: Row) -> str:
        return capitalized(self._words["price"])

    def headlines(self, terms: Row, price: Row) -> dict[str, str]:
        figures = {self.price_label(terms): self.money(price["predicted"]), RANGE: self.price_range(price)}
        if area := self._floor_area(terms):
            figures[f"Per {self.units.area_label}"] = self.money(price["predicted"], 1 / area)
        return figures

    def definitions(self, connection: Connection, terms: Row, price: Row) -> list[str]:
        unnamed = f"Amounts are in the same currency as the {self._words['observation']}s."
        return [] if self.units.currency else [unnamed]

    def evidence_words(self, support: int) -> str:
        where = "nearby, of which the nearest and most alike count most" if support else "in similar places"
        return f"{self._words['observation']}s {where}"

    def base_words(self, reference: Row) -> str:
        stated = f"{size}, nothing else stated" if (size := self._size(reference)) else "nothing stated"
        day = day_words(reference["observed_on"])
        return f"a typical home ({stated}) in a place of middling price, on {day}"

    def factor_labels(self, terms: Row, day: date) -> dict[str, str]:
        attributes = {
            factor_of(name): f"{plain(name)}: {words.value_words(value)}"
            for name, value in _attributes(terms).items()
        }
        return {
            SIZE: f"Size: {self._size(terms) or 'not stated'}",
            **attributes,
            LOCATION: "Location" + (", and this home's own past prices" if terms["unit_id"] else ""),
            DATE: f"Date: {day_words(day)}",
        }

    def caveats(self, terms: Row, price: Row) -> list[str]:
        found = []
        if price["support"] == 0:
            found.append(
                f"No recent {self._words['observation']} is near, "
                f"so the {self._price} rests on similar places elsewhere."
            )
        elif price["support"] < THIN_SUPPORT:
            found.append(f"It has recent prices from only {counted(price['support'], 'home')} nearby.")
        learnt = [name.removeprefix(EFFECT_PREFIX) for name in price if name.startswith(EFFECT_PREFIX)]
        if not any(map(is_home_type, _attributes(terms))) and (types := list(filter(is_home_type, learnt))):
            found.append(f"No {spelt_out(types[0])} was given, so the price is less certain.")
        if terms["sqft"] is None:
            found.append("No floor area was given, so the price is less certain.")
        if terms["is_coarse"]:
            found.append(f"It is placed only at the centre of {terms['place']}.")
        return found

    def comparables(self, connection: Connection, terms: Row, day: date, schema: str) -> QuoteTable:
        sql = f"""select c.*, l.date_precision from {schema}.{self.market.name}_comparables_at(
                      :lat, :lon, :sqft, :bedrooms, :day, of_rooms => :rooms, of_attributes => :attributes,
                      of_building => :building_id, at_coarse => :is_coarse) c
                  join core.listings l using (listing_id) order by rank"""
        rows = read_frame(connection, sql, **terms, day=day)
        rows["price"] = rows[self._price]
        rows["date"] = dates_as_known(rows["posted_on"], rows["date_precision"])
        types = compared.types_compared(_attributes(terms), rows)
        stated = rows.astype(object).where(rows.notna(), None).to_dict("records")
        rows["home"] = [self._home(row, types) for row in stated]
        rows["differences"] = [compared.differences(_attributes(terms), own) for own in rows["attributes"]]
        headers = {
            "price": self.units.with_currency(self._price.capitalize()),
            "date": self._words["date"],
            "distance_km": "Km away",
            "place": "Place",
            "home": "Home",
        }
        return QuoteTable(rows, headers, {"price": ",.0f", "distance_km": ",.2f"})

    def comparables_remarks(self, terms: Row, comparables: pd.DataFrame) -> list[str]:
        return compared.remarks(_attributes(terms), comparables)

    def surroundings(
        self,
        geography: Geography | None,
        located: pd.Series,
        peers: pd.DataFrame,
        comparables: pd.DataFrame,
        history: pd.DataFrame,
    ) -> Surroundings:
        reach = within_reach(geography, located, peers) if geography else None
        exact = comparables[~comparables["is_coarse"].astype(bool)]
        others = exact[["lat", "lon"]].assign(label=exact["rank"].astype(str))
        point, remark = (
            (located["lat"], located["lon"]),
            compared.not_drawn(located["is_coarse"], comparables),
        )
        if located["is_coarse"] or (others.empty and geography is None):
            return Surroundings(reach, point, bool(located["is_coarse"]), None, remark)
        points = pd.DataFrame([point, *others[["lat", "lon"]].to_numpy()], columns=["lat", "lon"])
        if geography:
            return Surroundings(
                reach, point, False, others, remark, streets=streets_around(geography, points)
            )
        return Surroundings(reach, point, False, others, remark, homes=homes_around(history, points))

    def conditions(self, connection: Connection, terms: Row, day: date) -> Conditions:
        area = main_area(connection, self.market.settings, pd.DataFrame([terms]))
        sql = f"select * from analytics.{self.market.name}_index where area = :area {LATEST_QUARTERS}"
        quarters = read_frame(connection, sql, area=area, day=day)
        if quarters.empty or area.startswith("("):  # such as "(no county)"
            area, quarters = "the whole market", read_frame(connection, sql, area="(all)", day=day)
        elif quarters["area_level"].iloc[0] == "county":
            area = county_name(area)
        count, median = self._words["counted"], f"median_{self._price}"
        headers = {count: self._words["count"], median: self.units.with_currency(f"Median {self._price}")}
        return Conditions(area, QuoteTable(quarters, headers, {median: ",.0f"}))

    def area_columns(self, connection: Connection) -> Callable[[pd.DataFrame], pd.DataFrame]:
        finder = AreaFinder(connection)
        return lambda terms: finder.locate(terms).add_prefix("in_")

    def error_groups(self, connection: Connection, row: pd.DataFrame) -> pd.Series:
        county = AreaFinder(connection).locate(row)["county"]
        return self.market.segments(row.assign(county=county)).iloc[0]

    @property
    def _words(self) -> dict[str, str]:
        return words.WORDS_OF_KIND[self.units.kind]

    @property
    def _price(self) -> str:
        return self.market.settings.price_name

    def _floor_area(self, terms: Row) -> float | None:
        return terms["sqft"] and terms["sqft"] / self.units.sqft_per_area_unit

    def _home(self, row: Row, types: list[str]) -> str | None:
        parts = [words.value_words(row["attributes"][name]) for name in types if name in row["attributes"]]
        return capitalized(", ".join(filter(None, [*parts, self._size(row)]))) or None

    def _size(self, terms: Row) -> str:
        parts = words.rooms_words(terms)
        if area := self._floor_area(terms):
            parts.append(
                f"{area:,.{0 if area >= 200 else 1}f}".removesuffix(".0") + f" {self.units.area_label}"
            )
        return ", ".join(parts)


def _attributes(terms: Row) -> dict[str, Any]:
    return json.loads(terms["attributes"])
