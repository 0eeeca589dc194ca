"""USDA NRCS SNOTEL: snow at mountain stations, combined by state. A work of the US government."""

import hashlib
from collections.abc import Iterator
from datetime import date
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from common.errors import PricegroveError
from ingest.http import TRANSIENT_STATUSES
from ingest.indicators.catalog import Indicator
from ingest.indicators.documents import bundle, members, parse_json, read_whole, unbundle
from ingest.indicators.source import AgencyServer, Document, Part, ReadContext, Source
from ingest.indicators.stations import combine_stations

SERVICE = "/awdbRestApi/services/v1"
INDICATORS = {
    "swe": Indicator("inches", "month", 5, 0, 120),
    "snow_depth": Indicator("inches", "month", 5, 0, 300),
}
INDICATOR_OF_ELEMENT = {"WTEQ": "swe", "SNWD": "snow_depth"}
STATES_WITH_STATIONS = {"AK", "AZ", "CA", "CO", "ID", "MT", "NM", "NV", "OR", "SD", "UT", "WA", "WY"}
STATIONS_PER_REQUEST = 10
FIRST_DAY = date(1960, 10, 1)
# A pillow drifts a little below zero on bare ground, and one station can hold several times a state's mean.
LOWEST_READING, HIGHEST_TIMES_STATE_LIMIT = -1, 3


def parts(site: AgencyServer) -> list[Part]:
    stations = _stations(site, ",".join(f"*:{state}:SNTL" for state in site.settings.states))
    by_state: dict[str, list[str]] = {}
    for triplet in sorted(stations):
        _, state, network = triplet.split(":")
        if (
            network == "SNTL" and state in site.settings.states
        ):  # the service ignores filters it does not know
            by_state.setdefault(state, []).append(triplet)
    if not by_state and STATES_WITH_STATIONS.intersection(site.settings.states):
        raise PricegroveError("the service lists no SNOTEL stations")
    return [Part("stations", partial(_fetch, site, by_state), ["swe"], by_state)] if by_state else []


def check(site: AgencyServer) -> str:
    state = min(STATES_WITH_STATIONS.intersection(site.settings.states) or STATES_WITH_STATIONS)
    stations = _stations(site, f"*:{state}:SNTL")
    if not stations:
        raise PricegroveError(f"the service lists no stations in {state}")
    return f"{len(stations)} stations in {state}"


def _stations(site: AgencyServer, triplets: str) -> set[str]:
    query = {"stationTriplets": triplets, "activeOnly": "false"}
    listed = parse_json(site.http.get(f"{site.base}{SERVICE}/stations", params=query).body, list, "stations")
    found = {str(station.get("stationTriplet")) for station in listed if isinstance(station, dict)}
    return {triplet for triplet in found if triplet.count(":") == 2}


def _fetch(site: AgencyServer, by_state: dict[str, list[str]]) -> Document:
    """The current and previous water years are fetched again; older ones once a year."""
    address = f"{site.base}{SERVICE}/data"
    settled = date(site.today.year - (1 if site.today.month >= 10 else 2), 9, 30)
    earlier, replies = unbundle(site.last_payload()), {}

    def ask(triplets: str, first: date, last: date) -> bytes:
        query = {
            "stationTriplets": triplets,
            "elements": ",".join(INDICATOR_OF_ELEMENT),
            "duration": "MONTHLY",
            "periodRef": "START",
            "beginDate": str(first),
            "endDate": str(last),
        }
        return site.http.get(address, params=query).body

    for state, stations in by_state.items():
        for start in range(0, len(stations), STATIONS_PER_REQUEST):
            triplets = ",".join(stations[start : start + STATIONS_PER_REQUEST])
            name = f"{state}-{hashlib.sha256(f'{address} {triplets}'.encode()).hexdigest()[:12]}"
            history = f"{name}-to-{settled}.json"
            is_kept = b'"value"' in earlier.get(history, b"")
            replies[history] = earlier[history] if is_kept else ask(triplets, FIRST_DAY, settled)
            replies[f"{name}-{site.today:%Y-%m}.json"] = ask(triplets, settled.replace(day=1), site.today)
    return Document("snotel.zip", address, bundle(replies))


def read(path: Path, reading: ReadContext) -> pd.DataFrame:
    """Daily readings are averaged by month. Of two files with one station and month, the later stands."""
    series: dict[tuple[str, str, str], dict[int, float]] = {}
    for member in members(path, reading):
        stations = parse_json(read_whole(member, reading), list, "SNOTEL station data")
        try:
            for key, entries in _series(stations, reading.settings.states):
                series.setdefault(key, {}).update(_by_month(entries, INDICATORS[key[0]].high))
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise PricegroveError(f"this is not a reply of the service's /data method ({error!r})") from None
    if not any(series.values()):
        raise PricegroveError("no snow water equivalent or snow depth was found for the configured states")
    names = pd.DataFrame(series.keys(), columns=["indicator", "region", "station"], dtype="category")
    months = np.fromiter(chain.from_iterable(series.values()), np.int64)
    readings = names.loc[names.index.repeat(list(map(len, series.values())))].assign(
        period=months.astype("datetime64[M]").astype("datetime64[us]"),
        value=np.fromiter(chain.from_iterable(map(dict.values, series.values())), float),
    )
    return combine_stations(readings.reset_index(drop=True))


def _series(stations: list[Any], states: tuple[str, ...]) -> Iterator[tuple[tuple[str, str, str], list[Any]]]:
    for station in stations:
        triplet = station["stationTriplet"]
        _, state, network = triplet.split(":")
        if state not in states or network != "SNTL":
            continue
        for series in station.get("data") or ():
            element = series["stationElement"]
            indicator = INDICATOR_OF_ELEMENT.get(element["elementCode"])
            if indicator is None or element.get("ordinal", 1) != 1:
                continue
            if element.get("storedUnitCode", "in") != "in":
                raise PricegroveError(f"{triplet} reports in {element['storedUnitCode']}, not in inches")
            yield (indicator, state, triplet), series.get("values") or []


def _by_month(entries: list[Any], state_limit: float) -> dict[int, float]:
    """The mean of the plausible readings, by months since 1970."""
    found: dict[int, list[float]] = {}
    for entry in entries:
        value = entry.get("value")
        if value is not None and LOWEST_READING <= value <= state_limit * HIGHEST_TIMES_STATE_LIMIT:
            year, month = entry["date"].split("-")[:2] if "date" in entry else (entry["year"], entry["month"])
            found.setdefault((int(year) - 1970) * 12 + int(month) - 1, []).append(max(value, 0))
    return {month: sum(values) / len(values) for month, values in found.items()}


SOURCE = Source(
    "snotel",
    "https://wcc.sc.egov.usda.gov",
    INDICATORS,
    parts,
    read,
    check,
    pools_files=True,
    has_gaps=True,
    retry_statuses=TRANSIENT_STATUSES | {403},  # its firewall answers a burst so, for a while
)
