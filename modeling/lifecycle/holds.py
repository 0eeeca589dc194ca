"""Apply the screen to the database: read its input, store its findings, and settle its holds."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import date

import pandas as pd
from sqlalchemy import Connection, Engine

from common.errors import PricegroveError
from db.engine import execute, lock, run_script
from db.frames import copy_frame, read_frame
from db.journal.events import Incident, close_incident, open_incident
from db.journal.run_changes import note_change
from db.schema.statistics import analyze_grown_tables
from db.standing import NEW_REVISION, NEW_REVISION_SAME_STANDING, record_screened, screened_through
from modeling.lifecycle.failed_checks import settle_questions
from modeling.lifecycle.plan import Options
from modeling.lifecycle.screen.records import DOUBTED, OUTLIERS, Findings, Hold, Release, ScreenInput
from modeling.lifecycle.screen.screen import reference_window, screen, thinning
from modeling.markets.market import Market

LOOK_UP_ONE_IN = 10  # A sample this thin is quicker to look up by key than to filter.
_HOLD_COLUMNS = ", ".join(column.name for column in fields(Hold))
ROWS_HELD = Incident(
    "{market} hold {n}",
    "Compare the held rows with their source. If they are right in every column, use the form `release hold` "
    "or run `pricegrove release --hold {n}`. If not, drop the corrected file in the inbox, or use the form "
    "`retract` or run `pricegrove retract hold {n}`. Other rows are published meanwhile.",
)
# Of the holds that found a source's prices too high, or too low, the latest speaks for the others.
_RETRACTED_HOLDS = f"""
    select {_HOLD_COLUMNS} from core.holds h
    where market = :market and outcome = 'retracted' and shift is not null and not exists (
        select from core.holds later
        where later.market = :market and later.hold_id > h.hold_id and later.sources && h.sources
          and later.shift * h.shift > 0)"""


@dataclass(frozen=True)
class Screening:
    """What became of the rows that were pending."""

    accepted: int = 0
    outliers: int = 0
    in_groups: int = 0
    open_holds: list[str] = field(default_factory=list)  # This describes every open hold, old or new.


def screen_pending(engine: Engine, market: Market, options: Options) -> Screening:
    """The caller holds the market's refresh lock."""
    analyze_grown_tables(engine)
    with engine.begin() as connection:
        if options.accept_move:
            sql = """select hold_id from core.holds
                     where market = :m and outcome is null and grouping <> :outliers"""
            for hold_id in execute(connection, sql, m=market.name, outliers=OUTLIERS).scalars().all():
                release_rows(connection, market, hold_id=hold_id)
                note_change(connection, f"released hold {hold_id}")
            settle_questions(connection, market.name)
        _reopen_mended_groups(connection, market)
        _settle(connection, market)
    with engine.connect().execution_options(isolation_level="REPEATABLE READ") as connection:
        given = _read_input(connection, market, options)
        # The screen has then dealt with every change so far, including those that left no row pending.
        sql = f"""select greatest((select max(revision) from core.{market.observations}),
                                  (select max(revision) from core.revised_days where market = :m), 0)"""
        revision = execute(connection, sql, m=market.name).scalar_one()
    if given is None:
        with engine.begin() as connection:
            record_screened(connection, market.name, date.min, revision)
            return Screening(open_holds=_review_incidents(connection, market))
    findings, ids = screen(market, given), given.pending["observation_id"]
    is_in_group = findings.is_in_group(ids)
    with engine.begin() as connection:
        _store(connection, market, given.pending, findings, vouched=options.accept_move)
        # A file with held rows has an incident already, so its failed checks must not open a second.
        settle_questions(connection, market.name, given.pending["batch_id"][is_in_group].unique().tolist())
        # A planner that expects no held rows would compare every accepted row with each of them.
        run_script(connection, "analyze (skip_locked) core.held_rows")
        note_change(connection, f"screened {len(ids):,} {market.observations}")
        record_screened(connection, market.name, given.pending["known_on"].max().date(), revision)
        _settle(connection, market)
        open_holds = _review_incidents(connection, market)
    outliers = int((findings.is_held(ids) & ~is_in_group).sum())
    in_groups = 0 if options.accept_move else int(is_in_group.sum())
    return Screening(len(ids) - outliers - in_groups, outliers, in_groups, open_holds)


