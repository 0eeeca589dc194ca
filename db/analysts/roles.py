"""Names of a database's analyst roles, and the statements that make them.

Roles belong to the whole server, so each is named after its database and carries a comment saying whose
it is. A role without that comment is somebody else's, and is never granted anything or altered.
"""

import hashlib
import re
import secrets
from dataclasses import dataclass

from psycopg2.extensions import encrypt_password
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from db.analysts.settings import AccessSettings
from db.engine import execute, run_script
from db.waits import ANALYST_COMMENT

PLAIN_NAME = re.compile(r"[a-z][a-z0-9_]{0,31}")

_takes_verifiers: dict[tuple[str | None, int | None], bool] = {}  # by host and port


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
    def comment(self) -> str:
        return f"{ANALYST_COMMENT}{self.group}."

    def create(self, role: str) -> list[str]:
        return [f"create role {role}", f"comment on role {role} is '{self.comment}'"]


def roles_of(connection: Connection) -> Roles:
    return Roles(execute(connection, "select current_database()").scalar_one())


def own_roles(connection: Connection) -> set[str]:
    sql = "select rolname from pg_roles where shobj_description(oid, 'pg_authid') = :comment"
    return set(execute(connection, sql, comment=roles_of(connection).comment).scalars())


def may_create_roles(connection: Connection) -> bool:
    sql = "select rolsuper or rolcreaterole from pg_roles where rolname = current_user"
    return bool(execute(connection, sql).scalar())


def owner_name(connection: Connection) -> str:
    return str(execute(connection, "select quote_ident(current_user)").scalar())


def verifier_of(connection: Connection, password: str) -> str:
    """What the server stores in place of a password, so that the password itself is in no statement."""
    return encrypt_password(password, "", connection.connection.dbapi_connection, "scram-sha-256")


def takes_verifiers(connection: Connection) -> bool:
    """False on a host that refuses hashed passwords. Neon does so only at commit, so one is tried."""
    engine = connection.engine
    server = (engine.url.host, engine.url.port)
    if not may_create_roles(connection):
        return True
    if server not in _takes_verifiers:
        probe = f"pricegrove_probe_{secrets.token_hex(6)}"
        verifier = verifier_of(connection, secrets.token_urlsafe(24))
        try:
            with engine.begin() as trial:
                run_script(trial, f"create role {probe} nologin password '{verifier}'")
        except DBAPIError as error:
            if error.connection_invalidated:
                raise
            _takes_verifiers[server] = False
        else:
            with engine.begin() as trial:
                run_script(trial, f"drop role {probe}")
            _takes_verifiers[server] = True
    return _takes_verifiers[server]


def credential_of(connection: Connection, password: str) -> str:
    """The password in the safest form that this server takes."""
    return verifier_of(connection, password) if takes_verifiers(connection) else password


def allow_login(role: str, credential: str) -> str:
    return f"alter role {role} login password '{credential}'"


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
