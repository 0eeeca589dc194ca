"""Send one request to the answering process, through the database, and wait for its answer."""

import json
import select
from contextlib import suppress
from typing import Any, NamedTuple

from pricegrove.client.errors import ClientError, NotAnswering

MAX_ROWS = 20_000
MAX_BYTES = 8_000_000
CHECK_SECONDS = 0.5
NOTHING_ANSWERS = (
    "nothing is answering requests: `pricegrove up` is not running on this database. Ask its operator to "
    "start it, or insert into analytics.requests, which the next refresh answers"
)


class Answer(NamedTuple):
    content: bytes
    notes: list[str]


def exchange(connection: Any, kind: str, market: str, arguments: dict[str, Any], content: bytes) -> Answer:
    """`connection` is psycopg2's, in autocommit mode."""
    import psycopg2

    with connection.cursor() as cursor:
        _require_answering(cursor)
        cursor.execute("select pg_backend_pid()")
        cursor.execute(f"listen pricegrove_answer_{cursor.fetchone()[0]:d}")
        sql = "select analytics.client_submit(%s, %s, %s, %s)"
        cursor.execute(sql, [kind, market, json.dumps(arguments), content])
        (request_id,) = cursor.fetchone()
        try:
            outcome, answer = _collect(connection, cursor, request_id)
        except BaseException:  # Ctrl-C too
            with suppress(psycopg2.Error):
                cursor.execute("select from analytics.client_collect(%s, give_up => true)", [request_id])
            raise
    if "failure" in outcome:
        raise NotAnswering(outcome["failure"])
    if "error" in outcome:
        raise ClientError(outcome["error"])
    return Answer(bytes(answer), outcome["notes"])


def _collect(connection: Any, cursor: Any, request_id: int) -> tuple[dict[str, Any], Any]:
    while True:
        if not connection.notifies:
            select.select([connection], [], [], CHECK_SECONDS)
        connection.poll()
        connection.notifies.clear()
        cursor.execute("select * from analytics.client_collect(%s)", [request_id])
        if collected := cursor.fetchone():
            return collected
        _require_answering(cursor)


def _require_answering(cursor: Any) -> None:
    cursor.execute("select analytics.is_answering()")
    if not cursor.fetchone()[0]:
        raise NotAnswering(NOTHING_ANSWERS)
