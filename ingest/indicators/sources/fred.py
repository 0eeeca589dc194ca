"""FRED, of the Federal Reserve Bank of St. Louis. Each series is under its own publisher's terms."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from common.errors import PricegroveError
from common.fields import Field
from common.us_states import STATES
from db.archive import bundle
from ingest.http import HttpError, HttpTimeout
from ingest.indicators.catalog import INDEX_UNIT, UNSTATED, Indicator
from ingest.indicators.documents import (
    glimpse,
    members,
    open_agency_table,
    opening,
    parse_json,
    read_values,
    read_whole,
    value_columns,
)
from ingest.indicators.periods import read_frequency, with_periods
from ingest.indicators.settings import FredSeries, IndicatorSettings
from ingest.indicators.source import (
    AgencyServer,
    Document,
    Part,
    ReadContext,
    Source,
    is_positive,
    observations,
)

KEY_VARIABLE = "FRED_API_KEY"
API_ADDRESS = "https://api.stlouisfed.org"
GRAPH = "/graph/fredgraph.csv"
BUILT_IN = [
    FredSeries(id="CPIAUCNS", name="cpi"),  # unadjusted, so final when issued
    FredSeries(id="INDPRO", name="industrial_production"),
    FredSeries(id="IPB54100S", name="construction_index"),
]
NATIONAL_INDEX = Indicator("index", "month", 20, 1, 2000, is_index=True, is_steady=True)
INDICATORS = {str(series.name): NATIONAL_INDEX for series in BUILT_IN}
FIELDS = [Field("period", "date", "observation_date, date", required=True)]


def listed_series(settings: IndicatorSettings) -> list[FredSeries]:
    """An operator's series takes the place of a built-in one of the same name."""
    names = {series.id: series.name for series in BUILT_IN}
    given = [*BUILT_IN, *settings.fred_series]
    complete = (_completed(series, names.get(series.id)) for series in given)
    return list({(series.name, series.region): series for series in complete}.values())


def _completed(series: FredSeries, usual_name: str | None = None) -> FredSeries:
    state = re.fullmatch(r"(\w\w)(PCPI|POP|RGSP|NGSP|UR)", series.id)
    region = series.region or (state[1] if state and state[1] in STATES else "US")
    return series.model_copy(
        update={"name": series.name or usual_name or series.id.lower(), "region": region}
    )


def parts(site: AgencyServer) -> list[Part]:
    return [
        Part(series.id, partial(_fetch, site, series.id), [str(series.name)], [str(series.region)])
        for series in listed_series(site.settings)
    ]


def check(site: AgencyServer) -> str:
    series_id = BUILT_IN[0].id
    if _api_address(site):
        described = parse_json(_ask_api(site, "series", series_id=series_id), dict, "a series")
        return f"{series_id} through {described['seriess'][0]['observation_end']}, with the key"
    with _without_key():
        query = {"id": series_id, "cosd": f"{site.today.year - 1}-01-01"}
        body = site.http.get(site.base + GRAPH, params=query).body
    dates = re.findall(rb"^(\d{4}-\d\d-\d\d),", body, re.MULTILINE)
    if not dates:
        raise PricegroveError(f"expected {series_id}, but got {glimpse(body)}")
    return f"{series_id} through {dates[-1].decode()}"


@contextmanager
def _without_key() -> Iterator[None]:
    try:
        yield
    except HttpTimeout as error:
        raise HttpTimeout(
            f"{error}; FRED often leaves programs without a key unanswered, so set {KEY_VARIABLE} "
            "to a key, which is free"
        ) from None


def _api_address(site: AgencyServer) -> str | None:
    """The key goes to FRED, or to the address given for its API, and never to a mirror of the files."""
    addresses = site.settings.addresses
    address = addresses.get("fred_api", None if "fred" in addresses else API_ADDRESS)
    return address.rstrip("/") if address and os.environ.get(KEY_VARIABLE) else None


def _ask_api(site: AgencyServer, method: str, **query: str) -> bytes:
    query |= {"api_key": os.environ[KEY_VARIABLE], "file_type": "json"}
    try:
        return site.http.get(f"{_api_address(site)}/fred/{method}", params=query).body
    except HttpError as error:
        # A bad key and an unknown series have the same status.
        message = re.search(rb'"error_message"\s*:\s*"([^"]*)', error.body)
        raise PricegroveError(f"{error}: {glimpse(message[1])}") if message else error from None


