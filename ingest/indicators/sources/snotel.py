"""USDA NRCS SNOTEL: snow at mountain stations, combined by state. A work of the US government."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator
from datetime import date
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from common.errors import PricegroveError
from common.read_options import ReadOptions
from db.archive import bundle, unbundle
from ingest.files.cells import Fractions, cell_text, clean
from ingest.files.dates import parse_dates
from ingest.files.numbers import parse_numbers
from ingest.http import TRANSIENT_STATUSES
from ingest.indicators.catalog import Indicator
from ingest.indicators.documents import members, parse_json, read_whole
from ingest.indicators.source import AgencyServer, Document, Part, ReadContext, Source
from ingest.indicators.stations import combine_stations

SERVICE = "/awdbRestApi/services/v1"
INDICATORS = {
    "swe": Indicator("inches", "month", 5, 0, 120),
    "snow_depth": Indicator("inches", "month", 5, 0, 300),
}
INDICATOR_OF_ELEMENT = {"WTEQ": "swe", "SNWD": "snow_depth"}
STATES_WITH_STATIONS = {"AK", "AZ", "CA", "CO", "ID", "MT", "NM", "NV", "OR", "SD", "UT", "WA", "WY"}
SERVICE_DATE = re.compile(r"((?:19|20)\d\d)-(1[0-2]|0?[1-9])(?:-|$)")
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
                series.setdefault(key, {}).update(
                    _by_month(entries, INDICATORS[key[0]].high, reading.options)
                )
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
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
        triplet = _code(station["stationTriplet"])
        _, state, network = triplet.split(":")
        if state not in states or network != "SNTL":
            continue
        for series in station.get("data") or ():
            element = series["stationElement"]
            indicator = INDICATOR_OF_ELEMENT.get(_code(element["elementCode"]))
            if indicator is None or int(element.get("ordinal", 1)) != 1:
                continue
            if _code(element.get("storedUnitCode", "in")) != "IN":
                raise PricegroveError(f"{triplet} reports in {element['storedUnitCode']}, not in inches")
            yield (indicator, state, triplet), series.get("values") or []


def _code(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip(" .").upper()


def _by_month(entries: list[Any], state_limit: float, options: ReadOptions) -> dict[int, float]:
    """The mean of the plausible readings, by months since 1970."""
    found: dict[int, list[float]] = {}
    for month, value in zip(_months(entries, options), _values(entries, options), strict=True):
        if LOWEST_READING <= value <= state_limit * HIGHEST_TIMES_STATE_LIMIT:
            found.setdefault(month, []).append(max(value, 0))
    return {month: sum(values) / len(values) for month, values in found.items()}


def _months(entries: list[Any], options: ReadOptions) -> list[int]:
    """Only dates that the service did not write take the slow way, since a pull has a million."""
    cells = [
        str(entry["date"]) if "date" in entry else f"{entry['year']}-{entry['month']}" for entry in entries
    ]
    if all(matches := list(map(SERVICE_DATE.match, cells))):
        return [(int(match[1]) - 1970) * 12 + int(match[2]) - 1 for match in matches if match]
    days = parse_dates(clean(pd.Series(cells, range(1, len(cells) + 1))), options.date_order)["first_day"]
    if days.isna().any():
        raise PricegroveError(f"unreadable date {cells[days.isna().argmax()][:40]!r}")
    return days.to_numpy("datetime64[M]").astype(np.int64).tolist()


def _values(entries: list[Any], options: ReadOptions) -> list[float]:
    values = [entry.get("value") for entry in entries]
    if any(isinstance(value, str) for value in values):
        cells = clean(pd.Series([cell_text(value, Fractions.PADDED) for value in values]))
        numbers = parse_numbers(cells, options.decimal or ".")
        if len(unreadable := cells[numbers.isna()].dropna()):
            raise PricegroveError(f"unreadable value {unreadable.iloc[0][:40]!r}")
        return numbers.tolist()
    return [np.nan if value is None else value for value in values]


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
