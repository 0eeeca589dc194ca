"""From raw cells to stored rows: parse, validate, quarantine, store."""

from collections.abc import Iterable

import pandas as pd

from db.frames import read_frame
from ingest.batches import Batch
from ingest.files.layout import Layout
from ingest.rows import Ledger
from ingest.validation import absent, validate

RETRACTED = absent("retracted_in", "same as a row of retracted batch {}", waivable=True)


def screen(
    batch: Batch,
    ledger: Ledger,
    chunks: Iterable[pd.DataFrame],
    layout: Layout,
    waive: bool = False,
    vouched: bool = False,
) -> tuple[pd.DataFrame, pd.Series]:
    """The valid rows, and the reasons of those quarantined. Raw cells are held a chunk at a time.

    `waive` drops the rules of plausibility. With `vouched`, rows may repeat those of a retracted batch.
    """
    rules = [*ledger.rules(layout), *([] if vouched else [RETRACTED])]
    rules = [rule for rule in rules if not (waive and rule.waivable)]
    valid, refused = [], []
    for raw in chunks:
        rows = ledger.parse(raw, layout, batch.connection)
        reasons = validate(rows.assign(retracted_in=_retracted_in(batch, ledger, rows)), rules)
        batch.read += len(raw)
        batch.quarantine(raw, reasons)
        valid.append(rows[list(ledger.columns)].drop(index=reasons.index))
        refused.append(rows.loc[reasons.index, list(ledger.columns)].assign(reason=reasons))
    rows, failures = pd.concat(valid), pd.concat(refused)
    copies = ledger.superseded(failures, rows)
    if len(copies):
        batch.take_from_quarantine(copies)
        batch.duplicate += len(copies)
    batch.layout = layout.model_dump()
    return rows, failures["reason"].drop(index=copies)


def _retracted_in(batch: Batch, ledger: Ledger, rows: pd.DataFrame) -> pd.Series:
    """A retraction lasts: the same values from the same source do not come back in another file."""
    retracted = read_frame(
        batch.connection,
        f"""select batch_id::text, {", ".join(ledger.columns)} from core.{ledger.kind}
            where retraction = 'batch' and source = :source and known_on between :first and :last""",
        source=batch.source,
        first=rows["known_on"].min() if rows["known_on"].notna().any() else None,
        last=rows["known_on"].max() if rows["known_on"].notna().any() else None,
    )
    if retracted.empty:
        return pd.Series(None, rows.index, "str")
    content = list(ledger.content)
    known = ledger.comparable(retracted)[content].assign(batch=retracted["batch_id"]).drop_duplicates(content)
    return ledger.comparable(rows).merge(known, how="left", on=content)["batch"].set_axis(rows.index)
