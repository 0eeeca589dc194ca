"""A small, sound file for every reader and format, and the call that imports it."""

import gzip
import io
import json

import openpyxl
import pandas as pd
import xlwt

from common.markets.water import Water
from common.read_options import ReadOptions
from ingest.areas import import_areas
from ingest.geography.network_files import import_network
from ingest.geography.zone_files import import_zones
from ingest.imports import import_file
from ingest.indicators.importing import import_indicators
from ingest.indicators.settings import IndicatorSettings
from ingest.scrape.saved import import_saved_page
from ingest.scrape.settings import ScrapeSettings
from ingest.settings import FileLimits
from ingest.trades.load import Trades
from pricegrove.demo.agency_files import reanalysis_file
from tests.support.imports import US_TERMS, rentals

LISTINGS = """id,posted_on,lat,lon,rent,sqft,bedrooms,bathrooms
7000000001,2019-09-15,37.7512,-122.4134,2335,917,2,1.5
7000000002,2019-09-03,37.8021,-122.2543,1800,1050,1,1
7000000003,2019-08-27,37.7765,-122.4421,3150,1210,3,2
"""
TRADES = """id,traded_on,region,direction,duration_years,quantity,price,price_basis
T-1,2021-03-15,CO,ag_to_urban,,35.5,1750000,total
T-2,2021-04-22,CA,ag_to_ag,1,1500,420.25,per_annual_unit
T-3,2021-05-03,CA,ag_to_env,3,250,1275,per_annual_unit
"""
SERIES = """region,indicator,period,value,unit,station
VIC,storage,2024-01-31,3120.5,GL,Eildon
VIC,storage,2024-02-29,3015.25,GL,Eildon
VIC,storage,2024-03-31,2950,GL,Eildon
"""
WIDE_SERIES = """region,indicator,2021,2022,2023
TX,rent level,1610.5,1702.25,1755
CO,rent level,1755.5,1840,1902.75
"""
NODES = "node_id,lon,lat\n1,-100.0001,40.0002\n2,-99.9971,40.0002\n3,-99.9941,40.0002\n"
EDGES = "from_id,to_id,length_m,oneway\n1,2,256.5,yes\n2,3,1300,no\n3,1,620.25,-1\n"
ZONES = """zone_id,county,lon,lat,jobs,units
A1,West,-100.5012,40.2534,1200,10.5
A2,East,-99.5034,40.7512,0,20
A3,East,-99.6056,40.7034,35,2400
"""
FRED = "observation_date,CPIAUCNS\n2020-01-01,257.971\n2020-02-01,258.678\n2020-03-01,258.115\n"
USDM = """MapDate,StateAbbreviation,None,D0,D1,D2,D3,D4
20200915,CA,30.5,69.5,25.25,5,0,0
20200922,CA,28.25,71.75,26.5,6,1,0
"""
BEA = """GeoFIPS,GeoName,TableName,LineCode,Unit,2000,2001,2002
06000,California,SAINC1,2,Number of persons,33000000,33400000,33900000
06000,California,SAINC1,3,Dollars,33000,33800,34100
"""
ERS = """Region or State,Year,Land use,Value,Units
California,2012,Total cropland,9500,"1,000 acres"
California,2017,Total cropland,9400,"1,000 acres"
"""
NOAA = "".join(
    f"004001{year}" + "".join(f"{month / 4 + year % 3:7.2f}" for month in range(12)) + "   \n"
    for year in (2018, 2019, 2020)
)
SNOW = {"stationElement": {"elementCode": "WTEQ", "storedUnitCode": "in"}}
SNOW["values"] = [{"date": f"2020-0{month}-15", "value": 3.5 * month} for month in (1, 2, 3)]
SNOTEL = json.dumps([{"stationTriplet": "1:CA:SNTL", "data": [SNOW]}])
SQUARE = {"type": "Polygon", "coordinates": [[[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]]]}
AREAS = json.dumps(
    {"type": "FeatureCollection", "features": [{"properties": {"name": "Old Town"}, "geometry": SQUARE}]}
)
POSTING = """<html><body><h2 class="postingtitle"><span class="star"></span>
&#x0024;2150 / 3br - 1100ft&sup2; - Near 200 ft of beach, $500 off (harbour)</h2>
<div id="leaflet" data-latitude="36.6002" data-longitude="-121.8947"></div>
<p class="postinginfo">Posted: <date>2013-04-02,  9:15PM PDT</date></p></body></html>"""


def workbook(rows):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(saved)
    return saved.getvalue()


def old_workbook(rows):
    book, saved = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("Sheet")
    for number, row in enumerate(rows):
        for column, cell in enumerate(row):
            sheet.write(number, column, cell)
    book.save(saved)
    return saved.getvalue()


def samples():
    """By file name, the reader's name and the content."""
    frame = pd.read_csv(io.StringIO(LISTINGS))
    rows = [list(frame), *frame.to_numpy(object).tolist()]
    nested = [{"location": {"lat": r.pop("lat"), "lon": r.pop("lon")}, **r} for r in frame.to_dict("records")]
    months = pd.date_range("2020-01-01", periods=2, freq="MS")
    water = pd.DataFrame({"indicator": "precipitable_water", "region": "CA", "period": months, "value": 12.0})
    contents = {
        "listings.csv": LISTINGS,
        "listings.csv.gz": gzip.compress(LISTINGS.encode(), mtime=0),
        "listings.jsonl": frame.to_json(orient="records", lines=True),
        "listings.json": json.dumps({"count": 3, "results": nested}),
        "listings.xlsx": workbook(rows),
        "listings.xls": old_workbook(rows),
        "listings.parquet": frame.to_parquet(),
        "page.html": POSTING,
        "trades.csv": TRADES,
        "series.csv": SERIES,
        "series.wide.csv": WIDE_SERIES,
        "nodes.csv": NODES,
        "edges.csv": EDGES,
        "zones.csv": ZONES,
        "areas.json": AREAS,
        "fred.csv": FRED,
        "usdm.csv": USDM,
        "bea.csv": BEA,
        "ers.csv": ERS,
        "noaa.txt": NOAA,
        "snotel.json": SNOTEL,
        "reanalysis.nc": reanalysis_file(water),
    }
    return {
        name: (name.partition(".")[0], content.encode() if isinstance(content, str) else content)
        for name, content in contents.items()
    }


def import_with(engine, reader, path):
    """The report of the file's batch."""
    if reader in ("nodes", "edges"):
        other = path.with_name("other.csv")
        other.write_text(EDGES if reader == "nodes" else NODES)
        files = (path, other) if reader == "nodes" else (other, path)
        return import_network(engine, "drive", *files)[reader == "edges"]
    settings, source = IndicatorSettings(states=("CA",)), None if reader == "series" else reader
    calls = {
        "listings": lambda: import_file(engine, rentals(), path),
        "page": lambda: import_saved_page(engine, rentals(), path, scrape=ScrapeSettings()),
        "trades": lambda: import_file(
            engine, Trades(Water(name="water", trades=US_TERMS), FileLimits()), path
        ),
        "zones": lambda: import_zones(engine, [path])[0],
        "areas": lambda: import_areas(engine, path),
    }
    if reader in calls:
        return calls[reader]()
    return import_indicators(engine, [path], source, settings, FileLimits(), ReadOptions())
