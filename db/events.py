"""Incidents, the outbox of notifications, and the record of what operators did."""

from sqlalchemy import Connection

from db.engine import execute


def announce(connection: Connection, kind: str, message: str) -> None:
    """Queue a notification. It is sent only if the caller's transaction commits."""
    sql = "insert into core.notifications (kind, message) values (:kind, :message)"
    execute(connection, sql, kind=kind, message=message)


def open_incident(connection: Connection, key: str, message: str) -> None:
    """Open the incident, or update its message. Only the opening is announced."""
    is_new = execute(
        connection,
        """insert into core.incidents (key, message) values (:key, :message)
           on conflict (key) where closed_at is null do update set message = excluded.message
           returning xmax = 0""",
        key=key,
        message=message,
    ).scalar_one()
    if is_new:
        announce(connection, "incident", f"{key}: {message}")


def close_incident(connection: Connection, key: str) -> None:
    sql = "update core.incidents set closed_at = now() where key = :key and closed_at is null"
    if execute(connection, sql, key=key).rowcount:
        announce(connection, "recovery", f"{key}: recovered")


def record_action(connection: Connection, action: str, target: str, who: str, why: str) -> None:
    sql = "insert into core.actions (action, target, who, why) values (:action, :target, :who, :why)"
    execute(connection, sql, action=action, target=target, who=who, why=why)
