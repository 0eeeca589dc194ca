"""An analyst's own boundaries, from GeoJSON, as a level of area in the summaries."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import pandas as pd
import shapely
from shapely.geometry import shape
from slugify import slugify
from sqlalchemy import Connection, Engine

from common.errors import PricegroveError
from db.engine import execute, lock
from db.frames import copy_frame
from ingest.batches.batch import Batch, Delivery, run_batch, same_delivery
from ingest.batches.reports import BatchReport

KIND = "areas"
BUILT_IN_LEVELS = ("county", "city", "place")
MAX_FILE_MB = 500
USUAL_NAME_PROPERTIES = ("name", "area_name", "neighborhood", "neighbourhood", "nhood", "namelsad")
WORLD = shapely.box(-180, -90, 180, 90)


def import_areas(
    engine: Engine, path: Path, name_property: str | None = None, level: str | None = None, main: bool = False
) -> BatchReport:
    """Load the file's areas as a level, in place of any of that name. Features with one name are one area.

    With `main`, the main summaries are by this level from now on.
    """
    if path.stat().st_size > MAX_FILE_MB * 1e6:
        raise PricegroveError(f"{path.name} is over {MAX_FILE_MB} MB; simplify its shapes")
    name = level_name(level or path.stem)
    delivery = Delivery(KIND, KIND, path.name, {"name_property": name_property, "level": name})
    report = run_batch(
        engine, delivery, path, lambda batch: _load(batch, path, name_property, name), _is_in_use
    )
    if main:
        with engine.begin() as connection:
            execute(connection, "update core.area_sets set is_main = (level = :level)", level=name)
    return report


def level_name(text: str) -> str:
    name = slugify(text, separator="_", max_length=50, allow_unicode=True) or "areas"
    return f"{name}_boundaries" if name in BUILT_IN_LEVELS else name


def clear_areas(engine: Engine, level: str | None = None) -> None:
    """Drop one level of boundaries, or all."""
    with engine.begin() as connection:
        lock(connection, KIND)
        loaded = list(execute(connection, "select level from core.area_sets order by level").scalars())
        if level is not None and level_name(level) not in loaded:
            raise PricegroveError(
                f"no boundaries are loaded as {level}; there are: {', '.join(loaded) or 'none'}"
            )
        dropped = loaded if level is None else [level_name(level)]
        execute(connection, "delete from core.area_sets where level = any (:levels)", levels=dropped)


def _is_in_use(connection: Connection, delivery: Delivery, sha256: str) -> int | None:
    sql = "select max(batch_id) from core.current_area_sets where batch_id = :batch"
    return execute(connection, sql, batch=same_delivery(connection, delivery, sha256)).scalar()


def _load(batch: Batch, path: Path, name_property: str | None, level: str) -> None:
    features = _features(path)
    key = _name_key(features, name_property)
    parts: dict[str, list[shapely.Geometry]] = defaultdict(list)
    refused = {}
    for row, feature in enumerate(features, 1):
        name = _name(feature["properties"].get(key))
        polygons = _polygons(feature.get("geometry"))
        if polygons and not WORLD.covers(shapely.GeometryCollection(polygons)):
            raise PricegroveError(
                f"feature {row} of {path.name} is not in WGS84 longitude and latitude; "
                "export the file again as EPSG:4326"
            )
        if not name or name.startswith("("):  # the summaries' own labels are in brackets
            refused[row] = f"no usable name in the property {key}"
        elif not polygons:
            refused[row] = "not a polygon"
        else:
            parts[name] += polygons
    if not parts:
        raise PricegroveError(f"{path.name} holds no named polygon; the areas were left as they are")
    raw = pd.DataFrame(
        {"properties": [json.dumps(features[row - 1]["properties"]) for row in refused]}, list(refused)
    )
    batch.quarantine(raw, pd.Series(refused, dtype="str"))
    batch.read, batch.loaded = len(features), len(features) - len(refused)
    boundaries = shapely.orient_polygons([shapely.union_all(polygons) for polygons in parts.values()])
    inside = shapely.point_on_surface(boundaries)
    areas = pd.DataFrame({"level": level, "name": list(parts), "boundary": shapely.to_geojson(boundaries)})
    execute(
        batch.connection,
        """insert into core.area_sets (level, batch_id) values (:level, :batch_id)
           on conflict (level) do update set batch_id = excluded.batch_id;
           delete from core.areas where level = :level""",
        level=level,
        batch_id=batch.batch_id,
    )
    copy_frame(
        batch.connection,
        "core.areas",
        areas.assign(lat=shapely.get_y(inside), lon=shapely.get_x(inside)),
    )
    execute(batch.connection, "select core.index_area_rings(:level)", level=level)
    batch.notes.append(f"{len(parts):,} areas of the level {level}, named by the property {key}.")


def _features(path: Path) -> list[dict[str, Any]]:
    try:
        document = json.loads(path.read_bytes())
        features = [document] if document["type"] == "Feature" else document["features"]
        return [{**feature, "properties": dict(feature.get("properties") or {})} for feature in features]
    except (ValueError, RecursionError) as error:
        raise PricegroveError(f"{path.name} is not GeoJSON: {error}") from None
    except (KeyError, TypeError, AttributeError):
        raise PricegroveError(f"{path.name} is not a GeoJSON FeatureCollection") from None


def _name_key(features: list[dict[str, Any]], wanted: str | None) -> str:
    keys = {key.lower(): key for feature in features for key in feature["properties"]}
    candidates = [wanted.lower()] if wanted else [*USUAL_NAME_PROPERTIES, *(keys if len(keys) == 1 else [])]
    for candidate in candidates:
        if candidate in keys:
            return keys[candidate]
    raise PricegroveError(
        f"say which property names the areas with --name; the file has: {', '.join(keys.values()) or 'none'}"
    )


def _name(value: object) -> str:
    return "" if value is None else " ".join(str(value).replace("\0", "").split())


def _polygons(geometry: Any) -> list[shapely.Geometry]:
    """The geometry's polygons, mended where an outline crosses itself."""
    try:
        mended = shapely.make_valid(shapely.force_2d(shape(geometry)))
    except (shapely.errors.ShapelyError, ValueError, TypeError, KeyError, AttributeError, IndexError):
        return []
    return [part for part in shapely.get_parts(shapely.get_parts(mended)) if part.area > 0]
