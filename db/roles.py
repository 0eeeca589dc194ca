"""Names of a database's analyst roles, and the statements that make them.

Roles belong to the whole server, so each is named after its database and carries a comment saying whose
it is. A role without that comment is somebody else's, and is never granted anything or altered.
"""

import hashlib
import re
from dataclasses import dataclass

from psycopg2.extensions import encrypt_password
from sqlalchemy import Connection

from db.access_settings import AccessSettings
from db.engine import execute

PLAIN_NAME = re.compile(r"[a-z][a-z0-9_]{0,31}")


@dataclass(frozen=True)
class Roles:
    database: str

    def named(self, name: str) -> str:
        """The role's name on the server, which never needs quoting."""
        if PLAIN_NAME.fullmatch(self.database) and not f"{self.database}_".startswith("pg_"):
            return f"{self.database}_{name}"
        return f"pricegrove_{hashlib.sha256(self.database.encode()).hexdigest()[:12]}_{name}"

    @property
    def reader(self) -> str:
        """The login of `pricegrove sql` and `pricegrove export`."""
        return self.named("sql")

    @property
    def group(self) -> str:
        """The role that personal logins are members of."""
        return self.named("analysts")

    @property
    def mark(self) -> str:
        return f"Made by pricegrove for the database of {self.group}."

    def create(self, role: str) -> list[str]:
        return [f"create role {role}", f"comment on role {role} is '{self.mark}'"]


def roles_of(connection: Connection) -> Roles:
    return Roles(execute(connection, "select current_database()").scalar_one())


def own_roles(connection: Connection) -> set[str]:
    sql = "select rolname from pg_roles where shobj_description(oid, 'pg_authid') = :mark"
    return set(execute(connection, sql, mark=roles_of(connection).mark).scalars())


def may_create_roles(connection: Connection) -> bool:
    sql = "select rolsuper or rolcreaterole from pg_roles where rolname = current_user"
    return bool(execute(connection, sql).scalar())


def owner_name(connection: Connection) -> str:
    return str(execute(connection, "select quote_ident(current_user)").scalar())


def verifier_of(connection: Connection, password: str) -> str:
    """What the server stores in place of a password, so that the password itself is in no statement."""
    return encrypt_password(password, "", connection.connection.dbapi_connection, "scram-sha-256")


def allow_login(role: str, verifier: str) -> str:
    return f"alter role {role} login password '{verifier}'"


def limit_login(role: str, settings: AccessSettings) -> list[str]:
    timeout = f"'{settings.statement_timeout_seconds}s'"
    return [
        f"alter role {role} set statement_timeout = {timeout}",
        f"alter role {role} set idle_in_transaction_session_timeout = {timeout}",
        f"alter role {role} set search_path = analytics",
        f"alter role {role} connection limit {settings.connections_per_login}",
    ]


def as_script(statements: list[str]) -> str:
    return "".join(f"{statement};\n" for statement in statements)
