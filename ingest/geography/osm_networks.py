"""The walk and drive networks of a list of counties, clipped from OpenStreetMap."""

import hashlib
import logging
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from common.errors import PricegroveError
from common.positions import in_space
from db.layers import FRINGE, Layer
from ingest.batches.batch import Batch, Delivery
from ingest.geography.area import Area
from ingest.geography.downloads import Services
from ingest.geography.extracts import fetch_extracts
from ingest.geography.graph import StreetGraph
from ingest.geography.landing import Draft, answerable
from ingest.geography.osm import CREDIT, read_streets, street_network

log = logging.getLogger(__name__)

# An extract cut between two of its blocks reads without error, so the result is checked too:
# nearly all homes must have a street near, and a network must not shrink much.
NEAR_M = {"walk": 1000, "drive": 5000}
MIN_SHARE_OF_LAST_LENGTH = 0.8
EXTENT_SETTINGS = ("counties", "radius_m", "min_island_km")


def osm_networks(
    services: Services,
    radii_m: dict[str, float],
    blocks: Callable[[], pd.DataFrame],
    current: dict[str, Layer],
) -> list[Draft]:
    """The networks named in `radii_m` that are missing or out of date. `blocks` gives the census zones."""
    settings = services.settings
    shared = {
        "counties": sorted(set(settings.counties)),
        "min_island_km": settings.min_island_km,
        "files": [_digest(path) for path in settings.extract_files],
        "urls": list(settings.extract_urls),
    }
    recipes = {kind: shared | {"radius_m": radius} for kind, radius in radii_m.items()}
    due = [kind for kind, recipe in recipes.items() if not _is_fresh(services, current.get(kind), recipe)]
    if not due:
        return []
    zones = blocks()
    extracts = {path: path.name for path in settings.extract_files} or fetch_extracts(services, zones)
    origin = ", ".join(extracts.values())
    inside = zones[~zones[FRINGE]]
    area = Area(inside)
    log.info("Reading %s", origin)
    attempt = Batch(Delivery("network", "openstreetmap", "OpenStreetMap"))
    drafts = []
    with answerable(services.engine, attempt):
        try:
            streets = read_streets(extracts, area.bounds(max(radii_m.values())))
        except PricegroveError:
            for path in set(extracts) - set(settings.extract_files):
                path.unlink()  # so that the next pull fetches it again
            raise
        for kind in due:
            whole = street_network(streets, kind)
            clipped = whole.only(area.reaches(whole.points, radii_m[kind]))
            network = clipped.without_islands(settings.min_island_km * 1000)
            _check_coverage(kind, network, inside, settings.min_homes_covered, list(extracts))
            _check_length(kind, network, current.get(kind), recipes[kind])
            islands = len(clipped.points) - len(network.points)
            notes = [f"{len(network.points):,} nodes, after dropping {islands:,} on islands", CREDIT]
            batch = Batch(
                Delivery("network", f"{kind} network", origin), read=len(network.edges), notes=notes
            )
            points = network.points.assign(**{FRINGE: ~area.reaches(network.points, 0)})
            recipe = recipes[kind] | {"built_on": date.today().isoformat()}
            drafts.append(
                Draft(kind, points, network.edges, network.summary, [batch], origin, recipe, CREDIT)
            )
    return drafts


def _is_fresh(services: Services, layer: Layer | None, recipe: dict[str, Any]) -> bool:
    if layer is None or layer.recipe is None or _settings_of(layer) != recipe:
        return False
    age = date.today() - date.fromisoformat(layer.recipe["built_on"])
    return bool(services.settings.extract_files) or age.days <= services.settings.streets_max_age_days


def _settings_of(layer: Layer) -> dict[str, Any]:
    return {key: value for key, value in (layer.recipe or {}).items() if key != "built_on"}


def _check_coverage(
    kind: str, network: StreetGraph, zones: pd.DataFrame, least: float, files: list[Path]
) -> None:
    nodes = KDTree(in_space(network.points["lat"], network.points["lon"]))
    distance, _ = nodes.query(in_space(zones["lat"], zones["lon"]), distance_upper_bound=NEAR_M[kind])
    homes = pd.DataFrame({"all": zones["units"], "near": zones["units"].where(np.isfinite(distance), 0)})
    by_county = homes.groupby(zones["county"]).sum()
    covered = (by_county["near"] / by_county["all"]).fillna(1)
    if network.edges.empty or covered.min() < least:
        raise PricegroveError(
            f"the {kind} network passes near only {covered.min():.0%} of the homes in {covered.idxmin()}; "
            f"if {', '.join(map(str, files))} is cut short or of another region, delete or replace it; "
            "otherwise lower geography.min_homes_covered"
        )


def _check_length(kind: str, network: StreetGraph, last: Layer | None, recipe: dict[str, Any]) -> None:
    if last is None or any(_settings_of(last).get(key) != recipe[key] for key in EXTENT_SETTINGS):
        return
    share = network.summary["directed_km"] / max(last.summary["directed_km"], 1)
    if share < MIN_SHARE_OF_LAST_LENGTH:
        raise PricegroveError(
            f"the new {kind} network has only {share:.0%} of the last one's length, so the extract is "
            f"taken to be cut short; to accept it, retract batch {last.batch_ids[0]}"
        )


def _digest(path: Path) -> str:
    if not path.is_file():
        raise PricegroveError(f"geography.extract_files: there is no file {path}")
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
