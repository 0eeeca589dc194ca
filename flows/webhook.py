"""Send promotions, incidents and recoveries from the outbox to the operator's webhook."""

import html
import logging
import os
from datetime import UTC, datetime

from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError

from db.engine import execute

log = logging.getLogger(__name__)

# The address of a chat webhook is its password, so it is read from the environment and never shown.
WEBHOOK_VARIABLE = "PRICEGROVE_WEBHOOK_URL"
_TIMEOUT_SECONDS = 10


def deliver(engine: Engine, simulated: bool) -> bool:
    """Send what is waiting, oldest first. False if some must be tried again."""
    if not os.environ.get(WEBHOOK_VARIABLE):
        return True
    try:
        while True:
            # One transaction a message: its row lock keeps a second sender from repeating it.
            with engine.begin() as connection:
                waiting = execute(
                    connection,
                    """select notification_id, kind, message, created_at from core.notifications
                       where sent_at is null and created_at > now() - interval '7 days'
                       order by notification_id limit 1 for update""",
                ).first()
                if waiting is None:
                    return True
                number, kind, message, created_at = waiting
                if not post(kind, message, simulated, number, created_at):
                    return False
                sql = "update core.notifications set sent_at = now() where notification_id = :number"
                execute(connection, sql, number=number)
    except DBAPIError:
        return False


def post(
    kind: str, message: str, simulated: bool, number: int | None = None, at: datetime | None = None
) -> bool:
    """True if the webhook took the message, or there is none."""
    if not (address := os.environ.get(WEBHOOK_VARIABLE)):
        return True
    import requests

    label = "pricegrove (simulated data)" if simulated else "pricegrove"
    # Chat services read <...> and @name as links and mentions, and messages may quote scraped text.
    inert = html.escape(message, quote=False).replace("@", "@\N{ZERO WIDTH SPACE}")
    body = {
        "id": number,
        "kind": kind,
        "message": message,
        "at": (at or datetime.now(UTC)).isoformat(),
        "simulated": simulated,
        "text": f"{label} {kind}: {inert}",
        "mrkdwn": False,
    }
    try:
        with requests.post(
            address, json=body, timeout=_TIMEOUT_SECONDS, allow_redirects=False, stream=True
        ) as reply:
            problem = None if 200 <= reply.status_code < 300 else f"status {reply.status_code}"
    except requests.RequestException as error:
        problem = type(error).__name__
    if problem:
        log.warning("The webhook did not take a notification (%s); it will be sent again.", problem)
    return problem is None
