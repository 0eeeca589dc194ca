import json

import numpy as np
import pandas as pd
import pytest

from common.errors import PricegroveError
from features.geography.areas import AreaFinder, with_city_and_place
from ingest.areas import clear_areas, import_areas
from ingest.geography.network_files import import_network
from ingest.geography.zone_files import import_zones
from tests.support.analysts import add_listings, ask, box, summarise, write_areas

BY_COUNTY = {"West": 3, "East": 1, "(no county)": 1}
BY_TOWN = {"Centre": 1, "Town": 3, "(outside the areas)": 1}
TOWNS = [
    ({"NAME": "Centre"}, box(-122.42, -122.40)),
    ({"NAME": "Town"}, box(-122.5, -122.3)),
    ({"NAME": "Town "}, box(-122.2, -122.1)),
]


def summary(engine, level=None):
    summarise(engine)
    view = f"rent_summary_by_level where area_level = '{level}'" if level else "rent_summary"
    return dict(ask(engine, f"select area, dwellings from analytics.{view}").to_numpy())


@pytest.fixture
def counties(engine, tmp_path):
    add_listings(
        engine, {"posted_on": "2020-01-01", "lat": 37.5, "lon": [-122.45, -122.41, -122.31, -122.11, -100]}
    )
    zones = tmp_path / "zones.csv"
    zones.write_text("zone_id,county,lat,lon,units\n1,West,37.5,-122.4,5\n2,East,37.5,-122.1,5\n")
    import_zones(engine, [zones])


def test_sets_of_boundaries_stand_beside_counties(engine, tmp_path, counties):
    import_areas(engine, write_areas(tmp_path, TOWNS, "Towns 2020"))
    import_areas(engine, write_areas(tmp_path, [({"name": "Town"}, box(-123, -99))], "county"))
    assert summary(engine) == summary(engine, "county") == BY_COUNTY
    assert summary(engine, "towns_2020") == BY_TOWN
    assert summary(engine, "county_boundaries") == {"Town": 5}
    assert ask(engine, "select * from analytics.areas")["area_id"].nunique() == 3
    assert ask(engine, "select * from analytics.rent_index_by_level")["summary_id"].is_unique


def test_the_main_level_stays_until_it_is_dropped(engine, tmp_path, counties):
    path = write_areas(tmp_path, TOWNS)
    import_areas(engine, path)
    assert import_areas(engine, path, main=True).repeated
    assert summary(engine) == BY_TOWN
    assert ask(engine, "select county from analytics.areas")["county"].tolist() == ["West", "West"]
    import_areas(engine, write_areas(tmp_path, TOWNS[:1]))
    assert summary(engine) == {"Centre": 1, "(outside the areas)": 4}
    clear_areas(engine, "areas")
    assert summary(engine) == BY_COUNTY


def test_dropping_an_unknown_level_names_those_that_exist(engine, tmp_path):
    import_areas(engine, write_areas(tmp_path, TOWNS), level="towns")
    with pytest.raises(PricegroveError, match="there are: towns"):
        clear_areas(engine, "town")


def test_without_counties_the_summary_is_by_city_and_places_keep_their_city(engine):
    add_listings(engine, {"posted_on": "2020-01-01", "city": ["A", "A", "B", None], "place": "Old Town"})
    assert summary(engine) == {"A": 2, "B": 1, "(no city)": 1}
    assert summary(engine, "place") == {"Old Town, A": 2, "Old Town, B": 1, "Old Town": 1}


def test_the_whole_region_leaves_out_listings_far_from_its_streets(engine, tmp_path, counties):
    nodes, edges = tmp_path / "nodes.csv", tmp_path / "edges.csv"
    nodes.write_text("id,lat,lon\n1,37.5,-122.45\n2,37.5,-122.4\n3,37.5,-122.31\n4,37.5,-122.11\n")
    edges.write_text("u,v,length\n1,2,4500\n2,3,8000\n3,4,18000\n")
    import_network(engine, "walk", nodes, edges)
    assert summary(engine) == BY_COUNTY
    assert ask(engine, "select dwellings from analytics.rent_totals")["dwellings"].tolist() == [4]


