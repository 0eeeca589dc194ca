"""`pricegrove import network` and `pricegrove import zones`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import click

from common.read_options import ReadOptions
from pricegrove.commands.file_options import file_options
from pricegrove.commands.options import FILE
from pricegrove.workspace import session


@click.command()
@click.argument("kind", type=click.Choice(["walk", "drive"]))
@click.argument("nodes", type=FILE)
@click.argument("edges", type=FILE)
@file_options
def network(kind: Literal["walk", "drive"], nodes: Path, edges: Path, options: ReadOptions) -> None:
    """Load a street network, in place of the last one of its kind.

    NODES has node_id, lat and lon. EDGES has from_id, to_id, length_m and optionally oneway. Walk edges go
    both ways. Drive edges follow oneway (yes, no, -1 or blank; or F, T, B), and without it go as listed.
    """
    with session(prefect=True, preload=["great_expectations", "ingest.geography.network_files"]):
        from flows.geography import import_network_files

        files = str(nodes.absolute()), str(edges.absolute())
        for report in import_network_files(kind, *files, options):
            click.echo(report.summary())


@click.command()
@click.argument("files", nargs=-1, required=True, type=FILE)
@file_options
def zones(files: Sequence[Path], options: ReadOptions) -> None:
    """Load zones, blocks, parcels or buildings, in place of the last ones.

    Give all their files at once. Fields: lat, lon; optionally zone_id and county. Every numeric column,
    such as jobs, units or households, can become an accessibility variable.
    """
    with session(prefect=True, preload=["great_expectations", "ingest.geography.zone_files"]):
        from flows.geography import import_zone_files

        paths = [str(path.absolute()) for path in files]
        for report in import_zone_files(paths, options):
            click.echo(report.summary())
