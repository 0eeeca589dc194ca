"""The fields of a listing, and the ways in which sites and spreadsheets write them."""

import re

import pandas as pd

from common.errors import PricegroveError
from ingest.batches.rows import known_on, read_ids
from ingest.files.cells import keyword, map_distinct
from ingest.files.headers import Field
from ingest.files.layout import Layout, faults
from ingest.files.numbers import parse_numbers

FIELDS = (
    Field("id", "text", "listing id, post id, posting id, pid, source id, ad id, mls number, url"),
    Field(
        "posted_on",
        "date",
        "date posted, posting date, posted date, post date, posted, posted at, listed on, date listed, "
        "listed date, listing date, list date, listed, date, datetime, created at, created, timestamp, time",
        required=True,
    ),
    Field("lat", "number", "latitude, y", required=True, unless="coordinates"),
    Field("lon", "number", "longitude, lng, long, x", required=True, unless="coordinates"),
    Field(
        "rent",
        "number",
        "monthly rent, asking rent, rent per month, rent usd, rent amount, rent price, rental price, price, "
        "asking price, list price, monthly price, price usd, weekly rent, rent per week",
        required=True,
    ),
    Field(
        "sqft",
        "number",
        "square feet, square footage, sq feet, sqfeet, ft2, sf, area sqft, size sqft, floor area, "
        "living area, floor size, sqm, m2, area m2, area sqm, square metres, square meters, area, size",
        required=True,
    ),
    Field(
        "bedrooms",
        "number",
        "beds, bedroom, bed, br, brs, bd, bds, bdrms, num bedrooms, num beds, number of bedrooms, "
        "no of bedrooms, # of bedrooms, number of beds, # of beds, bedroom count, bedrooms total",
    ),
    Field(
        "bathrooms",
        "number",
        "baths, bathroom, bath, ba, num bathrooms, num baths, number of bathrooms, no of bathrooms, "
        "# of bathrooms, number of baths, # of baths, bathroom count, bathrooms total",
    ),
    Field("rent_period", "text", "rent frequency, price period, price frequency, payment frequency"),
    Field("area_unit", "text", "area units, size unit, size units, floor area unit"),
    Field("repost_of", "text", "repost of id, repost id, original post id"),
    Field("known_on", "date", "seen on"),
    Field("coordinates", "text", "coords, lat lon, lat lng, lat long, geotag, post has geotag, geolocation"),
)

SQFT_PER_SQUARE_METRE = 10.76391
WEEKS_PER_MONTH = 52 / 12


def _units(factors: dict[str, float]) -> dict[str, float]:
    return {unit: factor for names, factor in factors.items() for unit in names.split()}


UNITS = {
    "rent": _units(
        {
            "mo month permonth amonth monthly pm pcm": 1,
            "wk week perweek aweek weekly pw": WEEKS_PER_MONTH,
            "fortnight perfortnight fortnightly biweekly pf": WEEKS_PER_MONTH / 2,
            "yr year peryear yearly annual annually perannum pa": 1 / 12,
        }
    ),
    "sqft": _units(
        {"ft2 ft sqft sf sqfeet squarefeet": 1, "m2 sqm squaremetres squaremeters": SQFT_PER_SQUARE_METRE}
    ),
    "bedrooms": _units({"br bd bds bdr bdrm bed beds bedroom bedrooms": 1}),
    "bathrooms": _units({"ba bath baths bathroom bathrooms": 1}),
}
HEADER_UNITS = {
    "rent": {
        "fortnight|biweek": WEEKS_PER_MONTH / 2,  # first, since "biweekly" holds "week"
        "week|pw$|wk$": WEEKS_PER_MONTH,
        "annual|annum|yearly|peryear|(per|rent|price|usd)(year|yr|pa)$": 1 / 12,
    },
    "sqft": {"m2|sqm|squaremet": SQFT_PER_SQUARE_METRE},
}
UNIT_FIELDS = {"rent": "rent_period", "sqft": "area_unit"}
SHORT_STAYS = "(?<!fort)night|daily|perday"
COMPASS = {"lat": {"n": 1, "s": -1}, "lon": {"e": 1, "w": -1}}
DEGREES = "[-+]?[0-9]+(?:[.,][0-9]+)?"
COORDINATES = rf"^[(\[]? *({DEGREES}) *[,; ] *({DEGREES}) *[)\]]?$"
SUMMARY = re.compile(
    r"[\s/|-]*(?P<bedrooms>studio|\d+ ?(?:br|bd|beds?)\b)?"
    r"[\s/|,-]*(?:(?P<bathrooms>[\d.]+ ?(?:ba|baths?)\b)|(?:shared|split)(?: ?ba(?:th)?)?)?"
    r"[\s/|,-]*(?P<sqft>\d[\d,.]* ?(?:ft2|m2|sq\.? ?ft\.?))?[\s/|-]*",
    re.IGNORECASE,
)