def _fetch(site: AgencyServer, series_id: str) -> Document:
    if not _api_address(site):
        with _without_key():
            return site.file(f"{series_id}.csv", f"{site.base}{GRAPH}?id={series_id}")
    replies = {f"{series_id}.series.json": _ask_api(site, "series", series_id=series_id)}
    received, count = 0, 1
    while received < count:
        body = _ask_api(site, "series/observations", series_id=series_id, offset=str(received))
        page = parse_json(body, dict, "observations")
        if not page.get("observations"):
            raise PricegroveError(f"the observations of {series_id} end after {received}")
        replies[f"{series_id}.{received}.json"] = body
        received, count = received + len(page["observations"]), page.get("count", 0)
    return Document(f"{series_id}.zip", f"{_api_address(site)}/fred/series/observations", bundle(replies))


def read(path: Path, reading: ReadContext) -> pd.DataFrame:
    files = list(members(path, reading, lambda names: [n for n in names if n.endswith((".csv", ".json"))]))
    if not opening(files[0]).startswith(b"{"):
        return pd.concat(_read_csv(file, reading, None) for file in files)
    replies = [parse_json(read_whole(file, reading), dict, "observations") for file in files]
    return _read_csv(files[0], reading, _replace_with_csv(files[0], replies))


def _replace_with_csv(path: Path, replies: list[dict[str, Any]]) -> str | None:
    """Write the newest vintage of the API's replies as FRED's CSV; returns their unit, if they give it."""
    rows = pd.DataFrame(row for reply in replies for row in reply.get("observations", ()))
    if not {"date", "value", "realtime_start"} <= set(rows):
        raise PricegroveError(f"expected FRED observations, but got {glimpse(json.dumps(replies).encode())}")
    newest = rows.sort_values(["date", "realtime_start"]).drop_duplicates("date", keep="last")
    newest[["date", "value"]].to_csv(path, index=False)
    return next((series.get("units") for reply in replies for series in reply.get("seriess", ())), None)


def _read_csv(path: Path, reading: ReadContext, unit: str | None) -> pd.DataFrame:
    headers = value_columns(open_agency_table(path, FIELDS, reading), lambda header: " " not in header)
    ids = [header for header in headers if header.isupper()]
    if len(headers) > 1 and not ids:
        raise PricegroveError(f"{', '.join(headers)} are not FRED ids; import the file as your own series")
    headers = ids or headers
    # Opened again, so that the values decide the decimal mark.
    table = open_agency_table(path, [*FIELDS, *(Field(header, "number") for header in headers)], reading)
    raw = table.read()
    dates = table.layout.dates(table.layout.text(raw, "period"))
    listed = {series.id: series for series in [*map(_completed, BUILT_IN), *listed_series(reading.settings)]}
    frequency = reading.options.constants.get("frequency")
    frames = []
    for header in headers:
        named = header if header.lower() != "value" else path.name.partition(".")[0]
        series_id = re.sub(
            r"\W+", "_", re.sub(r"_\d{8}$", "", reading.options.constants.get("indicator", named))
        )
        series = listed.get(series_id.upper()) or _completed(FredSeries(id=series_id))
        rows = observations(
            read_values(table, raw, raw[header], missing=["."]),
            indicator=series.name,
            region=series.region,
            period=dates["first_day"],
            precision=dates["precision"],
            frequency=frequency and read_frequency(frequency),
            lag_days=series.lag_days,
        )
        if series.name not in INDICATORS:
            stated = series.unit or unit
            # The keyless file has no unit, and a ratio is right for whatever is positive throughout.
            likely_index = (
                bool(INDEX_UNIT.search(stated)) if stated else is_positive(rows, reading.stored_series).all()
            )
            rows = rows.assign(
                unit=stated or UNSTATED, is_index=likely_index if series.index is None else series.index
            )
        frames.append(with_periods(rows, reading.stored_series))
    return pd.concat(frames)


SOURCE = Source(
    "fred",
    "https://fred.stlouisfed.org",
    INDICATORS,
    parts,
    read,
    check,
    files_are_whole=False,
    key_variable=KEY_VARIABLE,
)
