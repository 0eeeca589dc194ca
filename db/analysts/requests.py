"""The terms of analytics.requests, which follow from the declared fields, and whose requests they are."""

from sqlalchemy import Connection

from common.markets.kinds import KINDS
from db.analysts.roles import Roles
from db.engine import execute

TERM_COLUMNS = {field.name: field for declared_as in KINDS.values() for field in declared_as.terms}
ANALYSTS_COLUMNS = ("market", "reference", "priced_on", *TERM_COLUMNS, "attributes", "explain")


def add_term_columns(connection: Connection) -> None:
    for name, field in TERM_COLUMNS.items():
        execute(
            connection, f"alter table analytics.stored_requests add if not exists {name} {field.sql_type}"
        )


def transfer_requests(connection: Connection, former: Roles, present: Roles) -> None:
    """Give each login's requests to the role that it has in a database of another name."""
    execute(
        connection,
        """update analytics.stored_requests set requested_by = :present || name
           from (select name from core.logins union all select 'sql') logins
           where requested_by = :former || name""",
        former=former.named(""),
        present=present.named(""),
    )
