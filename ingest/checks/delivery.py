"""Check a batch that has just been stored, and record what the next refresh should do about it."""

from dataclasses import replace

import pandas as pd

from common.attribute_table import attribute_table, holds_numbers
from common.attributes import NESTED
from db.engine import execute
from db.frames import copy_frame, read_frame
from db.journal.events import Incident, close_incident, open_incident
from db.standing import screened_through
from ingest.batches.batch import Batch
from ingest.batches.rows import ObservationTable, array_literal
from ingest.checks.counts import check_counts
from ingest.checks.own import check_expectations
from ingest.checks.pooling import pool_for
from ingest.checks.questioned import settle_supplemented, with_questioned_days
from ingest.checks.results import HOLDING, Check, Consequence, store_checks
from ingest.checks.spellings import new_spellings
from ingest.checks.statistics import MIN_PAST_VALUES, Statistic, late_dates, stray_dates
from ingest.checks.suite import run_suite

ATTRIBUTE_IGNORED = Incident(
    "{market} attribute {name} of {source}",
    "Prices are made without it meanwhile. Have the source mend it, and import a corrected file. If the new "
    "values are right, run `release` with the batch.",
)
MAX_DELIVERED_ROWS = 150_000  # Of a longer file, the latest rows are checked.
PAST_ROWS = 12_000
OF_FILES_ONLY = (Consequence.WARN, Consequence.QUESTION)  # A crawl's batch is never a fair sample.
# A row is sound if an operator released it, or if neither the screen nor a check has anything against it.
# A file that failed a check and stayed in use is left out for 92 days. After that, a true change at the
# source becomes the new normal by itself.
IS_SOUND = """not retracted and coalesce(
    (select released from core.held_rows h where (h.observation_id, h.market) = (t.{key}, t.market)),
    not exists (select from core.suspect_rows s
                where (s.observation_id, s.market, s.revision) = (t.{key}, t.market, t.revision)
                  and not is_doubt)
    and t.batch_id not in (select batch_id from core.questioned_days
                           where market = :market and day > date '1970-01-01' + :last - 92))"""


def check_delivery(batch: Batch, observations: ObservationTable) -> None:
    """The results go to core.checks and the batch's notes, and the rows to be held to core.suspect_rows."""

    def statistics(rows: pd.DataFrame) -> list[Statistic]:
        found = [stray_dates(rows), late_dates(rows), *observations.statistics(rows)]
        return [one for one in found if batch.is_file or one.consequence not in OF_FILES_ONLY]

    settle_supplemented(batch, observations)
    pool = pool_for(batch, observations)
    rows, checks = _read_with_past(batch, observations, pool), []
    if len(rows):
        checks = run_suite(_in_old_spellings(batch, rows), statistics)
        rows["is_delivered"] = rows["batch_id"] == batch.batch_id  # The pool's rows were only counted.
        own = set(rows.loc[rows["is_delivered"], "observation_id"])
        checks = [replace(check, suspects=[i for i in check.suspects if i in own]) for check in checks]
    checks = [*check_counts(batch, rows.loc[rows["is_delivered"], "observation_id"].tolist()), *checks]
    checks = with_questioned_days(checks, rows)
    store_checks(batch.connection, batch.batch_id, checks)

    # One fault may fail several checks. The first of those with the gravest consequence speaks for it.
    failed = sorted((c for c in checks if c.finding), key=lambda c: list(Consequence).index(c.consequence))
    for name in dict.fromkeys(check.column_name for check in failed):
        first = next(check for check in failed if check.column_name == name)
        batch.notes.append(f"failed check ({first.consequence}): {first.finding}")
    if len(rows):
        _record_suspects(batch, observations, rows, failed)
        _ignore_attributes(batch, observations, rows, failed)
    check_expectations(batch, observations, pool)


