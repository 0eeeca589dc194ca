"""`pricegrove predict`."""

import logging
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pricegrove.commands.file_options import file_options
from pricegrove.commands.options import MARKET

if TYPE_CHECKING:
    import pandas as pd

    from common.read_options import ReadOptions

log = logging.getLogger(__name__)

ROWS_PER_WRITE = 10_000


@click.command()
@click.argument("market", type=MARKET)
@click.argument("file", type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path))
@click.option("--snapshot", metavar="NAME", help="Use that snapshot's model and data, not today's.")
@click.option("--explain", is_flag=True, help="Add base_price and the factors that multiply to each price.")
@file_options
def predict(market: str, file: Path, snapshot: str | None, explain: bool, options: "ReadOptions") -> None:
    """Write the rows of FILE in order as CSV, with the prediction columns added.

    Dwellings need lat and lon, or a place; trades need region and quantity. An undated row is priced for
    today. FILE may be - for standard input.
    """
    from ingest.files.streams import as_regular_file
    from ingest.proposals import read_proposals
    from modeling.products.prices import price_file
    from pricegrove.output import print_csv, printable
    from pricegrove.workspace import session

    rows: Counter[str] = Counter()

    def frames() -> "Iterator[pd.DataFrame]":
        read = partial(
            read_proposals, context.engine, path=path, options=options, limits=context.settings.imports
        )
        price_column = f"predicted_{context.settings.declaration(market).price_name}"
        for chunk, prices in price_file(context.engine, context.market(market), read, snapshot, explain):
            for note in chunk.notes:
                log.info("%s", printable(note))
            rows.update(
                read=len(prices),
                unreadable=int(chunk.problem.count()),
                priced=int(prices[price_column].count()),
            )
            if rows["read"] > len(prices):
                log.info("%s rows so far", f"{rows['read']:,}")
            yield chunk.cells.rename(columns={name: f"input_{name}" for name in prices}).join(prices)

    with session() as context, as_regular_file(file, context.settings.imports) as path:
        priced = frames()
        first = next(priced)
        print_csv(list(first.columns), chain.from_iterable(map(_as_text, chain([first], priced))))
    if rows["unreadable"] == rows["read"]:
        raise click.ClickException(f"no row can be priced; the first: {first['prediction_note'].iloc[0]}")
    others = "" if rows["priced"] == rows["read"] else "; prediction_note says why not the others"
    log.info("Priced %s of %s rows%s.", f"{rows['priced']:,}", f"{rows['read']:,}", others)


def _as_text(frame: "pd.DataFrame") -> Iterator[list[tuple[str | None, ...]]]:
    import pyarrow as pa

    for batch in pa.Table.from_pandas(frame, preserve_index=False).to_batches(ROWS_PER_WRITE):
        yield list(zip(*(column.cast(pa.string()).to_numpy(False) for column in batch.columns), strict=True))
