"""What is one post and one dwelling, where a file has unit ids, no area, no exact place or no day."""

from datetime import date

import pytest

from common.markets.dwellings import HomeSales, Rentals
from ingest.listings.load import Listings
from ingest.listings.places import import_places
from ingest.settings import ImportSettings
from operations.context import store_settings
from operations.settings import Settings
from tests.support.imports import Importer, counts, listing, listing_importer, write_csv

HOME = {"lat": 37.7, "sqft": 700}


@pytest.fixture
def load(engine, tmp_path):
    return listing_importer(engine, tmp_path)


def importer(engine, folder, declaration):
    return Importer(engine, folder, lambda: Listings(declaration, ImportSettings()))


def dwellings(load):
    """Each dwelling's rows, by their position in the order of loading."""
    groups = load.column("select array_agg(listing_id - 1) from core.current_listings group by dwelling_id")
    return sorted(map(sorted, groups))


def contract(**changes):
    return listing(**HOME | {"id": "", "posted_on": "2021-03"} | changes)


def test_unit_ids_beat_place_and_size_and_never_lapse(load):
    unit = HOME | {"id": "", "rent": 2000, "building_id": "B1"}
    rows = [listing(**unit, unit_id="101"), listing(**unit, unit_id="102")]
    assert counts(load("a.csv", rows)) == (2, 0, 0)
    later = unit | {"posted_on": "2023-01-10", "unit_id": "101"}
    load("b.csv", [listing(**later | {"sqft": 750, "lat": 37.701}), listing(**later | {"building_id": "B2"})])
    assert dwellings(load) == [[0, 2], [1], [3]]


def test_a_door_label_needs_its_building_and_a_serial_does_not(load):
    units = [("2B", 37.7), ("2B", 37.7), ("2B", 37.702), ("U-88341", 37.7), ("U-88341", 37.702)]
    load("a.csv", [listing(n, unit_id=unit, lat=lat) for n, (unit, lat) in enumerate(units)])
    assert dwellings(load) == [[0, 1], [2], [3, 4]]


def test_rows_placed_by_a_neighbourhood_are_neither_one_post_nor_one_dwelling(load):
    import_places(
        load.engine, write_csv(load.folder / "places.csv", [{"place": "Soho", "lat": 40.7, "lon": -74}])
    )
    flat = {"posted_on": "2020-03-15", "place": "Soho", "rent": 3000, "sqft": 700, "bedrooms": 1}
    units = ["", "", "2B", "U-88341"]
    rows = [flat | {"unit_id": unit} for unit in units]
    rows += [flat | {"unit_id": unit, "posted_on": "2020-04-15"} for unit in units[2:]]
    assert counts(load("a.csv", rows)) == (6, 0, 0)
    assert dwellings(load) == [[0], [1], [2], [3, 5], [4]]


def test_building_ids_beat_coordinates(load):
    buildings = [("A", 37.7), ("B", 37.7), ("A", 37.701)]
    load(
        "a.csv", [listing(n, sqft=700, building_id=name, lat=lat) for n, (name, lat) in enumerate(buildings)]
    )
    assert dwellings(load) == [[0, 2], [1]]


def test_without_area_bathrooms_stand_in_and_rooms_must_be_stated(load):
    rows = [{}, {}, {"bathrooms": 2}, {"sqft": 700}, {"bedrooms": ""}, {"bedrooms": ""}]
    flat = {"lat": 37.7, "sqft": "", "bathrooms": 1}
    load("a.csv", [listing(n, **flat | changes) for n, changes in enumerate(rows)])
    assert dwellings(load) == [[0, 1], [2], [3], [4], [5]]


@pytest.mark.parametrize("id_", ["7000000001", ""])
def test_a_version_with_area_completes_the_post_that_had_none(load, id_):
    load("a.csv", [listing(id=id_, sqft="")])
    assert counts(load("b.csv", [listing(id=id_)])) == (0, 1, 0)
    assert load.column("select sqft from analytics.listings") == [700]


