"""One local server that stands in for all the agencies, at their own paths."""

import json
from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

import pandas as pd
from werkzeug import Request, Response

from common.us_states import STATES
from db.archive import bundle
from ingest.indicators.sources import bea, ers, fred, noaa, reanalysis, snotel, usdm
from pricegrove.demo import agency_files as write

STAND_INS = tuple(module.SOURCE.name for module in (noaa, snotel, usdm, bea, fred, ers, reanalysis))
FARM_FILE = "/media/1/farm-income-release.zip"
LAND_FILE = "/media/2/all-data-in-csv-comma-separated-values-format.csv"
STATION_FACTORS = (0.5, 1.0, 1.5)
SIC_OVER_NAICS = 0.75


class Agencies:
    """Serves `files` by path, or by path and `?id=` or `?aoi=`, and `snow` as the SNOTEL service.

    `snow` has the columns station (a triplet), element, period and value.
    """

    def __init__(self, files: dict[str, bytes], snow: pd.DataFrame) -> None:
        self.files = files
        self.snow = snow

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        return self.answer(Request(environ))(environ, start_response)

    def answer(self, request: Request) -> Response:
        if request.path == f"{snotel.SERVICE}/stations":
            return _json(self._stations(request.args["stationTriplets"]))
        if request.path == f"{snotel.SERVICE}/data":
            return _json(self._readings(request))
        key = request.path + "".join(
            f"?{name}={request.args[name]}" for name in ("id", "aoi") if name in request.args
        )
        if key in self.files:
            response = Response(self.files[key], mimetype="application/octet-stream")
            response.add_etag()
            return response.make_conditional(request)
        if request.path in noaa.DIRECTORIES:
            names = [path.removeprefix(key) for path in self.files if path.startswith(key)]
            return Response("".join(f'<a href="{name}">{name}</a>' for name in names), mimetype="text/html")
        return Response("<h1>Not found</h1>", 404, mimetype="text/html")

    def _stations(self, patterns: str) -> list[dict[str, str]]:
        states = {pattern.split(":")[1] for pattern in patterns.split(",")}
        triplets = self.snow["station"].unique()
        return [{"stationTriplet": triplet} for triplet in triplets if triplet.split(":")[1] in states]

    def _readings(self, request: Request) -> list[dict[str, Any]]:
        asked = self.snow[self.snow["station"].isin(request.args["stationTriplets"].split(","))]
        asked = asked[asked["period"].between(request.args["beginDate"], request.args["endDate"])]
        asked = asked.assign(year=asked["period"].dt.year, month=asked["period"].dt.month)
        data: dict[str, list[dict[str, Any]]] = {}
        for (station, code), rows in asked.groupby(["station", "element"]):
            element = {"elementCode": code, "ordinal": 1, "durationName": "MONTHLY", "storedUnitCode": "in"}
            values = rows[["year", "month", "value"]].to_dict("records")
            data.setdefault(station, []).append({"stationElement": element, "values": values})
        return [{"stationTriplet": station, "data": series} for station, series in data.items()]


def _json(document: object) -> Response:
    return Response(json.dumps(document), mimetype="application/json")


def simulated_agencies(indicators: pd.DataFrame) -> Agencies:
    """Publishes the rows of `simulate_indicators`."""
    of = dict(list(indicators.groupby("source")))
    stamp = of["noaa"]["available_on"].max().strftime("%Y%m%d")
    files = {
        f"{noaa.DIRECTORIES[0]}climdiv-{element}st-v1.0.0-{stamp}": write.climdiv_file(of["noaa"], name)
        for name, (element, _, _) in noaa.ELEMENTS.items()
    }
    for state in of["usdm"]["region"].unique():
        files[f"{usdm.METHOD}?aoi={STATES[state].fips}"] = write.drought_file(of["usdm"], state)
    for series in fred.BUILT_IN:
        files[f"{fred.GRAPH}?id={series.id}"] = write.fred_file(of["fred"], str(series.name), series.id)
    files |= _bea_zips(of["bea"]) | ers_pages()
    files |= {
        FARM_FILE: bundle({"FarmIncome_WealthStatisticsData.csv": write.farm_income_file(of["ers"])}),
        LAND_FILE: write.land_use_file(of["ers"]),
        reanalysis.FILE: write.reanalysis_file(of["reanalysis"]),
    }
    return Agencies(files, _stations_around(of["snotel"]))


def ers_pages() -> dict[str, bytes]:
    heading = "<h3>Download All Data in CSV File Format</h3>"
    return {
        ers.FARM_PAGE: f'{heading}<a href="{FARM_FILE}">Release</a>'.encode(),
        ers.LAND_PAGE: f'<a href="{LAND_FILE}">All data</a>'.encode(),
    }


def _bea_zips(rows: pd.DataFrame) -> dict[str, bytes]:
    gdp = rows[rows["indicator"] == "real_gdp"]
    sic = gdp[gdp["period"] <= bea.BREAK].assign(
        indicator="real_gdp_sic", value=gdp["value"] * SIC_OVER_NAICS
    )
    tables = {
        "SAINC1": write.bea_file(rows, "SAINC1"),
        "SAGDP9": write.bea_file(gdp[gdp["period"] >= bea.BREAK], "SAGDP9"),
        "SAGDP9S": write.bea_file(sic.dropna(subset="period"), "SAGDP9S", base_year=1997),
    }
    return {
        bea.FOLDER + name: bundle({f"{table}__ALL_AREAS_simulated.csv": data})
        for name, (table, data) in zip(bea.ZIPS, tables.items(), strict=True)
    }


def _stations_around(rows: pd.DataFrame) -> pd.DataFrame:
    """Stations whose mean is the state's value."""
    elements = {indicator: code for code, indicator in snotel.INDICATOR_OF_ELEMENT.items()}
    return pd.concat(
        pd.DataFrame(
            {
                "station": f"{number}:" + rows["region"] + ":SNTL",
                "element": rows["indicator"].map(elements),
                "period": rows["period"],
                "value": (rows["value"] * factor).round(2),
            }
        )
        for number, factor in enumerate(STATION_FACTORS, 1)
    )


def stand_in_toml(url: str) -> str:
    return "[indicators.addresses]\n" + "".join(f'{name} = "{url}"\n' for name in STAND_INS)
