"""Networks and zones from county codes. What is new lands together, or the last geography stays in use."""

import pandas as pd
from sqlalchemy import Engine

from common.errors import PricegroveError
from db.engine import exclusive
from db.layers import current_layers, load_table
from ingest.batches.reports import BatchReport
from ingest.geography.census_zones import census_zones
from ingest.geography.downloads import Services, census_key
from ingest.geography.landing import land_layers
from ingest.geography.osm_networks import osm_networks
from ingest.geography.settings import GeographySettings
from ingest.http import HttpClient
from ingest.http_settings import HttpSettings


def pull_counties(
    engine: Engine,
    settings: GeographySettings,
    http_settings: HttpSettings,
    radii_m: dict[str, float],
    offline: bool = False,
) -> list[BatchReport]:
    """The batches that were loaded. `radii_m` has the largest radius of the variables on each network."""
    if not settings.counties:
        raise PricegroveError("no counties are listed; set geography.counties in pricegrove.toml")
    with exclusive(engine, "pull geography"), HttpClient(http_settings, secrets=[census_key()]) as http:
        services = Services(engine, http, settings, offline)
        with engine.connect() as connection:
            current = current_layers(connection)
        radius_m = max(radii_m.values(), default=0)
        last = current["zones"].recipe if "zones" in current else None
        new_zones = census_zones(services, radius_m, last) if "zones" in settings.build else None

        def blocks() -> pd.DataFrame:
            """The streets are clipped to the counties' blocks, even if the zones are the operator's own."""
            if draft := new_zones if "zones" in settings.build else census_zones(services, radius_m, None):
                return draft.points
            with engine.connect() as connection:
                return load_table(connection, current["zones"].points_sha256)

        wanted: dict[str, float] = {
            kind: radius for kind, radius in radii_m.items() if kind in settings.build
        }
        drafts = [*filter(None, [new_zones]), *osm_networks(services, wanted, blocks, current)]
        return [report for report in land_layers(engine, drafts) if not report.repeated]
