"""`pricegrove import`, and its subcommands for listings and trades."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import click

from common.read_options import ReadOptions
from pricegrove.commands.file_options import file_options
from pricegrove.commands.options import MARKET
from pricegrove.workspace import session

MODULE_OF_SUBCOMMAND = {
    "listings": "imports",
    "trades": "imports",
    "indicators": "import_indicators",
    "zones": "import_geography",
    "network": "import_geography",
    "areas": "import_areas",
    "places": "import_places",
}


class Subcommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULE_OF_SUBCOMMAND)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = MODULE_OF_SUBCOMMAND.get(cmd_name)
        return getattr(import_module(f"pricegrove.commands.{module}"), cmd_name) if module else None


@click.group("import", cls=Subcommands)
def import_group() -> None:
    """Load files. Each is archived, validated, and loaded whole or not at all."""


FILES = click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
INTO = click.option("--market", type=MARKET, metavar="NAME", help="Load into this market, not rent or water.")
SOURCE = click.option(
    "--source", metavar="NAME", help="Whose rows these are. Default: chosen by the file's headers."
)
REPLACE = click.option(
    "--replace", metavar="NAME", help="The file is a corrected version of this source or earlier file."
)
REPLACE_BATCH = click.option(
    "--replace-batch",
    type=click.IntRange(1, 2**63 - 1),
    metavar="N",
    help="The file is a corrected version of this one batch.",
)


@click.command()
@FILES
@file_options
@click.option(
    "--attribute",
    "attributes",
    multiple=True,
    metavar="HEADER",
    help="Keep this column as a predictor, here and in the market's later files.",
)
@INTO
@SOURCE
@REPLACE
@REPLACE_BATCH
def listings(
    files: Sequence[Path], options: ReadOptions, attributes: Sequence[str], **destination: Any
) -> None:
    """Load listings or home sales from CSV, Excel, JSON, Parquet or saved pages, or folders of them.

    A row needs a price (rent), a date (posted_on), and lat and lon or a place. The import prints which column
    became which field or attribute, and which it did not use.
    """
    options = options.model_copy(update={"attributes": list(attributes)})
    _import("listings", files, options, destination)


@click.command()
@FILES
@file_options
@INTO
@SOURCE
@REPLACE
@REPLACE_BATCH
def trades(files: Sequence[Path], options: ReadOptions, **destination: Any) -> None:
    """Load water trades from CSV, Excel, JSON or Parquet.

    Fields: traded_on, region, quantity, price, price_basis; optionally id, known_on, direction,
    duration_years, committed_quantity, status. Unit, currency and money come from the file, --set or the
    settings. Any other name in --map or --set becomes an attribute.
    """
    _import("trades", files, options, destination)


def _import(
    kind: Literal["listings", "trades"],
    files: Sequence[Path],
    options: ReadOptions,
    destination: dict[str, Any],
) -> None:
    """`destination` has the market, the source and what is replaced, under the flow's names for them."""
    paths = [str(path.absolute()) for path in files]
    with session(prefect=True, preload=["great_expectations", "ingest.imports"]):
        from flows.imports import import_files

        for report in import_files(kind, paths, options.model_dump(exclude_defaults=True), **destination):
            click.echo(report.summary())
