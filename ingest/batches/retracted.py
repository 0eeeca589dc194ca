"""A retraction lasts: rows that it withdrew do not come back from the same source in another file."""

import pandas as pd

from db.engine import execute
from db.frames import read_frame
from ingest.batches.batch import Batch
from ingest.batches.rows import ObservationTable
from ingest.batches.validation import absent

RETRACTED = absent("retracted_in", "same as a row of retracted batch {}", waivable=True)


class RetractedRows:
    """Looks at one batch's rows, chunk after chunk."""

    def __init__(self, batch: Batch, observations: ObservationTable) -> None:
        self._batch, self._observations = batch, observations
        self._copies_met = pd.Series([], pd.Index([], "uint64"), "int64")
        self._batch_ids = list(
            execute(
                batch.connection,
                "select batch_id from core.batches where (market, source, status) = (:m, :s, 'retracted')",
                m=observations.market,
                s=batch.source,
            ).scalars()
        )

    def batches(self, rows: pd.DataFrame) -> pd.Series:
        """For each row, the retracted batch that it would bring back, or null."""
        found = pd.Series(None, rows.index, "str")
        if not self._batch_ids or rows["known_on"].isna().all():
            return found
        retracted, standing = self._versions(rows["known_on"])
        if retracted.empty:
            return found
        # As many equal rows as other batches still have are repeats of those, and pass.
        key = self._observations.key
        withdrawn = retracted.merge(standing, "left", [key, "digest"], indicator=True)
        batch_of = withdrawn[withdrawn["_merge"] == "left_only"].groupby("digest")["batch_id"].max()
        allowed = standing[~standing["in_batch"]].groupby("digest")[key].nunique()
        digests = self._digests(rows)
        digests = digests[digests.isin(batch_of.index)]
        earlier = digests.groupby(digests).cumcount() + digests.map(self._copies_met).fillna(0)
        self._copies_met = self._copies_met.add(digests.value_counts(), fill_value=0)
        surplus = digests[earlier >= digests.map(allowed).fillna(0)]
        return found.fillna(surplus.map(batch_of).astype("str"))

    def _versions(self, days: pd.Series) -> tuple[pd.DataFrame, pd.DataFrame]:
        """What retracted batches said of these days, and what standing ones say of the same days."""
        observations, connection = self._observations, self._batch.connection
        key, columns = observations.key, f"{observations.key}, batch_id, {observations.select_list}"
        retracted = read_frame(
            connection,
            f"""select {columns} from {observations.sightings}
                where batch_id = any (:batches) and known_on between :first and :last""",
            batches=self._batch_ids,
            first=days.min().date(),
            last=days.max().date(),
        )
        if retracted.empty:
            return retracted, retracted
        standing = read_frame(
            connection,
            f"""select {columns} from {observations.current_sightings}
                where known_on = any (:days) and batch_id in (
                    select batch_id from core.batches where (market, source) = (:market, :source)
                )
                union all
                select {columns} from core.{observations.kind}
                where known_on = any (:days) and (market, source) = (:market, :source) and not retracted""",
            days=retracted["known_on"].drop_duplicates().dt.date.tolist(),
            market=observations.market,
            source=self._batch.source,
        )
        own = standing.loc[standing["batch_id"] == self._batch.batch_id, key]
        return (
            retracted[[key, "batch_id"]].assign(digest=self._digests(retracted)),
            standing[[key]].assign(digest=self._digests(standing), in_batch=standing[key].isin(own)),
        )

    def _digests(self, rows: pd.DataFrame) -> pd.Series:
        """Through text, since equal values of different types hash differently."""
        content = self._observations.comparable(rows)[list(self._observations.content)]
        numbers = dict.fromkeys(content.select_dtypes("number"), "float64")
        return pd.util.hash_pandas_object(content.astype(numbers).astype("str"), index=False)
