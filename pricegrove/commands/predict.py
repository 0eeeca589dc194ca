"""`pricegrove predict`."""

import logging
from functools import partial
from pathlib import Path

import click

from common.read_options import ReadOptions
from operations.context import Context
from pricegrove.answering.asking import ask
from pricegrove.commands.file_options import file_options
from pricegrove.commands.options import MARKET
from pricegrove.output import print_csv
from pricegrove.workspace import session

log = logging.getLogger(__name__)

SMALL_BYTES = 1_000_000  # such a file goes to the answering process, which has the champion loaded


@click.command()
@click.argument("market", type=MARKET)
@click.argument("file", type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path))
@click.option("--snapshot", metavar="NAME", help="Use that snapshot's model and data, not today's.")
@click.option("--explain", is_flag=True, help="Add base_price and the factors that multiply to each price.")
@file_options
def predict(market: str, file: Path, snapshot: str | None, explain: bool, options: ReadOptions) -> None:
    """Write the rows of FILE in order as CSV, with the prediction columns added.

    Dwellings need lat and lon, or a place; trades need region and quantity. An undated row is priced for
    today. FILE may be - for standard input. For water, --set of an indicator, such as pdsi=-4, adds the
    prices under that condition.
    """
    with session() as context:
        if snapshot is None and file.is_file() and file.name != "-" and file.stat().st_size <= SMALL_BYTES:
            arguments = {"name": file.name, "options": options.model_dump(), "explain": explain}
            if answer := ask(context.engine, "predict", market, arguments, file.read_bytes()):
                *notes, summary = answer.notes
                for note in notes:
                    log.info("%s", note)
                click.echo(answer.content, nl=False)
                log.info("%s", summary)
                return
        _predict_here(context, market, file, snapshot, explain, options)


def _predict_here(
    context: Context, market: str, file: Path, snapshot: str | None, explain: bool, options: ReadOptions
) -> None:
    from ingest.files.streams import as_regular_file
    from ingest.proposals import read_proposals
    from modeling.products.prices import price_file
    from pricegrove.predictions import split_assumptions, write_predictions

    limits = context.settings.imports
    options, assumed = split_assumptions(context, market, options)
    with as_regular_file(file, limits) as path:
        read = partial(read_proposals, context.engine, path=path, options=options, limits=limits)
        priced = price_file(context.engine, context.market(market), read, snapshot, explain, assumed)
        write_predictions(context.settings.declaration(market), priced, print_csv, partial(log.info, "%s"))
