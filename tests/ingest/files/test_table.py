import gzip
from datetime import date

import openpyxl
import pandas as pd
import pytest
import xlwt

from common.errors import PricegroveError
from common.listing_fields import RENTAL_FIELDS as FIELDS
from common.read_options import ReadOptions
from ingest.files.layout import MALFORMED
from ingest.files.table import open_table
from ingest.listings.parsing import parse_listings

CLEAN = """id,posted_on,lat,lon,rent,sqft,bedrooms
7000000001,2019-09-15,37.75,-122.41,2335,917,2
7000000002,2019-09-03,37.8,-122.25,1800,1050,
"""
HEADER, *LINES = CLEAN.splitlines()
TYPED = [
    [7000000001, date(2019, 9, 15), 37.75, -122.41, 2335, 917, 2],
    [7000000002, date(2019, 9, 3), 37.8, -122.25, 1800, 1050, None],
]
EXPECTED = [
    ["7000000001", pd.Timestamp("2019-09-15"), 37.75, -122.41, 2335, 917, 2],
    ["7000000002", pd.Timestamp("2019-09-03"), 37.8, -122.25, 1800, 1050, -1],
]


def parse(path, content=None, **options):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    table = open_table(path, FIELDS, ReadOptions(**options))
    return parse_listings(table.read(), table.layout, FIELDS).rename(columns={"price": "rent"})


def values(rows):
    assert rows["fault"].isna().all()
    columns = ["source_id", "posted_on", "lat", "lon", "rent", "sqft", "bedrooms"]
    return rows[columns].fillna({"bedrooms": -1}).to_numpy().tolist()


VARIANTS = {
    "clean": CLEAN,
    "gzipped": gzip.compress(CLEAN.encode()),
    "byte-order mark and Windows line ends": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": "sep=;\n"
    + CLEAN.replace(",", ";").replace(".", ",").replace("1050", "1.050"),
    "title, blank rows": f"Rent, by date\n\n{HEADER}\n{LINES[0]}\n  \n,,,,,,\n{LINES[1]}",
    "ids grouped by a spreadsheet": CLEAN.replace(",", "\t").replace("700000000", "7,000,000,00"),
    "two files joined": f"{HEADER}\n{LINES[0]}\n{HEADER}\n{LINES[1].rstrip(',')}\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "as a site writes it": (
        "Post ID, Date Posted, Geotag, PRICE ($), Area, Beds\n"
        '7000000001.0, 9/15/2019, "(37.75, -122.41)", "$2,335", / 2br - 917ft² -, / 2br - 917ft² -\n'
        '7000000002, 9/3/2019, "(37.8, -122.25)", $1800/mo, "1,050 sq ft", None\n'
    ),
    "JSON Lines": (
        '{"id": 7000000001, "date": 1568534400000, "coords": [37.75, -122.41], "rent": 2335, "sqft": 917,'
        ' "beds": 2}\n\n'
        '{"sqft": 1050.0, "id": "7000000002", "date": "2019-09-03", "coords": [37.8, -122.25], "rent": 1800}'
    ),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_ordinary_variation_gives_the_same_rows(tmp_path, name):
    assert values(parse(tmp_path / "listings", VARIANTS[name])) == EXPECTED


def test_parquet(tmp_path):
    pd.DataFrame(TYPED, columns=HEADER.split(",")).to_parquet(tmp_path / "a.parquet")
    assert values(parse(tmp_path / "a.parquet")) == EXPECTED


