"""A crawl may bring only a row or two at a time, so its batch is checked together with the rows before it."""

from db.engine import execute
from ingest.batches.batch import Batch
from ingest.batches.rows import ObservationTable

POOLED_ROWS = 20


def pool_for(batch: Batch, observations: ObservationTable) -> list[int]:
    """Return the keys of the source's latest earlier rows, as many as the batch is short of."""
    if batch.is_file or batch.loaded >= POOLED_ROWS:
        return []
    sql = f"""select {observations.key} from core.{observations.kind}
              where (market, source) = (:market, :source) and batch_id <> :id and not retracted
              order by 1 desc limit {POOLED_ROWS - batch.loaded}"""
    given = {"market": observations.market, "source": batch.source, "id": batch.batch_id}
    return list(execute(batch.connection, sql, **given).scalars())
