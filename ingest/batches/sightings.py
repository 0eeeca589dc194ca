"""A stored row remembers every batch that had it, and counts for as long as any of those batches does.

A sighting is one batch's version of one row. It is current until its batch is retracted or a correction
replaces it. A stored row is the merge of its current sightings, and is withdrawn when it has none. Import,
replacement and retraction only change sightings, and `Sightings.settle` then updates the stored rows.

Most rows are seen only once. Such a row serves as its own sighting, so a large load writes only one table.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from db.engine import execute
from db.frames import copy_frame, read_frame
from db.standing import NEW_REVISION, NEW_REVISION_SAME_STANDING
from ingest.batches.advice import how_to_read_without_ids
from ingest.batches.batch import Batch
from ingest.batches.matching import ids_count_rows, renumbered
from ingest.batches.rows import ObservationTable, Origin, array_literal, stage
from ingest.batches.sources import matching_sources
from ingest.batches.statements import contradicts, same_essentials

KEYS = "any (cast(:keys as bigint[]))"
# Such a function is given the rows that match none, and the stored rows that have lost every sighting. It
# returns the stored key that each of the former takes over.
InheritKeys = Callable[[pd.DataFrame, pd.DataFrame], pd.Series]


@dataclass(frozen=True)
class Settled:
    """These are the keys of the stored rows that `settle` changed."""

    revised: pd.Index
    withdrawn: pd.Index
    returned: pd.Index


def store_rows(batch: Batch, observations: ObservationTable, rows: pd.DataFrame) -> None:
    """Count each valid row as loaded or duplicate, and write it."""
    if rows.empty:
        return
    sightings = Sightings(batch.connection, observations, batch.source)
    sightings.add(batch, rows)
    sightings.settle(batch, "completed")


class Sightings:
    """This makes one change to a source's sightings. The caller locks the table, and ends with `settle`."""

    def __init__(self, connection: Connection, observations: ObservationTable, source: str) -> None:
        self._connection, self._observations, self._source = connection, observations, source
        self._key, self._table = observations.key, f"core.{observations.kind}"
        self._all, self._current = observations.sightings, observations.current_sightings
        self._unsettled = pd.Index([], "int64")  # These rows may no longer agree with their sightings.
        self._corrections = self._batches("replaces is not null")

    def add(self, batch: Batch, rows: pd.DataFrame, inherit_keys: InheritKeys | None = None) -> pd.Index:
        """Record and count the batch's rows, which are indexed by row number. Returns their keys."""
        if ids_count_rows(rows["source_id"]):
            sql = "update core.batches set ids_count_rows = true where batch_id = :id"
            execute(self._connection, sql, id=batch.batch_id)
        rows = rows.assign(source_row=rows.index)
        keys, added = self._attach(
            batch.batch_id, rows, inherit_keys, batch.notes, on_doubtful_ids=how_to_read_without_ids(batch)
        )
        batch.loaded += added
        batch.duplicate += len(rows) - added
        return keys

    def add_repeats(self, batch_id: int, rows: pd.DataFrame) -> None:
        """Record only those of the rows that repeat a stored one."""
        self._attach(batch_id, rows.assign(source_row=rows.index), None, [], with_new=False)

    def replace_batches(self, batch_ids: Sequence[int], by: int) -> pd.Index:
        """End these batches' sightings, until batch `by` is retracted. Return the rows that they had."""
        self._unsettle(self._rows_of(batch_ids))
        sql = f"""select distinct {self._key} from {self._current} s join {self._table} t using ({self._key})
                  where s.batch_id = any (:batches) and not t.retracted"""
        had = self._keys(sql, batches=list(batch_ids))
        self._replace("batch_id", batch_ids, by)
        return had

    def correct_rows(self, keys: Sequence[int], rows: pd.DataFrame, by: int) -> None:
        """Replace all sightings of the stored rows `keys` with `rows`, which carry their own keys."""
        self._unsettle(pd.Index(keys, "int64"))
        self._replace(self._key, keys, by)
        if len(rows):
            self._record(rows.assign(batch_id=by, source_row=rows.index))

    def retract_prices(self, keys: Sequence[int]) -> None:
        """End the sightings that gave these rows their price. A sighting at another price then takes over."""
        self._unsettle(pd.Index(keys, "int64"))
        execute(
            self._connection,
            f"""update {self._all} s set retracted = true from {self._table} t
                where t.{self._key} = {KEYS} and s.{self._key} = t.{self._key}
                  and abs(s.price - t.price) < 1e-4""",
            keys=array_literal(keys),
        )

    def follow_retraction(self, batch_id: int) -> None:
        """Note that the batch's sightings have ended, and that those it replaced are current again."""
        sql = f"select distinct {self._key} from {self._current} where :batch_id = any (replaced_by)"
        revived = self._keys(sql, batch_id=batch_id)
        self._unsettle(self._rows_of([batch_id]).union(revived))
        self.match_again(revived.union(self.changing()))

    def changing(self) -> pd.Index:
        """Find the rows that `settle` will keep but change."""
        before, after = self._stored(self._unsettled), self._merged()
        after = after[after.index.isin(before.index)]
        return after.index[self._observations.differ(after, before.loc[after.index])]

    def match_again(self, keys: pd.Index) -> None:
        """Match these rows' sightings afresh, since with other values they may now repeat a different row."""
        keys = self._stored(keys).index
        if keys.empty:
            return
        seen = self._read(keys)
        execute(
            self._connection,
            f"""delete from {self._all} where {self._key} = {KEYS} and sighting_id in (
                    select sighting_id from {self._current} where {self._key} = {KEYS}
                )""",
            keys=array_literal(keys),
        )

        def keep_key(unmatched: pd.DataFrame, unseen: pd.DataFrame) -> pd.Series:
            former = unmatched["former_key"]
            return former[former.isin(unseen.index)].drop_duplicates()

        for batch_id, rows in seen.rename(columns={self._key: "former_key"}).groupby("batch_id"):
            self._attach(int(batch_id), rows, keep_key, [])

    def settle(self, batch: Batch | None = None, change: str = "corrected") -> Settled:
        """Give each row its sightings' values. A `batch` that caused this is credited with the changes."""
        if self._unsettled.empty:
            return Settled(*[self._unsettled] * 3)
        observations, before, after = self._observations, self._stored(self._unsettled), self._merged()
        after = after.loc[after.index.isin(before.index), ["batch_id", "source_row", *observations.columns]]
        withdrawn = before.index[~before["retracted"]].difference(after.index)
        before = before.loc[after.index]
        is_back = before["retracted"]
        is_revised = observations.differ(after, before) & ~is_back
        # A change of id or batch alone is not new content, so it must not send a row through the screen
        # again.
        is_renamed = after["source_id"].fillna("") != before["source_id"].fillna("")
        is_orphan = before["batch_id"].isin(self._batches("status = 'retracted'"))
        relabelled = after[(is_renamed | is_orphan) & ~is_revised & ~is_back]

        self._update(relabelled[["batch_id", "source_row", "source_id"]])
        is_correction = batch is not None and change == "corrected"
        keeps = self._needing_no_screening(before[is_revised], after[is_revised], is_correction)
        changed = after[is_revised | is_back].assign(retracted=False, retraction=None)
        self._revise(changed.drop(index=keeps), batch, change)
        self._revise(changed.loc[keeps], batch, change, keeps_standing=True)
        why = {"retracted": True, "retraction": "replaced" if batch else "batch"}
        self._revise(pd.DataFrame(why, withdrawn), batch, "withdrawn")
        if len(moved := withdrawn.union(after.index[is_revised | is_back | is_renamed])):
            observations.after_change(self._connection, moved.tolist())
        self._unsettled = self._unsettled[:0]
        return Settled(after.index[is_revised], withdrawn, after.index[is_back])

    def _needing_no_screening(
        self, before: pd.DataFrame, after: pd.DataFrame, is_correction: bool
    ) -> pd.Index:
        """Find the changed rows that need no new screening, because their price, place and date are the same.

        There are two exceptions. One is a correction of a held row's size or kind, since that may be why it
        was held. The other is a change of size or kind that no correction made, as when a correction is
        retracted.
        """
        is_same = same_essentials(self._observations, before, after)
        before, after = before[is_same], after[is_same]
        if before.empty:
            return before.index
        doubted = before.index[contradicts(self._observations, before, after)]
        return before.index.difference(self._held_among(doubted) if is_correction else doubted)

    def _held_among(self, corrected: pd.Index) -> pd.Index:
        """Find the corrected rows that are held, and that the correction might free.

        A row is held by itself because it is unlike the others. A correction of all rows does not change
        that.
        """
        held = read_frame(
            self._connection,
            f"""select observation_id, grouping <> 'row' as is_in_group
                from core.held_rows join core.holds using (hold_id, market)
                where market = :market and observation_id = {KEYS} and not released""",
            market=self._observations.market,
            keys=array_literal(corrected),
        )
        corrects_most = len(corrected) > 2 * len(held)
        return pd.Index(held["observation_id"][held["is_in_group"] | (not corrects_most)])

    def _attach(
        self,
        batch_id: int,
        rows: pd.DataFrame,
        inherit_keys: InheritKeys | None,
        notes: list[str],
        with_new: bool = True,
        on_doubtful_ids: str = "",
    ) -> tuple[pd.Index, int]:
        """Record the rows as sightings, and insert the new ones. Return their keys, and how many are new."""
        observations = self._observations
        rows = self._with_is_correction(rows.assign(batch_id=batch_id).reset_index(drop=True))
        sources = matching_sources(self._connection, observations.market, self._source)
        loose = observations.loose_attributes(self._connection)
        origin = Origin(sources, batch_id in self._batches("ids_count_rows"), notes, loose, on_doubtful_ids)
        stored = self._candidates(batch_id, rows, origin)
        keys = observations.match(rows, stored, origin)
        new = observations.merge(rows[keys < 0], keys[keys < 0])
        self._note_repeats(rows[keys > 0], keys[keys > 0], stored)
        if inherit_keys and len(new):
            unseen = self._stored(self._unsettled.difference(self._merged().index))
            inherited = inherit_keys(new, unseen)
            keys, new = renumbered(keys, inherited), new.drop(index=inherited.index)
        self._record(rows.assign(**{self._key: keys})[keys > 0])
        if new.empty or not with_new:
            return pd.Index(keys[keys > 0].unique()), 0

        fresh = pd.Series(self._reserve_keys(len(new)), new.index)
        is_one_of_several = (keys < 0) & keys.duplicated(keep=False)
        keys = renumbered(keys, fresh)
        several = rows.assign(**{self._key: keys})[is_one_of_several]
        several = several[~observations.comparable(several).assign(key=several[self._key]).duplicated()]
        self._record(several[several[self._key].duplicated(keep=False)])
        new = new[["batch_id", "source_row", *observations.columns]].assign(**{self._key: fresh})
        sql = "select source from core.batches where batch_id = :id"
        source = execute(self._connection, sql, id=batch_id).scalar_one()
        observations.insert(self._connection, new.assign(market=observations.market, source=source))
        return pd.Index(keys.unique()), len(new)

    def _candidates(self, batch_id: int, rows: pd.DataFrame, origin: Origin) -> pd.DataFrame:
        """Read the rows that `rows` may repeat, as `settle` will leave them. `in_batch` flags the batch's."""
        stored = self._with_is_correction(self._observations.candidates(self._connection, rows, origin))
        if len(self._unsettled):
            stored = stored[stored["retracted"] | ~stored.index.isin(self._unsettled)]
            merged = self._merged().assign(retracted=False)[stored.columns]
            stored = pd.concat([stored, merged[~merged.index.isin(stored.index)]])
        own = self._keys(f"select {self._key} from {self._current} where batch_id = :id", id=batch_id)
        stored = stored.assign(in_batch=stored.index.isin(own) | (stored["batch_id"] == batch_id))
        # Among equal stored rows, every file is paired first with the one that most files have. Whichever
        # files are retracted, as many rows then remain as the fullest remaining file has.
        look_alikes = stored.index[stored.duplicated([self._observations.date_column, "price"], keep=False)]
        times_seen = read_frame(
            self._connection,
            f"select {self._key}, count(*) from {self._current} where {self._key} = {KEYS} group by 1",
            keys=array_literal(look_alikes),
        ).set_index(self._key)["count"]
        return stored.iloc[np.lexsort((stored.index, -times_seen.reindex(stored.index, fill_value=1)))]

    def _note_repeats(self, rows: pd.DataFrame, keys: pd.Series, stored: pd.DataFrame) -> None:
        """Prepare stored rows for more sightings, and note those whose values the sightings may change."""
        if rows.empty:
            return
        observations = self._observations
        self._record_first_sightings(pd.Index(keys.unique()))
        theirs = stored.loc[keys].set_axis(rows.index)
        gives_id = rows["source_id"].notna() & theirs["source_id"].isna()
        differs = observations.differ(rows, theirs) | gives_id
        may_override = differs & (rows["known_on"] <= theirs["known_on"])
        others = differs & ~may_override
        before = stored.loc[keys[others].unique()]
        both = pd.concat([before, rows[others]], join="inner", ignore_index=True)
        after = observations.merge(both, pd.Series([*before.index, *keys[others]], dtype="int64"))
        completed = after.index[observations.differ(after, before.loc[after.index])]
        self._unsettled = self._unsettled.union(completed).union(keys[may_override | gives_id].unique())

    def _unsettle(self, keys: pd.Index) -> None:
        self._record_first_sightings(keys)
        self._unsettled = self._unsettled.union(keys)

    def _record_first_sightings(self, keys: pd.Index) -> None:
        columns = ", ".join([self._key, "batch_id", "source_row", *self._observations.columns])
        # This query runs by itself, since inside the insert it could scan the growing table for every row.
        sql = f"select {self._key} from {self._all} where {self._key} = {KEYS}"
        keys = keys.difference(self._unsettled)
        execute(
            self._connection,
            f"""insert into {self._all} ({columns}) select {columns} from {self._table}
                where {self._key} = {KEYS} and (not retracted or retraction = 'row')""",
            keys=array_literal(keys.difference(self._keys(sql, keys=array_literal(keys)))),
        )

    def _record(self, rows: pd.DataFrame) -> None:
        columns = [self._key, "batch_id", "source_row", *self._observations.columns]
        copy_frame(self._connection, self._all, rows[columns])

    def _replace(self, column: str, values: Collection[int], by: int) -> None:
        sql = (
            f"update {self._all} set replaced_by = replaced_by || cast(:by as bigint) where {column} = {KEYS}"
        )
        execute(self._connection, sql, by=by, keys=array_literal(values))

    def _rows_of(self, batch_ids: Sequence[int]) -> pd.Index:
        return self._keys(
            f"""select {self._key} from {self._table} where batch_id = any (:batches)
                union select {self._key} from {self._all} where batch_id = any (:batches)""",
            batches=list(batch_ids),
        )

    def _read(self, keys: pd.Index) -> pd.DataFrame:
        seen = read_frame(
            self._connection,
            f"""select {self._key}, batch_id, source_row, {self._observations.select_list}
                from {self._current} where {self._key} = {KEYS} order by batch_id, source_row""",
            keys=array_literal(keys),
        )
        return self._with_is_correction(seen)

    def _merged(self) -> pd.DataFrame:
        """Merge the sightings of each unsettled row, by key. A row that has none is left out."""
        seen = self._read(self._unsettled)
        return self._observations.merge(seen.drop(columns=self._key), seen[self._key])

    def _stored(self, keys: pd.Index) -> pd.DataFrame:
        """Read stored rows, except those retracted one by one, which stay out whichever batches have them."""
        condition = f"{self._key} = {KEYS} and retraction is distinct from 'row'"
        return self._observations.read(self._connection, condition, keys=array_literal(keys))

    def _with_is_correction(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(is_correction=rows["batch_id"].isin(self._corrections))

    def _update(self, rows: pd.DataFrame) -> None:
        if len(rows):
            assignments = self._stage(rows)
            sql = (
                f"update {self._table} t set {assignments} from staged r where t.{self._key} = r.{self._key}"
            )
            execute(self._connection, sql)

    def _revise(
        self, rows: pd.DataFrame, batch: Batch | None, change: str, keeps_standing: bool = False
    ) -> None:
        if rows.empty:
            return
        execute(
            self._connection,
            f"""with updated as (
                    update {self._table} t
                    set {self._stage(rows)}, {NEW_REVISION_SAME_STANDING if keeps_standing else NEW_REVISION}
                    from staged r join {self._table} was using ({self._key})
                    where t.{self._key} = r.{self._key}
                    returning t.{self._key}, was, t
                ), still_released as (
                    update core.held_rows h set released_revision = (t).revision from updated
                    where :keeps_standing and (h.observation_id, h.market) = ({self._key}, (t).market)
                      and h.released_revision = (was).revision
                )
                insert into core.row_versions (kind, row_id, batch_id, change, before, after)
                select :kind, {self._key}, :batch_id, :change,
                       to_jsonb(was) - :derived, to_jsonb(t) - :derived
                from updated where :batch_id is not null order by 2""",
            kind=self._observations.kind,
            batch_id=batch and batch.batch_id,
            change=change,
            keeps_standing=keeps_standing,
            derived=["revision", "screen_revision", "ignored_attributes", "dwelling_id", "market"],
        )
        if batch:
            batch.changed += len(rows)

    def _stage(self, rows: pd.DataFrame) -> str:
        """Put rows, indexed by key, in the table `staged`. Returns the SQL that assigns their values."""
        stage(self._connection, "staged", self._table, rows.reset_index(names=self._key))
        return ", ".join(f"{name} = r.{name}" for name in rows.columns)

    def _reserve_keys(self, count: int) -> np.ndarray:
        """Take a range of new keys. The table is locked, so no other import can take one in between."""
        sql = "select setval(s, nextval(s) + :more) from pg_get_serial_sequence(:table, :key) s"
        last = execute(self._connection, sql, more=count - 1, table=self._table, key=self._key).scalar_one()
        return np.arange(last - count, last) + 1

    def _batches(self, condition: str) -> pd.Index:
        return self._keys(f"select batch_id from core.batches where {condition}")

    def _keys(self, sql: str, **parameters: Any) -> pd.Index:
        return pd.Index(execute(self._connection, sql, **parameters).scalars().all(), "int64")
