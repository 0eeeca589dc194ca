"""A version of the geography records the networks, zones and variables that a model was trained on."""

import hashlib
import logging
from dataclasses import dataclass
from threading import Lock

import pandas as pd
from sqlalchemy import Connection

from common.errors import PricegroveError
from common.protected_traits import protected_trait
from db.engine import execute, lock, to_json
from db.layers import FRINGE, LAYERS_LOCK, ZONE_FIELDS, Layer, current_layers, layers_by_id, load_table
from features.geography.accessibility import Geography, Network
from features.geography.settings import NETWORKS, PAPER_DEFINITIONS, AccessibilitySettings, Variable

log = logging.getLogger(__name__)

PAPER_VARIABLES = list(PAPER_DEFINITIONS)
VERSIONS_IN_MEMORY = 2  # One is the champion's, and the other is the current one.
HOUSING_COLUMNS = ("units", "households", "pop")


@dataclass(frozen=True)
class Version:
    version_id: int
    fingerprint: str  # This is a hash of the layers and the definitions.
    layers: dict[str, Layer]
    variables: dict[str, Variable]
    study_only: list[str]
    snap_m: dict[str, float]
    max_unknown_share: float


_loaded: dict[str, Geography] = {}
_loading = Lock()


def current_version(connection: Connection, settings: AccessibilitySettings) -> int | None:
    """Return the version for today's layers and settings, or None if no variable can be computed.

    The version may be created here, so commit before passing it to `accessibility`.
    """
    layers = current_layers(connection)
    omitted = left_out(connection, settings)
    usable = {name: v for name, v in _definitions(settings, layers).items() if name not in omitted}
    if not usable:
        return None
    used = {kind: layers[kind] for kind in ["zones", *sorted({v.network for v in usable.values()})]}
    definition = {
        "variables": [[name, variable.model_dump()] for name, variable in usable.items()],
        "study_only": [n for n, v in usable.items() if _is_study_only(n, v, layers["zones"], settings)],
        "snap_m": {"walk": float(settings.walk_snap_m), "drive": float(settings.drive_snap_m)},
        "max_unknown_share": float(settings.max_unknown_share),
    }
    content = [(kind, layer.points_sha256, layer.edges_sha256) for kind, layer in used.items()]
    fingerprint = hashlib.sha256(to_json([content, definition]).encode()).hexdigest()
    latest = execute(
        connection,
        "select version_id, fingerprint from core.geography_versions order by chosen_at desc limit 1",
    ).first()
    if latest is not None and latest.fingerprint == fingerprint:
        return latest.version_id
    for name, reason in omitted.items():
        log.info("Variable %s is left out: %s.", name, reason)
    return execute(
        connection,
        """insert into core.geography_versions (fingerprint, walk_layer, drive_layer, zones_layer, definition)
           values (:fingerprint, :walk, :drive, :zones, :definition)
           on conflict (fingerprint) do update set chosen_at = clock_timestamp() returning version_id""",
        fingerprint=fingerprint,
        definition=definition,
        **dict.fromkeys(NETWORKS) | {kind: layer.layer_id for kind, layer in used.items()},
    ).scalar_one()


def left_out(connection: Connection, settings: AccessibilitySettings) -> dict[str, str]:
    """Return the variables that cannot be computed from the loaded layers, each with the reason."""
    layers = current_layers(connection)
    reasons = {}
    for name, variable in _definitions(settings, layers).items():
        if "zones" not in layers:
            reasons[name] = "no zones are loaded"
        elif variable.network not in layers:
            reasons[name] = f"no {variable.network} network is loaded"
        elif lacking := [c for c in variable.columns if c not in layers["zones"].summary["totals"]]:
            reasons[name] = f"the zones have no column {lacking[0]}"
    return reasons


def load_version(connection: Connection, version: int) -> Version:
    row = execute(
        connection, "select * from core.geography_versions where version_id = :id", id=version
    ).first()
    if row is None:
        raise PricegroveError(f"version {version} of the geography is not in the database")
    layer_ids = [i for i in (row.walk_layer, row.drive_layer, row.zones_layer) if i is not None]
    definition = dict(row.definition)
    defined = {name: Variable(**fields) for name, fields in definition.pop("variables")}
    return Version(version, row.fingerprint, layers_by_id(connection, layer_ids), defined, **definition)


def load_geography(connection: Connection, version: Version) -> Geography:
    """Load the version's networks and zones, which stay in memory between calls."""
    with _loading:
        geography = _loaded.pop(version.fingerprint, None)
        if geography is None:
            networks = {
                kind: Network(
                    load_table(connection, layer.points_sha256), load_table(connection, layer.edges_sha256)
                )
                for kind, layer in version.layers.items()
                if layer.edges_sha256 is not None
            }
            zones = load_table(connection, version.layers["zones"].points_sha256)
            geography = Geography(
                zones, networks, version.variables, version.snap_m, version.max_unknown_share
            )
        _loaded[version.fingerprint] = geography
        for oldest in list(_loaded)[:-VERSIONS_IN_MEMORY]:
            _loaded.pop(oldest, None)
        return geography


