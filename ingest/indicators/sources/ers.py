"""USDA Economic Research Service: farm income and land use by state. A work of the US government."""

import re
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import pandas as pd
from bs4 import BeautifulSoup, Tag

from common.errors import PricegroveError
from common.fields import Field
from common.us_states import CODE_OF_NAME
from ingest.files.cells import Fractions, keyword, map_distinct
from ingest.files.formats import grids
from ingest.files.grid import Grid
from ingest.files.numbers import parse_numbers
from ingest.indicators.catalog import Indicator, year_starts
from ingest.indicators.documents import is_workbook, members, open_agency_table, read_values
from ingest.indicators.source import AgencyServer, Document, Part, ReadContext, Source, observations

FARM_PAGE = (
    "/data-products/farm-income-and-wealth-statistics"
    "/data-files-us-and-state-level-farm-income-and-wealth-statistics"
)
LAND_PAGE = "/data-products/major-land-uses"
FARM_LABELS = {"crop_production": "Value of production, crops, all", "net_farm_income": "Net farm income"}
LAND_LABELS = {
    "urban_land": "Land in urban areas",
    "industrial_land": "Land in defense and industrial areas",
    "cropland": "Total cropland",
    "environmental_land": "Land in rural parks and wildlife areas",
    "grassland": "Grassland pasture and range",
}
WORKBOOK_LABELS = {"crop_production": "Value of crop production"}  # where they differ from the CSV's
# The survey of 2017 came out in September 2024.
LAND = Indicator("thousands of acres", "year", 2450, 0, 4e5, every=5)
INDICATORS = {
    "crop_production": Indicator("thousands of dollars", "year", 250, 0, 3e8),
    "net_farm_income": Indicator("thousands of dollars", "year", 250, -2e7, 1e8),
    **dict.fromkeys(LAND_LABELS, LAND),
}
INDICATOR_OF_LABEL = {
    keyword(label): name
    for labels in (FARM_LABELS, LAND_LABELS, WORKBOOK_LABELS)
    for name, label in labels.items()
}
UNITS = {"1000": INDICATORS["crop_production"].unit, "1000acres": INDICATORS["cropland"].unit}
CHUNK_ROWS = 20_000
FIELDS = [
    Field("place", "text", "Region or State, State", required=True),
    Field("year", required=True),
    Field("label", "text", "Land use, VariableDescriptionTotal", required=True),
    Field("value", "number", "Amount", required=True),
    Field("unit", "text", "Units, unit_desc", required=True),
]


def parts(site: AgencyServer) -> list[Part]:
    states = [code for code in site.settings.states if code != "DC"]
    return [
        Part("farm income", lambda: _fetch(site, _farm_address(site)), FARM_LABELS, states),
        Part("land use", lambda: _fetch(site, _land_address(site)), LAND_LABELS, states),
    ]


def check(site: AgencyServer) -> str:
    return f"a link to {_file_name(_farm_address(site))}"


def _fetch(site: AgencyServer, address: str) -> Document:
    return site.file(_file_name(address), address)


def _file_name(address: str) -> str:
    return urlsplit(address).path.rpartition("/")[2]


def _page(site: AgencyServer, path: str) -> BeautifulSoup:
    return BeautifulSoup(site.http.get(site.base + path).body, "lxml")


def _farm_address(site: AgencyServer) -> str:
    page = _page(site, FARM_PAGE)
    title = re.compile(r"download\s+all\s+data\s+in\s+csv", re.IGNORECASE)
    headings = [tag for tag in page.select("h1, h2, h3, h4, h5, h6") if title.search(tag.get_text(" "))]
    heading = headings[0] if headings else page.find(string=title)
    link = heading.find_next("a", href=re.compile(r"\.zip($|\?)")) if heading else None
    return _linked(site, FARM_PAGE, link)


def _land_address(site: AgencyServer) -> str:
    return _linked(
        site, LAND_PAGE, _page(site, LAND_PAGE).find("a", href=re.compile(r"all-data.*\.csv($|\?)"))
    )


def _linked(site: AgencyServer, page: str, link: object) -> str:
    """Each release has a new address, so it is read from the page. It is fetched from the configured host."""
    if not isinstance(link, Tag):
        raise PricegroveError(f"{site.base}{page} no longer links to the data file where it did")
    target = urlsplit(urljoin(page, str(link["href"])))
    return site.base + target._replace(scheme="", netloc="", fragment="").geturl()


def read(path: Path, reading: ReadContext) -> pd.DataFrame:
    if is_workbook(path):
        sheets = {grid.sheet: grid for grid in grids(path, reading.options, reading.limits)}
        states = {CODE_OF_NAME.get(str(name).strip().upper()): grid for name, grid in sheets.items()}
        frames = [_read_sheet(states[code], code) for code in reading.settings.states if code in states]
        if frames:
            return pd.concat(frames)
    tables = members(path, reading, lambda names: [name for name in names if name.lower().endswith(".csv")])
    return pd.concat(_read_table(table, reading) for table in tables)


def _indicators(labels: pd.Series) -> pd.Series:
    return map_distinct(labels, lambda label: INDICATOR_OF_LABEL.get(keyword(label)))


def _units(cells: pd.Series) -> pd.Series:
    return map_distinct(cells, lambda cell: UNITS.get(keyword(cell), cell))


def _read_table(path: Path, reading: ReadContext) -> pd.DataFrame:
    table = open_agency_table(path, FIELDS, reading)
    text = table.layout.text
    raw = pd.concat(chunk[_indicators(text(chunk, "label")).notna()] for chunk in table.chunks(CHUNK_ROWS))
    if raw.empty:
        raise PricegroveError(f"no row is labelled {' or '.join((FARM_LABELS | LAND_LABELS).values())}")
    regions = text(raw, "place").str.upper().str.rstrip(".").replace(CODE_OF_NAME)
    raw = raw[regions.isin(reading.settings.states)]
    return observations(
        read_values(table, raw, text(raw, "value"), missing=["N.A."]),
        indicator=_indicators(text(raw, "label")),
        region=regions.loc[raw.index],
        period=table.layout.dates(text(raw, "year"))["first_day"],
        unit=_units(text(raw, "unit")),
    )


def _read_sheet(grid: Grid, state: str) -> pd.DataFrame:
    """A sheet of the value-added workbook: years across, a row of units under them, and measures down."""
    cells = pd.DataFrame(
        [row for piece in grid.pieces(Fractions.PLAIN) for row in piece.to_pylist()], dtype="str"
    )
    cells.index += grid.first_row
    if "nominal" not in " ".join(cells.iloc[:3].to_numpy().ravel()).lower():
        raise PricegroveError(f"sheet {grid.sheet} is not in nominal dollars")
    is_year = cells.apply(lambda column: column.str.fullmatch(r"\d{4}"))  # forecasts are headed like 2025F
    header = is_year.sum(axis=1).idxmax()
    indicators = _indicators(cells[0]).dropna().drop_duplicates()
    values = cells.loc[indicators.index, is_year.loc[header]].melt(var_name="column", ignore_index=False)
    text = values["value"].str.strip()
    numbers = parse_numbers(text)
    unreadable = numbers.isna() & ~text.isin(["NA", ""])
    return pd.DataFrame({"value": numbers, "cell": text}).assign(
        problem=unreadable.map({True: "unreadable value"}),
        indicator=indicators.loc[values.index],
        region=state,
        period=year_starts(values["column"].map(cells.loc[header])),
        unit=_units(values["column"].map(cells.loc[header + 1])),
    )


SOURCE = Source("ers", "https://www.ers.usda.gov", INDICATORS, parts, read, check)
