"""`pricegrove export`."""

from functools import partial
from pathlib import Path

import click

from db.analysts.access import open_analyst_engine
from db.analysts.query import run_as_analyst
from pricegrove.export import export_view
from pricegrove.workspace import session

FORMATS = ("csv", "xlsx", "parquet", "geojson")


@click.command()
@click.argument("view")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--where", default="true", metavar="CONDITION", help="Keep only the rows that meet it, in SQL.")
@click.option(
    "--format",
    "file_format",
    type=click.Choice(FORMATS, case_sensitive=False),
    help="Needed only if FILE does not end in it.",
)
def export(view: str, file: Path, where: str, file_format: str | None) -> None:
    """Write VIEW to FILE as CSV, Excel, Parquet or GeoJSON.

    VIEW is in the schema analytics unless it names another, as in snapshot_2019q3.rent_summary.
    """
    file_format = file_format or file.suffix.lower().removeprefix(".")
    if file_format not in FORMATS:
        raise click.UsageError("FILE must end in .csv, .xlsx, .parquet or .geojson, or give --format.")
    with session() as context:
        timeout = context.settings.access.statement_timeout_seconds
        run = partial(run_as_analyst, open_analyst_engine(context.engine), timeout_seconds=timeout)
        count = export_view(run, view, where, file, file_format)
    click.echo(f"Wrote {count:,} rows to {file}")
