"""What a source module provides, and what it is given to work with."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from common.read_options import ReadOptions
from ingest.http import TRANSIENT_STATUSES, HttpClient
from ingest.indicators.catalog import SERIES, Indicator
from ingest.indicators.settings import IndicatorSettings
from ingest.settings import FileLimits


@dataclass(frozen=True)
class Document:
    name: str
    address: str
    data: bytes | None  # None if the server says that it has not changed
    validators: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class AgencyServer:
    """An agency's server, for one pull."""

    http: HttpClient
    base: str
    settings: IndicatorSettings
    today: date
    validators_of: Callable[[str], Mapping[str, str]]
    last_payload: Callable[[], bytes | None]

    def file(self, name: str, address: str) -> Document:
        """Fetch a file, unless it is the same as last time."""
        reply = self.http.get(address, headers=self.validators_of(address))
        return Document(name, address, None if reply.status == 304 else reply.body, reply.validators)


@dataclass(frozen=True)
class Part:
    """What is fetched and loaded as one batch, with the series that it must bring."""

    name: str
    fetch: Callable[[], Document]
    indicators: Iterable[str]
    regions: Iterable[str]


@dataclass(frozen=True)
class ReadContext:
    settings: IndicatorSettings
    limits: FileLimits
    options: ReadOptions
    scratch: Path
    stored_series: pd.DataFrame  # of this source: frequency, unit and lowest value, by indicator and region
    stored_values: Callable[[list[str]], pd.DataFrame]
    notes: list[str] = field(default_factory=list)  # for the operator, on how the file was read


@dataclass(frozen=True)
class Source:
    """`read` gives a row for each value, indexed by line: indicator, region, period and value.

    A missing value is NaN. Further columns are optional: `problem` and `cell` (why a value is unreadable,
    and its text), `note`, `available_on`, and any property of an `Indicator`.
    """

    name: str
    address: str
    indicators: Mapping[str, Indicator]
    parts: Callable[[AgencyServer], list[Part]]
    read: Callable[[Path, ReadContext], pd.DataFrame]
    check: Callable[[AgencyServer], str]
    files_are_whole: bool = True  # a file holds all of a series' history, also when downloaded by hand
    pools_files: bool = False  # a value depends on several files, so each import adds to the last payload
    has_gaps: bool = False
    retry_statuses: Collection[int] = TRANSIENT_STATUSES
    key_variable: str | None = None  # of the environment; its value is kept out of logs and the archive

    @property
    def has_ended(self) -> bool:
        return all(indicator.has_ended for indicator in self.indicators.values())


def is_positive(rows: pd.DataFrame, stored_series: pd.DataFrame) -> pd.Series:
    """Whether each row's series has only ever been above zero. If not, its ratios mean nothing."""
    lowest = (
        rows.assign(value=rows["value"].where(rows["problem"].isna()))
        .groupby(SERIES)["value"]
        .transform("min")
    )
    return (lowest > 0) & ~(rows[SERIES].join(stored_series["lowest"], on=SERIES)["lowest"] <= 0)


def observations(cells: pd.DataFrame, **columns: Any) -> pd.DataFrame:
    """Rows from parsed `cells` and the columns that say what they are. A row without a period is refused."""
    rows = cells.assign(**columns)
    return rows.assign(problem=rows["problem"].mask(rows["period"].isna(), "unreadable period"))
