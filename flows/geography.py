"""Flows that load street networks and zones, from files or from the public services."""

import logging
from pathlib import Path
from typing import Literal

from common.read_options import ReadOptions
from flows.artifacts.batches import loaded_rows, publish_batches
from flows.runtime import conclude, operation, step
from ingest.batches.reports import BatchReport
from operations.context import current

log = logging.getLogger(__name__)


@operation("import network", "import {kind} network")
def import_network_files(
    kind: Literal["walk", "drive"], nodes: str, edges: str, options: ReadOptions | None = None
) -> list[BatchReport]:
    """Replace a street network with that of two files."""
    from ingest.geography.network_files import import_network

    context = current()
    reading = options, context.settings.imports
    log.info("Reading %s and %s", Path(nodes).name, Path(edges).name)
    name = f"load the {kind} network"
    return _imported(
        kind, step(name, import_network, context.engine, kind, Path(nodes), Path(edges), *reading)
    )


@operation("import zones", "import zones")
def import_zone_files(paths: list[str], options: ReadOptions | None = None) -> list[BatchReport]:
    """Replace the zones with those of the files."""
    from ingest.geography.zone_files import import_zones

    context, files = current(), list(map(Path, paths))
    reading = options, context.settings.imports
    log.info("Reading %s", ", ".join(path.name for path in files))
    return _imported("zones", step("load the zones", import_zones, context.engine, files, *reading))


@operation("pull geography", "pull geography")
def pull_geography() -> list[BatchReport]:
    """Build the networks and zones of the listed counties, where a source or a setting has changed."""
    from ingest.geography.pull import pull_counties

    context = current()
    settings = context.settings
    reports = step(
        "fetch jobs, households and streets",
        pull_counties,
        context.engine,
        settings.geography,
        settings.http,
        settings.accessibility.largest_radii_m,
        settings.offline,
    )
    publish_batches("pull geography", reports)
    conclude(loaded_rows(reports), *(report.summary() for report in reports))
    return reports


def _imported(kind: str, reports: list[BatchReport]) -> list[BatchReport]:
    publish_batches(f"import {kind}", reports)
    conclude(loaded_rows(reports), *(report.summary() for report in reports))
    geography = current().settings.geography
    if geography.counties and kind in geography.build:
        log.warning(
            'The next pull will replace this import, unless you take "%s" out of geography.build.', kind
        )
    return reports
