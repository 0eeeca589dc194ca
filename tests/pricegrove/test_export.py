import csv
import io
import json
import shutil
import subprocess
from datetime import date
from functools import partial

import pandas as pd
import psycopg2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from common.errors import PricegroveError
from db.analysts.access import open_analyst_engine
from db.analysts.query import run_as_analyst
from ingest.areas import import_areas
from pricegrove.export import export_view
from pricegrove.output import write_csv, write_rows
from tests.support.analysts import add_listings, box, summarise, write_areas

HOSTILE = '=HYPERLINK("x") é'


def through_csv(cells):
    stream = io.StringIO(newline="")
    assert write_csv(stream, ["n"] * len(cells), [[cells]]) == 1
    _, row = csv.reader(io.StringIO(stream.getvalue(), newline=""))
    return row


def test_formulas_are_defused_and_numbers_are_not():
    formulas = ["=1+1", "+cmd|x", "-1+1", "@SUM(A1)", "\t=1", " =1", "\r=1", "-5\n=1"]
    harmless = ["-122.4", "+5", "-1e-05", "-1,234.5", "-$20", "-5%", "-", "a=b", "a\r=1", "2019-09-15"]
    assert through_csv(formulas + harmless) == [f"'{cell}" for cell in formulas] + harmless


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text('=+-@ \t\r\n,"1.a('), st.floats(allow_nan=False, allow_infinity=False))
def test_a_cell_stays_one_cell_and_a_number_stays_itself(text, number):
    found, same = through_csv([text, repr(number)])
    assert found in (text, f"'{text}")
    assert not found.lstrip().startswith(("=", "@"))
    assert float(same) == number


def test_a_terminal_gets_a_table_without_control_characters(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    write_rows(["county", "note"], [[("06001", "\x1b[2J")] * 1001])
    lines = capsys.readouterr().out.splitlines()
    assert lines[2].split() == ["06001", "[2J"]
    assert "first 1,000 rows" in lines[-1]


@pytest.fixture
def export(engine, tmp_path):
    add_listings(engine, {"posted_on": "2020-01-02", "lon": [-122.3, -100.5], "bedrooms": [1, None]})
    import_areas(engine, write_areas(tmp_path, [({"name": HOSTILE}, box(-123, -122))]))
    summarise(engine, "rent")
    run = partial(run_as_analyst, open_analyst_engine(engine), timeout_seconds=30)

    def export(view, file_format, where="true"):
        path = tmp_path / f"out.{file_format}"
        export_view(run, view, where, path, file_format)
        return path

    return export


def test_csv_and_parquet_hold_the_view(export):
    text = pd.read_csv(export("rent_summary", "csv", "bedrooms = 1"))
    assert text[["area", "lon", "small_sample"]].to_numpy().tolist() == [[f"'{HOSTILE}", -122.3, True]]

    typed = pd.read_parquet(export("analytics.rent_summary", "parquet")).sort_values("lon")
    assert typed[["area", "quarter", "dwellings", "unfinished"]].iloc[0].tolist() == [
        HOSTILE,
        date(2020, 1, 1),
        1,
        True,
    ]
    assert typed["bedrooms"].isna().tolist() == [False, True]
    assert str(pd.read_parquet(export("batches", "parquet"))["created_at"].dt.tz) == "UTC"
    assert pd.read_parquet(export("listings", "parquet", "false")).shape[0] == 0


def test_geojson_has_boundaries_where_there_are_any_and_else_points(export):
    features = json.loads(export("rent_summary", "geojson").read_text("utf-8"))["features"]
    shapes = {feature["properties"]["area"]: feature["geometry"] for feature in features}
    assert shapes[HOSTILE]["type"] == "Polygon"
    assert shapes["(outside the areas)"] == {"type": "Point", "coordinates": [-100.5, 37.8]}


@pytest.mark.skipif(not shutil.which("ogrinfo"), reason="GDAL is not installed")
@pytest.mark.parametrize(
    ("view", "expected"),
    [
        (
            "listings",
            ["Geometry: Point", "Feature Count: 2", "(-122.300000, 37.800000)", "listing_id: Integer"],
        ),
        ("areas", ["Geometry: Polygon", "Feature Count: 1", "area_id: Integer64"]),
    ],
)
def test_gdal_reads_the_geojson(export, view, expected):
    command = ["ogrinfo", "-ro", "-al", "-so", export(view, "geojson")]
    found = subprocess.run(command, capture_output=True, text=True, check=True)
    assert found.stderr == ""
    assert [fact for fact in [*expected, "WGS 84"] if fact not in found.stdout] == []


def test_a_failed_export_keeps_the_old_file(export):
    path = export("listings", "geojson")
    before = path.read_bytes()
    with pytest.raises(PricegroveError, match="a view with a place"):
        export("champions", "geojson")
    with pytest.raises(psycopg2.errors.DivisionByZero):
        export("listings", "geojson", "1 / (listing_id - 2) < 5")
    with pytest.raises(psycopg2.errors.InsufficientPrivilege):
        export("core.listings", "geojson")
    assert path.read_bytes() == before
    assert not list(path.parent.glob("*.part"))
