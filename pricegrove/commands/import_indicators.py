"""`pricegrove import indicators`."""

from pathlib import Path

import click

from common.read_options import ReadOptions
from ingest.indicators.settings import SOURCE_NAMES
from pricegrove.commands.file_options import file_options
from pricegrove.workspace import session


@click.command()
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option(
    "--source",
    type=click.Choice(SOURCE_NAMES, case_sensitive=False),
    help="The agency whose files these are. Leave it out for your own series.",
)
@file_options
def indicators(files: tuple[Path, ...], source: str | None, options: ReadOptions) -> None:
    """Load your own series, or an agency's files.

    Fields: region, indicator, and either period and value or a column for each period.
    """
    with session(prefect=True, preload=["great_expectations"]):
        from flows.pull import import_indicator_files

        lines = import_indicator_files([str(file.absolute()) for file in files], source, options)
    click.echo("\n".join(lines))
