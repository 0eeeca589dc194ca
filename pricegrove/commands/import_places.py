"""`pricegrove import places`."""

from pathlib import Path

import click

from common.read_options import ReadOptions
from pricegrove.commands.file_options import file_options
from pricegrove.commands.options import MARKET
from pricegrove.workspace import session


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@file_options
@click.option("--market", type=MARKET, metavar="NAME", help="For this market only, not for all.")
def places(file: Path, options: ReadOptions, market: str | None) -> None:
    """Load neighbourhoods or postcodes with their centres, for listings that have no coordinates.

    Fields: place, lat, lon; optionally city.
    """
    with session(prefect=True, preload=["great_expectations", "ingest.listings.places"]):
        from flows.places import import_place_file

        lines = import_place_file(str(file.absolute()), options.model_dump(exclude_defaults=True), market)
    click.echo("\n".join(lines))
