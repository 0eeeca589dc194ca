"""The US Drought Monitor, produced by the National Drought Mitigation Center, USDA and NOAA."""

import re
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import pandas as pd

from common.errors import PricegroveError
from common.fields import Field
from common.us_states import STATES
from db.archive import bundle
from ingest.files.table import naming
from ingest.indicators.catalog import Indicator
from ingest.indicators.documents import glimpse, members, open_agency_table, read_values
from ingest.indicators.source import AgencyServer, Document, Part, ReadContext, Source, observations

METHOD = "/api/StateStatistics/GetDroughtSeverityStatisticsByAreaPercent"
FIRST_DAY = date(2000, 1, 1)
CLASSES = ["none", "d0", "d1", "d2", "d3", "d4"]
INDICATORS = {f"drought_{name}": Indicator("percent of area", "week", 2, 0, 100) for name in CLASSES}
FIELDS = [
    Field("period", "date", "MapDate, ReleaseDate, ValidStart, Week", required=True),
    Field("region", "text", "StateAbbreviation, State", required=True),
    Field("county"),
    *(Field(name, required=True) for name in CLASSES),
]
ROUNDING = 0.5


def parts(site: AgencyServer) -> list[Part]:
    return [Part("states", partial(_fetch, site), ["drought_d0"], site.settings.states)]


def check(site: AgencyServer) -> str:
    state = site.settings.states[0]
    body = _ask(site, state, site.today - timedelta(weeks=4))
    maps = re.findall(rb"\b20\d\d-?\d\d-?\d\d", body)
    if state.encode() not in body or not maps:
        raise PricegroveError(f"expected the last weeks' maps of {state}, but got {glimpse(body)}")
    return f"{state} through the map of {maps[0].decode()}"


def _ask(site: AgencyServer, state: str, first: date) -> bytes:
    query = {
        "aoi": str(STATES[state].fips),
        "startdate": f"{first.month}/{first.day}/{first.year}",
        "enddate": f"12/31/{site.today.year}",
        "statisticsType": "1",
    }
    return site.http.get(site.base + METHOD, params=query).body


def _fetch(site: AgencyServer) -> Document:
    replies = {f"{state}.csv": _ask(site, state, FIRST_DAY) for state in site.settings.states}
    return Document("usdm.zip", site.base + METHOD, bundle(replies))


def read(path: Path, reading: ReadContext) -> pd.DataFrame:
    frames = []
    for member in members(path, reading):
        if member.name == path.name:
            frames.append(_read_file(member, reading))
        else:
            with naming(member.name):
                frames.append(_read_file(member, reading))
    return pd.concat(frames)


def _read_file(path: Path, reading: ReadContext) -> pd.DataFrame:
    table = open_agency_table(path, FIELDS, reading)
    layout, raw = table.layout, table.read()
    if layout.has("county"):
        raise PricegroveError("these are statistics by county; download those by state")
    raw = raw[layout.text(raw, "region").str.upper().str.rstrip(".").isin(reading.settings.states)]
    cells = {name: read_values(table, raw, layout.text(raw, name)) for name in CLASSES}
    shares, add_up = _cumulative(pd.DataFrame({name: cells[name]["value"] for name in CLASSES}))
    where = {
        "region": layout.text(raw, "region").str.upper().str.rstrip("."),
        "period": layout.dates(layout.text(raw, "period"))["first_day"],
    }
    for name, rows in cells.items():
        rows["value"] = shares[name]
        rows["problem"] = rows["problem"].mask(~add_up, "the classes are not shares that add up to 100")
    return pd.concat(observations(rows, indicator=f"drought_{name}", **where) for name, rows in cells.items())


def _cumulative(shares: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """Each class with the worse ones, whichever way the service sent them; and which rows make sense."""
    off_as_cumulative = (shares["none"] + shares["d0"] - 100).abs()
    off_as_exclusive = (shares.sum(axis=1, skipna=False) - 100).abs()
    exclusive = (off_as_exclusive < off_as_cumulative) & (off_as_cumulative > 0.015)
    summed = shares[CLASSES[:0:-1]].cumsum(axis=1).round(2).clip(upper=100).assign(none=shares["none"])
    return shares.mask(exclusive, summed[CLASSES], axis=0), off_as_cumulative.mask(
        exclusive, off_as_exclusive
    ) <= ROUNDING


SOURCE = Source(
    "usdm", "https://usdmdataservices.unl.edu", INDICATORS, parts, read, check, files_are_whole=False
)
