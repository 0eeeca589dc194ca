"""Census blocks and their jobs, from LEHD LODES 8. US Census Bureau; public domain."""

import gzip
import hashlib
import re
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path

import pandas as pd

from common.errors import PricegroveError
from ingest.batches.batch import Batch
from ingest.batches.validation import absent, present, within
from ingest.geography.downloads import Services, newest_year
from ingest.geography.point_rows import first_of_each_id, valid_places, valid_rows
from ingest.geography.settings import FIRST_LODES_YEAR

CROSSWALK_COLUMNS = {"tabblk2020": "block", "cty": "county_code", "blklatdd": "lat", "blklondd": "lon"}


@dataclass(frozen=True)
class LodesRelease:
    state: str  # postal code
    vintage: str
    year: int


def find_release(services: Services, state: str) -> LodesRelease:
    """The state's newest year, or the year that is set. A year that a state lacks is never read as zero."""
    folder = _folder(services, state)
    vintage = re.search(rb"Data Vintage:\s*(\w+)", services.http.get(f"{folder}/version.txt").body)
    if vintage is None:
        raise PricegroveError(f"the LODES version.txt of {state} names no data vintage")
    chosen = services.settings.lodes_year
    years = [chosen] if chosen else range(date.today().year - 1, FIRST_LODES_YEAR - 1, -1)
    year = newest_year(
        services, f"LODES jobs file of {state}", years, partial(_counts_url, services, state, "wac")
    )
    return LodesRelease(state, vintage[1].decode(), year)


def read_blocks(services: Services, release: LodesRelease) -> tuple[pd.DataFrame, Batch]:
    """Every block of the state, indexed by its code: county_code, county, lat, lon."""
    url = f"{_folder(services, release.state)}/{release.state.lower()}_xwalk.csv.gz"
    with services.table("lodes", url, release.vintage) as (path, batch):
        _verify(services, url, path)
        raw = _read(path, batch, [*CROSSWALK_COLUMNS, "ctyname"])
        blocks = raw[list(CROSSWALK_COLUMNS)].rename(columns=CROSSWALK_COLUMNS)
        blocks = blocks.assign(
            county=raw["ctyname"].fillna(raw["cty"]) if "ctyname" in raw else raw["cty"],
            lat=pd.to_numeric(blocks["lat"], errors="coerce"),
            lon=pd.to_numeric(blocks["lon"], errors="coerce"),
            _fault=_not_a_block(blocks["block"]),
        )
        blocks = first_of_each_id(batch, raw, valid_places(batch, raw, blocks, []), "block")
    return blocks.set_index("block"), batch


def read_jobs(services: Services, release: LodesRelease, blocks: pd.Index) -> tuple[pd.Series, Batch]:
    """Jobs by block of work. A block without a row has none."""
    return _read_counts(services, release, "wac", "w_geocode", blocks)


def read_resident_workers(
    services: Services, release: LodesRelease, blocks: pd.Index
) -> tuple[pd.Series, Batch] | None:
    """Workers by block of residence, which shows where in a block group people live; None if absent."""
    if not services.has(_counts_url(services, release.state, "rac", release.year)):
        return None
    return _read_counts(services, release, "rac", "h_geocode", blocks)


def _read_counts(
    services: Services, release: LodesRelease, file_kind: str, key: str, blocks: pd.Index
) -> tuple[pd.Series, Batch]:
    url = _counts_url(services, release.state, file_kind, release.year)
    with services.table("lodes", url, release.vintage) as (path, batch):
        _verify(services, url, path)
        raw = _read(path, batch, [key, "C000"])
        rows = pd.DataFrame({"block": raw[key], "total": pd.to_numeric(raw["C000"], errors="coerce")})
        rows = rows.assign(_fault=_not_a_block(raw[key]), unplaced=raw[key].mask(raw[key].isin(blocks)))
        rules = [
            present("total", "no count"),
            within("total", 0, None, "negative count"),
            absent("unplaced", "the block is not in the crosswalk"),
        ]
        kept = first_of_each_id(batch, raw, valid_rows(batch, raw, rows, rules), "block")
        if len(unplaced := rows.dropna(subset="unplaced")):
            lost = unplaced["total"].sum()
            batch.notes.append(f"{len(unplaced):,} blocks counting {lost:,.0f} failed to join the crosswalk")
        if not kept["total"].any():
            raise PricegroveError("every count is zero")
    return kept.set_index("block")["total"].reindex(blocks, fill_value=0).astype(float), batch


def _read(path: Path, batch: Batch, columns: list[str]) -> pd.DataFrame:
    # Only names can hold letters beyond ASCII, and a slip in one must not stop a state from loading.
    raw = pd.read_csv(path, usecols=lambda name: name in columns, dtype="str", encoding_errors="replace")
    batch.read = len(raw)
    if raw.empty:
        raise PricegroveError("the file has no rows")
    return raw.set_axis(raw.index + 2)


def _not_a_block(codes: pd.Series) -> pd.Series:
    return pd.Series("not a 15-digit block code", codes.index, "str").mask(codes.str.fullmatch(r"\d{15}"))


def _verify(services: Services, url: str, path: Path) -> None:
    if published := services.checksum(url.removesuffix(".gz") + ".sha256sum"):
        with gzip.open(path) as unpacked:
            if hashlib.file_digest(unpacked, "sha256").hexdigest() != published:
                raise PricegroveError("the file does not match its published checksum")


def _folder(services: Services, state: str) -> str:
    return f"{services.address('lodes_url')}/{state.lower()}"


def _counts_url(services: Services, state: str, file_kind: str, year: int) -> str:
    return f"{_folder(services, state)}/{file_kind}/{state.lower()}_{file_kind}_S000_JT00_{year}.csv.gz"
