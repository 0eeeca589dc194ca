"""An analyst's own boundaries, from GeoJSON, as the areas of the rent summary."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import pandas as pd
import shapely
from shapely.geometry import shape
from sqlalchemy import Connection, Engine

from common.errors import PricegroveError
from db.engine import execute, lock
from db.frames import copy_frame
from ingest.batches.batch import Batch, Delivery, run_batch, same_delivery
from ingest.batches.reports import BatchReport

KIND = "areas"
MAX_FILE_MB = 500
USUAL_NAME_PROPERTIES = ("name", "area_name", "neighborhood", "neighbourhood", "nhood", "namelsad")
WORLD = shapely.box(-180, -90, 180, 90)


def import_areas(engine: Engine, path: Path, name_property: str | None = None) -> BatchReport:
    """Replace the areas with the file's. Features that share a name become one area."""
    if path.stat().st_size > MAX_FILE_MB * 1e6:
        raise PricegroveError(f"{path.name} is over {MAX_FILE_MB} MB; simplify its shapes")
    delivery = Delivery(KIND, KIND, path.name, {"name_property": name_property})
    return run_batch(engine, delivery, path, lambda batch: _load(batch, path, name_property), _is_in_use)


def clear_areas(engine: Engine) -> None:
    with engine.begin() as connection:
        lock(connection, KIND)
        execute(connection, "delete from core.areas")


def _is_in_use(connection: Connection, delivery: Delivery, sha256: str) -> int | None:
    sql = "select max(batch_id) from core.current_areas where batch_id = :batch"
    return execute(connection, sql, batch=same_delivery(connection, delivery, sha256)).scalar()


def _load(batch: Batch, path: Path, name_property: str | None) -> None:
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
    areas = {"name": list(parts), "boundary": shapely.to_geojson(boundaries), "batch_id": batch.batch_id}
    execute(batch.connection, "delete from core.areas")
    copy_frame(
        batch.connection,
        "core.areas",
        pd.DataFrame(areas).assign(lat=shapely.get_y(inside), lon=shapely.get_x(inside)),
    )
    batch.notes.append(f"{len(parts):,} areas, named by the property {key}.")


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