def variables(connection: Connection, version: int, study: bool = False) -> list[str]:
    """Name the version's variables. Those that count a protected trait are included only for a `study`."""
    found = load_version(connection, version)
    return [name for name in found.variables if study or name not in found.study_only]


def study_only_now(connection: Connection, version: int, settings: AccessibilitySettings) -> list[str]:
    """Name the version's variables that today's protected traits and settings bar from published models."""
    found = load_version(connection, version)
    zones = found.layers["zones"]
    return [name for name, v in found.variables.items() if _is_study_only(name, v, zones, settings)]


def credits(connection: Connection, version: int) -> list[str]:
    """Return the attributions that a report made with this version must show."""
    return sorted(
        {layer.credit for layer in load_version(connection, version).layers.values() if layer.credit}
    )


def zone_places(zones: pd.DataFrame) -> pd.DataFrame:
    """Replace the zones' counts with FRINGE and `has_homes`, which is null where no count tells."""
    homes = next((zones[c] for c in HOUSING_COLUMNS if c in zones), pd.Series(float("nan"), zones.index))
    flags = {"has_homes": homes.astype("Float64") > 0, FRINGE: zones.get(FRINGE, False)}
    return zones[list(ZONE_FIELDS)].assign(**flags)


def all_zones(connection: Connection, version: int) -> pd.DataFrame:
    """Load the version's zones, in the form that `zone_places` gives."""
    layer = load_version(connection, version).layers["zones"]
    return zone_places(load_table(connection, layer.points_sha256))


def housing_zones(connection: Connection, version: int) -> pd.DataFrame:
    """Load the zones that have homes, and those of which that is not known."""
    zones = all_zones(connection, version)
    return zones.loc[zones["has_homes"].fillna(True) & ~zones[FRINGE], list(ZONE_FIELDS)]


def drop_unused_geography(connection: Connection) -> int:
    """Drop the versions and layers that are neither current nor needed by a stored model.

    The layer before the newest stays too, since a retraction would return to it.
    Call this after old models are dropped. It returns the number of versions dropped.
    """
    lock(connection, LAYERS_LOCK)
    versions = execute(
        connection,
        """delete from core.geography_versions v
           where version_id not in (select version_id from core.shown_geography)
             and chosen_at < (select max(chosen_at) from core.geography_versions)
             and not exists (select from core.models m where m.geography_version = v.version_id
                             and coalesce(m.metadata_sha256, m.model_sha256) is not null)
           returning version_id""",
    ).scalars()
    dropped = list(versions)
    for table in ("core.node_accessibility", "core.snapped_places"):
        execute(
            connection, f"delete from {table} where version_id = any(cast(:ids as integer[]))", ids=dropped
        )
    execute(
        connection,
        """with gone as (
               delete from core.layers l
               where layer_id not in (select layer_id from core.current_layers)
                 and (select count(*) from core.layers newer
                      where newer.kind = l.kind and newer.layer_id > l.layer_id) > 1
                 and not exists (select from core.geography_versions
                                 where l.layer_id in (walk_layer, drive_layer, zones_layer))
               returning layer_id)
           delete from core.zone_names where layer_id in (select layer_id from gone)""",
    )
    execute(
        connection,
        """delete from core.payloads p where kind = 'geography'
           and not exists (select from core.layers where p.sha256 in (points_sha256, edges_sha256))""",
    )
    return len(dropped)


def _definitions(settings: AccessibilitySettings, layers: dict[str, Layer]) -> dict[str, Variable]:
    """Give the variables their columns' stored names, since a setting may use the file's header."""
    zones = layers["zones"].summary if "zones" in layers else {"headers": {}, "totals": {}}
    stored = {header.lower(): name for name, header in zones["headers"].items()} | {
        n: n for n in zones["totals"]
    }
    return {
        name: v.model_copy(
            update={
                "column": stored.get(v.column.lower(), v.column),
                "per": v.per and stored.get(v.per.lower(), v.per),
            }
        )
        for name, v in settings.definitions.items()
    }


def _is_study_only(name: str, variable: Variable, zones: Layer, settings: AccessibilitySettings) -> bool:
    """Tell whether the variable's name, its columns or their original headers name a protected trait."""
    headers = [zones.summary["headers"].get(column, column) for column in variable.columns]
    listed = {column.lower() for column in settings.study_only_columns}
    names = (name, *variable.columns, *headers)
    return any(text.lower() in listed or protected_trait(text, counts_people=True) for text in names)
