"""A simulated metro across a state line, served as the Census Bureau and Geofabrik serve theirs."""

import gzip
import hashlib
import json
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import osmium
import pandas as pd
from osmium.osm.mutable import Node, Way
from werkzeug import Request, Response

SOUTH, WEST = 39.0, -94.7
LAT_STEP, LON_STEP = 0.0018, 0.0023  # blocks of about 200 m
# West to east: one county of Kansas and two of Missouri.
COUNTIES = {"20209": "Westbank County, KS", "29095": "Midtown County, MO", "29047": "Eastfield County, MO"}
STATES = {"20": "ks", "29": "mo"}
TABLE_LINES = {
    "B25001": 1,
    "B11001": 9,
    "B19001": 17,
    "B25007": 21,
    "B01001": 49,
    "B01003": 1,
    "B02001": 10,
    "B03003": 3,
}
API_KEY = "simulated-census-key"


def write_grid(path: Path, rows: int, columns: int, bends: int = 0) -> None:
    """An extract of a street grid with `bends` nodes between junctions."""
    step = bends + 1
    width = (columns - 1) * step + 1
    height = (rows - 1) * step + 1
    # Streets that run east hold the junctions. Those that run north add only their bends.
    east = np.arange(rows * width).reshape(rows, width) + 1
    north = np.zeros((columns, height), int)
    is_bend = np.arange(height) % step > 0
    north[:, ~is_bend] = east[:, ::step].T
    north[:, is_bend] = east.size + 1 + np.arange(columns * is_bend.sum()).reshape(columns, -1)
    with osmium.SimpleWriter(path, overwrite=True) as writer:
        for row, ids in enumerate(east):
            for x, node in enumerate(ids.tolist()):
                writer.add_node(Node(id=node, location=(WEST + x * LON_STEP / step, SOUTH + row * LAT_STEP)))
        for column, ids in enumerate(north):
            for y, node in zip(np.flatnonzero(is_bend).tolist(), ids[is_bend].tolist(), strict=True):
                writer.add_node(
                    Node(id=node, location=(WEST + column * LON_STEP, SOUTH + y * LAT_STEP / step))
                )
        way = 0
        for streets in (east, north):
            for number, ids in enumerate(streets):
                tags = {"highway": "residential" if number % 4 else "secondary"}
                for start in range(0, len(ids) - 1, 2 * step):
                    way += 1
                    writer.add_way(Way(id=way, nodes=ids[start : start + 2 * step + 1].tolist(), tags=tags))