def test_contracts_are_counted_and_each_is_its_own_dwelling(load):
    report = load("a.csv", [contract(), contract(), contract(posted_on="2021-04")])
    assert counts(report) == (3, 0, 0) and "signed contract" in report.summary()
    assert counts(load("b.csv", [contract()] * 3)) == (1, 2, 0)
    assert dwellings(load) == [[0], [1], [2], [3]]


def test_monthly_snapshots_without_ids_are_not_contracts(load):
    rows = [listing(n, id="", posted_on=month) for month in ("2021-03", "2021-04") for n in range(30)]
    assert "snapshots of adverts" in load("a.csv", rows).summary()
    assert len(dwellings(load)) == 30


@pytest.mark.parametrize(("stated", "day", "expected"), [(True, "2021-03-15", 2), (False, "2021-03", 1)])
def test_the_declaration_settles_whether_rows_are_contracts(engine, tmp_path, stated, day, expected):
    load = importer(engine, tmp_path, Rentals(name="rent", signed_contracts=stated))
    load("a.csv", [contract(posted_on=day)] * 2)
    assert len(dwellings(load)) == expected


def test_the_lapse_is_the_declarations(engine, tmp_path):
    load = importer(engine, tmp_path, Rentals(name="rent", identity_lapse_days=30))
    days = ["2020-01-01", "2020-01-31", "2020-03-15"]
    load("a.csv", [listing(n, posted_on=day, **HOME) for n, day in enumerate(days)])
    assert dwellings(load) == [[0, 1], [2]]


@pytest.mark.parametrize("identity", [{"id": "0001800010", "sqft": 900}, {"id": ""}])
def test_a_home_sold_twice_is_one_dwelling_and_two_sales(engine, tmp_path, identity):
    store_settings(engine, Settings(markets={"sales": {"kind": "home-sales"}}))
    load = importer(engine, tmp_path, HomeSales(name="sales"))
    home = {"id": identity["id"], "lat": 47.6, "lon": -122.3, "sqft": 700, "bedrooms": 2, "price": 400_000}
    load("a.csv", [home | {"date": "2011-03-15"}, home | {"date": "2011-05-20"}])
    later = [home | {"date": "2011-05-20"}, home | identity | {"date": "2019-05-20"}]
    assert counts(load("b.csv", later)) == (1, 1, 0)
    assert dwellings(load) == [[0, 1, 2]]


@pytest.mark.parametrize(
    ("files", "identity"), [([(1, 0, 2)], {"id": "", "unit_id": "4"}), ([(2,), (0, 1)], {})]
)
def test_snapshots_date_each_price_by_its_capture(load, files, identity):
    captures = [("2020-04-01", 1500), ("2020-04-15", 1425), ("2020-04-29", 1350)]
    for name, numbers in enumerate(files):
        load(
            f"{name}.csv",
            [listing(capture_date=captures[n][0], rent=captures[n][1], **identity) for n in numbers],
        )
    assert load.rows("select seen_on, previous_rent, rent from analytics.rent_changes order by 1") == [
        (date(2020, 4, 15), 1500, 1425),
        (date(2020, 4, 29), 1425, 1350),
    ]


def test_an_advert_that_runs_on_is_a_new_post_of_the_same_dwelling(load):
    for name, months in enumerate([range(1, 5), range(5, 10)]):
        load(f"{name}.csv", [listing(posted_on=f"2021-{month:02}") for month in months])
    assert load.column("select posted_on::text from analytics.listings order by 1") == [
        "2021-01-01",
        "2021-07-01",
    ]
    assert dwellings(load) == [[0, 1]]


def test_markets_share_neither_posts_nor_dwellings(engine, tmp_path, load):
    store_settings(engine, Settings(markets={"flats": {"kind": "rentals"}}))
    load("a.csv", [listing()])
    assert counts(importer(engine, tmp_path, Rentals(name="flats"))("a.csv")) == (1, 0, 0)
    assert dwellings(load) == [[0], [1]]
