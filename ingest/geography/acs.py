"""Households and people by block group, from the ACS 5-year tables. US Census Bureau; public domain."""

import json
import logging
from collections.abc import Collection, Iterator
from datetime import date

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from common.errors import PricegroveError
from ingest.batches.batch import Batch, Delivery, receive
from ingest.batches.validation import absent, within
from ingest.geography.downloads import CENSUS_KEY_VARIABLE, Services, census_key, newest_year, reading
from ingest.geography.point_rows import first_of_each_id, valid_rows
from ingest.geography.settings import FIRST_ACS_YEAR
from ingest.geography.zone_files import SENTINEL_CEILING

log = logging.getLogger(__name__)

# Each column of the zones is the sum of some lines of one table.
MEASURES = {
    "units": ("B25001", [1]),
    "households": ("B11001", [1]),
    "singles": ("B11001", [8]),
    "rich": ("B19001", [16, 17]),
    "elderly": ("B25007", [9, 10, 11, 19, 20, 21]),
    "children": ("B01001", [3, 4, 5, 6, 27, 28, 29, 30]),
    "pop": ("B01003", [1]),
    "pop_black": ("B02001", [3]),
    "pop_asian": ("B02001", [5]),
    "pop_hisp": ("B03003", [3]),
}
LINES = [(table, line) for table, lines in MEASURES.values() for line in lines]
BLOCK_GROUP_PREFIX = "1500000US"
API_PLACE = ["state", "county", "tract", "block group"]
CONNECTICUT = "09"
CONNECTICUT_REGIONS = [f"09{region}" for region in range(110, 191, 10)]
# Counts are seldom withheld. More block groups than this without one means a partial or changed table.
MAX_UNKNOWN_SHARE = 0.1


def group_key(codes: pd.Series) -> pd.Series:
    """The block group of a block or block group's code.

    Connecticut's products name either its old counties or its planning regions. Its tracts are the same
    under both, so its key leaves the county out.
    """
    return codes.str[:12].mask(codes.str[:2] == CONNECTICUT, codes.str[:2] + codes.str[5:12])


def find_year(services: Services) -> int:
    chosen = services.settings.acs_year
    years = [chosen] if chosen else range(date.today().year - 1, FIRST_ACS_YEAR - 1, -1)

    def release_url(year: int) -> str:
        if _uses_api(services):
            return f"{services.address('census_api_url')}/data/{year}/acs/acs5/variables.json"
        return _table_url(services, year, LINES[0][0])

    return newest_year(services, "ACS 5-year release", years, release_url)


def read_block_groups(
    services: Services, year: int, counties: Collection[str], placed: pd.Index
) -> tuple[pd.DataFrame, list[Batch]]:
    """MEASURES for the counties' block groups, by `group_key`. What the survey withholds is NaN.

    `placed` has the keys of the counties' block groups that have blocks; any other row fails to join.
    """
    if any(county.startswith(CONNECTICUT) for county in counties):
        counties = {*counties, *CONNECTICUT_REGIONS}
    if _uses_api(services):
        parts = list(_from_api(services, year, counties, placed))
        if not parts:
            raise PricegroveError(f"the Census API has no block groups of {year} for these counties")
        lines = pd.concat([part for part, _ in parts]).groupby(level=0).sum(skipna=False)
    else:
        parts = list(_from_files(services, year, counties, placed))
        lines = pd.concat([part for part, _ in parts], axis=1)
    sums = {
        name: lines[[_column(table, line) for line in numbers]].sum(axis=1, skipna=False)
        for name, (table, numbers) in MEASURES.items()
    }
    groups = pd.DataFrame(sums).reindex(placed)
    _refuse_gaps(groups, f"ACS {year}: ")
    return groups, [batch for _, batch in parts]


def _uses_api(services: Services) -> bool:
    return census_key() is not None and not (services.offline and services.settings.census_api_url is None)


