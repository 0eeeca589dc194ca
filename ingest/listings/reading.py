"""How one table of listings is read for a market: its fields, its attributes and its units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import pandas as pd
from sqlalchemy import Connection

from common.errors import PricegroveError
from common.fields import Field
from common.file_profiles import FileProfile, RowRule
from common.listing_fields import AREA_UNITS, FIELDS_OF_KIND, PERIODS, TERM_FIELDS
from common.markets.dwellings import Dwellings, HomeSales
from common.read_options import ReadOptions
from common.remedies import Option
from db.engine import execute
from ingest.batches.set_aside import Recall, first_of, left_out, with_conditions
from ingest.files.cells import json_object, keyword
from ingest.files.coordinates import read_coordinates
from ingest.files.headers import contradicts, field_keywords, match_headers, no_column, no_such_term
from ingest.files.layout import Layout, with_faults
from ingest.files.profiles import shipped_profiles
from ingest.files.table import Table, open_table
from ingest.listings import doubts
from ingest.listings.asking_prices import (
    columns_of_offers,
    has_prices_paid,
    is_on_offer,
    refuse_nightly_prices,
    without_statuses_of_records,
)
from ingest.listings.attribute_columns import (
    ATTRIBUTE_OPTION,
    attribute_named,
    describe_attributes,
    find_attributes,
    judge_columns,
    known_attributes,
)
from ingest.listings.attribute_values import as_json, read_attributes, with_nested_columns
from ingest.listings.parsing import parse_listings
from ingest.listings.places import has_places, place_rows
from ingest.listings.row_rules import find_rules, marked_rows
from ingest.listings.rules import is_token_price, market_limits
from ingest.listings.units import area_unit_in_header
from ingest.listings.vocabulary import ListingVocabulary, is_code, respelt, still_ignored, stored_vocabulary
from ingest.settings import FileLimits

SAMPLE_ROWS = 5_000
BESIDE_DEGREES = 0.3
PARCEL = "parcel|parid|apn|^pin|bbl|lot"  # This is found in the headers of parcels' ids.
OF_PRICES_ONLY = ("rent_period", "currency", "offer")
CHOICES = {
    "area_unit": (AREA_UNITS, "sqft or m2"),
    "rent_period": (PERIODS, "week, fortnight, month or year"),
}


class ListingProfile(FileProfile):
    kind: str | None = None  # of market, if it is not for every kind
    rows: tuple[RowRule, ...] = ()
    attributes: tuple[str, ...] = ()  # These columns are kept as if `--attribute` named them.
    signed_contracts: bool = False  # Each row is a dwelling of its own.


@dataclass(frozen=True)
class ListingReader:
    """Unless `priced`, the rows are proposals: they need no price or date, and add no attribute."""

    connection: Connection
    declaration: Dwellings
    known: ListingVocabulary
    priced: bool = True

    @classmethod
    def of(cls, connection: Connection, declaration: Dwellings, priced: bool = True) -> "ListingReader":
        return cls(connection, declaration, stored_vocabulary(connection, declaration), priced)

    @property
    def fields(self) -> list[Field]:
        fields = FIELDS_OF_KIND[self.declaration.kind]
        if self.priced:
            return list(fields)
        return [
            replace(field, required=False) if field.kind == "date" else field
            for field in fields
            if field.role != "source" and field.column != "price" and field.name not in OF_PRICES_ONLY
        ]

    def open(
        self, path: Path, options: ReadOptions, limits: FileLimits, recall: Recall | None = None
    ) -> Table:
        of_fields, of_attributes = self._split(options)
        shipped = shipped_profiles(__package__, ListingProfile)
        profiles = {name: p for name, p in shipped.items() if p.kind in (None, self.declaration.kind)}
        table = open_table(path, self._guessable(options), of_fields, limits, profiles)
        if ignored := still_ignored(self.connection, self.declaration.name, table.headers, options):
            options = options.model_copy(update={"ignore": [*options.ignore, *ignored]})
            return self.open(path, options, limits, recall)
        table = with_conditions(table, recall)
        layout, first = table.layout, next(table.chunks())
        profile = profiles.get(layout.profile or "")
        rules = find_rules(table.headers, layout, profile.rows if profile else (), self.declaration.kind)
        implied = {"contracts": "signed"} if profile and profile.signed_contracts else {}
        layout = layout.model_copy(update={"row_rules": rules, "implied": implied})
        if self.priced and isinstance(self.declaration, HomeSales):
            layout = without_statuses_of_records(first, layout)
            if is_on_offer(first, layout):
                if own := columns_of_offers(first, layout, self.fields, of_fields):
                    options = options.model_copy(update={"columns": options.columns | own})
                    return self.open(path, options, limits, lambda _: layout.where)
                layout = self._of_asking_prices(layout)
        if self.priced:
            refuse_nightly_prices(table.headers, layout, self.declaration.price_name)
            first = _kept(first, first_of([*left_out(first, layout), *marked_rows(first, layout)]).index)
        if profile:
            of_attributes = self._with_attributes_of(profile, of_attributes, table.headers)
        sample = first.iloc[:: 1 + len(first) // SAMPLE_ROWS]  # spread out, since files are often sorted
        return replace(table, layout=self._settle(sample, layout, options, of_attributes, strict=True))

    def _with_attributes_of(
        self, profile: ListingProfile, options: ReadOptions, headers: list[str]
    ) -> ReadOptions:
        """Add those of the profile's attributes that the market has neither got nor been told to ignore."""
        settled = (*options.ignore, *self.known.ignored, *(a.header for a in self.known.attributes.values()))
        present = set(map(keyword, headers)) - set(map(keyword, settled))
        further = [given for given in profile.attributes if keyword(given.partition(":")[0]) in present]
        return options.model_copy(update={"attributes": [*options.attributes, *further]})

    def _of_asking_prices(self, layout: Layout) -> Layout:
        """A market may consist of asking prices, but they do not join one of prices that were paid."""
        is_unwanted = has_prices_paid(self.connection, self.declaration.name)
        rules = [rule for rule in layout.row_rules if rule.means != "not sold"]
        implied = layout.implied | {"prices": "unwanted" if is_unwanted else "asked"}
        return layout.model_copy(update={"row_rules": rules, "implied": implied})

    def layout_of(self, raw: pd.DataFrame) -> Layout:
        """For a frame that a program has made. No unit is doubted, as no option could settle it."""
        fields = [replace(field, required=False) for field in self._guessable(ReadOptions())]
        layout = Layout(columns=match_headers(list(raw.columns), fields, ReadOptions(), raw))
        return self._settle(raw, layout, ReadOptions(), ReadOptions(), strict=False)

    def parse(self, raw: pd.DataFrame, layout: Layout) -> pd.DataFrame:
        rows = parse_listings(raw, layout, self.fields)
        objects = layout.text(raw, "attributes").dropna()
        broken = objects[objects.isin([text for text in objects.unique() if json_object(text) is None])]
        rows["fault"] = with_faults(rows["fault"], {"unreadable attributes": rows.index.isin(broken.index)})
        rows["city"] = respelt(rows["city"], self.known.cities)
        attributes = read_attributes(self.with_nested(raw, layout), layout, self.known.attributes)
        rows["attributes"] = as_json(attributes, rows.index)
        return place_rows(self.connection, self.declaration.name, rows, raw, layout)

    def with_nested(self, raw: pd.DataFrame, layout: Layout) -> pd.DataFrame:
        known = known_attributes(self.known.attributes, usual=self.priced)
        return with_nested_columns(raw, layout, cache(lambda key: attribute_named(key, known) or key))

    def _guessable(self, options: ReadOptions) -> list[Field]:
        """A column `area` that is an attribute, such as a district, is not also taken for the floor area."""
        chosen = {keyword(header.rpartition(":")[0] or header) for header in options.attributes}
        chosen |= {
            keyword(attribute.header)
            for attribute in self.known.attributes.values()
            if not attribute.by_default
        }
        return [
            replace(
                f,
                spellings=", ".join(
                    h for h in f.headers if area_unit_in_header(h) or keyword(h) not in chosen
                ),
            )
            if f.name == "sqft"
            else f
            for f in self.fields
        ]

    def _split(self, options: ReadOptions) -> tuple[ReadOptions, ReadOptions]:
        """The options about fields, and those about attributes, each under its own name."""
        attributes = known_attributes(self.known.attributes, usual=self.priced)
        names = {spelling: field.name for field in self.fields for spelling in (field.column, field.name)}
        names["date"] = "posted_on"
        of_fields: dict[str, dict[str, str]] = {"columns": {}, "constants": {}}
        of_attributes: dict[str, dict[str, str]] = {"columns": {}, "constants": {}}
        for option in of_fields:
            for given, value in getattr(options, option).items():
                if given in names:
                    of_fields[option][names[given]] = value
                elif attribute := attribute_named(given, attributes):
                    of_attributes[option][attribute] = value
                else:
                    terms = [field.name for field in (*self.fields, *attributes)]
                    more = ("; ", ATTRIBUTE_OPTION, " keeps any other column") if self.priced else ()
                    raise PricegroveError(no_such_term("field", given, terms), *more)
        if header := of_fields["columns"].pop("floor_area", None):
            of_fields["columns"].setdefault("sqft", header)
        for name, (units, choices) in CHOICES.items():
            if keyword(of_fields["constants"].get(name, next(iter(units)))) not in units:
                raise PricegroveError(f"{name} cannot be {options.constants[name]!r}; give {choices}")
        return options.model_copy(update=of_fields), options.model_copy(update=of_attributes)

    def _settle(
        self,
        sample: pd.DataFrame,
        layout: Layout,
        options: ReadOptions,
        of_attributes: ReadOptions,
        strict: bool,
    ) -> Layout:
        headers = list(sample.columns)
        layout = _without_misleading(layout, sample, options)
        if strict:
            self._check_stand_ins(layout, headers)
        implied = doubts.settle_area_unit(sample, layout, self.known, strict)
        implied["floor_area_unit"] = self.known.area_unit or "sqft"
        implied["attribute_area_unit"] = self.known.area_unit or implied.get("usual_area_unit", "sqft")
        if self.priced:
            is_beside = partial(self._is_beside_listings, sample, layout)
            implied |= doubts.settle_currency(sample, layout, self.declaration, self.known, strict, is_beside)
        layout = layout.model_copy(update={"implied": layout.implied | implied})
        notes = [layout.describe(), *_contradictions(sample, layout, self.fields)]

        sample = self.with_nested(sample, layout)
        kept, ignored = self.known.attributes, self.known.ignored if self.priced else ()
        found = find_attributes(sample, layout, of_attributes, kept, self.priced, ignored)
        skipped = {*ignored, *map(keyword, options.ignore)}
        absent = [name for name in kept if name not in found and keyword(kept[name].header) not in skipped]
        if strict and absent:
            notes.append(f"no column for these attributes of the market: {', '.join(absent)}")
        if not self.priced:
            notes += [f"attributes: {describe_attributes(found)}"] if found else []
            return layout.model_copy(update={"attribute_columns": found, "notes": notes})
        rows = parse_listings(sample, layout, self.fields)
        if strict:
            limits = market_limits(self.declaration, implied["currency"])
            if isinstance(self.declaration, HomeSales):
                rows = _kept(rows, rows.index[is_token_price(rows["price"], limits["price"][0])])
                sample = sample.loc[rows.index]
            doubts.check_coordinates(rows, layout)
            doubts.check_unused_units(
                sample, layout.model_copy(update={"attribute_columns": found}), self.declaration
            )
            doubts.check_prices(rows, layout, self.declaration, limits)
            notes += doubts.on_limits(rows, self.declaration, limits)
        fit, on_columns = judge_columns(sample, rows, layout, found, kept if strict else None, ignored)
        notes += [*on_columns, *self._on_units(implied)]
        return layout.model_copy(update={"attribute_columns": fit, "notes": notes})

    def _check_stand_ins(self, layout: Layout, headers: Sequence[str]) -> None:
        if self.priced and not any(map(layout.has, ("posted_on", "year", "known_on"))):
            raise no_column(["posted_on"], headers)
        if layout.has("coordinates") or (layout.has("lat") and layout.has("lon")):
            return
        if layout.has("lat") or layout.has("lon"):
            raise no_column(["lon" if layout.has("lat") else "lat"], headers)
        # A known register's rows wait in quarantine for their places.
        if not (layout.profile and self.priced) and not has_places(self.connection, self.declaration.name):
            by = layout.columns.get("place") or layout.columns.get("postcode") or "place"
            raise PricegroveError(
                f"no column for lat, lon; to place the rows by {by!r}, first load its names and centres "
                "with `import places FILE`, or else name the columns with ",
                Option("map", "lat=HEADER"),
                " ",
                Option("map", "lon=HEADER"),
            )

    def _is_beside_listings(self, sample: pd.DataFrame, layout: Layout) -> bool:
        """Whether most of a few of the rows lie near listings that the market has."""
        points = pd.DataFrame(read_coordinates(sample, layout, [])).dropna()
        points = points.iloc[:: 1 + len(points) // 5]
        sql = f"""select exists (
                      select from core.listings where market = :name and not retracted
                         and greatest(abs(lat - :lat), abs(lon - :lon)) < {BESIDE_DEGREES})"""
        asked = points.to_dict("records")
        near = sum(
            bool(execute(self.connection, sql, name=self.declaration.name, **p).scalar()) for p in asked
        )
        return near > len(asked) / 2

    def _on_units(self, implied: dict[str, str]) -> list[str]:
        settled = []
        if "new_currency" in implied:
            settled.append(f"its currency is {implied['currency']}")
        if not self.known.area_unit and "usual_area_unit" in implied:
            settled.append(f"it shows floor areas in {doubts.UNIT_WORDS[implied['usual_area_unit']]}")
        notes = (
            [f"settled for the market {self.declaration.name}: {' and '.join(settled)}"] if settled else []
        )
        if not self.known.has_listings and not is_code(implied["currency"]):
            notes.append(
                f"no currency is named; to show one, set currency under [{self.declaration.section}]"
            )
        return notes


def remarks_on_rows(rows: pd.DataFrame, layout: Layout) -> list[str]:
    """On the valid rows of a whole file."""
    empty = [f.name for f in TERM_FIELDS if f.name in layout.columns and rows[f.column].isna().all()]
    remarks = [f"column {layout.columns[name]!r} has no values" for name in empty]
    # Most attributes show in the first rows, which spares a search of all.
    searched = (rows["attributes"].head(1000), rows["attributes"])
    remarks += [
        f"column {column.header!r} has no usable values, so no row has the attribute {name}"
        for name, column in layout.attribute_columns.items()
        if column.header and not any(part.str.contains(f'"{name}": ', regex=False).any() for part in searched)
    ]
    for name, unless in (("sqft", "sqft"), ("bedrooms", "rooms")):
        if not layout.has(name) and not layout.has(unless):
            option = Option("map", f"{name}=HEADER")
            remarks.append(f"no column for {name}; if the file has one, name it with {option}")
    if 0 < (unsized := rows["sqft"].isna().sum()) < len(rows):
        remarks.append(f"valid rows with no floor area: {unsized:,}")
    if coarse := rows["is_coarse"].sum():
        remarks.append(f"valid rows placed at the centre of their neighbourhood or postcode: {coarse:,}")
    return remarks


def _kept(rows: pd.DataFrame, set_aside: pd.Index) -> pd.DataFrame:
    """A file's units and columns are judged by the rows that may load, if it has any."""
    return rows.drop(index=set_aside) if len(set_aside) < len(rows) else rows


def _without_misleading(layout: Layout, sample: pd.DataFrame, options: ReadOptions) -> Layout:
    """Drop the guesses that are right only beside another column."""
    misleading = set()
    if not (layout.has("year") and layout.has("month")) and "year" not in (
        *options.columns,
        *options.constants,
    ):
        misleading |= {"year", "month", "day"}  # a year alone may be the building's
    has_halves = (layout.numbers(layout.text(sample, "bathrooms")) % 1 > 0).any()
    if has_halves or "total" in keyword(layout.columns.get("bathrooms", "total")):
        misleading.add("half_baths")
    # Only beside a column that is plainly square feet is `floor_area` the same area in another unit.
    if "floor_area" in options.constants:
        misleading.add("sqft")
    elif keyword(layout.columns.get("sqft", "")) != "sqft" or "sqft" in options.columns:
        misleading.add("floor_area")
    if layout.columns.get("id") == "_id" and layout.text(sample, "id").str.isdigit().all():
        misleading.add("id")  # Open data portals number the rows of each export afresh.
    if not re.search(PARCEL, keyword(layout.columns.get("unit_id", "parcel"))):
        misleading.add("door")  # Any other id of a home already names the flat.
    misleading -= options.columns.keys()
    return layout.model_copy(
        update={"columns": {n: h for n, h in layout.columns.items() if n not in misleading}}
    )


def _contradictions(sample: pd.DataFrame, layout: Layout, fields: Sequence[Field]) -> list[str]:
    return [
        f"column {header!r} is not taken for {field.name}, as its values do not fit"
        for field in fields
        if field.role != "notation"
        and not layout.has(field.name)
        and not any(map(layout.has, field.stand_ins))
        for header in layout.unused(list(sample.columns))
        if keyword(header) in field_keywords(field) and contradicts(sample[header], field)
    ]
