"""From raw cells to stored rows: parse, validate, quarantine, store."""

from collections.abc import Iterable

import pandas as pd

from db.frames import read_frame
from ingest.batches.batch import Batch
from ingest.batches.rows import ObservationTable
from ingest.batches.validation import Rule, absent, validate
from ingest.files.layout import Layout

RETRACTED = absent("retracted_in", "same as a row of retracted batch {}", waivable=True)


def screen(
    batch: Batch,
    observations: ObservationTable,
    chunks: Iterable[pd.DataFrame],
    layout: Layout,
    waive: bool = False,
    vouched: bool = False,
) -> tuple[pd.DataFrame, pd.Series]:
    """The valid rows, and the reasons of those quarantined. Raw cells are held a chunk at a time.

    `waive` drops the rules of plausibility. With `vouched`, rows may repeat those of a retracted batch.
    """
    rules = [*observations.rules(layout), *([] if vouched else [RETRACTED])]
    rules = [rule for rule in rules if not (waive and rule.waivable)]
    limits = [rule.reason for rule in rules if _is_limit(rule)]
    valid, refused = [], []
    for raw in chunks:
        rows = observations.parse(raw, layout, batch.connection)
        reasons = validate(rows.assign(retracted_in=_retracted_in(batch, observations, rows)), rules)
        batch.read += len(raw)
        batch.quarantine(raw, reasons, reasons.isin(limits))
        valid.append(rows[list(observations.columns)].drop(index=reasons.index))
        observations.remember(batch.connection, valid[-1], layout)
        refused.append(rows.loc[reasons.index, list(observations.columns)].assign(reason=reasons))
    rows, failures = pd.concat(valid), pd.concat(refused)
    copies = observations.superseded(failures, rows)
    if len(copies):
        batch.take_from_quarantine(copies)
        batch.duplicate += len(copies)
    batch.layout = layout.model_dump()
    return rows, failures["reason"].drop(index=copies)


def _is_limit(rule: Rule) -> bool:
    """A range of plausible values. A status or a token price is no such thing: registers are full of them."""
    return rule.waivable and "max_value" in rule.arguments


def _retracted_in(batch: Batch, observations: ObservationTable, rows: pd.DataFrame) -> pd.Series:
    """A retraction lasts: the same values from the same source do not come back in another file."""
    retracted = read_frame(
        batch.connection,
        f"""select batch_id::text, {observations.select_list} from core.{observations.kind}
            where retraction = 'batch' and (market, source) = (:market, :source)
              and known_on between :first and :last""",
        market=observations.market,
        source=batch.source,
        first=rows["known_on"].min() if rows["known_on"].notna().any() else None,
        last=rows["known_on"].max() if rows["known_on"].notna().any() else None,
    )
    if retracted.empty:
        return pd.Series(None, rows.index, "str")
    content = list(observations.content)
    known = (
        observations.comparable(retracted)[content]
        .assign(batch=retracted["batch_id"])
        .drop_duplicates(content)
    )
    return observations.comparable(rows).merge(known, how="left", on=content)["batch"].set_axis(rows.index)