def _from_files(
    services: Services, year: int, counties: Collection[str], placed: pd.Index
) -> Iterator[tuple[pd.DataFrame, Batch]]:
    for table in dict.fromkeys(table for table, _ in LINES):
        columns = [_column(*line) for line in LINES if line[0] == table]
        with services.table("acs", _table_url(services, year, table)) as (path, batch):
            types = dict.fromkeys(["GEO_ID", *columns], pa.string())
            whole = csv.read_csv(
                path,
                parse_options=csv.ParseOptions(delimiter="|"),
                convert_options=csv.ConvertOptions(include_columns=list(types), column_types=types),
            ).to_pandas()
            whole.index += 2
            wanted = (
                whole["GEO_ID"]
                .str[: len(BLOCK_GROUP_PREFIX) + 5]
                .isin([BLOCK_GROUP_PREFIX + c for c in counties])
            )
            raw = whole[wanted]
            lines = _checked(
                batch, raw, raw["GEO_ID"].str.removeprefix(BLOCK_GROUP_PREFIX), raw[columns], placed
            )
            _refuse_gaps(lines.reindex(placed))
        yield lines, batch


def _from_api(
    services: Services, year: int, counties: Collection[str], placed: pd.Index
) -> Iterator[tuple[pd.DataFrame, Batch]]:
    names = {f"{table}_{line:03}E": _column(table, line) for table, line in LINES}
    for county in sorted(counties):
        log.info("Asking the Census API for county %s", county)
        reply = services.http.get(
            f"{services.address('census_api_url')}/data/{year}/acs/acs5",
            params={
                "get": ",".join(names),
                "for": "block group:*",
                "in": f"state:{county[:2]} county:{county[2:]}",
                "key": census_key() or "",
            },
            follow_redirects=False,  # a refusal is a redirect to a page with status 200
        )
        if reply.status == 204:
            continue
        if reply.status != 200 or "X-DataWebAPI-KeyError" in reply.headers:
            raise PricegroveError(
                f"the Census API refused the key; correct {CENSUS_KEY_VARIABLE} or unset it"
            )
        batch = receive(services.engine, Delivery("zones", "acs", f"ACS {year}, county {county}"), reply.body)
        with reading(services.engine, batch):
            header, *rows = json.loads(reply.body)
            raw = pd.DataFrame(rows, range(2, len(rows) + 2), header, "str")
            codes = raw[API_PLACE[0]].str.cat(raw[API_PLACE[1:]])
            lines = _checked(batch, raw, codes, raw[list(names)].rename(columns=names), placed)
        yield lines, batch


def _checked(
    batch: Batch, raw: pd.DataFrame, codes: pd.Series, cells: pd.DataFrame, placed: pd.Index
) -> pd.DataFrame:
    batch.read = len(raw)
    counts = pd.DataFrame({name: pd.to_numeric(column, errors="coerce") for name, column in cells.items()})
    counts = counts.where(counts > SENTINEL_CEILING).astype(float)
    keys = group_key(codes)
    # A Connecticut table has the whole state, since its counties cannot be told from the codes.
    elsewhere = ~keys.isin(placed) & codes.str.startswith(CONNECTICUT)
    batch.read -= int(elsewhere.sum())
    rows = counts.assign(
        code=codes, lowest=counts.min(axis=1), unplaced=codes.mask(keys.isin(placed)), _fault=None
    )
    rules = [
        within("lowest", 0, None, "negative count"),
        absent("unplaced", "the block group has no blocks in the crosswalk"),
    ]
    kept = first_of_each_id(batch, raw, valid_rows(batch, raw, rows[~elsewhere], rules), "code")
    if withheld := int(kept[counts.columns].isna().any(axis=1).sum()):
        batch.notes.append(f"{withheld:,} block groups have a count withheld, which stays unknown")
    return kept[counts.columns].groupby(keys).sum(skipna=False)


def _refuse_gaps(counts: pd.DataFrame, prefix: str = "") -> None:
    for name, unknown in counts.isna().sum().items():
        if unknown > MAX_UNKNOWN_SHARE * len(counts):
            raise PricegroveError(
                f"{prefix}{unknown:,} of {len(counts):,} block groups have no value for {name}"
            )


def _column(table: str, line: int) -> str:
    return f"{table}_E{line:03}"


def _table_url(services: Services, year: int, table: str) -> str:
    layout = "prototype" if year == 2020 else "table-based-SF/data"
    folder = f"programs-surveys/acs/summary_file/{year}/{layout}/5YRData"
    return f"{services.address('census_url')}/{folder}/acsdt5y{year}-{table.lower()}.dat"