class Metro:
    """A WSGI application. `files` maps paths to bodies, and may be changed between pulls."""

    def __init__(self, rows: int = 12, county_columns: int = 8, seed: int = 0) -> None:
        self.rng = np.random.default_rng(seed)
        self.files: dict[str, bytes] = {}
        self.requested: list[str] = []
        self.tables: dict[int, pd.DataFrame] = {}
        row, column = np.divmod(np.arange(rows * county_columns * 3), county_columns * 3)
        county = pd.Series(np.array(list(COUNTIES))[column // county_columns])
        group = county + [f"{r // 2:03}{c // 2:03}1" for r, c in zip(row, column, strict=True)]
        centrality = np.exp(-np.hypot(row / rows - 0.5, column / county_columns / 3 - 0.5) * 4)
        self.blocks = pd.DataFrame(
            {
                "block": group + [f"{n:03}" for n in row % 2 * 2 + column % 2],
                "group": group,
                "county": county,
                "lat": (SOUTH + (row + 0.3) * LAT_STEP).round(7),
                "lon": (WEST + (column + 0.3) * LON_STEP).round(7),
                "jobs": self.rng.poisson(200 * centrality) * (self.rng.random(len(row)) < 0.7),
                "residents": self.rng.integers(0, 5, len(row)) * 10,
            }
        )
        self.publish_lodes(2023, "20251202_1657")
        self.publish_acs(2023)
        centres = self.blocks.groupby("group")[["lat", "lon"]].mean()
        lines = [
            f"{g[:2]},{g[2:5]},{g[5:11]},{g[11]},900,{lat:+.6f},{lon:+011.6f}"
            for g, lat, lon in centres.itertuples()
        ]
        text = "\n".join(["STATEFP,COUNTYFP,TRACTCE,BLKGRPCE,POPULATION,LATITUDE,LONGITUDE", *lines, ""])
        self.files["/geo/docs/reference/cenpop2020/blkgrp/CenPop2020_Mean_BG.txt"] = text.encode("utf-8-sig")
        with tempfile.TemporaryDirectory() as folder:
            write_grid(path := Path(folder, "grid.osm.pbf"), rows + 1, county_columns * 3 + 1, bends=1)
            self.publish_extract(path.read_bytes())

    def publish_extract(self, extract: bytes) -> None:
        for state in STATES.values():
            self.files[f"/{state}-latest.osm.pbf"] = extract
            digest = hashlib.md5(extract, usedforsecurity=False).hexdigest()
            self.files[f"/{state}-latest.osm.pbf.md5"] = f"{digest}  {state}-latest.osm.pbf\n".encode()

    def publish_lodes(self, year: int, vintage: str) -> None:
        for fips, blocks in self.blocks.groupby(self.blocks["block"].str[:2]):
            state = STATES[fips]
            self.files[f"/{state}/version.txt"] = f"LODES\nData Vintage: {vintage}\n".encode()
            names = {
                "block": "tabblk2020",
                "county": "cty",
                "group": "bgrp",
                "lat": "blklatdd",
                "lon": "blklondd",
            }
            crosswalk = (
                blocks[list(names)].rename(columns=names).assign(ctyname=blocks["county"].map(COUNTIES))
            )
            self.publish_csv(f"/{state}/{state}_xwalk.csv", crosswalk)
            for kind, key, count in (("wac", "w_geocode", "jobs"), ("rac", "h_geocode", "residents")):
                table = blocks.loc[blocks[count] > 0, ["block", count]].set_axis([key, "C000"], axis=1)
                self.publish_csv(f"/{state}/{kind}/{state}_{kind}_S000_JT00_{year}.csv", table.assign(CA01=0))

    def publish_csv(self, path: str, table: pd.DataFrame) -> None:
        text = table.to_csv(index=False).encode()
        self.files[f"{path}.gz"] = gzip.compress(text)
        self.files[f"{path}.sha256sum"] = f"{hashlib.sha256(text).hexdigest()}  {Path(path).name}\n".encode()

    def publish_acs(self, year: int, lines: pd.DataFrame | None = None) -> None:
        """`lines` has a row a block group and a column a line, such as B19001_E016; random by default."""
        if lines is None:
            groups = self.blocks["group"].unique()
            names = [f"{table}_E{n + 1:03}" for table, count in TABLE_LINES.items() for n in range(count)]
            scale = [400 if name.endswith("001") else 30 for name in names]
            lines = pd.DataFrame(
                self.rng.integers(np.floor_divide(scale, 4), scale, (len(groups), len(names))), groups, names
            )
        self.tables[year] = lines
        self.files[f"/data/{year}/acs/acs5/variables.json"] = b"{}"
        tracts = lines.groupby("1400000US" + lines.index.str[:11]).sum()
        national = pd.concat([tracts, lines.set_axis("1500000US" + lines.index)]).rename_axis("GEO_ID")
        for table in TABLE_LINES:
            text = national.filter(like=table).assign(**{f"{table}_M001": -555555555}).to_csv(sep="|")
            folder = f"/programs-surveys/acs/summary_file/{year}/table-based-SF/data/5YRData"
            self.files[f"{folder}/acsdt5y{year}-{table.lower()}.dat"] = text.encode()

    def __call__(self, environ: dict[str, Any], start_response: Callable[..., Any]) -> Iterable[bytes]:
        request = Request(environ)
        self.requested.append(request.path)
        return self._answer(request)(environ, start_response)

    def _answer(self, request: Request) -> Response:
        if request.path in self.files:
            body = self.files[request.path]
            response = Response(body)
            response.add_etag()
            return response.make_conditional(request, accept_ranges=True, complete_length=len(body))
        if request.path == "/index-v1.json":
            regions = [
                {
                    "id": f"us/{s}",
                    "iso3166-2": [f"US-{s.upper()}"],
                    "urls": {"pbf": f"{request.host_url}{s}-latest.osm.pbf"},
                }
                for s in STATES.values()
            ]
            return Response(json.dumps({"features": [{"properties": region} for region in regions]}))
        if request.path.endswith("/acs/acs5"):
            return self._query(request)
        return Response("Not found", 404)

    def _query(self, request: Request) -> Response:
        if request.args.get("key") != API_KEY:
            return Response("<html>Invalid Key</html>", headers={"X-DataWebAPI-KeyError": "1"})
        lines = self.tables[int(request.path.split("/")[2])]
        county = "".join(filter(str.isdigit, request.args["in"]))
        asked = request.args["get"].split(",")
        found = lines.loc[lines.index.str.startswith(county), [f"{name[:7]}E{name[7:10]}" for name in asked]]
        if found.empty:
            return Response(status=204)
        rows = [[*map(str, counts), g[:2], g[2:5], g[5:11], g[11]] for g, *counts in found.itertuples()]
        return Response(json.dumps([[*asked, "state", "county", "tract", "block group"], *rows]))

    def source_totals(self, counties: list[str], year: int) -> dict[str, int]:
        """The counties' totals, added up from the tables as their definitions say."""
        table = self.tables[year]
        sums = table[table.index.str[:5].isin(counties)].sum()
        return {
            "jobs": self.blocks.loc[self.blocks["county"].isin(counties), "jobs"].sum(),
            "units": sums["B25001_E001"],
            "households": sums["B11001_E001"],
            "singles": sums["B11001_E008"],
            "rich": sums["B19001_E016":"B19001_E017"].sum(),
            "elderly": sums["B25007_E009":"B25007_E011"].sum() + sums["B25007_E019":"B25007_E021"].sum(),
            "children": sums["B01001_E003":"B01001_E006"].sum() + sums["B01001_E027":"B01001_E030"].sum(),
            "pop": sums["B01003_E001"],
            "pop_black": sums["B02001_E003"],
            "pop_asian": sums["B02001_E005"],
            "pop_hisp": sums["B03003_E003"],
        }


def addresses(url: str) -> dict[str, str]:
    """The geography settings that point every service at the stand-in."""
    return dict.fromkeys(["lodes_url", "census_url", "census_api_url", "geofabrik_url"], url)