def release_rows(
    connection: Connection,
    market: Market,
    hold_id: int | None = None,
    batch_id: int | None = None,
    source_rows: Sequence[int] = (),
) -> int:
    """Vouch for the held rows of a hold, or of a batch's groups, or for some rows of a batch.

    They take a new revision, so that the next refresh accepts and prices them. Returns their number.
    """
    table, key = f"core.{market.observations}", market.settings.key
    lock(connection, market.observations)
    restored = _restore_attributes(connection, market, batch_id) if batch_id and not source_rows else 0
    return (
        restored
        + execute(
            connection,
            f"""with renewed as (
                update {table} t set {NEW_REVISION}
                from core.held_rows r join core.holds h using (hold_id)
                where (r.observation_id, r.market) = (t.{key}, :market)
                  and not r.released and not t.retracted
                  and (hold_id = :hold_id or t.batch_id = :batch_id and case
                       when :any_row then grouping <> :outliers
                       else t.source_row = any (cast(:rows as bigint[])) end)
                returning t.{key}, t.revision
            )
            update core.held_rows r set released = true, released_revision = renewed.revision
            from renewed where (r.observation_id, r.market) = (renewed.{key}, :market)""",
            market=market.name,
            hold_id=hold_id,
            batch_id=batch_id,
            any_row=not source_rows,
            rows=list(source_rows),
            outliers=OUTLIERS,
        ).rowcount
    )


def _restore_attributes(connection: Connection, market: Market, batch_id: int) -> int:
    """Use again the attributes of the batch that failed a check. Returns the number of rows that had any."""
    sql = """select distinct format('%s attribute %s of %s', market, column_name, source)
             from core.checks join core.batches using (batch_id)
             where batch_id = :id and finding is not null"""
    for incident in execute(connection, sql, id=batch_id).scalars().all():
        close_incident(connection, incident)
    sql = f"""update core.{market.observations} t set ignored_attributes = null, {NEW_REVISION_SAME_STANDING}
              where batch_id = :id and ignored_attributes is not null and not retracted"""
    return execute(connection, sql, id=batch_id).rowcount


def open_hold(connection: Connection, hold_id: int) -> tuple[str, list[int]]:
    """Return the hold's market, and the ids of the rows that it holds."""
    hold = execute(
        connection, "select market, status from analytics.holds where hold_id = :id", id=hold_id
    ).first()
    if hold is None:
        raise PricegroveError(f"there is no hold {hold_id}; see analytics.holds")
    if hold.status != "open":
        raise PricegroveError(f"hold {hold_id} is already {hold.status}")
    sql = "select observation_id from analytics.held_rows where hold_id = :id"
    return hold.market, list(execute(connection, sql, id=hold_id).scalars())


def screen_input(
    connection: Connection, market: Market, accepted: pd.DataFrame, pending: pd.DataFrame
) -> ScreenInput:
    """Add what is on record about these rows' files, their checks, and the market's releases."""
    sql = "select batch_id, origin from core.batches where batch_id = any (:ids)"
    file_names = dict(execute(connection, sql, ids=pending["batch_id"].unique().tolist()).all())
    suspects = read_frame(
        connection,
        """select observation_id, column_name, finding, is_doubt
           from core.suspect_rows join core.observations using (market, observation_id, revision)
           where market = :market and not retracted""",
        market=market.name,
    ).set_index("observation_id")
    is_doubt = suspects.pop("is_doubt").astype(bool)
    return ScreenInput(
        accepted,
        pending,
        file_names,
        releases=read_releases(connection, market),
        suspects=suspects[~is_doubt],
        doubts=dict(
            zip(suspects.index[is_doubt], suspects[is_doubt].itertuples(index=False, name=None), strict=True)
        ),
    )


def read_releases(connection: Connection, market: Market) -> list[Release]:
    """A row whose price, place or date was corrected after its release is screened again."""
    rows = execute(
        connection,
        f"""select {_HOLD_COLUMNS}, ids from core.holds join (
                select hold_id, array_agg(observation_id) as ids
                from core.held_rows r join core.observations o using (market, observation_id)
                where market = :market and released and released_revision = o.revision and not o.retracted
                group by hold_id
            ) released using (hold_id) order by hold_id""",
        market=market.name,
    )
    return [Release(Hold(*row[:-1]), row.ids) for row in rows]


