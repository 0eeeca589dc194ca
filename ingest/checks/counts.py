"""A batch's counts of rows against those of its source's earlier batches."""

from dataclasses import replace

import numpy as np
import pandas as pd

from db.frames import read_frame
from ingest.batches.batch import Batch
from ingest.batches.validation import failing_rows, within
from ingest.checks.limits import highest_share
from ingest.checks.results import Check, Consequence, telling_apart

EARLIER_BATCHES = 30
MIN_BATCHES, MIN_ROWS = 3, 10
# The share of rows beyond the limits of plausibility may always reach the first, and never pass the second.
IMPLAUSIBLE_SHARES = (0.25, 0.5)
MAX_REFUSED_SHARE = 0.9
REFUSED_RISE = 0.01
VOLUME_FACTOR = 4
COUNTS = """
    select batch_id, rows_read, rows_loaded, rows_duplicate, rows_quarantined - set_aside as refused, q.*
    from core.batches b, lateral (
        select count(*) filter (where implausible) as implausible,
               count(*) filter (where is_set_aside) as set_aside
        from core.quarantine where batch_id = b.batch_id
    ) q
    where (market, source, status) = (:market, :source, 'loaded') and replaces is null
    order by batch_id desc limit :batches"""


def check_counts(batch: Batch, loaded_ids: list[int]) -> list[Check]:
    """The rows that a wrong unit leaves within the limits are as wrong as those that it puts outside."""
    batch.save()
    source = {"market": batch.delivery.market, "source": batch.source}
    counts = read_frame(batch.connection, COUNTS, **source, batches=EARLIER_BATCHES).set_index("batch_id")[
        ::-1
    ]
    if batch.batch_id not in counts.index:
        return []
    valid = counts["rows_loaded"] + counts["rows_duplicate"]
    earlier = (counts.index != batch.batch_id) & (valid > 0)

    def check_share(
        what: str, rows: pd.Series, among: pd.Series, least: float, most: float, *, batches: int = MIN_BATCHES
    ) -> Check:
        shares, limit = rows / among, most
        if earlier.sum() >= batches:
            limit = highest_share(
                shares[earlier].to_numpy(), among[earlier].to_numpy(), False, among.iloc[-1], 4
            )
        limit = np.clip(limit, least, most) if rows.iloc[-1] >= MIN_ROWS else 1
        return _check(f"share of rows that are {what}", shares.iloc[-1], 0, limit, ".0%")

    refusals = [
        check_share(
            "beyond the limits", counts["implausible"], counts["implausible"] + valid, *IMPLAUSIBLE_SHARES
        ),
        check_share("quarantined", counts["refused"], counts["refused"] + valid, *[MAX_REFUSED_SHARE] * 2),
    ]
    refused = counts["refused"].iloc[-1]
    doubt = f"{refused:,} of its {batch.read:,} rows were quarantined, so the rest are in doubt"
    checks = [
        replace(check, finding=check.finding and doubt, consequence=Consequence.HOLD_ALL, suspects=loaded_ids)
        for check in refusals
    ]
    if earlier.any():  # A smaller rise loses rows that may be unlike the rest.
        usual = counts["refused"][earlier].sum() / (counts["refused"] + valid)[earlier].sum()
        check = check_share(
            "refused", counts["refused"], counts["refused"] + valid, usual + REFUSED_RISE, 1, batches=1
        )
        checks.append(replace(check, consequence=Consequence.QUESTION, suspects=loaded_ids))
    checks.append(check_share("not new", counts["rows_duplicate"], valid, MAX_REFUSED_SHARE, 1))
    if counts["set_aside"].iloc[-1] and earlier.sum() >= MIN_BATCHES:
        checks.append(
            check_share("set aside", counts["set_aside"], counts["rows_read"], IMPLAUSIBLE_SHARES[1], 1)
        )
    volumes = counts.loc[earlier, "rows_read"]
    if batch.is_file and len(volumes) >= MIN_BATCHES and volumes.min() >= VOLUME_FACTOR * MIN_ROWS:
        fewest, most = volumes.min() / VOLUME_FACTOR, volumes.max() * VOLUME_FACTOR
        checks.append(_check("number of rows", batch.read, fewest, most, ",.0f"))
    return checks


def _check(statistic: str, observed: float, low: float, high: float, form: str) -> Check:
    [failed] = failing_rows(pd.DataFrame({"value": [observed]}), [within("value", low, high, "")])
    if failed:
        form = telling_apart(observed, high if observed > high else low, form)
    expected = f"{low:{form}} to {high:{form}}"
    finding = f"the {statistic} is {observed:{form}}, where {expected} is expected" if failed else None
    return Check("rows", statistic, expected, f"{observed:{form}}", finding)
