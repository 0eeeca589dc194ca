import pandas as pd
import pytest

from common.errors import PricegroveError
from common.markets.dwellings import Rentals
from common.markets.water import Water
from common.read_options import ReadOptions
from ingest.proposals import parse_proposals, read_proposals
from ingest.settings import FileLimits
from tests.support.imports import US_TERMS, trade, trade_importer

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
