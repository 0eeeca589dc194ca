"""Workbooks, Parquet and JSON: cells that have types, and records that nest."""

import json
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import parquet

from common.errors import PricegroveError
from common.fields import Field
from common.read_options import ReadOptions
from ingest.files.table import open_table
from tests.support.samples import old_workbook, workbook

FIELDS = [
    Field("id"),
    Field("price", "number", required=True),
    Field("lat", "number", "latitude"),
    Field("lon", "number", "longitude"),
]
RECORDS = [{"id": "a", "price": 12.125, "lat": 30.5}, {"id": "b", "price": 40, "lat": 31.25}]
EXPECTED = {"price": [12.125, 40], "lat": [30.5, 31.25]}


def as_parquet(columns):
    saved = pa.BufferOutputStream()
    parquet.write_table(pa.table(columns), saved)
    return saved.getvalue().to_pybytes()


SAVED_AS = {
    "xlsx": workbook,
    "xls": old_workbook,
    "json": json.dumps,
    "parquet": lambda rows: as_parquet({name: cells for name, *cells in zip(*rows, strict=True)}),
}


@pytest.fixture
def numbers(tmp_path):
    def read(content, **options):
        (tmp_path / "a").write_bytes(content.encode() if isinstance(content, str) else content)
        table = open_table(tmp_path / "a", FIELDS, ReadOptions(**options))
        raw, layout = table.read(), table.layout
        return {
            name: layout.numbers(layout.text(raw, name)).tolist() for name in layout.columns if name != "id"
        }

    return read


@pytest.mark.parametrize("kind", SAVED_AS)
def test_a_typed_number_is_not_parsed_with_the_decimal_comma_of_the_text(numbers, kind):
    content = SAVED_AS[kind]([["lon", "price"], [12.125, "5.000,50"], [40.5, "5.200"], [7, "4.900,75"]])
    assert numbers(content, decimal=",") == {"price": [5000.5, 5200, 4900.75], "lon": [12.125, 40.5, 7]}


@pytest.mark.parametrize("kind", SAVED_AS)
def test_typed_numbers_raise_no_doubt(numbers, kind):
    assert numbers(SAVED_AS[kind]([["price"], [12.125], [40]])) == {"price": [12.125, 40]}


def test_typed_numbers_settle_no_doubt_about_text(numbers):
    with pytest.raises(PricegroveError, match=r"price '5\.000'.*--decimal"):
        numbers(workbook([["price", "lat"], ["5.000", 30.5]]))


def test_exact_decimals_keep_their_value(numbers):
    assert numbers(as_parquet({"price": [Decimal("12.125")]}), decimal=",") == {"price": [12.125]}


def test_a_formulas_error_is_unreadable_not_empty(tmp_path):
    (tmp_path / "a").write_bytes(workbook([["price", "id"], [5, "#DIV/0!"]]))
    assert open_table(tmp_path / "a", FIELDS).read()["id"].tolist() == ["#DIV/0!"]


def nested(record):
    agent = {"id": "z", "latitude": 1}
    return {"price": {"amount": record["price"]}, "agent": agent, "location": {"latitude": record["lat"]}}


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2),
        "[\n" + ",\n".join(map(json.dumps, RECORDS)) + "\n]",
        "\ufeff" + json.dumps({"price": "monthly", "links": [{"next": 2}], "data": {"results": RECORDS}}),
        '{"results": [\n' + ",\n".join(map(json.dumps, RECORDS)) + "\n]}",
        "\n".join(json.dumps(nested(record)) for record in RECORDS),
        json.dumps([record | {"id": "half an emoji \ud83d"} for record in RECORDS]),
        "\n".join(json.dumps(record | {"id": "half an emoji \ud83d"}) for record in RECORDS),
        json.dumps([r | {"history": {f"2024-{n}": {"price": 1} for n in range(3000)}} for r in RECORDS]),
        as_parquet(pa.Table.from_pylist([nested(record) for record in RECORDS])),
    ],
    ids=range(10),
)
def test_records_are_found_however_they_are_wrapped(numbers, content):
    assert numbers(content) == EXPECTED


def test_pythons_nan_is_missing_wherever_a_block_of_the_stream_ends(numbers):
    found = numbers(json.dumps([{"price": 5, "id": float("nan")}] * 10_000))
    assert found == {"price": [5] * 10_000}


def test_a_single_line_is_a_record(numbers):
    assert numbers(json.dumps({"price": 5, "lat": 2, "history": [{"price": 1}]})) == {
        "price": [5],
        "lat": [2],
    }


def test_geojson_points_give_the_longitude_first(numbers):
    feature = {"properties": {"price": 5}, "geometry": {"type": "Point", "coordinates": [24.9, 60.2]}}
    assert numbers(json.dumps({"features": [feature]})) == {"price": [5], "lat": [60.2], "lon": [24.9]}


def test_two_likely_arrays_need_a_choice(numbers):
    content = json.dumps({"sold": RECORDS[:1], "active": RECORDS})
    with pytest.raises(PricegroveError, match=r"sold, active .*--sheet"):
        numbers(content)
    assert numbers(content, sheet="active") == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps(RECORDS)[:-9], "JSON is damaged or cut short"),
        ('{"price": {"0": 5, "1": 6}}', "no array of records"),
        ("[]", "no array of records"),
        ("[" * 100_000, "nested more than"),
        ('{"price": 1}\n{"price": ' + "[" * 100_000, "nested more than"),
        ('{"price": 1}\n{"price": ' + "[" * 50 + "]" * 50 + "}", "nested more than"),
        (b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n1 0 obj", "a PDF file"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "a PNG file"),
        (b"BZh91AY&SY\x01\x02\xff", "unpack it first"),
        (bytes(range(256))[::-1][2:], "not text"),
        ("price\n5\n".encode("utf-16"), "give --encoding utf-16"),
    ],
    ids=range(11),
)
def test_what_is_no_table_is_named(numbers, content, cause):
    with pytest.raises(PricegroveError, match=cause):
        numbers(content)
