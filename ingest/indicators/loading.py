"""From a payload to stored revisions: read, check, and then load or hold."""

import io
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from sqlalchemy import Connection

from common.errors import PricegroveError
from common.read_options import ReadOptions
from db.engine import execute, lock
from ingest.batches.batch import Batch
from ingest.batches.reports import batch_report
from ingest.batches.validation import RuleTally, absent
from ingest.checks.results import Consequence, store_checks
from ingest.files.dates import today as current_day
from ingest.files.failures import decoding
from ingest.files.limits import check_content, check_file
from ingest.indicators import store
from ingest.indicators.catalog import KEY, OWN_SOURCE, SERIES, describe
from ingest.indicators.checks import apart_by_frequency, check_history, reasons_to_hold, refusals
from ingest.indicators.comparison import Comparison
from ingest.indicators.history import SeriesHistory
from ingest.indicators.own import read_own
from ingest.indicators.settings import IndicatorSettings
from ingest.indicators.source import ReadContext, Source
from ingest.settings import FileLimits

SPIKE = "the value lies far beyond the series' past and both its neighbours"
OPTIONAL_COLUMNS = dict.fromkeys(["problem", "cell", "note", "stored_frequency"], "str") | {
    "available_on": "datetime64[us]"
}


@dataclass(frozen=True)
class Load:
    """How one payload is to be loaded."""

    source: Source | None  # None for an operator's own series
    settings: IndicatorSettings
    limits: FileLimits
    options: ReadOptions
    today: date
    part: str | None = None  # set when pulled
    required: Collection[tuple[str, str]] = ()

    @property
    def is_whole(self) -> bool:
        return self.source is not None and (self.part is not None or self.source.files_are_whole)


def load_payload(load: Load, name: str, payload: Path | bytes, batch: Batch) -> None:
    rows, typed, how_read = _read(load, name, payload, batch)
    if rows.empty and load.part is None:
        raise PricegroveError(f"no values for {', '.join(load.settings.states)}; see indicators.states")
    rows, other_frequencies = apart_by_frequency(rows)
    rows["reason"] = refusals(rows, load.today, batch.tally)
    stored = store.stored_values(batch.connection, batch.source, rows["indicator"].dropna().unique().tolist())
    stored = store.with_habits(batch.connection, batch.source, stored)
    accepted, comparison = _compare(rows, stored)
    if len(spikes := SeriesHistory(comparison.periods).spikes()):
        is_spike = pd.MultiIndex.from_frame(rows[KEY]).isin(pd.MultiIndex.from_frame(spikes[KEY]))
        rows["reason"] = rows["reason"].mask(is_spike, SPIKE)
        accepted, comparison = _compare(rows, stored)
    batch.tally.add(absent("value", SPIKE), len(rows), len(spikes))
    _quarantine(batch, rows[rows["reason"].notna()], typed)
    batch.read = batch.quarantined
    if accepted.empty and len(rows):
        batch.status = "failed"
        batch.notes.append(f"every value was refused: {rows['reason'].mode()[0]}")
        return

    stored = stored[stored["indicator"].isin(accepted["indicator"]) & stored["value"].notna()]
    configured = stored.loc[stored["region"].isin(load.settings.states), SERIES]
    known = configured.drop_duplicates().itertuples(index=False, name=None) if load.is_whole else ()
    tally, is_own = RuleTally("batch", Consequence.HOLD_BATCH), batch.source == OWN_SOURCE
    reasons = other_frequencies + reasons_to_hold(
        comparison.summary(),
        rows,
        {*load.required, *known},
        tally,
        is_own=is_own,
        is_whole=load.is_whole,
        must_be_regular=load.part is not None and load.source is not None and not load.source.has_gaps,
    )
    checks = check_history(SeriesHistory(comparison.periods), comparison.periods, is_own)
    store_checks(batch.connection, batch.batch_id, [*checks, *tally.checks()])
    # One fault may fail several checks of an indicator, and the first speaks for the others.
    failed = {(c.column_name, c.consequence): c.finding for c in reversed(checks) if c.finding}
    reasons += [found for (_, consequence), found in failed.items() if consequence is not Consequence.WARN]
    if reasons:
        batch.status = "held"
        batch.notes += reasons
        batch.layout = {"is_whole": load.is_whole, "part": load.part}
        sql = "insert into core.indicator_holds values (:batch_id, :parquet)"
        execute(batch.connection, sql, batch_id=batch.batch_id, parquet=accepted.to_parquet())
    else:
        _accept(batch, accepted, comparison, load.today, load.is_whole, load.part)
        batch.notes += [*how_read, *(f"failed check (warning): {found}" for found in failed.values())]


def _compare(rows: pd.DataFrame, stored: pd.DataFrame) -> tuple[pd.DataFrame, Comparison]:
    """Return the values that were not refused, and their comparison with what is stored."""
    has_refusals = rows["reason"].notna().groupby([rows[name] for name in SERIES]).transform("any")
    accepted = rows.assign(has_refusals=has_refusals)[rows["reason"].isna()].astype({"has_refusals": bool})
    return accepted, Comparison.of(accepted.drop_duplicates(KEY), stored)