def test_xlsx_with_a_cover_sheet_and_a_table_that_starts_lower_down(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Rent", "survey"])
    book.create_sheet("Empty")
    sheet = book.create_sheet("Data")
    for number, row in enumerate([HEADER.split(","), *TYPED], 3):
        for column, cell in enumerate(row, 2):
            sheet.cell(number, column, cell)
    book.save(tmp_path / "a.xlsx")
    rows = parse(tmp_path / "a.xlsx")
    assert values(rows) == EXPECTED
    assert rows.index.tolist() == [4, 5]


def test_two_likely_sheets_need_a_choice(tmp_path):
    book = xlwt.Workbook()
    for name, typed in (("2018", TYPED[:1]), ("2019", TYPED)):
        sheet = book.add_sheet(name)
        for number, row in enumerate([HEADER.split(","), *typed]):
            for column, cell in enumerate(row):
                sheet.write(number, column, cell)
    book.save(tmp_path / "a.xls")
    with pytest.raises(PricegroveError, match=r"sheets 2018, 2019 .*--sheet"):
        parse(tmp_path / "a.xls")
    assert values(parse(tmp_path / "a.xls", sheet="2019")) == EXPECTED


def test_units_in_headers_and_cells_are_converted(tmp_path):
    content = "date,lat,lon,Rent (weekly),Area (m²),beds\n2019-09-15,33.9 S,151.2,600,100,Studio\n"
    rows = parse(tmp_path / "a", content + "2019-09-15,-33.9,151.2,2600 pcm,1076.39 sqft,0\n")
    assert rows[["lat", "rent", "sqft", "bedrooms"]].to_numpy().tolist() == [[-33.9, 2600, 1076.39, 0]] * 2


def test_map_and_set(tmp_path):
    content = CLEAN.replace("rent", "Miete").replace("bedrooms", "rooms")
    rows = parse(tmp_path / "a", content, columns={"rent": "miete"}, constants={"bedrooms": "3"})
    assert rows[["rent", "bedrooms"]].to_numpy().tolist() == [[2335, 3], [1800, 3]]


def test_a_row_that_does_not_fit_is_marked_and_keeps_its_cells(tmp_path):
    path = tmp_path / "a"
    rows = parse(path, CLEAN + "7000000003,2019-09-03,37.8,-122.25,$1,800,600,1\n")
    assert rows["fault"].dropna().to_dict() == {4: MALFORMED}
    assert open_table(path, FIELDS).read().loc[4].tolist()[-4:] == ["$1", "800", "600", "1"]


def test_date_order_is_found_however_late_the_proof_comes(tmp_path):
    content = (
        "date,lat,lon,rent,sqft\n" + "01/02/2019,37,-122,2000,700\n" * 5000 + "13/02/2019,37,-122,2000,700\n"
    )
    assert set(parse(tmp_path / "a", content)["posted_on"].dt.month) == {2}


def test_chunks_are_bounded_and_lose_nothing(tmp_path):
    (tmp_path / "a").write_text(HEADER + "\n" + f"{LINES[0]}\n" * 1200)
    chunks = list(open_table(tmp_path / "a", FIELDS).chunks(500))
    assert max(map(len, chunks)) <= 500
    assert pd.concat(chunks).index.tolist() == list(range(2, 1202))


def test_another_encoding_is_named_not_guessed(tmp_path):
    content = CLEAN.replace("917", "917ft²").encode("cp1252")
    with pytest.raises(PricegroveError, match="--encoding cp1252"):
        parse(tmp_path / "a", content)
    assert values(parse(tmp_path / "a", encoding="cp1252")) == EXPECTED


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", {}, "is empty"),
        (CLEAN, {"encoding": "ansi2"}, "no known text encoding"),
        ("\n \n", {}, "is empty"),
        (HEADER, {}, "no rows under its header"),
        (CLEAN.replace("rent", "cost"), {}, "no column for rent.*--map rent=HEADER.*'cost'"),
        (CLEAN.replace("bedrooms", "Rent"), {}, "rent could be 'rent' or 'Rent'"),
        (CLEAN, {"columns": {"rnet": "rent"}}, "no field 'rnet'"),
        (CLEAN, {"columns": {"rent": "cost"}}, "rent=cost names no one column"),
        (CLEAN.replace("2019-09-15", "01/02/2019"), {}, "ambiguous.*--date-order"),
        (CLEAN.replace("2335", '"2335'), {}, "quote mark"),
        (CLEAN + CLEAN.replace("rent,sqft", "sqft,rent"), {}, "row 4 is a second header"),
        (CLEAN.replace("rent", "Price (per night)"), {}, "short stays"),
        ("<!DOCTYPE html><h1>Server error</h1>", {}, "HTML"),
        (gzip.compress(CLEAN.encode())[:-12], {}, "cut short"),
        (b"PK\x03\x04 and no more", {}, "damaged"),
        (b"PAR1 and no more", {}, "damaged"),
    ],
)
def test_refusals_name_the_cause(tmp_path, content, options, cause):
    with pytest.raises(PricegroveError, match=cause):
        parse(tmp_path / "a", content, **options)


@pytest.mark.parametrize(
    ("header", "rent"),
    [
        ("Rent (bi-weekly)", 1200),
        ("Rent (fortnightly)", 1200),
        ("Rent ($/yr)", 31200),
        ("Rent (p.a.)", 31200),
    ],
)
def test_the_period_in_a_rents_header(tmp_path, header, rent):
    rows = parse(
        tmp_path / "a", f"date,lat,lon,{header},sqft,# of Bedrooms\n2019-09-15,37,-122,{rent},700,2\n"
    )
    assert rows[["rent", "bedrooms"]].to_numpy().tolist() == [[2600, 2]]


def test_units_in_columns_of_their_own(tmp_path):
    lines = ["600,Weekly,100,m²", "2600,,1076.39,", "2600 pcm,weekly,1076.39,sq ft", "200,nightly,100,m2"]
    content = "date,lat,lon,rent,Rent frequency,size,Size unit\n"
    rows = parse(tmp_path / "a", content + "".join(f"2019-09-15,37,-122,{line}\n" for line in lines))
    assert rows[["rent", "sqft"]].to_numpy().tolist()[:3] == [[2600, 1076.39]] * 3
    assert rows["fault"].dropna().to_dict() == {5: "unreadable rent_period"}


def test_a_usable_sheet_with_fewer_columns_is_not_passed_over(tmp_path):
    book = openpyxl.Workbook()
    for name, width in (("2018", 6), ("2019", 7)):
        sheet = book.create_sheet(name)
        for row in [HEADER.split(","), *TYPED]:
            sheet.append(row[:width])
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(PricegroveError, match=r"sheets 2018, 2019 .*--sheet"):
        parse(tmp_path / "a.xlsx")


def test_date_orders_that_disagree_are_found_however_far_apart(tmp_path):
    days = ["13/02/2019"] * 5000 + ["02/01/2019", "02/13/2019"]
    content = "date,lat,lon,rent,sqft\n" + "".join(f"{day},37,-122,2000,700\n" for day in days)
    with pytest.raises(PricegroveError, match=r"day first and row 5003"):
        parse(tmp_path / "a", content)
