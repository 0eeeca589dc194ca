"""Finding and fetching the OpenStreetMap extracts that cover the zones, from Geofabrik's catalogue."""

import hashlib
import json
from pathlib import Path
from typing import Any

import pandas as pd
import shapely

from common.errors import PricegroveError
from common.us_states import CODE_OF_FIPS, STATES
from ingest.geography.downloads import Services, file_name


def fetch_extracts(services: Services, zones: pd.DataFrame) -> dict[Path, str]:
    """The file of each extract, with its name."""
    urls = services.settings.extract_urls or _catalogue_urls(services, zones)
    return {_fetch(services, url): file_name(url) for url in urls}


def _fetch(services: Services, url: str) -> Path:
    path, is_new = services.download(url, max_age_days=services.settings.streets_max_age_days)
    if not is_new:
        return path
    try:
        published = services.checksum(f"{url}.md5")
        with path.open("rb") as stream:
            digest = hashlib.file_digest(stream, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
        if published not in (None, digest):
            raise PricegroveError(f"{file_name(url)} does not match its published checksum")
    except BaseException:
        path.unlink()  # an unchecked file must not pass for a checked one at the next pull
        raise
    return path


def _catalogue_urls(services: Services, zones: pd.DataFrame) -> list[str]:
    body = services.http.get(f"{services.address('geofabrik_url')}/index-v1.json").body
    try:
        regions = json.loads(body)["features"]
        by_state = zones.groupby(zones["zone_id"].str[:2])
        return [
            _smallest(regions, CODE_OF_FIPS[fips], blocks)["properties"]["urls"]["pbf"]
            for fips, blocks in by_state
        ]
    except (ValueError, KeyError, TypeError, shapely.errors.ShapelyError):
        raise PricegroveError(
            "Geofabrik's catalogue is not in its usual form; set geography.extract_urls"
        ) from None


def _smallest(regions: list[dict[str, Any]], state: str, blocks: pd.DataFrame) -> dict[str, Any]:
    """The state's extract, or a part of it, such as Northern California, that holds all its blocks."""
    name = "us/" + STATES[state].name.lower().replace(" ", "-")
    named = (
        r
        for r in regions
        if r["properties"]["id"] == name or f"US-{state}" in r["properties"].get("iso3166-2", ())
    )
    whole = next(named, None)
    if whole is None:
        raise PricegroveError(f"Geofabrik's catalogue has no extract of {state}; set geography.extract_urls")
    for part in regions:
        if part["properties"].get("parent") == whole["properties"]["id"] and part.get("geometry"):
            outline = shapely.from_geojson(json.dumps(part["geometry"]))
            if shapely.contains_xy(outline, blocks["lon"], blocks["lat"]).all():
                return part
    return whole
