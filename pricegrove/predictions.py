"""What `predict` and `quote` put out, whether their own process or the answering one finds the prices."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import click
import pandas as pd
import pyarrow as pa

from common.markets.declaration import Declaration
from flows.context import Context
from modeling.products.prices import Proposals
from modeling.products.serving import Pricer
from pricegrove.output import Batches, printable

ROWS_PER_WRITE = 10_000


def write_predictions(
    market: Declaration,
    priced: Iterable[tuple[Proposals, pd.DataFrame]],
    write: Callable[[Sequence[str], Batches], object],
    say: Callable[[str], object],
) -> None:
    """Each row as it was typed, with its prices. Raises afterwards if none could be read."""
    rows: Counter[str] = Counter()

    def frames() -> Iterator[pd.DataFrame]:
        for chunk, prices in priced:
            for note in chunk.notes:
                say(printable(note))
            rows.update(
                read=len(prices),
                unreadable=int(chunk.problem.count()),
                priced=int(prices[f"predicted_{market.price_name}"].count()),
            )
            if rows["read"] > len(prices):
                say(f"{rows['read']:,} rows so far")
            yield chunk.cells.rename(columns={name: f"input_{name}" for name in prices}).join(prices)

    first = next(rest := frames())
    write(list(first.columns), chain.from_iterable(map(_as_text, chain([first], rest))))
    if rows["unreadable"] == rows["read"]:
        raise click.ClickException(f"no row can be priced; the first: {first['prediction_note'].iloc[0]}")
    others = "" if rows["priced"] == rows["read"] else "; prediction_note says why not the others"
    say(f"Priced {rows['priced']:,} of {rows['read']:,} rows{others}.")


def quote_texts(
    context: Context,
    market: str,
    terms: dict[str, Any],
    with_page: bool,
    pricer_for: Callable[[Proposals], Pricer] | None = None,
) -> tuple[list[str], str]:
    """The lines for the terminal, and the page if it is wanted."""
    from modeling.products.quote_page import quote_lines, quote_page
    from modeling.products.quotes import make_quote

    asked, simulated = context.parser(market)(pd.DataFrame([terms])), context.settings.simulated
    made = make_quote(
        context.engine, context.market(market), asked, pricer_for(asked) if pricer_for else None
    )
    return quote_lines(made, simulated), quote_page(made, simulated) if with_page else ""


def _as_text(frame: pd.DataFrame) -> Iterator[list[tuple[str | None, ...]]]:
    for batch in pa.Table.from_pandas(frame, preserve_index=False).to_batches(ROWS_PER_WRITE):
        yield list(zip(*(column.cast(pa.string()).to_numpy(False) for column in batch.columns), strict=True))
