"""Analysts and artifacts get nothing of a refused row that the import would not keep."""

import json

import pytest

from common.errors import PricegroveError
from common.shown_cells import shown_cell
from flows.imports import import_files
from ingest.batches.quarantine import review_quarantine
from ingest.listings.places import import_places
from tests.support.imports import listing, listing_importer, rentals, trade, trade_importer, write_csv
from tests.support.prefect_runs import own_artifacts

PRIVATE = {"agent_phone": "209-555-0142", "tenant_race": "asian", "remarks": "cosy", "misc": "Jane Roe"}
W = "(withheld)"


@pytest.fixture
def load(engine, tmp_path):
    return listing_importer(engine, tmp_path)


def shown(load):
    return load.column("select raw from analytics.quarantine order by batch_id, source_row")


def as_typed(row):
    return {header: str(cell) for header, cell in row.items()}


def test_columns_that_the_import_does_not_keep_are_not_stored(load):
    load("a.csv", [listing(1, rent=45000, floor=2, **PRIVATE)], attributes=["agent_phone"])
    expected = [as_typed(listing(1, rent=45000, floor=2))]
    assert shown(load) == load.column("select raw from core.quarantine") == expected


@pytest.mark.parametrize(
    "cell",
    ["-122.312491367052", "(37.77491234, -122.41941234)", "2020-03-15 10:00:00", "15.03.2020", "$1,200,000"],
)
def test_numbers_and_dates_are_not_taken_for_telephone_numbers(cell):
    assert shown_cell(cell) == cell


@pytest.mark.parametrize(
    "cell",
    ["Jane 209.555.0142", "2095550142", "+48 601 234 567", "jane@site.test", "women only", "so nice " * 9],
)
def test_private_text_is_withheld(cell):
    assert shown_cell(cell) == W


def test_private_text_in_a_column_that_is_read_is_withheld_and_the_row_still_replays(load):
    private = {"parking": "garage, ask Jane on 209-555-0142", "condition": "no kids"}
    sound = [listing(n, parking="street", condition="good") for n in range(3, 9)]
    rows = [listing(1, rent=35000, **private), listing(2, rent="call 209-555-0142"), *sound]
    batch_id = load("a.csv", rows).batch_id
    assert [(r["rent"], r["parking"], r["condition"]) for r in shown(load)] == [("35000", W, W), (W, "", "")]
    review = load.run(review_quarantine, rentals(rent=(150, 40000), rent_per_sqft=(0.1, 99)), batch_id, False)
    assert (review.loaded, review.remaining) == (1, {"unreadable rent": 1})
    assert load.column("select attributes from analytics.listings where rent = 35000") == [
        {"parking": "garage"}
    ]
    assert shown(load)[0]["rent"] == W


def test_a_column_of_json_shows_only_the_attributes_that_are_kept(load):
    load("a.csv", [listing(1, rent=45000, attributes=json.dumps({"floor": 2, "owner_name": "Jane Roe"}))])
    assert json.loads(shown(load)[0]["attributes"]) == {"floor": 2}


def test_a_row_whose_cells_have_moved_shows_no_text(load):
    lines = ["date,lat,lon,rent,agent,city", *["2020-03-15,37.7,-122.4,2000,Roe,Lodi"] * 3]
    (load.folder / "a.csv").write_text("\n".join([*lines, "2020-03-15,37.7,-122.4,2100,Roe, Jane,Lodi"]))
    load("a.csv")
    [cells] = shown(load)
    assert (cells["rent"], cells["city"], cells["(cells that fit no column)"]) == ("2100", W, W)


def test_a_reason_quotes_no_private_cell(load, engine, tmp_path):
    trades = trade_importer(engine, tmp_path)
    trades("t.csv", [trade(status="Ask Jane on 209-555-0142", buyer="Jane Roe"), trade(status="refused")])
    load(
        "a.csv",
        [listing(1, currency="USD"), listing(2, currency="USD"), listing(3, currency="jane@site.test")],
    )
    assert load.reasons() == [
        f"status is {W}, not a completed trade",
        "status is refused, not a completed trade",
        f"priced in {W}, not in the market's USD",
    ]
    assert "Jane" not in str(shown(load))


def test_notes_and_failures_quote_no_private_cell(load):
    load("a.csv", [listing(1, floor="ring 209-555-0142"), listing(2, floor=1), listing(3, floor=2)])
    (load.folder / "b.csv").write_text("2020-03-15,2000,209-555-0142,hispanic\n2020-03-16,2100,,\n")
    with pytest.raises(PricegroveError, match=r"the file has '2020-03-15', '2000', '\(withheld\)'"):
        load("b.csv")
    messages = " ".join(load.column("select message from analytics.batches"))
    assert "not usable" in messages and "555" not in messages and "hispanic" not in messages


def test_a_refused_place_shows_its_name_and_no_other_text(load, engine):
    rows = [{"name": "Mission", "lat": lat, "lon": -122.4, **PRIVATE} for lat in (37.7, 99)]
    import_places(engine, write_csv(load.folder / "places.csv", rows))
    assert shown(load) == [{"name": "Mission", "lat": "99", "lon": "-122.4"}]


def test_the_artifact_shows_a_refused_row_without_its_private_cells(run_flows, load):
    write_csv(load.folder / "a.csv", [listing(1, **PRIVATE), listing(2, rent=45000, **PRIVATE)])
    with run_flows():
        import_files("listings", [str(load.folder / "a.csv")])
        artifact = own_artifacts()["import-listings"]
    assert "45000" in artifact
    assert not [cell for cell in ("0142", "asian", "cosy", "Jane") if cell in artifact]
