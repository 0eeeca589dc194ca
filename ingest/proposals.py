"""Dwellings and trades to be priced: read as imports are, but with no price, and nothing stored."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import pandas as pd
from sqlalchemy import Connection, Engine

from common.markets.declaration import Declaration
from common.read_options import ReadOptions
from common.shown_cells import SURPLUS
from ingest.files.cells import as_text
from ingest.files.layout import Layout
from ingest.files.table import Table, naming
from ingest.listings.proposals import ProposedDwellings
from ingest.settings import FileLimits
from ingest.trades.proposals import ProposedTrades


class Proposals(NamedTuple):
    """The frames and series have the same index."""

    cells: pd.DataFrame  # as typed
    terms: pd.DataFrame  # in the columns of the market's own table; a missing date is null
    problem: pd.Series  # why a row cannot be priced, or null
    remark: pd.Series  # which of a row's terms have no effect on its price, or null
    notes: list[str]  # which column became which term, and which were not used; with the first chunk only


class Reader(Protocol):
    def open(self, path: Path, options: ReadOptions, limits: FileLimits) -> Table: ...

    def layout_of(self, raw: pd.DataFrame) -> Layout: ...

    def parse(self, raw: pd.DataFrame, layout: Layout) -> tuple[pd.DataFrame, pd.Series, pd.Series]:
        """Terms, problem and remark."""


READERS: dict[str, Callable[[Connection, Any], Reader]] = {
    "dwellings": ProposedDwellings,
    "water": ProposedTrades,
}


def read_proposals(
    engine: Engine, declaration: Declaration, path: Path, options: ReadOptions, limits: FileLimits
) -> Iterator[Proposals]:
    """Every row of the file, in order, in chunks of bounded size."""
    with naming(path.name), engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        reader = READERS[declaration.family](connection, declaration)
        table = reader.open(path, options, limits)
        notes = table.layout.account_of(table.headers)
        for raw in table.chunks():
            yield Proposals(
                raw.drop(columns=SURPLUS, errors="ignore"), *reader.parse(raw, table.layout), notes
            )
            notes = []


def parse_proposals(engine: Engine, declaration: Declaration, frame: pd.DataFrame) -> Proposals:
    """The same for a frame, typed or as text. Attributes are columns, or dicts in a column `attributes`."""
    raw = as_text(frame)
    with engine.connect() as connection:
        reader = READERS[declaration.family](connection, declaration)
        layout = reader.layout_of(raw)
        return Proposals(raw, *reader.parse(raw, layout), layout.account_of(list(raw.columns)))
