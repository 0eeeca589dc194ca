import pandas as pd
import pytest

from common.errors import PricegroveError
from common.markets.dwellings import Rentals
from common.markets.water import Water
from common.read_options import ReadOptions
from ingest.proposals import parse_proposals, read_proposals
from ingest.settings import FileLimits
from tests.support.imports import US_TERMS, listing, listing_importer, trade, trade_importer

RENT, WATER = Rentals(name="rent"), Water(name="water", trades=US_TERMS)


def read(engine, market, path, content):
    path.write_text(content)
    [chunk] = read_proposals(engine, market, path, ReadOptions(), FileLimits())
    return chunk[:3]


def test_buildings_keep_their_cells_and_unusable_ones_get_a_note(engine, tmp_path):
    content = (
        "parcel,Latitude,Longitude,Area,Price\n"
        '007,37.70,-122.40,"1,050 sq ft",ask us\n'
        "008,,,700,\n"
        "009,37.7,-122.4,large,\n"
        "010,0,0,700,\n"
    )
    cells, terms, problem = read(engine, RENT, tmp_path / "a.csv", content)
    assert cells.iloc[0].tolist() == ["007", "37.70", "-122.40", "1,050 sq ft", "ask us"]
    assert terms.loc[2, ["lat", "lon", "sqft"]].to_dict() == {"lat": 37.7, "lon": -122.4, "sqft": 1050}
    assert problem.fillna("").tolist() == [
        "",
        "no coordinates",
        "unreadable sqft",
        "coordinates out of range",
    ]
    with pytest.raises(PricegroveError, match=r"a\.csv: no column for lon"):
        read(engine, RENT, tmp_path / "a.csv", "lat,sqft\n37,700\n")


def test_trades_take_the_workspaces_unit_and_spellings(engine, tmp_path):
    trade_importer(engine, tmp_path)("t.csv", [trade(reliability="High")], constants={"unit": "ML"})
    content = "State,Direction,Term,Volume (GL),Reliability\ncolorado,Ag to Urban,2,0.1,high\nCO,,soon,1,\n"
    _, terms, problem = read(engine, WATER, tmp_path / "a.csv", content)
    assert terms.iloc[0].dropna().to_dict() == {
        "region": "CO",
        "direction": "ag_to_urban",
        "duration_years": 2,
        "quantity": 100,
        "committed_quantity": pytest.approx(195),
        "attributes": {"reliability": "High"},
    }
    assert problem.fillna("").tolist() == ["", "unreadable duration_years"]

    frame = pd.DataFrame(
        {"region": ["co", None], "quantity": 5, "attributes": [{"reliability": "HIGH"}, None]}
    )
    _, terms, problem = parse_proposals(engine, WATER, frame)[:3]
    assert terms.loc[0, ["quantity", "attributes"]].tolist() == [5, {"reliability": "High"}]
    assert problem.fillna("").tolist() == ["", "no region"]


@pytest.fixture(scope="module")
def propose(new_database, tmp_path_factory):
    """One dwelling's terms, problem and remark, in a market of square metres that knows types and views."""
    row = {
        "date": "2020-03-15",
        "lat": 52.2,
        "lon": 21.0,
        "rent": 3000,
        "sqm": 50,
        "type": "flat",
        "View": "sea",
    }
    with new_database() as engine:
        listing_importer(engine, tmp_path_factory.mktemp("files"))("a.csv", [row], attributes=["View"])

        def one(**terms):
            asked = parse_proposals(engine, RENT, pd.DataFrame([{"lat": 52.2, "lon": 21.0} | terms]))
            return asked.terms.iloc[0], asked.problem.fillna("").iloc[0], asked.remark.fillna("").iloc[0]

        yield one


def test_a_dwelling_needs_only_its_place(propose):
    terms, problem, remark = propose()
    assert pd.isna(terms["sqft"]) and (terms["attributes"], problem, remark) == ("{}", "", "")


@pytest.mark.parametrize("area", [{"floor_area": 50}, {"sqft": None, "floor_area": 50}, {"sqft": 538.2}])
def test_a_floor_area_is_in_the_markets_unit_unless_it_is_called_sqft(propose, area):
    assert propose(**area)[0]["sqft"] == 538.2


def test_a_floor_area_that_no_listing_may_have_is_declined(propose):
    assert "floor area outside 11 to 929 m²" in propose(sqft=50)[1]


def test_attributes_are_read_as_the_import_read_them(propose):
    terms, *_ = propose(VIEW="Sea", attributes={"Property Type": "APT"})
    assert terms["attributes"] == '{"type": "apartment", "view": "sea"}'


def test_rows_may_spell_one_attribute_in_different_ways(engine, tmp_path):
    listing_importer(engine, tmp_path)("a.csv", [listing(lift="yes")])
    frame = pd.DataFrame({"lat": 37.7, "lon": -122.4, "attributes": [{"Lift": True}, {"elevator": "no"}]})
    asked = parse_proposals(engine, RENT, frame)
    assert asked.terms["attributes"].tolist() == ['{"lift": true}', '{"lift": false}']
    assert asked.problem.isna().all()


def test_a_misspelt_attribute_is_refused(propose):
    assert (
        propose(attributes={"veiw": "sea"})[1] == "there is no attribute 'veiw'; write view if that is meant"
    )


@pytest.mark.parametrize(
    ("terms", "remark"),
    [({"type": "Castle"}, "no listing has type 'castle'"), ({"bedrooms": 2}, "bedrooms has no effect")],
)
def test_a_term_without_effect_is_named_and_still_priced(propose, terms, remark):
    _, problem, found = propose(**terms)
    assert not problem and found.startswith(remark)


def test_a_misspelt_term_of_a_trade_is_refused(engine, tmp_path):
    trade_importer(engine, tmp_path)("t.csv", [trade(reliability="High")])
    frame = pd.DataFrame(
        {"region": "CO", "quantity": 5, "attributes": [{"reliabilty": "High"}, {"zone": "7"}]}
    )
    asked = parse_proposals(engine, WATER, frame)
    assert "write reliability" in asked.problem[0] and "zone has no effect" in asked.remark[1]
    with pytest.raises(PricegroveError, match="write reliability"):
        next(
            read_proposals(
                engine, WATER, tmp_path / "t.csv", ReadOptions(constants={"reliabilty": "x"}), FileLimits()
            )
        )


def test_a_term_that_no_listing_states_is_left_out(propose):
    with_them, *_ = propose(unit_id="A-17", building_id="A", bedrooms=2)
    pd.testing.assert_series_equal(with_them, propose()[0])