def _reopen_mended_groups(connection: Connection, market: Market) -> None:
    """Once a corrected sheet has mended most of a held group, make its other rows in that sheet pending too.

    They may have been sound all along, and held only because the rest of their file was wrong.
    """
    table, key = f"core.{market.observations}", market.settings.key
    remaining = execute(
        connection,
        f"""with held as (
                select hold_id, observation_id, coalesce(screen_revision, revision) > :revision as is_mended
                from core.holds h
                join core.held_rows r using (hold_id, market)
                join {table} t on t.{key} = observation_id
                where h.market = :market and outcome is null and grouping <> :outliers and not released
                  and (not retracted or retraction = 'replaced' and revision > :revision)
                  and t.batch_id in (select unnest(replaces || batch_id) from core.batches
                                     where status = 'loaded' and replaces is not null)
            )
            select observation_id from held where not is_mended and hold_id in (
                select hold_id from held group by 1 having avg(is_mended::integer) > 0.5
            )""",
        market=market.name,
        outliers=OUTLIERS,
        revision=screened_through(connection, market.name)[0],
    )
    if keys := remaining.scalars().all():
        lock(connection, market.observations)
        execute(connection, f"update {table} set {NEW_REVISION} where {key} = any (:keys)", keys=keys)


def _read_input(connection: Connection, market: Market, options: Options) -> ScreenInput | None:
    revision, through = screened_through(connection, market.name)
    kind, day = market.observations, market.date_field
    # Rows known by `through` count as screened afterwards, so a refresh of an earlier day reads them too.
    pending = market.read_rows(
        connection,
        f"core.current_{kind}",
        "known_on <= :as_of and (revision > :revision or known_on > :through) and standing = 'pending'",
        as_of=max(options.as_of, through),
        revision=revision,
        through=through,
    )
    if pending.empty:
        return None
    accepted = f"core.accepted_{kind}"
    days = f"select {day} from {accepted} where market = :market"
    sql = f"""select coalesce(({days} and {day} <= :first order by {day} desc limit 1),
                              ({days} order by {day} limit 1))"""
    nearest = execute(connection, sql, market=market.name, first=pending["observed_on"].min().date()).scalar()
    first, last = reference_window(pending, pd.Timestamp(nearest or options.as_of), market.settings)
    sample, one_in = _sample_of_accepted(connection, market, first.date(), last.date(), len(pending))
    holds = execute(
        connection,
        f"select {_HOLD_COLUMNS} from core.holds where market = :market and outcome is null order by hold_id",
        market=market.name,
    )
    return replace(
        screen_input(connection, market, sample, pending),
        open_holds=[Hold(*row) for row in holds],
        retracted_holds=[Hold(*row) for row in execute(connection, _RETRACTED_HOLDS, market=market.name)],
        outliers=market.outliers(connection, options.as_of, first.date()),
        sampled_one_in=one_in,
    )


def _sample_of_accepted(
    connection: Connection, market: Market, first: date, last: date, pending_rows: int
) -> tuple[pd.DataFrame, int]:
    """Return one in n of the accepted rows of those days, chosen by their keys, and that n."""
    kind, key = market.observations, market.settings.key
    window, dates = f"{market.date_field} between :first and :last", {"first": first, "last": last}
    # This only sets the size of the sample. With no other market in the table, the index alone answers.
    sql = "select exists (select from core.batches where kind = :kind and market <> :market)"
    is_shared = execute(connection, sql, kind=kind, market=market.name).scalar_one()
    sql = f"select count(*) from core.{kind} where {window} and (market = :market or not :is_shared)"
    count = execute(connection, sql, market=market.name, is_shared=is_shared, **dates).scalar_one()
    one_in, is_sampled = thinning(count - pending_rows), f"mod({key}, :n) = 0"
    if one_in >= LOOK_UP_ONE_IN:
        is_sampled = f"{key} = any (array(select generate_series(0, max({key}), :n) from core.{kind}))"
    view = f"core.accepted_{kind}"
    return market.read_rows(connection, view, f"{window} and {is_sampled}", n=one_in, **dates), one_in