def _read_with_past(batch: Batch, observations: ObservationTable, pool: list[int]) -> pd.DataFrame:
    """Read the batch's rows, the latest sound rows before them, and any older ones like either."""
    connection, key, day = batch.connection, observations.key, observations.date_column
    given = {"market": observations.market, "batch_id": batch.batch_id, "source": batch.source}

    def read(condition: str, limit: int, **parameters: object) -> pd.DataFrame:
        sql = f"""select {key} as observation_id, batch_id, source = :source as is_own_source, revision,
                         {day} - date '1970-01-01' as day, {observations.checked_columns}
                  from core.{observations.kind} t where market = :market and {condition}
                  order by {day} desc limit {limit}"""
        return read_frame(connection, sql, **given, **parameters)

    screened, _ = screened_through(connection, observations.market)
    # The index on revisions finds the batch's rows, which must not be looked for in order of date.
    # This query runs by itself, since as a subquery it could be run again for each row of a new market.
    sql = f"""select {key} from core.{observations.kind}
              where revision > :screened and coalesce(screen_revision, revision) > :screened
                and batch_id = :batch_id and not retracted"""
    pending = array_literal(execute(connection, sql, **given, screened=screened).scalars())
    delivered = read(f"{key} = any (cast(:pending as bigint[]))", MAX_DELIVERED_ROWS, pending=pending)
    if delivered.empty:
        return delivered.assign(is_delivered=False)
    if pool:
        delivered = pd.concat([delivered, read(f"{key} = any (:pool)", len(pool), pool=pool)])
    given["last"] = int(delivered["day"].max())
    earlier = f"batch_id <> :batch_id and {day} <= date '1970-01-01' + :last and {IS_SOUND.format(key=key)}"
    past, alike = read(earlier, PAST_ROWS), delivered[:0]
    if len(past) == PAST_ROWS:
        if past["is_own_source"].sum() < PAST_ROWS / 4:
            past = pd.concat([past, read(f"{earlier} and source = :source", PAST_ROWS // 2)])
        if like := observations.rows_like(pd.concat([delivered, past])):
            alike = read(f"{earlier} and {like}", 10 * PAST_ROWS)
    rows = pd.concat(
        [delivered.assign(is_past=False), past.assign(is_past=True), alike.assign(is_past=False)]
    )
    rows = rows.drop_duplicates("observation_id").sort_values(["day", "observation_id"], ignore_index=True)
    rows = rows.assign(is_delivered=rows["observation_id"].isin(delivered["observation_id"]))
    return observations.with_sites_and_areas(rows.join(_attribute_columns(rows)))


def _attribute_columns(rows: pd.DataFrame) -> pd.DataFrame:
    """Give each attribute a column of numbers, or else of text."""
    codes, distinct = pd.factorize(rows["attributes"])
    table = attribute_table(pd.Series(distinct))
    table = table.astype({name: float if holds_numbers(values) else "str" for name, values in table.items()})
    return table.take(codes).set_axis(rows.index).add_prefix(NESTED)


def _in_old_spellings(batch: Batch, rows: pd.DataFrame) -> pd.DataFrame:
    """Only the checks read a new spelling as the old one. A model has to learn it, so it gets a note."""
    for name in rows.select_dtypes("str").filter(like=NESTED):
        spellings = new_spellings(rows[name], rows["day"])
        past = set(rows.loc[~rows["is_delivered"], name].unique())
        if first := [
            f"{new!r} for {old!r}" for new, old in spellings.items() if old in past and new not in past
        ]:
            batch.notes.append(f"{name.removeprefix(NESTED)} has new spellings, such as {first[0]}")
        rows = rows.assign(**{name: rows[name].replace(spellings)})
    return rows


def _record_suspects(
    batch: Batch, observations: ObservationTable, rows: pd.DataFrame, failed: list[Check]
) -> None:
    """Checks that suspect much the same rows have found one fault, and the first of them names it."""
    suspects = rows.set_index("observation_id")[["revision"]].assign(column_name=None, finding=None)
    for check in failed:
        if check.consequence in HOLDING and check.suspects:
            named = suspects.loc[check.suspects, ["column_name", "finding"]].dropna()
            cause = named.iloc[0].tolist() if len(named) else [check.column_name, check.finding]
            suspects.loc[pd.Index(check.suspects).difference(named.index), list(named)] = cause
    suspects["is_doubt"] = suspects["finding"].isna()
    for check in failed:
        if check.consequence is Consequence.DOUBT:
            unnamed = suspects.index.isin(check.suspects) & suspects["finding"].isna()
            suspects.loc[unnamed, ["column_name", "finding"]] = [check.column_name, check.finding]
    suspects = suspects.dropna().reset_index().assign(market=batch.delivery.market)
    copy_frame(batch.connection, "core.suspect_rows", suspects)
    if to_be_held := suspects["observation_id"][~suspects["is_doubt"]].tolist():
        # Storing these rows may have merged dwellings, which are now worked out again without them.
        observations.after_change(batch.connection, to_be_held)


def _ignore_attributes(
    batch: Batch, observations: ObservationTable, rows: pd.DataFrame, failed: list[Check]
) -> None:
    """Keep a broken attribute out of the evidence, with an incident until the source sends it whole again."""
    if "ignored_attributes" not in rows:
        return
    delivered, past = rows[rows["is_delivered"]], rows[rows["is_past"] & rows["is_own_source"]]
    broken = [check for check in failed if check.consequence is Consequence.IGNORE]
    ignored_before = {
        name for names in past["ignored_attributes"].dropna().unique() for name in names.split(",")
    }
    for name in ignored_before:
        # Once all of the past lacks it, nothing is left that could show it to be whole again.
        if NESTED + name in rows and past[NESTED + name].count() < MIN_PAST_VALUES:
            finding = f"{name} has been ignored since it failed a check"
            broken.append(Check(name, "", "", "", finding, suspects=delivered["observation_id"].tolist()))
    table, key = f"core.{observations.kind}", observations.key
    for check in broken:
        sql = f"""update {table} set ignored_attributes = ignored_attributes || cast(:name as text)
                  where {key} = any (cast(:ids as bigint[]))
                    and :name <> all (coalesce(ignored_attributes, '{{}}'))"""
        execute(batch.connection, sql, name=check.column_name, ids=array_literal(check.suspects))
    findings = {check.column_name: check.finding for check in reversed(broken)}
    for name in findings.keys() | ignored_before:
        incident = ATTRIBUTE_IGNORED.about(market=observations.market, name=name, source=batch.source)
        if name in findings:
            message = f"{findings[name]}, so it counts as missing in {batch.delivery.origin}"
            open_incident(
                batch.connection, incident, f"{message}; if it is right, release batch {batch.batch_id}"
            )
        elif NESTED + name in rows and delivered[NESTED + name].count() >= MIN_PAST_VALUES:
            close_incident(batch.connection, incident.key)
