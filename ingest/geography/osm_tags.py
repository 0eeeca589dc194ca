"""Which OpenStreetMap ways can be walked or driven, and in which direction."""

from enum import IntEnum

from osmium.osm import TagList


class Travel(IntEnum):
    CLOSED = 0
    BOTH_WAYS = 1
    FORWARD = 2
    BACKWARD = 3


def _with_links(*roads: str) -> frozenset[str]:
    return frozenset(roads) | {f"{road}_link" for road in roads}


MOTORWAYS = _with_links("motorway")
MAIN_ROADS = _with_links("trunk", "primary", "secondary", "tertiary")
STREETS = frozenset({"unclassified", "residential", "living_street", "service", "road", "track"})
PATHS = frozenset({"pedestrian", "footway", "path", "steps", "corridor", "cycleway", "bridleway"})
DRIVABLE = MOTORWAYS | MAIN_ROADS
WALKABLE = MAIN_ROADS | STREETS | PATHS
ROUNDABOUTS = ("roundabout", "circular")
BARRED = frozenset({"no", "private", "military", "use_sidepath"})
ONEWAY = {
    **dict.fromkeys(["yes", "true", "1"], Travel.FORWARD),
    **dict.fromkeys(["-1", "reverse"], Travel.BACKWARD),
    **dict.fromkeys(["no", "false", "0", "reversible", "alternating"], Travel.BOTH_WAYS),
}


def walking(highway: str, tags: TagList) -> Travel:
    if highway not in WALKABLE:
        return Travel.CLOSED
    general = "no" if tags.get("motorroad") == "yes" else tags.get("access")
    return Travel.CLOSED if (tags.get("foot") or general) in BARRED else Travel.BOTH_WAYS


def driving(highway: str, tags: TagList) -> Travel:
    if highway not in DRIVABLE or tags.get("area") == "yes":
        return Travel.CLOSED
    # The most specific access tag decides.
    if (
        tags.get("motorcar") or tags.get("motor_vehicle") or tags.get("vehicle") or tags.get("access")
    ) in BARRED:
        return Travel.CLOSED
    implied = highway == "motorway" or tags.get("junction") in ROUNDABOUTS
    return ONEWAY.get(tags.get("oneway") or "", Travel.FORWARD if implied else Travel.BOTH_WAYS)