def parse_listings(raw: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Typed fields, null where missing, and `fault` for a row with a cell that cannot be read."""
    read: list[tuple[str, pd.Series, pd.Series]] = []
    rows = {
        "source_id": read_ids(layout.text(raw, "id")),
        "repost_of": read_ids(layout.text(raw, "repost_of")),
    }
    # A column of yes and no, or of zeros, would otherwise tie every post to one parent.
    rows["repost_of"] = rows["repost_of"].mask(rows["repost_of"].str.fullmatch("(?i)0|true|false|yes|no|y|n"))

    posted_cells, known_cells = layout.text(raw, "posted_on"), layout.text(raw, "known_on")
    posted, known = layout.dates(posted_cells), layout.dates(known_cells)
    rows["posted_on"] = posted["first_day"]
    rows |= known_on(posted, known)
    read += [("posted_on", posted_cells, rows["posted_on"]), ("known_on", known_cells, known["last_day"])]

    for name, cells in _place_cells(raw, layout).items():
        # Degrees have no thousands, so either mark is the decimal one.
        rows[name] = parse_numbers(cells.str.replace(",", "."), ".", COMPASS[name])
        read.append((name, cells, rows[name]))

    for name, units in UNITS.items():
        cells = layout.text(raw, name)
        if name != "rent":
            cells = _part_of_summary(cells, name)
        values = layout.numbers(cells, {**units, "": _header_factor(layout, name)})
        if name in UNIT_FIELDS and layout.has(UNIT_FIELDS[name]):
            unit_cells = layout.text(raw, UNIT_FIELDS[name])
            factors = map_distinct(unit_cells, keyword).map(units).astype(float)
            read.append((UNIT_FIELDS[name], unit_cells, factors))
            values = (layout.numbers(cells) * factors).fillna(values)  # a cell's own unit comes first
        rows[name] = values.round(2)
        read.append((name, cells, rows[name]))
    return pd.DataFrame(rows).assign(fault=faults(raw, read))


def _place_cells(raw: pd.DataFrame, layout: Layout) -> dict[str, pd.Series]:
    if layout.has("lat") and layout.has("lon"):
        return {name: layout.text(raw, name) for name in COMPASS}
    both = layout.text(raw, "coordinates")
    return {name: both.str.replace(COORDINATES, rf"\{i}", regex=True) for i, name in enumerate(COMPASS, 1)}


def _part_of_summary(cells: pd.Series, name: str) -> pd.Series:
    """This field's part of a cell such as `/ 2br - 830ft2 -`. Other cells are left as they are."""

    def part(cell: str) -> str | None:
        summary = SUMMARY.fullmatch(cell[:200])
        if summary is None:
            return cell
        return "0" if (summary[name] or "").lower() == "studio" else summary[name]

    return map_distinct(cells, part).astype("str")


def _header_factor(layout: Layout, name: str) -> float:
    header = keyword(layout.columns.get(name, ""))
    if name == "rent" and re.search(SHORT_STAYS, header):
        raise PricegroveError(f"column {layout.columns[name]!r} prices short stays, which are not rents")
    return next((factor for unit, factor in HEADER_UNITS.get(name, {}).items() if re.search(unit, header)), 1)
