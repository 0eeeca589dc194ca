"""Listings and trades share this interface for reading, comparing and storing their rows."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from common.markets.declaration import Declaration
from common.read_options import ReadOptions
from db.engine import execute
from db.frames import copy_frame, read_frame
from ingest.batches.batch import Batch
from ingest.batches.set_aside import Recall, first_of, left_out
from ingest.batches.validation import Rule
from ingest.checks.statistics import Statistic
from ingest.files.dates import today
from ingest.files.layout import Layout
from ingest.files.table import Table
from ingest.settings import FileLimits


@dataclass(frozen=True)
class Origin:
    """This is what matching needs to know about the batch that the rows come from."""

    sources: list[str]  # Its rows may repeat those of any of these.
    ids_count_rows: bool
    notes: list[str]  # Matching adds its notes for the operator to these.
    loose_attributes: frozenset[str] = frozenset()  # See `MatchColumns`.
    on_doubtful_ids: str = ""  # This advice ends a note that the ids may not name the rows.


class ObservationTable(ABC):
    """This is a market's listings or trades. Incoming rows are frames indexed by row number in the file."""

    kind: str  # This is also the name of the table and of its lock.
    key: str
    date_column: str
    declaration: Declaration
    limits: FileLimits
    content: tuple[str, ...]  # These columns say what a row states, apart from its id.
    checked_columns: str  # The checks of a delivery read these, given as SQL.
    columns: tuple[str, ...]  # These are all the columns that are stored from a row.
    essentials: tuple[str, ...]  # These are its date, place and price.
    details: tuple[str, ...]  # These are its other declared fields, apart from the id.
    terms: tuple[str, ...]  # These details give the size or kind of what is priced.
    meaning_of_null: ClassVar[Mapping[str, float]] = {}  # In these details, an empty cell stands for a value.

    @property
    def market(self) -> str:
        return self.declaration.name

    @property
    def sightings(self) -> str:
        return f"core.{self.key.removesuffix('_id')}_sightings"

    @property
    def current_sightings(self) -> str:
        return self.sightings.replace("core.", "core.current_")

    @property
    def select_list(self) -> str:
        """List the stored columns in SQL."""
        return ", ".join(self.columns)

    @abstractmethod
    def open(
        self, path: Path, options: ReadOptions, connection: Connection, recall: Recall | None = None
    ) -> Table:
        """Settle how the file is read. `recall` is called as soon as its headers are known."""

    @abstractmethod
    def parse(self, raw: pd.DataFrame, layout: Layout, connection: Connection) -> pd.DataFrame:
        """Parse the cells into the stored columns, and any others that the rules need."""

    @abstractmethod
    def rules(self, layout: Layout) -> list[Rule]: ...

    @abstractmethod
    def remarks(self, rows: pd.DataFrame, layout: Layout) -> list[str]:
        """Say what the operator should know about how a file was read."""

    def set_aside(self, batch: Batch, chunks: Iterable[pd.DataFrame], layout: Layout) -> pd.DataFrame:
        """Give the `reason` and the `why` of each row that is no evidence, however true it may be."""
        return first_of(found for raw in (chunks if layout.where else ()) for found in left_out(raw, layout))

    def remember(self, connection: Connection, rows: pd.DataFrame, layout: Layout) -> None:
        """Store the terms and spellings that these valid rows fix for the market's later files."""
        return None

    def interpret(self, batch: Batch, rows: pd.DataFrame) -> pd.DataFrame:
        """Add any column that can be worked out only from all the valid rows together."""
        return rows

    def loose_attributes(self, connection: Connection) -> frozenset[str]:
        """Name the attributes that were kept by default. Nobody has said that they describe the home."""
        return frozenset()

    @abstractmethod
    def candidates(self, connection: Connection, rows: pd.DataFrame, origin: Origin) -> pd.DataFrame:
        """Read the source's stored rows that `rows` may repeat, including those retracted one by one."""

    @abstractmethod
    def match(self, rows: pd.DataFrame, stored: pd.DataFrame, origin: Origin) -> pd.Series:
        """Give each row the key of the stored row that it repeats, or a negative number if it is new."""

    @abstractmethod
    def merge(self, versions: pd.DataFrame, keys: pd.Series) -> pd.DataFrame:
        """Merge the versions of each key into one row. Versions have a `batch_id` and `is_correction`."""

    @abstractmethod
    def insert(self, connection: Connection, rows: pd.DataFrame) -> None: ...

    @abstractmethod
    def statistics(self, rows: pd.DataFrame) -> Iterable[Statistic]:
        """Give the statistics that compare a delivery with its source's past, from the `checked_columns`."""

    @abstractmethod
    def with_sites_and_areas(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Add a `site`, whose rows are not independent, and an `area`, to which a fault may be confined."""

    def rows_like(self, rows: pd.DataFrame) -> str | None:
        """Return an SQL condition for older rows that the statistics should compare these with."""
        return None

    def read(self, connection: Connection, condition: str, **parameters: Any) -> pd.DataFrame:
        """Read the market's stored rows that meet the condition, indexed by key."""
        return read_frame(
            connection,
            f"""select {self.key}, batch_id, source_row, retracted, {self.select_list} from core.{self.kind}
                where market = :market and {condition} order by 1""",
            market=self.market,
            **parameters,
        ).set_index(self.key)

    def comparable(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Put the columns in a form in which stored and incoming rows can be tested for equality."""
        return rows[list(self.columns)]

    def differ(self, these: pd.DataFrame, those: pd.DataFrame) -> pd.Series:
        """Tell whether each two rows differ in anything but their id."""
        these, those = (self.comparable(side).drop(columns="source_id") for side in (these, those))
        return ((these != those) & (these.notna() | those.notna())).any(axis=1)

    def superseded(self, refused: pd.DataFrame, rows: pd.DataFrame) -> pd.Index:
        """Find the refused rows that are only incomplete copies of valid ones."""
        return refused.index[:0]

    def after_change(self, connection: Connection, keys: Sequence[int]) -> None:
        """Bring up to date whatever is derived from these stored rows."""
        return None


def read_ids(cells: pd.Series) -> pd.Series:
    """Mend ids that a spreadsheet wrote as 1234.0 or 1,234, and drop those that it rounded to 1.23E+03."""
    grouped = cells.str.fullmatch(r"\d{1,3}([,. ]\d{3})+")
    ids = cells.mask(grouped, cells[grouped].str.replace(r"\D", "", regex=True))
    ids = ids.str.replace(r"^(\d+)\.0+$", r"\1", regex=True).str.slice(0, 500)
    return ids.mask(ids.str.fullmatch(r"\d[.,]\d+[eE]\+\d+"))


def known_on(own: pd.DataFrame, stated: pd.DataFrame) -> dict[str, pd.Series]:
    """Work out `known_on` and `days_ahead` from a row's own period and that of any stated known-on date."""
    return {
        "known_on": stated["last_day"].where(stated["last_day"] > own["last_day"], own["last_day"]),
        "days_ahead": (np.fmax(own["first_day"], stated["first_day"]) - pd.Timestamp(today())).dt.days,
    }


def stage(connection: Connection, name: str, like: str, frame: pd.DataFrame) -> None:
    """Put the frame in a temporary table whose columns have the types of the table `like`."""
    execute(connection, f"drop table if exists pg_temp.{name}")
    columns = ", ".join(frame.columns)
    execute(connection, f"create temp table {name} on commit drop as select {columns} from {like} limit 0")
    copy_frame(connection, name, frame)
    execute(connection, f"analyze {name}")


def array_literal(keys: Iterable[object]) -> str:
    """Write keys for `cast(:keys as bigint[])`, which PostgreSQL reads far faster than a list of numbers."""
    return "{" + ",".join(map(str, keys)) + "}"