def release_held(connection: Connection, batch_id: int) -> str:
    """Load a held batch as it is, in spite of the checks that it failed."""
    lock(connection, store.KIND)
    held = execute(
        connection,
        """delete from core.indicator_holds h using core.batches b
           where h.batch_id = :batch_id and b.batch_id = h.batch_id and status = 'held'
           returning source, message, layout, parquet""",
        batch_id=batch_id,
    ).first()
    if held is None:
        raise PricegroveError(f"batch {batch_id} is not a held batch of indicators")
    rows = pd.read_parquet(io.BytesIO(held.parquet))
    indicators, part = rows["indicator"].unique().tolist(), held.layout["part"]
    newer = execute(
        connection,
        """select greatest(
               (select max(batch_id) from core.indicator_revisions
                where source = :source and indicator = any (cast(:indicators as text[]))
                  and region = any (cast(:regions as text[]))),
               (select batch_id from core.indicator_fetches where (source, part) = (:source, :part)))""",
        source=held.source,
        indicators=indicators,
        regions=rows["region"].unique().tolist(),
        part=part,
    ).scalar()
    if newer and newer > batch_id:
        raise PricegroveError(
            f"batch {batch_id} is out of date: batch {newer} has brought the same series since"
        )
    batch = Batch.reopen(connection, batch_id)
    batch.status, batch.notes = "loaded", [f"released, though {held.message}"]
    batch.read, batch.loaded, batch.duplicate, batch.changed = batch.quarantined, 0, 0, 0
    comparison = Comparison.of(
        rows.drop_duplicates(KEY), store.stored_values(connection, held.source, indicators)
    )
    _accept(batch, rows, comparison, current_day(), held.layout["is_whole"], part)
    batch.save()
    if part is not None:
        store.clear_held_error(connection, held.source, batch_id)
    return f"Released batch {batch_id}: {batch_report(connection, batch_id).counts()}"


def _read(
    load: Load, name: str, payload: Path | bytes, batch: Batch
) -> tuple[pd.DataFrame, pd.DataFrame | None, list[str]]:
    """The described values with their `line`, an operator's rows as typed, and how the file was read."""
    typed = None
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        path = payload if isinstance(payload, Path) else scratch / name
        if isinstance(payload, bytes):
            path.write_bytes(payload)
        series = store.stored_series(batch.connection, batch.source)
        values = partial(store.stored_values, batch.connection, batch.source)
        reading = ReadContext(load.settings, load.limits, load.options, scratch, series, values)
        if load.source is None:
            rows, typed = read_own(path, reading)
        else:
            with decoding():
                check_file(path, load.limits)
                check_content(path, load.limits)
                rows = load.source.read(path, reading)
    rows = rows.rename_axis("line").reset_index()
    rows = rows.reindex(columns=rows.columns.union(OPTIONAL_COLUMNS, sort=False))
    rows = rows.astype(
        OPTIONAL_COLUMNS | dict.fromkeys(SERIES, "str") | {"period": "datetime64[us]", "value": float}
    )
    listed = load.source.indicators if load.source else {}
    rows = describe(rows[rows["value"].notna() | rows["problem"].notna()], batch.source, listed)
    if batch.source != OWN_SOURCE:  # an agency's figure for an unfinished period is a forecast or a part
        rows = rows[~(rows["period_end"] > pd.Timestamp(load.today))]
    return rows.astype({"unit": "str", "usual_unit": "str"}), typed, reading.notes


def _quarantine(batch: Batch, refused: pd.DataFrame, typed: pd.DataFrame | None) -> None:
    # A line of an agency's file holds many values, and the quarantine takes one row for a line at a time.
    for _, rows in refused.set_index("line").groupby(refused.groupby("line").cumcount().to_numpy()):
        shown = rows[[*SERIES, "cell", "value"]].assign(period=rows["period"].dt.strftime("%Y-%m-%d"))
        is_typed = typed is not None and rows.index.isin(typed.index).all()
        batch.quarantine(typed if is_typed else shown, rows["reason"])


def _accept(
    batch: Batch, rows: pd.DataFrame, comparison: Comparison, today: date, is_whole: bool, part: str | None
) -> None:
    connection = batch.connection
    sql = "select fetched_on from core.indicator_fetches where (source, part) = (:source, :part)"
    revisions = comparison.revisions(
        today, is_whole, execute(connection, sql, source=batch.source, part=part).scalar()
    )
    store.append_revisions(
        connection, revisions, store.save_series(connection, batch.source, rows, part), batch.batch_id
    )
    withdrawn = revisions["value"].isna().sum()
    revised = (~revisions["is_new"]).sum() - withdrawn
    batch.status = "loaded"
    batch.read += len(rows)
    batch.loaded = len(revisions) - withdrawn
    batch.duplicate = len(rows) - batch.loaded
    batch.changed = withdrawn
    if revised or withdrawn:
        batch.notes.append(f"{revised:,} stored values revised, {withdrawn:,} withdrawn")
    if part is None:
        store.record_success(connection, batch.source)
