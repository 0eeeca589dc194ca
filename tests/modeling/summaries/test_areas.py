import json

import pytest

from common.errors import PricegroveError
from ingest.areas import clear_areas, import_areas
from ingest.geography.zone_files import import_zones
from tests.support.analysts import add_listings, ask, box, summarise, write_areas


def summary(engine):
    summarise(engine, "rent")
    return dict(ask(engine, "select area, dwellings from analytics.rent_summary").to_numpy())


def test_areas_are_counties_until_boundaries_are_loaded(engine, tmp_path):
    add_listings(
        engine, {"posted_on": "2020-01-01", "lat": 37.5, "lon": [-122.45, -122.41, -122.31, -122.11, -100]}
    )
    assert summary(engine) == {"(no county)": 5}

    zones = tmp_path / "zones.csv"
    zones.write_text("zone_id,county,lat,lon,units\n1,West,37.5,-122.4,5\n2,East,37.5,-122.1,5\n")
    import_zones(engine, [zones])
    by_county = {"West": 3, "East": 1, "(no county)": 1}
    assert summary(engine) == by_county

    shapes = [
        ({"NAME": "Centre"}, box(-122.42, -122.40)),
        ({"NAME": "Town"}, box(-122.5, -122.3)),
        ({"NAME": "Town "}, box(-122.2, -122.1)),
        ({"NAME": None}, box(-101, -99)),
        ({"NAME": "Spot"}, {"type": "Point", "coordinates": [-100, 37.5]}),
        ({"NAME": "Nowhere"}, None),
    ]
    path = write_areas(tmp_path, shapes)
    report = import_areas(engine, path)
    assert (report.rows_read, report.rows_loaded, report.rows_quarantined) == (6, 3, 3)
    by_boundary = {"Centre": 1, "Town": 3, "(outside the areas)": 1}
    assert summary(engine) == by_boundary
    assert dict(ask(engine, "select area, county from analytics.areas").to_numpy()) == {
        "Centre": "West",
        "Town": "West",
    }
    assert import_areas(engine, path).repeated

    clear_areas(engine)
    assert summary(engine) == by_county
    import_areas(engine, path)
    assert summary(engine) == by_boundary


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
