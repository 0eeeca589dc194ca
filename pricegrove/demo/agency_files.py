"""Rows of indicator, region, period and value, written as each agency publishes them."""

import numpy as np
import pandas as pd
from netCDF4 import Dataset

from common.us_states import CENTRES, STATES
from ingest.indicators.sources import bea, ers, noaa, usdm

BEA_UNITS = {"population": "Number of persons", "per_capita_income": "Dollars"}
GRID_STEP = 2.5


def climdiv_file(rows: pd.DataFrame, indicator: str) -> bytes:
    _, element, missing = noaa.ELEMENTS[indicator]
    areas = {state: area for area, state in noaa.STATE_OF_AREA.items()}
    rows = rows[rows["indicator"] == indicator]
    dates = rows["period"].dt
    years = rows.pivot_table("value", [rows["region"].map(areas), dates.year], dates.month)
    years = years.reindex(columns=range(1, 13)).fillna(missing)
    cell = "{:6.0f}." if indicator in ("hdd", "cdd") else "{:7.2f}"
    lines = (
        f"{area}0{element}{year}{''.join(map(cell.format, values))}   \n"
        for (area, year), values in zip(years.index, years.to_numpy(), strict=True)
    )
    return "".join(lines).encode()


def drought_file(rows: pd.DataFrame, state: str) -> bytes:
    rows = rows[(rows["region"] == state) & rows["indicator"].str.startswith("drought_")]
    weeks = rows.pivot(index="period", columns="indicator", values="value").sort_index(ascending=False)
    columns = {
        "MapDate": weeks.index.strftime("%Y%m%d"),
        "StateAbbreviation": state,
        **{name.title(): weeks[f"drought_{name}"] for name in usdm.CLASSES},
        "ValidStart": weeks.index,
        "ValidEnd": weeks.index + pd.Timedelta(days=6),
        "StatisticFormatID": 1,
    }
    return pd.DataFrame(columns).to_csv(index=False).encode()


def bea_file(rows: pd.DataFrame, table: str, base_year: int = 2017) -> bytes:
    lines = {name: key.split()[1] for key, name in bea.INDICATOR_OF_LINE.items() if key.split()[0] == table}
    rows = rows[rows["indicator"].isin(lines)]
    years = rows.pivot_table("value", ["region", "indicator"], rows["period"].dt.year)
    text = ["GeoFIPS,GeoName,Region,TableName,LineCode,IndustryClassification,Description,Unit"]
    text[0] += "".join(f",{year}" for year in years.columns)
    for (region, name), values in years.iterrows():
        state, unit = STATES[region], BEA_UNITS.get(name, f"Millions of chained {base_year} dollars")
        cells = ",".join("(NA)" if np.isnan(value) else f"{value:.1f}" for value in values)
        text.append(
            f' "{state.fips}000","{state.name}",8,{table},{lines[name]},"...","{name}","{unit}",{cells}'
        )
    return "\n".join([*text, '"Note: simulated figures, in the layout of the agency\'s table."', ""]).encode()


def fred_file(rows: pd.DataFrame, indicator: str, series_id: str) -> bytes:
    rows = rows.loc[rows["indicator"] == indicator, ["period", "value"]]
    return rows.to_csv(index=False, header=["observation_date", series_id]).encode()


def farm_income_file(rows: pd.DataFrame) -> bytes:
    rows = rows[rows["indicator"].isin(ers.FARM_LABELS)]
    columns = {
        "Year": rows["period"].dt.year,
        "State": rows["region"],
        "VariableDescriptionTotal": rows["indicator"].map(ers.FARM_LABELS),
        "Amount": rows["value"],
        "unit_desc": "$1,000\xa0\xa0\xa0",
    }
    return pd.DataFrame(columns).to_csv(index=False).encode("cp1252")


def land_use_file(rows: pd.DataFrame) -> bytes:
    rows = rows[rows["indicator"].isin(ers.LAND_LABELS)]
    columns = {
        "Region": "West",
        "Region or State": rows["region"].map(lambda code: STATES[code].name),
        "Year": rows["period"].dt.year,
        "Land use": rows["indicator"].map(ers.LAND_LABELS),
        "Value": rows["value"],
        "Units": "1,000 acres",
    }
    return pd.DataFrame(columns).to_csv(index_label="ID", na_rep="N.A.").encode("utf-8-sig")


def reanalysis_file(rows: pd.DataFrame, whole_globe: bool = False) -> bytes:
    """Each grid point takes the value of the nearest state."""
    rows = rows[rows["indicator"] == "precipitable_water"]
    months = rows.pivot(index="period", columns="region", values="value")
    lats = np.arange(90, -91, -GRID_STEP) if whole_globe else np.arange(70, 14, -GRID_STEP)
    lons = np.arange(0, 360, GRID_STEP) if whole_globe else np.arange(195, 296, GRID_STEP)
    centres = np.array([(CENTRES[code][0], CENTRES[code][1] % 360) for code in months.columns])
    distances = np.hypot(lats[:, None, None] - centres[:, 0], lons[None, :, None] - centres[:, 1])
    axes = {"time": (months.index - pd.Timestamp("1800")).days * 24, "lat": lats, "lon": lons}
    file = Dataset("pr_wtr.nc", "w", memory=0)
    for name, points in axes.items():
        file.createDimension(name, len(points))
        file.createVariable(name, "f8", name)[:] = np.asarray(points)
    file["time"].units = "hours since 1800-01-01 00:00:0.0"
    water = file.createVariable("pr_wtr", "f4", tuple(axes))
    water.units = "kg/m^2"
    water[:] = months.to_numpy(np.float32)[:, distances.argmin(axis=2)]
    return bytes(file.close())
