"""NOAA nClimDiv: monthly climate by state. A work of the US government."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from common.errors import PricegroveError
from common.us_states import STATES
from ingest.http import HttpError
from ingest.indicators.catalog import Indicator, month_starts
from ingest.indicators.documents import glimpse, members, opening, read_whole
from ingest.indicators.source import AgencyServer, Document, Part, ReadContext, Source

DIRECTORIES = ("/monitoring-content/data/us/climdiv/monthly/current/", "/pub/data/cirs/climdiv/")
TEMPERATURE = Indicator("degrees F", "month", 7, -40, 115)
PALMER = Indicator("index", "month", 7, -20, 20)
INDICATORS = {
    "precip": Indicator("inches", "month", 7, 0, 40),
    **dict.fromkeys(["mean_temp", "max_temp", "min_temp"], TEMPERATURE),
    **dict.fromkeys(["hdd", "cdd"], Indicator("degree days F", "month", 7, 0, 3500)),
    **dict.fromkeys(["pdsi", "phdi", "pmdi"], PALMER),
    "z_index": PALMER._replace(high=30),
}
# indicator: name in the file's name, element code, missing value
ELEMENTS = {
    "precip": ("pcpn", "01", -9.99),
    "mean_temp": ("tmpc", "02", -99.9),
    "max_temp": ("tmax", "27", -99.9),
    "min_temp": ("tmin", "28", -99.9),
    "hdd": ("hddc", "25", -9999),
    "cdd": ("cddc", "26", -9999),
    "pdsi": ("pdsi", "05", -99.99),
    "phdi": ("phdi", "06", -99.99),
    "pmdi": ("pmdi", "08", -99.99),
    "z_index": ("zndx", "07", -99.99),
}
# NOAA numbers the contiguous states by name, so its codes are not FIPS codes: 004 is California.
NOT_CONTIGUOUS = ("HI", "AK", "DC")
_CONTIGUOUS = sorted(STATES.keys() - NOT_CONTIGUOUS, key=lambda code: STATES[code].name)
STATE_OF_AREA = {f"{number:03}": code for number, code in enumerate([*_CONTIGUOUS, "HI", "AK"], 1)}

FILE_NAME = re.compile(r"climdiv-(\w{4})st-v[\d.]+-(\d{8})\b")
KEY_WIDTH, FIELD_WIDTH = 10, 7
LINE_WIDTH = KEY_WIDTH + 12 * FIELD_WIDTH


def parts(site: AgencyServer) -> list[Part]:
    files = _published(site)
    regions = [code for code in site.settings.states if code not in NOT_CONTIGUOUS]
    return [Part(name, partial(_fetch, site, files, ELEMENTS[name][0]), [name], regions) for name in ELEMENTS]


def check(site: AgencyServer) -> str:
    files = _published(site)
    return f"files dated {files[0][0]}"


def _published(site: AgencyServer) -> list[tuple[str, str, str]]:
    """Date stamp, element and address of the files in both directories, newest first."""
    files, faults = set(), []
    for directory in (site.base + path for path in DIRECTORIES):
        for find in (_listed, _stamped):
            try:
                names = find(site, directory)
            except HttpError as error:
                faults.append(str(error))
                if error.status is None:
                    break
            else:
                files |= {(name[2], name[1], directory + name[0]) for name in names}
                if names:
                    break
    if not files:
        raise PricegroveError("; ".join(["no nClimDiv files were found", *faults[-1:]]))
    return sorted(files, reverse=True)


def _listed(site: AgencyServer, directory: str) -> list[re.Match[str]]:
    return list(FILE_NAME.finditer(site.http.get(directory).body.decode(errors="replace")))


def _stamped(site: AgencyServer, directory: str) -> list[re.Match[str]]:
    stamp = site.http.get(directory + "procdate.txt").body.decode(errors="replace").strip()
    names = (f"climdiv-{element}st-v1.0.0-{stamp}" for element, _, _ in ELEMENTS.values())
    return list(filter(None, map(FILE_NAME.fullmatch, names)))


def _fetch(site: AgencyServer, files: list[tuple[str, str, str]], element: str) -> Document:
    fault = PricegroveError(f"no {element}st file is published")
    for address in (address for _, name, address in files if name == element):
        try:
            return site.file(address.rpartition("/")[2], address)
        except HttpError as error:
            if error.status != 404:
                raise
            fault = error
    raise fault


def read(path: Path, reading: ReadContext) -> pd.DataFrame:
    if re.match(r"climdiv-\w{4}(dv|cy)", path.name):
        raise PricegroveError(
            "this file has divisions or counties; use the statewide one, such as climdiv-pcpnst"
        )
    return pd.concat(_read_file(member, reading) for member in members(path, reading))


def _in_columns(line: str) -> str:
    """As NOAA writes it. A spreadsheet saves a line with separators, and drops its leading zeros."""
    separator = next((sign for sign in "\t;," if sign in line), None)
    if separator is None:
        return line
    key, *cells = (
        cell.strip(' "').replace(",", ".") for cell in line.rstrip(separator + " ").split(separator)
    )
    return key.zfill(KEY_WIDTH) + "".join(
        (cell if "." in cell else f"{cell}.").rjust(FIELD_WIDTH) for cell in cells
    )


def _read_file(path: Path, reading: ReadContext) -> pd.DataFrame:
    text = read_whole(path, reading).decode()
    lines = pd.Series(map(_in_columns, text.splitlines()), dtype="str").str.strip()
    lines.index += 1
    lines = lines[lines.str.match(r"\d{3}0\d\d(1[89]|2\d)\d\d(\D|$)")]
    indicators = lines.str[4:6].map({code: name for name, (_, code, _) in ELEMENTS.items()})
    if indicators.isna().all():
        raise PricegroveError(
            f"expected a statewide nClimDiv file of {', '.join(ELEMENTS)}, but got {glimpse(opening(path))}"
        )
    regions = lines.str[:3].map(STATE_OF_AREA)
    lines = lines[regions.isin(reading.settings.states) & indicators.notna()]
    aligned = lines[lines.str.len() == LINE_WIDTH]
    starts = range(KEY_WIDTH, LINE_WIDTH, FIELD_WIDTH)
    cells = pd.concat(aligned.str[start : start + FIELD_WIDTH] for start in starts)
    months = np.repeat(np.arange(1, 13), len(aligned))
    values = pd.to_numeric(cells.where(cells.str.fullmatch(r" *-?\d*\.\d*")), errors="coerce")
    missing = indicators.map({name: sentinel for name, (_, _, sentinel) in ELEMENTS.items()})
    rows = pd.DataFrame(
        {
            "period": month_starts(lines.str[6:10].loc[cells.index], months),
            "value": values.mask(values == missing.loc[cells.index]),
            "cell": cells,
            "problem": values.isna().map({True: "unreadable value"}),
        }
    )
    misaligned = (
        lines.drop(aligned.index).to_frame("cell").assign(problem="the line is misaligned or cut short")
    )
    rows = pd.concat([rows, misaligned])
    return rows.assign(indicator=indicators.loc[rows.index], region=regions.loc[rows.index])


SOURCE = Source("noaa", "https://www.ncei.noaa.gov", INDICATORS, parts, read, check)
