import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from common.attributes import attributes_text
from common.errors import PricegroveError
from common.read_options import ReadOptions
from ingest.files.cells import as_text, clean
from ingest.files.layout import Layout
from ingest.listings.attribute_columns import GIVES_AWAY, find_attributes, judge_columns
from ingest.listings.attribute_values import as_json, read_values
from tests.support.imports import listing, listing_importer

RANDOM = np.random.default_rng(3)
AREAS = RANDOM.uniform(400, 1600, 300).round()
RENTS = (AREAS**0.8 * 10 * RANDOM.lognormal(0, 0.2, 300)).round(-1)


@pytest.fixture
def load(engine, tmp_path):
    return listing_importer(engine, tmp_path)


def attributes(load):
    return load.column("select attributes from core.listings order by source_id")


def values(name, kind, *cells):
    found = read_values(clean(pd.Series(cells, dtype="str")), name, kind, Layout(), [])
    return [None if pd.isna(value) else value for value in found]


def verdict(header, cells):
    """What an import says of a column that --attribute names."""
    sample = as_text(pd.DataFrame({header: np.resize(cells, len(RENTS))}))
    rows = pd.DataFrame({"price": RENTS, "sqft": AREAS, "bedrooms": np.nan, "rooms": np.nan})
    found = find_attributes(sample, Layout(), ReadOptions(attributes=[header]), {}, usual=True)
    return judge_columns(sample, rows, Layout(), found)[1][0].partition(":")[0]


def test_usual_and_named_attributes_are_stored_by_type(load):
    row = listing(
        hasElevator="yes", yearBuilt="1975.0", Amenities="Pool,Gym", View="Sea", walkScore=88, pets="no"
    )
    load("a.csv", [row], attributes=["View", "walkScore"])
    assert attributes(load) == [
        {"lift": True, "year_built": 1975, "amenities": ["gym", "pool"], "view": "sea", "walk_score": 88}
    ]


def test_an_attribute_and_its_spellings_are_remembered_for_later_files(load):
    load("a.csv", [listing(1, Heating="Heat pump", city="St. Paul")], attributes=["Heating"])
    load("b.csv", [listing(2, HEATING="HEATPUMP", city="ST PAUL")])
    assert attributes(load) == [{"heating": "heat pump"}] * 2
    assert load.column("select distinct city from core.listings") == ["St. Paul"]


def test_a_district_called_area_stays_an_attribute_of_the_type_given(load):
    rows = [
        {"id": f"7000000{n}", "date": "2020-03-15", "lat": n, "lon": 9, "rent": 900, "area": 79}
        for n in (1, 2)
    ]
    load("a.csv", rows[:1], attributes=["area:category"])
    load("b.csv", rows[1:])
    assert load.rows("select sqft, attributes from core.listings") == [(None, {"area": "79"})] * 2


def test_one_value_can_be_set_for_a_whole_file(load):
    load("a.csv", [listing()], constants={"furnished": "yes"})
    assert attributes(load) == [{"furnished": True}]
    with pytest.raises(PricegroveError, match="furnished=perhaps"):
        load("b.csv", [listing(2)], constants={"furnished": "perhaps"})


def test_a_column_that_is_left_out_is_neither_stored_nor_remembered(load):
    rows = [listing(n, rent=1000 * n, surety=1500 * n) for n in range(1, 6)]
    assert f"{GIVES_AWAY}: 'surety'" in load("a.csv", rows, attributes=["surety"]).summary()
    assert attributes(load) == [{}] * 5
    assert load.rows("select from core.market_attributes") == []


def test_the_attributes_of_an_export_come_back(load):
    stated = {"lift": False, "view": "sea", "amenities": ["gym", "pool"], "floor": 3}
    load("a.csv", [listing(attributes=json.dumps(stated))])
    assert attributes(load) == [stated]


