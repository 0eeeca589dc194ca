"""Keep an incident open while rows that failed a check put figures in doubt, and settle such checks."""

from sqlalchemy import Connection

from db.engine import execute
from db.journal.events import Incident, close_incident, open_incident
from modeling.summaries.doubts import FAILED_CHECK
from modeling.summaries.gaps import STOPPED

FIGURES_IN_DOUBT = Incident(
    "{market} failed check of {source}",
    "Compare the file with its source. If it is whole and right, use the form `release` or run `pricegrove "
    "release` with its batch. If not, import the missing rows or a corrected file, or retract the batch. "
    "Figures that depend on its rows are not fit to publish meanwhile.",
)
MIN_FIGURE_ROWS = 100  # Among many thinner figures some move by chance, so those alone raise no alert.
_CAUSES = """
    select distinct on (source) source, origin, batch_id, finding, quarter
    from core.questioned_days q
    join (select distinct quarter from core.quarter_cells
          where market = :market and doubt = :doubt and observations >= :rows and not few_days) doubted
        on quarter = date_trunc('quarter', day::timestamp)
    where market = :market and not exists (
        select from core.gaps g
        where (g.market, g.source, status) = (q.market, q.source, :stopped) and day >= first_on)
    order by source, quarter desc, check_id"""


def review_failed_checks(connection: Connection, market: str) -> None:
    """Keep one incident for each source at fault, unless it has one for the rows that it stopped sending."""
    given = {"market": market, "doubt": FAILED_CHECK, "rows": MIN_FIGURE_ROWS, "stopped": STOPPED}
    causes = execute(connection, _CAUSES, **given).all()
    for cause in causes:
        message = (
            f"In {cause.origin} (batch {cause.batch_id}), {cause.finding}. Some summaries of the quarter "
            f"from {cause.quarter} depend on such rows, and have '{FAILED_CHECK}' as their in_doubt_because. "
            f"If the file is right, release batch {cause.batch_id}; if not, correct or retract it."
        )
        open_incident(connection, FIGURES_IN_DOUBT.about(market=market, source=cause.source), message)
    prefix = FIGURES_IN_DOUBT.about(market=market, source="").key
    sql = "select key from core.incidents where closed_at is null and starts_with(key, :prefix)"
    keys = set(execute(connection, sql, prefix=prefix).scalars())
    for key in keys - {prefix + cause.source for cause in causes}:
        close_incident(connection, key)


def release_questioned(connection: Connection, market: str, batch_id: int) -> list[int]:
    """Vouch for a batch that puts figures in doubt, and return the batches that this settles.

    A lasting change fails in each file and takes one decision, so those of its source that failed a check of
    the same column are settled too.
    """
    sql = """select distinct alike.batch_id
             from core.questioned_days released
             join core.questioned_days alike using (market, source, column_name)
             where released.batch_id = :batch_id and date_trunc('quarter', released.day::timestamp) in (
                 select quarter from core.quarter_cells where market = :market and doubt = :doubt)
             order by 1"""
    given = {"market": market, "batch_id": batch_id, "doubt": FAILED_CHECK}
    batch_ids = list(execute(connection, sql, **given).scalars())
    settle_questions(connection, market, batch_ids)
    return batch_ids


def settle_questions(connection: Connection, market: str, batch_ids: list[int] | None = None) -> None:
    """Stop questioning the days of these batches, or by default those of the whole market."""
    sql = """update core.checks c set questioned_days = null from core.batches b
             where questioned_days is not null and b.batch_id = c.batch_id and market = :market
               and coalesce(c.batch_id = any (cast(:batch_ids as bigint[])), true)"""
    execute(connection, sql, market=market, batch_ids=batch_ids)
