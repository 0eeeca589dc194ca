"""USDA NRCS SNOTEL: snow at mountain stations, combined by state. A work of the US government."""

import hashlib
from collections.abc import Iterator
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from db.errors import PricegroveError
from ingest.http import TRANSIENT_STATUSES
from ingest.indicators.catalog import CATALOG, month_starts
from ingest.indicators.documents import bundle, members, parse_json, unbundle
from ingest.indicators.source import Document, Part, Reading, Site, Source
from ingest.indicators.stations import combine_stations

SERVICE = "/awdbRestApi/services/v1"
INDICATOR_OF_ELEMENT = {"WTEQ": "swe", "SNWD": "snow_depth"}
STATES_WITH_STATIONS = {"AK", "AZ", "CA", "CO", "ID", "MT", "NM", "NV", "OR", "SD", "UT", "WA", "WY"}
STATIONS_PER_REQUEST = 10
FIRST_DAY = date(1960, 10, 1)
# A pillow drifts a little below zero on bare ground, and one station can hold several times a state's mean.
LOWEST_READING, HIGHEST_TIMES_STATE_LIMIT = -1, 3


def parts(site: Site) -> list[Part]:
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


def check(site: Site) -> str:
    state = min(STATES_WITH_STATIONS.intersection(site.settings.states) or STATES_WITH_STATIONS)
    stations = _stations(site, f"*:{state}:SNTL")
    if not stations:
        raise PricegroveError(f"the service lists no stations in {state}")
    return f"{len(stations)} stations in {state}"


def _stations(site: Site, triplets: str) -> set[str]:
    query = {"stationTriplets": triplets, "activeOnly": "false"}
    listed = parse_json(site.http.get(f"{site.base}{SERVICE}/stations", params=query).body, list, "stations")
    found = {str(station.get("stationTriplet")) for station in listed if isinstance(station, dict)}
    return {triplet for triplet in found if triplet.count(":") == 2}


def _fetch(site: Site, by_state: dict[str, list[str]]) -> Document:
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


def read(path: Path, reading: Reading) -> pd.DataFrame:
    """Of two readings of one station and month, that of the later file stands."""
    frames = [_readings(member, reading) for member in members(path, reading)]
    readings = pd.concat(frames, ignore_index=True)
    if readings.empty:
        raise PricegroveError("no snow water equivalent or snow depth was found for the configured states")
    readings = readings.drop_duplicates(["indicator", "station", "period"], keep="last")
    return combine_stations(readings)


def _readings(path: Path, reading: Reading) -> pd.DataFrame:
    stations = parse_json(path.read_bytes(), list, "SNOTEL station data")
    try:
        records = list(_records(stations, reading.settings.states))
        rows = pd.DataFrame(records, columns=["indicator", "region", "station", "year", "month", "value"])
        rows = rows.astype(
            {"indicator": "str", "region": "str", "station": "str", "month": int, "value": float}
        )
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise PricegroveError(f"this is not a reply of the service's /data method ({error!r})") from None
    highest = (
        rows["indicator"]
        .map({name: CATALOG[name].high for name in INDICATOR_OF_ELEMENT.values()})
        .astype(float)
    )
    rows = rows[rows["value"].between(LOWEST_READING, highest * HIGHEST_TIMES_STATE_LIMIT)]
    rows = rows.assign(period=month_starts(rows["year"], rows["month"]), value=rows["value"].clip(lower=0))
    return rows.groupby(["indicator", "region", "station", "period"], as_index=False)["value"].mean()


def _records(stations: list[Any], states: tuple[str, ...]) -> Iterator[tuple[Any, ...]]:
    for station in stations:
        triplet = station["stationTriplet"]
        _, state, network = triplet.split(":")
        for series in (station.get("data") or ()) if state in states and network == "SNTL" else ():
            element = series["stationElement"]
            indicator = INDICATOR_OF_ELEMENT.get(element["elementCode"])
            if indicator is None or element.get("ordinal", 1) != 1:
                continue
            if element.get("storedUnitCode", "in") != "in":
                raise PricegroveError(f"{triplet} reports in {element['storedUnitCode']}, not in inches")
            for entry in series.get("values") or ():
                year, month = (
                    entry["date"].split("-")[:2] if "date" in entry else (entry["year"], entry["month"])
                )
                yield indicator, state, triplet, int(year), int(month), entry.get("value")


SOURCE = Source(
    "snotel",
    "https://wcc.sc.egov.usda.gov",
    parts,
    read,
    check,
    pools_files=True,
    has_gaps=True,
    retry_statuses=TRANSIENT_STATUSES | {403},  # its firewall answers a burst so, for a while
)
