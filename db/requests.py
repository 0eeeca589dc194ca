"""The terms of analytics.requests, which follow from the fields that the kinds of market declare."""

from sqlalchemy import Connection

from common.markets.kinds import KINDS
from db.engine import execute

TERM_COLUMNS = {field.name: field for declared_as in KINDS.values() for field in declared_as.terms}
ANALYSTS_COLUMNS = ("market", "reference", "priced_on", *TERM_COLUMNS, "attributes", "explain")


def add_term_columns(connection: Connection) -> None:
    for name, field in TERM_COLUMNS.items():
        execute(connection, f"alter table analytics.requests add if not exists {name} {field.sql_type}")
