"""A retraction lasts: rows that it withdrew do not come back from the same source in another file."""

import pandas as pd

from db.frames import read_frame
from ingest.batches.batch import Batch
from ingest.batches.rows import ObservationTable
from ingest.batches.validation import absent

RETRACTED = absent("retracted_in", "same as a row {}", waivable=True)
SOURCES_BATCHES = "select batch_id from core.batches where (market, source) = (:market, :source)"


class RetractedRows:
    """Looks at one batch's rows, chunk after chunk."""

    def __init__(self, batch: Batch, observations: ObservationTable) -> None:
        self._batch, self._observations = batch, observations
        self._copies_met = pd.Series([], pd.Index([], "uint64"), "int64")

    def find(self, rows: pd.DataFrame) -> pd.Series:
        """For each row, where the retracted row is that it would bring back, or null."""
        found = pd.Series(None, rows.index, "str")
        if rows["known_on"].isna().all():
            return found
        retracted, standing = self._versions(rows["known_on"])
        if retracted.empty:
            return found
        # As many equal rows as other batches still have are repeats of those, and pass.
        key = self._observations.key
        withdrawn = retracted.merge(standing, "left", [key, "digest"], indicator=True)
        whence = withdrawn[withdrawn["_merge"] == "left_only"].groupby("digest")["whence"].last()
        allowed = standing[~standing["in_batch"]].groupby("digest")[key].nunique()
        digests = self._digests(rows)
        digests = digests[digests.isin(whence.index)]
        earlier = digests.groupby(digests).cumcount() + digests.map(self._copies_met).fillna(0)
        self._copies_met = self._copies_met.add(digests.value_counts(), fill_value=0)
        surplus = digests[earlier >= digests.map(allowed).fillna(0)]
        return found.fillna(surplus.map(whence).astype("str"))

    def _versions(self, days: pd.Series) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The retracted sightings of these days, and what stands of the same days."""
        observations, connection = self._observations, self._batch.connection
        key, columns = observations.key, f"{observations.key}, batch_id, {observations.select_list}"
        source = {"market": observations.market, "source": self._batch.source}
        in_period = "known_on between :first and :last"
        retracted = read_frame(
            connection,
            f"""select {columns}, 'of retracted batch ' || batch_id as whence from {observations.sightings}
                where {in_period} and batch_id in ({SOURCES_BATCHES} and status = 'retracted')
                union all
                select {columns}, 'retracted from batch ' || batch_id from {observations.sightings}
                where {in_period} and batch_id in ({SOURCES_BATCHES}) and retracted""",
            **source,
            first=days.min().date(),
            last=days.max().date(),
        )
        if retracted.empty:
            return retracted, retracted
        standing = read_frame(
            connection,
            f"""select {columns} from {observations.current_sightings}
                where known_on = any (:days) and batch_id in ({SOURCES_BATCHES})
                union all
                select {columns} from core.{observations.kind}
                where known_on = any (:days) and (market, source) = (:market, :source) and not retracted""",
            days=retracted["known_on"].drop_duplicates().dt.date.tolist(),
            **source,
        )
        own = standing.loc[standing["batch_id"] == self._batch.batch_id, key]
        return (
            retracted[[key, "whence"]].assign(digest=self._digests(retracted)),
            standing[[key]].assign(digest=self._digests(standing), in_batch=standing[key].isin(own)),
        )

    def _digests(self, rows: pd.DataFrame) -> pd.Series:
        """Through text, since equal values of different types hash differently."""
        content = self._observations.comparable(rows)[list(self._observations.content)]
        numbers = dict.fromkeys(content.select_dtypes("number"), "float64")
        return pd.util.hash_pandas_object(content.astype(numbers).astype("str"), index=False)