def test_many_spellings_of_laundry_become_a_few_levels():
    spellings = {
        "in unit": ["w/d in unit", "In-Unit", "Washer & Dryer included", "IN UNIT LAUNDRY", "Inside, Dryer"],
        "hookups": ["W/D hookups", "Washer Hookup, Gas Dryer Hookup", "washer/dryer connections"],
        "in building": ["laundry in bldg", "On-site", "Coin operated washer", "Common Area"],
        "no": ["no laundry on site", "No"],
        "other": ["ask the manager on 555 0100"],
    }
    for level, cells in spellings.items():
        assert set(values("laundry", "category", *cells)) == {level}


def test_spellings_of_one_level_are_joined_and_different_levels_are_not():
    assert set(values("kind", "category", "blockOfFlats", "Block of flats", "BLOCK_OF_FLATS")) == {
        "block of flats"
    }
    assert len(set(values("grade", "category", "1.5", "15", "1-5", "3", "3+", "F", "N"))) == 7


def test_a_floor_is_read_as_people_write_it():
    assert values("floor", "number", "3rd", "Ground", "2/5", "4 of 9", "-1", "carpet") == [
        3,
        0,
        2,
        4,
        -1,
        None,
    ]


def test_a_stray_contact_or_sentence_is_dropped_from_a_good_column():
    cells = ["Pool; 415-555-0100", "gym, jo@mail.example", '["Gym", "females only"]']
    assert values("amenities", "list", *cells) == [("pool",), ("gym",), ("gym",)]


@pytest.mark.parametrize(
    "cells",
    [
        RENTS * RANDOM.choice([1, 1.5, 2], 300),
        (RENTS * RANDOM.uniform(0.88, 0.96, 300)).round() * (RANDOM.random(300) < 0.2),
        (RENTS / AREAS).round(2),
        (RENTS / AREAS * 10.764).round(),
        (RENTS / AREAS).round(),
        np.log(RENTS).round(3),
        [f"${rent:,.0f}/mo" for rent in RENTS],
        pd.qcut(RENTS, 3, ["budget", "mid", "luxury"]).astype(str),
    ],
    ids=["deposit", "net of free months", "a foot", "a metre", "a foot, rounded", "log", "as text", "bands"],
)
def test_a_column_that_follows_from_the_price_is_left_out_whatever_its_name(cells):
    assert verdict("column_x", cells) == GIVES_AWAY


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("heated_area", AREAS * 0.9),
        ("grade", (np.log(RENTS) * 4 + RANDOM.normal(0, 1, 300)).round()),
        ("rent_controlled", ["yes", "no"]),
        ("age", RANDOM.integers(0, 110, 300)),
        ("floor", ["low", "mid", "high"]),
        ("ownership", ["condominium", "cooperative"]),
        ("kitchen", ["white", "black", "oak"]),
    ],
)
def test_an_honest_predictor_is_kept(header, cells):
    assert verdict(header, cells) == "attributes"


@pytest.mark.parametrize(
    ("header", "cells", "holds"),
    [
        ("Description", ["nice"], "free text"),
        ("extra", ["a bright flat close to the station with a view of the park"], "free text"),
        ("agentPhone", [5550100], "contact details"),
        ("extra", ["jo@mail.example", "sam@mail.example"], "contact details"),
        ("tenant_age", [34, 51], "a protected trait"),
        ("pct_black", [0.1, 0.4], "a protected trait"),
        ("group", ["Hispanic", "White", "Asian"], "a protected trait"),
    ],
)
def test_private_columns_are_never_kept(header, cells, holds):
    assert verdict(header, cells) == f"never kept, as it holds {holds}"


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text(max_size=12) | st.text('01.,;-[]"yn ', max_size=8), min_size=1, max_size=4))
def test_any_cells_give_json_in_its_one_spelling(cells):
    cleaned = clean(pd.Series(cells, dtype="str"))
    kinds = ("number", "yes_no", "category", "list")
    read = {kind: read_values(cleaned, kind, kind, Layout(), []) for kind in kinds}
    for text in as_json(read, cleaned.index):
        assert text == attributes_text(json.loads(text))
