"""Incidents, the outbox of notifications, and the record of what operators did."""

import logging
from typing import NamedTuple, Self

from sqlalchemy import Connection

from common.errors import PricegroveError
from db.engine import execute, insert

log = logging.getLogger(__name__)


class Incident(NamedTuple):
    """Something wrong that stays open until it is mended. docs/runbook.md has a section for each key."""

    key: str
    advice: str  # what to do about it

    def about(self, **names: object) -> Self:
        """Fill in the names that a key such as "{market} hold {n}" and its advice leave open."""
        return self._replace(key=self.key.format(**names), advice=self.advice.format(**names))


def announce(connection: Connection, kind: str, message: str) -> None:
    """Queue a notification. It is sent only if the caller's transaction commits."""
    insert(connection, "core.notifications", kind=kind, message=message)


def open_incident(connection: Connection, incident: Incident, message: str) -> None:
    """Open the incident, or update its message. Only the opening is announced."""
    is_new = execute(
        connection,
        """insert into core.incidents (key, message, advice) values (:key, :message, :advice)
           on conflict (key) where closed_at is null
           do update set message = excluded.message, advice = excluded.advice
           returning xmax = 0""",
        message=message,
        **incident._asdict(),
    ).scalar_one()
    if is_new:
        log.warning("Incident opened: %s.", incident.key)
        announce(connection, "incident", f"{incident.key}: {message}")


def close_incident(connection: Connection, key: str) -> bool:
    """False if it was not open."""
    sql = "update core.incidents set closed_at = now() where key = :key and closed_at is null"
    was_open = bool(execute(connection, sql, key=key).rowcount)
    if was_open:
        log.info("Incident closed: %s.", key)
        announce(connection, "recovery", f"{key}: recovered")
    return was_open


def require_reason(action: str, who: str, why: str) -> None:
    if not (who.strip() and why.strip()):
        raise PricegroveError(f"{action} is recorded, so it needs who and why")


def record_action(connection: Connection, action: str, target: str, who: str, why: str) -> None:
    insert(connection, "core.actions", action=action, target=target, who=who, why=why)