def _store(
    connection: Connection, market: Market, pending: pd.DataFrame, findings: Findings, vouched: bool
) -> None:
    """With `vouched`, groups are stored as released, so that the same move is not held again tomorrow."""
    held, ids = findings.held, pending["observation_id"]
    hold_ids = {
        position: _hold_id(connection, market, findings.holds[position]) for position in set(held["hold"])
    }
    sql = "select observation_id from core.held_rows where market = :market"
    listed = read_frame(connection, sql, market=market.name)["observation_id"]
    still_released = {i for release in read_releases(connection, market) for i in release.observation_ids}
    stale = listed[(listed.isin(ids) & ~listed.isin(still_released)) | listed.isin(held.index)]
    sql = (
        "delete from core.held_rows where market = :market and observation_id = any (cast(:ids as bigint[]))"
    )
    execute(connection, sql, market=market.name, ids=stale.tolist())
    rows = (
        held.assign(hold_id=held["hold"].map(hold_ids), market=market.name).drop(columns="hold").reset_index()
    )
    rows["released_revision"] = rows["observation_id"].map(pending.set_index("observation_id")["revision"])
    rows["released"] = (
        vouched & findings.is_in_group(rows["observation_id"]) & rows["released_revision"].notna()
    )
    rows["released_revision"] = rows["released_revision"].where(rows["released"]).astype("Int64")
    copy_frame(connection, "core.held_rows", rows)


def _hold_id(connection: Connection, market: Market, hold: Hold) -> int:
    if hold.hold_id is not None:
        sql = "update core.holds set threshold = :threshold, last_day = :last_day where hold_id = :hold_id"
        execute(connection, sql, **vars(hold))
        return hold.hold_id
    return execute(
        connection,
        """insert into core.holds (
               market, grouping, label, reason, sources, shift, threshold, likely_cause, last_day)
           values (
               :market, :grouping, :label, :reason, :sources, :shift, :threshold, :likely_cause, :last_day)
           returning hold_id""",
        market=market.name,
        **vars(hold),
    ).scalar_one()


def _settle(connection: Connection, market: Market) -> None:
    """Close the groups that hold nothing any more."""
    settled = execute(
        connection,
        f"""update core.holds h set settled_at = now(), outcome = case
               when exists (select from core.held_rows r where r.hold_id = h.hold_id and released)
                   then 'released'
               when exists (select from core.held_rows r
                            join core.{market.observations} t on t.{market.settings.key} = observation_id
                            where r.hold_id = h.hold_id and retraction is distinct from 'replaced')
                   then 'retracted'
               else 'corrected' end
           where market = :market and outcome is null and grouping <> :outliers and not exists (
               select from core.held_rows r join core.observations o using (market, observation_id)
               where r.hold_id = h.hold_id and not released and not retracted)
           returning hold_id""",
        market=market.name,
        outliers=OUTLIERS,
    )
    for hold_id in settled.scalars().all():
        close_incident(connection, ROWS_HELD.about(market=market.name, n=hold_id).key)


def _review_incidents(connection: Connection, market: Market) -> list[str]:
    holds = execute(
        connection,
        """select *, (select finding from core.checks
                      where batch_id = any (h.batch_ids) and finding is not null
                        and case grouping when :doubted then column_name = label
                                          else column_name <> 'price' end
                        and consequence <> 'those rows are not loaded'
                      order by check_id limit 1) as failed_check
           from analytics.holds h
           where market = :m and status = 'open' and grouping <> :outliers order by 1""",
        m=market.name,
        outliers=OUTLIERS,
        doubted=DOUBTED,
    )
    messages = []
    for hold in holds.all():
        cause = f": {hold.likely_cause}?" if hold.likely_cause else "."
        if hold.failed_check and hold.grouping != "column":
            cause += f" Its import also found that {hold.failed_check}."
        examples = "; ".join(map(_describe_example, hold.examples))
        message = (
            f"{hold.rows:,} {market.observations} are held, dated {hold.first_on} to {hold.last_on} "
            f"({hold.grouping}: {hold.label}): {hold.reason}{cause} For example: {examples}. "
            f"If they are true, release hold {hold.hold_id}; if not, retract it."
        )
        open_incident(connection, ROWS_HELD.about(market=market.name, n=hold.hold_id), message)
        messages.append(f"Hold {hold.hold_id}: {message}")
    return messages


def _describe_example(row: dict) -> str:
    """A row that failed a check of its columns has no expected price, and its own price is not in doubt."""
    prices = f" has {row['price']:,.0f} where {row['expected']:,.0f} was expected" if row["expected"] else ""
    return f"{row['origin']} row {row['source_row'] or '?'}{prices}"
