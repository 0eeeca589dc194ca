"""Record how far each market has been screened. Later rows are pending: see views/10_standing.sql."""

from datetime import date

from sqlalchemy import Connection

from db.engine import execute

# Assignments, in SQL, for a row `t` that changes. With the first it becomes pending, and with the second it
# keeps its standing. Either way the next refresh sees the change.
NEW_REVISION = "revision = nextval('core.revisions'), screen_revision = null"
NEW_REVISION_SAME_STANDING = (
    "revision = nextval('core.revisions'), screen_revision = coalesce(t.screen_revision, t.revision)"
)


def screened_through(connection: Connection, market: str) -> tuple[int, date]:
    """The revision and the day. Given to a query as values, they let the planner use its indexes."""
    sql = "select revision, known_through from core.screened where market = :market"
    revision, through = execute(connection, sql, market=market).first() or (0, date.min)
    return revision, through


def record_screened(
    connection: Connection, market: str, through: date = date.max, revision: int | None = None
) -> None:
    """Rows known by that day, up to that revision or the latest, are accepted unless a hold lists them."""
    execute(
        connection,
        """insert into core.screened as s (market, revision, known_through)
           select :market, coalesce(:revision, (select last_value from core.revisions where is_called), 0),
                  :through
           on conflict (market) do update
           set revision = greatest(s.revision, excluded.revision),
               known_through = greatest(s.known_through, excluded.known_through)""",
        market=market,
        revision=revision,
        through=through,
    )
