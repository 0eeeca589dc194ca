"""Bureau of Economic Analysis: state income, population and real GDP. A work of the US government."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

import pandas as pd

from common.errors import PricegroveError
from common.fields import Field
from common.us_states import CODE_OF_FIPS
from ingest.indicators.catalog import Indicator, year_starts
from ingest.indicators.documents import glimpse, members, open_agency_table, read_values, value_columns
from ingest.indicators.source import AgencyServer, Part, ReadContext, Source, observations

FOLDER = "/regional/zip/"
GDP = Indicator("millions of chained dollars", "year", 120, 1e3, 2e7, is_index=True, is_steady=True)
INDICATORS = {
    "per_capita_income": Indicator("dollars", "year", 120, 100, 1e6, is_steady=True),
    "population": Indicator("persons", "year", 120, 5e4, 1e8, is_steady=True),
    "population_growth": Indicator("percent a year", "year", 120, -25, 40),
    "real_gdp": GDP,
    "real_gdp_sic": GDP._replace(has_ended=True),
}
ZIPS = {
    "SAINC.zip": ["per_capita_income", "population"],
    "SAGDP.zip": ["real_gdp"],
    "SAGDP_SIC.zip": ["real_gdp_sic"],
}
INDICATOR_OF_LINE = {
    "SAINC1 2": "population",
    "SAINC1 3": "per_capita_income",
    "SAGDP9 1": "real_gdp",
    "SAGDP9N 1": "real_gdp",
    "SAGDP9S 1": "real_gdp_sic",
}
FIELDS = [Field(name, required=True) for name in ("GeoFIPS", "TableName", "LineCode", "Unit")]
MISSING = ("(NA)", "(D)", "(NM)", "(L)")
BREAK = pd.Timestamp("1997")
SPLICED = "spliced: the SIC series, scaled to the NAICS level of 1997"


def parts(site: AgencyServer) -> list[Part]:
    return [
        Part(name, partial(site.file, name, site.base + FOLDER + name), indicators, site.settings.states)
        for name, indicators in ZIPS.items()
    ]


def check(site: AgencyServer) -> str:
    start = site.http.peek(f"{site.base}{FOLDER}SAINC.zip")
    if not start.startswith(b"PK"):
        raise PricegroveError(f"expected a zip, but got {glimpse(start)}")
    return "the start of SAINC.zip"


def read(path: Path, reading: ReadContext) -> pd.DataFrame:
    rows = pd.concat(_read_table(member, reading) for member in members(path, reading, _tables))
    sound = rows[rows["problem"].isna()]
    return pd.concat([rows, *_population_growth(sound), *_spliced_gdp(sound, reading)])


def _tables(names: list[str]) -> list[str]:
    tables = [
        name for name in names if re.fullmatch(r"(SAINC1|SAGDP9[NS]?)_.*\.csv", PurePosixPath(name).name)
    ]
    return [name for name in tables if "__ALL_AREAS_" in name] or tables


def _read_table(path: Path, reading: ReadContext) -> pd.DataFrame:
    table = open_agency_table(path, FIELDS, reading)
    years = value_columns(table, re.compile(r"\d{4}").fullmatch)
    if table.grid.separator == ";" and not reading.options.decimal:  # as saved where 33.000 is thousands
        decimal = table.decimal_mark({year: year for year in years})
        table = replace(table, layout=table.layout.model_copy(update={"decimal": decimal}))
    raw = table.read()
    text = partial(table.layout.text, raw)
    indicators = (text("TableName").str.upper() + " " + text("LineCode").str.removesuffix(".0")).map(
        INDICATOR_OF_LINE
    )
    if indicators.isna().all():
        raise PricegroveError("this is none of the tables SAINC1, SAGDP9 and SAGDP9S")
    # A spreadsheet drops the leading zero; the agency puts a blank and quotes around the code.
    regions = text("GeoFIPS").str.extract(r"^\W*(\d\d?)000(?:\.0)?\W*$")[0].str.zfill(2).map(CODE_OF_FIPS)
    wanted = indicators.notna() & regions.isin(reading.settings.states)
    cells = raw.loc[wanted, years].melt(var_name="year", value_name="cell", ignore_index=False)
    return observations(
        read_values(table, raw, cells["cell"], MISSING),
        indicator=indicators.loc[cells.index],
        region=regions.loc[cells.index],
        period=year_starts(cells["year"]),
        unit=text("Unit").str.lower().str.removeprefix("number of ").loc[cells.index],
    )


def _by_year(rows: pd.DataFrame, indicator: str) -> pd.DataFrame:
    return rows[rows["indicator"] == indicator].pivot_table("value", "period", "region")


def _rows(by_year: pd.DataFrame, indicator: str) -> pd.DataFrame:
    rows = by_year.melt(ignore_index=False, var_name="region").reset_index()
    return rows.assign(indicator=indicator).set_axis([0] * len(rows))


def _population_growth(rows: pd.DataFrame) -> list[pd.DataFrame]:
    limits = INDICATORS["population"]
    population = _by_year(rows[rows["value"].between(limits.low, limits.high)], "population")
    if population.empty:
        return []
    year_before = population.shift(freq="YS").reindex(population.index)
    return [_rows((100 * (population / year_before - 1)).round(6), "population_growth")]


def _spliced_gdp(rows: pd.DataFrame, reading: ReadContext) -> list[pd.DataFrame]:
    """The years before 1997, from this file and the stored series on the other side of the break."""
    names = ["real_gdp", "real_gdp_sic"]
    stored_names = [name for name in names if not (rows["indicator"] == name).any()]
    if stored_names == names:
        return []
    stored = reading.stored_values(stored_names)
    stored = stored[stored["region"].isin(rows["region"])]
    both = pd.concat([rows, stored])
    naics, sic = (_by_year(both, name) for name in names)
    if BREAK not in naics.index or BREAK not in sic.index:
        return []
    earlier = _rows((sic[sic.index < BREAK] * naics.loc[BREAK] / sic.loc[BREAK]).round(1), "real_gdp")
    later = both[(both["indicator"] == "real_gdp") & (both["period"] >= BREAK)]
    spliced = [earlier.assign(unit=later["unit"].iloc[0], note=SPLICED)]
    if "real_gdp" in stored_names:  # so that the batch holds the whole series
        spliced.append(later[["indicator", "region", "period", "value", "unit"]].set_axis([0] * len(later)))
    return spliced


SOURCE = Source("bea", "https://apps.bea.gov", INDICATORS, parts, read, check)