def test_sql_places_points_as_the_summaries_do(engine, tmp_path):
    with_hole = box(0, 6, 0, 6)
    with_hole["coordinates"] += box(1, 3, 1, 3)["coordinates"]
    shapes = [
        ({"name": "Ring"}, with_hole),
        ({"name": "Ring"}, box(7, 8, 0, 8)),
        ({"name": "Inner"}, box(2, 4, 2, 4)),
    ]
    import_areas(engine, write_areas(tmp_path, shapes))
    points = pd.DataFrame(np.random.default_rng(0).uniform(0, 8, (300, 2)), columns=["lat", "lon"])
    found = ask(
        engine,
        "select analytics.areas_at(lat, lon) ->> 'areas' as area from unnest(:lat, :lon) p (lat, lon)",
        **points.to_dict("list"),
    )["area"].fillna("-")
    with engine.connect() as connection:
        assert found.tolist() == AreaFinder(connection).locate(points)["areas"].fillna("-").tolist()
    assert set(found) == {"Ring", "Inner", "-"}


def test_a_zone_takes_the_city_of_a_listing_nearby():
    listings = pd.DataFrame({"lat": [50.0, 50.01, 51], "lon": 20.0, "city": ["A", None, "B"], "place": None})
    zones = with_city_and_place(pd.DataFrame({"lat": [50.01, 50.5, 51], "lon": 20.0}), listings)
    assert zones["city"].fillna("-").tolist() == ["A", "-", "B"]
    assert zones["place"].isna().all()


def test_features_without_a_name_or_a_polygon_are_quarantined(engine, tmp_path):
    bad = [
        ({"NAME": None}, box(-101, -99)),
        ({"NAME": "Spot"}, {"type": "Point", "coordinates": [-100, 37.5]}),
        ({"NAME": "Nowhere"}, None),
    ]
    report = import_areas(engine, write_areas(tmp_path, TOWNS + bad))
    assert (report.rows_read, report.rows_loaded, report.rows_quarantined) == (6, 3, 3)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name,x\n", "not GeoJSON"),
        ("[1, 2]", "not a GeoJSON FeatureCollection"),
        ([], "--name"),
        ([({"code": 1, "label": "A"}, box(0, 1))], "--name; the file has: code, label"),
        ([({"name": "A"}, box(550_000, 551_000))], "EPSG:4326"),
        ([({"name": "A"}, {"type": "Polygon", "coordinates": [[1]]})], "no named polygon"),
    ],
)
def test_a_bad_file_leaves_the_areas_as_they_were(engine, tmp_path, content, cause):
    import_areas(engine, write_areas(tmp_path, [({"code": 1, "label": "Kept"}, box(0, 1))]), "Label")
    path = write_areas(tmp_path, [] if isinstance(content, str) else content)
    if isinstance(content, str):
        path.write_text(content)
    with pytest.raises(PricegroveError, match=cause):
        import_areas(engine, path)
    assert ask(engine, "select area from analytics.areas")["area"].tolist() == ["Kept"]


def test_a_file_saved_on_windows_with_a_crossed_outline_loads(engine, tmp_path):
    bow_tie = {"type": "Polygon", "coordinates": [[[0, 0, 9], [2, 2, 9], [2, 0, 9], [0, 2, 9], [0, 0, 9]]]}
    path = tmp_path / "one.geojson"
    path.write_text(
        json.dumps({"type": "Feature", "properties": {"ward": 7}, "geometry": bow_tie}), "utf-8-sig"
    )
    import_areas(engine, path)
    [area] = ask(engine, "select * from analytics.areas").itertuples()
    assert (area.area, area.boundary["type"]) == ("7", "MultiPolygon")
