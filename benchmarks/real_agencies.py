"""The agencies' stand-in, serving real files in the layouts that the live services use.

Where no real file was to be had, a stand-in of full size takes its place:
- PHDI, PMDI and the Z-index are the PDSI file under their own element codes;
- snow depth is three times the real snow water equivalent;
- the construction index is construction employment, rescaled;
- the farm income CSV has the real workbook's figures, padded to the live file's number of rows;
- precipitable water is simulated, on the whole grid from 1948.
"""

import gzip
import io
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

from common.us_states import CODE_OF_NAME, PAPER_STATES, STATES
from ingest.indicators.sources import bea, ers, fred, noaa, reanalysis, usdm
from pricegrove.demo.agencies import FARM_FILE, LAND_FILE, Agencies, ers_pages
from pricegrove.demo.agency_files import reanalysis_file

FARM_ROWS = 468_000


def content(path: Path) -> bytes:
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def zipped(name: str, data: bytes) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
    return packed.getvalue()


def real_agencies(folder: Path) -> Agencies:
    files = _climate(folder) | _drought(folder) | _national(folder) | ers_pages()
    for name, table in zip(bea.ZIPS, ("SAINC1", "SAGDP9N", "SAGDP9S"), strict=True):
        (path,) = (folder / "bea").glob(f"{table}_*")
        files[bea.FOLDER + name] = zipped(path.name.removesuffix(".gz"), content(path))
    files[FARM_FILE] = zipped("FarmIncome_WealthStatisticsData.csv", _farm_income(folder))
    files[LAND_FILE] = content(folder / "usda_ers/MajorLandUse.csv.gz")
    months = pd.MultiIndex.from_product([pd.date_range("1948", "2026-02", freq="MS"), PAPER_STATES])
    water = months.to_frame(name=["period", "region"], index=False).assign(indicator="precipitable_water")
    water["value"] = np.random.default_rng(0).uniform(5, 25, len(water))
    files[reanalysis.FILE] = reanalysis_file(water, whole_globe=True)

    swe = pd.read_csv(
        folder / "snotel/station_month_swe.csv.gz", dtype={"station_id": str}, parse_dates=["month"]
    )
    snow = pd.DataFrame(
        {
            "station": swe["station_id"] + ":" + swe["state"] + ":SNTL",
            "period": swe["month"],
            "value": swe["swe_mean_in"],
        }
    )
    return Agencies(
        files, pd.concat([snow.assign(element="WTEQ"), snow.assign(element="SNWD", value=snow["value"] * 3)])
    )


def _climate(folder: Path) -> dict[str, bytes]:
    real = {path.name[8:12]: content(path) for path in (folder / "noaa_climdiv").iterdir()}
    return {
        f"{noaa.DIRECTORIES[1]}climdiv-{element}st-v1.0.0-20250905": real.get(element)
        or re.sub(rb"(?m)^(\d{4})05", rb"\g<1>" + code.encode(), real["pdsi"])
        for element, code, _ in noaa.ELEMENTS.values()
    }


def _drought(folder: Path) -> dict[str, bytes]:
    weeks = pd.concat(pd.read_csv(path, dtype=str) for path in (folder / "usdm").iterdir()).drop_duplicates()
    weeks = weeks.rename(columns={"ReleaseDate": "MapDate"}).sort_values("MapDate", ascending=False)
    return {
        f"{usdm.METHOD}?aoi={STATES[state].fips}": rows.to_csv(index=False).encode()
        for state, rows in weeks.groupby("StateAbbreviation")
    }


def _national(folder: Path) -> dict[str, bytes]:
    jobs = pd.read_csv(folder / "fred/USCONS.csv", index_col="date")["value"]
    series = {name: content(folder / f"fred/{name}.csv") for name in ("CPIAUCNS", "INDPRO")}
    series["IPB54100S"] = (jobs / 70).round(4).rename("IPB54100S").to_csv().encode()
    return {f"{fred.GRAPH}?id={name}": data for name, data in series.items()}


def _farm_income(folder: Path) -> bytes:
    workbook = io.BytesIO(content(folder / "usda_ers/VA_State_US.xlsx.gz"))
    sheets = pd.read_excel(workbook, None, header=2, index_col=0, engine="calamine")
    rows = pd.concat(
        sheet.rename_axis("VariableDescriptionTotal")
        .melt(var_name="Year", value_name="Amount", ignore_index=False)
        .reset_index()
        .assign(State=CODE_OF_NAME[name.upper()])
        for name, sheet in sheets.items()
        if name.upper() in CODE_OF_NAME
    ).dropna(subset="VariableDescriptionTotal")
    rows = rows[rows["Year"].astype(str).str.isdigit()]
    others = rows[~rows["VariableDescriptionTotal"].isin(ers.FARM_LABELS.values())]
    rows = pd.concat([rows, others.sample(max(FARM_ROWS - len(rows), 0), replace=True, random_state=0)])
    source = "USDA, Economic Research Service, Farm Income and Wealth Statistics. " * 2
    return (
        rows.assign(unit_desc="$1,000\xa0\xa0", Source=source).to_csv(index=False).encode("cp1252", "replace")
    )
