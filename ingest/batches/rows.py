"""What listings and trades have in common: how their rows are described, compared and revised."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from common.markets.declaration import Declaration
from common.read_options import ReadOptions
from db.engine import execute
from db.frames import copy_frame
from ingest.batches.batch import Batch
from ingest.batches.validation import Rule
from ingest.files.dates import today
from ingest.files.layout import Layout
from ingest.files.table import Table
from ingest.settings import FileLimits

NEW_REVISION = "revision = nextval('core.revisions')"


class ObservationTable(ABC):
    """A table of observations. Rows on their way in are frames indexed by their row number in the file."""

    kind: str  # also the name of the table and of its lock
    key: str
    declaration: Declaration
    limits: FileLimits
    content: tuple[str, ...]  # what a row says, its id aside
    columns: tuple[str, ...]  # all that is stored from a row

    @property
    def market(self) -> str:
        return self.declaration.name

    @property
    def select_list(self) -> str:
        """The stored columns, as SQL."""
        return ", ".join(self.columns)

    @abstractmethod
    def open(self, path: Path, options: ReadOptions, connection: Connection) -> Table: ...

    @abstractmethod
    def parse(self, raw: pd.DataFrame, layout: Layout, connection: Connection) -> pd.DataFrame:
        """The stored columns, and any that the rules need."""

    @abstractmethod
    def rules(self, layout: Layout) -> list[Rule]: ...

    @abstractmethod
    def store(self, batch: Batch, rows: pd.DataFrame) -> None:
        """Count each valid row as loaded or duplicate, and write it."""

    @abstractmethod
    def remarks(self, rows: pd.DataFrame, layout: Layout) -> list[str]:
        """What the operator should know about how a file was read."""

    def remember(self, connection: Connection, rows: pd.DataFrame, layout: Layout) -> None:
        """Keep what these valid rows settle for the market's later files."""
        return None

    def comparable(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The columns in a form in which stored and incoming rows can be tested for equality."""
        return rows[list(self.columns)]

    def differ(self, these: pd.DataFrame, those: pd.DataFrame) -> pd.Series:
        these, those = self.comparable(these), self.comparable(those)
        return ((these != those) & (these.notna() | those.notna())).any(axis=1)

    def distinct(self, rows: pd.DataFrame) -> pd.DataFrame:
        """One row for each observation."""
        return rows

    def superseded(self, refused: pd.DataFrame, rows: pd.DataFrame) -> pd.Index:
        """Refused rows that are only incomplete copies of valid ones."""
        return refused.index[:0]

    def after_change(self, connection: Connection, keys: Sequence[int]) -> None:
        """Bring up to date whatever is derived from these stored rows."""
        return None

    def forget(self, connection: Connection, batch_id: int) -> None:
        """Remove what a retracted batch left outside its own table."""
        return None


def read_ids(cells: pd.Series) -> pd.Series:
    """A spreadsheet may write 1234 as 1234.0 or 1,234, which is mended, or as 1.23E+03, which is no id."""
    grouped = cells.str.fullmatch(r"\d{1,3}([,. ]\d{3})+")
    ids = cells.mask(grouped, cells[grouped].str.replace(r"\D", "", regex=True))
    ids = ids.str.replace(r"^(\d+)\.0+$", r"\1", regex=True).str.slice(0, 500)
    return ids.mask(ids.str.fullmatch(r"\d[.,]\d+[eE]\+\d+"))


def known_on(own: pd.DataFrame, stated: pd.DataFrame) -> dict[str, pd.Series]:
    """From the periods in which a row is dated and in which it is said to have become known."""
    return {
        "known_on": stated["last_day"].where(stated["last_day"] > own["last_day"], own["last_day"]),
        "days_ahead": (np.fmax(own["first_day"], stated["first_day"]) - pd.Timestamp(today())).dt.days,
    }


def ids_count_rows(ids: pd.Series) -> bool:
    """Whether the ids do no more than number the file's rows, and so mean nothing in another file."""
    if len(ids) < 2 or not ids.str.fullmatch("[0-9]{1,9}").all():
        return False
    numbers = ids.astype("int64[pyarrow]").astype("int64")
    return bool(numbers.is_monotonic_increasing and numbers.is_unique and (numbers <= ids.index).all())


def pair(left: pd.DataFrame, right: pd.DataFrame, keys: Sequence[str]) -> pd.Series:
    """Labels of `right` under those of `left`. Among equal rows, the nth goes with the nth."""

    def ranked(rows: pd.DataFrame) -> pd.DataFrame:
        rank = rows.groupby(list(keys), dropna=False, sort=False).cumcount()
        return rows[list(keys)].assign(rank=rank, label=rows.index)

    if left.empty or right.empty:
        return pd.Series([], left.index[:0], "int64")
    both = ranked(left).merge(ranked(right), on=[*keys, "rank"])
    return pd.Series(both["label_y"].to_numpy(), both["label_x"].to_numpy())


def renumbered(new: pd.DataFrame, stored: pd.DataFrame, content: Sequence[str], numbered: bool) -> pd.Index:
    """New rows that equal a stored one in all but an id that is absent or means nothing."""
    twins = pair(new if numbered else new[new["source_id"].isna()], stored, content)
    stored = stored.drop(index=twins.to_numpy())
    others = pair(new.drop(index=twins.index), stored[stored["source_id"].isna()], content)
    return twins.index.append(others.index)


def stage(connection: Connection, name: str, like: str, frame: pd.DataFrame) -> None:
    """Put the frame in a temporary table whose columns have the types of the table `like`."""
    execute(connection, f"drop table if exists pg_temp.{name}")
    columns = ", ".join(frame.columns)
    execute(connection, f"create temp table {name} on commit drop as select {columns} from {like} limit 0")
    copy_frame(connection, name, frame)
    execute(connection, f"analyze {name}")


def revise(batch: Batch, observations: ObservationTable, rows: pd.DataFrame, change: str) -> None:
    """Give stored rows the frame's values, and keep what they were. The frame has the table's key."""
    if rows.empty:
        return
    table, key = f"core.{observations.kind}", observations.key
    stage(batch.connection, "revised", table, rows)
    assignments = ", ".join(f"{name} = r.{name}" for name in rows.columns if name != key)
    execute(
        batch.connection,
        f"""with updated as (
                update {table} t set {assignments}, {NEW_REVISION}
                from revised r join {table} was using ({key}) where t.{key} = r.{key}
                returning t.{key}, to_jsonb(was) as before, to_jsonb(t) as after
            )
            insert into core.row_versions (kind, row_id, batch_id, change, before, after)
            select :kind, {key}, :batch_id, :change, before - :derived, after - :derived
            from updated order by 2""",
        kind=observations.kind,
        batch_id=batch.batch_id,
        change=change,
        derived=["revision", "dwelling_id", "market"],
    )
    batch.changed += len(rows)
    observations.after_change(batch.connection, rows[key].tolist())
