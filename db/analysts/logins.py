"""Personal logins. A restore brings them back closed, as some may have been revoked since the backup."""

import logging
import re
import secrets
from dataclasses import dataclass

from psycopg2.errors import InsufficientPrivilege
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from common.errors import PricegroveError
from db.analysts.roles import (
    allow_login,
    as_script,
    credential_of,
    limit_login,
    may_create_roles,
    own_roles,
    owner_name,
    roles_of,
    takes_verifiers,
    verifier_of,
)
from db.analysts.settings import AccessSettings
from db.engine import execute, lock, run_script, server_major

log = logging.getLogger(__name__)

LOGIN_NAME = re.compile(r"[a-z][a-z0-9_]{0,29}")


@dataclass(frozen=True)
class NewLogin:
    role: str
    password: str | None  # None if it is the one that the login had
    left_to_run: list[str]  # by an administrator; empty when the login is ready


def add_login(connection: Connection, name: str, settings: AccessSettings, reset: bool = False) -> NewLogin:
    """Create the login, bring back a revoked one, or with `reset` give a live one a new password."""
    lock(connection, "access")
    roles = roles_of(connection)
    role = roles.named(name)
    if not LOGIN_NAME.fullmatch(name) or role in (roles.reader, roles.group):
        raise PricegroveError(
            "a login's name is up to 30 small letters, digits and underscores, starts with a letter, "
            "and is neither `sql` nor `analysts`"
        )
    if _belongs_to_others(connection, role):
        raise PricegroveError(f"the server already has a role {role} of its own; choose another name")
    is_live = "select from core.logins where name = :name and revoked_at is null"
    if not reset and execute(connection, is_live, name=name).rowcount and role in own_roles(connection):
        raise PricegroveError(f"{name} already has a login; --reset gives it a new password")
    password = secrets.token_urlsafe(24)
    verifier = verifier_of(connection, password)
    execute(
        connection,
        """insert into core.logins (name, verifier) values (:name, :verifier)
           on conflict (name) do update set verifier = excluded.verifier, revoked_at = null""",
        name=name,
        verifier=verifier,
    )
    statements = _enabling(connection, role, credential_of(connection, password), settings)
    return NewLogin(role, password, run_or_leave(connection, statements))


def revoke_login(engine: Engine, name: str) -> list[str]:
    """Close the login and end its sessions. Returns what is left for an administrator to run."""
    with engine.begin() as connection:
        lock(connection, "access")
        roles = roles_of(connection)
        role = roles.named(name)
        revoked = "update core.logins set revoked_at = coalesce(revoked_at, now()) where name = :name"
        if not execute(connection, revoked, name=name).rowcount:
            raise PricegroveError(f"there is no login {name!r}; `pricegrove login list` shows them")
        if role not in own_roles(connection):
            return []
    close = f"alter role {role} nologin password null"
    end_sessions = f"select pg_terminate_backend(pid, 5000) from pg_stat_activity where usename = '{role}'"
    hand_on = f"reassign owned by {role} to {roles.group}"  # colleagues' reports may rest on their views
    leave_group = f"revoke {roles.group} from {role}"
    # Each step has a transaction of its own: the login must be closed before its sessions are ended, and
    # must stay closed if a later step fails.
    with engine.begin() as connection:
        is_closed = not run_or_leave(connection, [close])
        ending_sessions = _as_member(connection, role, end_sessions)
    if is_closed:
        for statement in (end_sessions, hand_on):
            with engine.begin() as connection:
                run_script(connection, statement)
        with engine.begin() as connection:
            return run_or_leave(connection, [leave_group])
    # The owner is a member of the role, so it can do all but close it. A session that was still open may have
    # set a password again, so the password is removed twice.
    remove_password = f"set local role {role}; alter role {role} password null"
    for statement in (remove_password, end_sessions, remove_password, hand_on):
        with engine.begin() as connection:
            _is_permitted(connection, statement)
    return ["begin", close, "commit", *ending_sessions, leave_group]


def list_logins(connection: Connection) -> list[tuple[str, ...]]:
    """Name, role, state as the server has it, and date of creation."""
    roles = roles_of(connection)
    rows = execute(
        connection,
        """select name, :prefix || name,
                  case when revoked_at is null and rolcanlogin then 'active'
                       when revoked_at is null then :unopened
                       when rolcanlogin then 'STILL OPEN until an administrator revokes it'
                       else 'revoked' end,
                  created_at::date::text
           from core.logins left join pg_roles on rolname = :prefix || name order by name""",
        prefix=roles.named(""),
        unopened="closed" if may_create_roles(connection) else "closed until an administrator opens it",
    )
    return [tuple(row) for row in rows]


def close_logins(connection: Connection) -> list[str]:
    """Shut the personal logins that the server has from before a restore. Returns what is left to run."""
    roles = roles_of(connection)
    personal = sorted(own_roles(connection) - {roles.reader, roles.group})
    return run_or_leave(connection, [f"alter role {role} nologin" for role in personal]) if personal else []


def closed_logins(connection: Connection) -> list[str]:
    """The logins that are remembered as live, and that the server does not let in."""
    sql = """select name from core.logins left join pg_roles on rolname = :prefix || name
             where revoked_at is null and rolcanlogin is not true order by name"""
    return list(execute(connection, sql, prefix=roles_of(connection).named("")).scalars())


def open_login(connection: Connection, name: str, settings: AccessSettings) -> NewLogin:
    """Let a closed login in again: with its old password, unless the server can only be given a new one."""
    lock(connection, "access")
    if name not in closed_logins(connection):
        raise PricegroveError(f"there is no closed login {name!r}; `pricegrove login list` shows them all")
    role = roles_of(connection).named(name)
    if _belongs_to_others(connection, role) or not takes_verifiers(connection):
        return add_login(connection, name, settings, reset=True)
    verifier = execute(
        connection, "select verifier from core.logins where name = :name", name=name
    ).scalar_one()
    return NewLogin(role, None, run_or_leave(connection, _enabling(connection, role, verifier, settings)))


def update_limits(connection: Connection, settings: AccessSettings) -> None:
    """Apply changed limits to the logins that this server has."""
    outdated = execute(
        connection,
        """select rolname from core.logins join pg_roles on rolname = :prefix || name
           where revoked_at is null
             and (rolconnlimit = :connections and :timeout = any (rolconfig)) is not true""",
        prefix=roles_of(connection).named(""),
        connections=settings.connections_per_login,
        timeout=f"statement_timeout={settings.statement_timeout_seconds}s",
    )
    for role in sorted(set(outdated.scalars()) & own_roles(connection)):
        if left := run_or_leave(connection, limit_login(role, settings)):
            log.warning("To apply the changed limits, ask an administrator to run:\n\n%s", as_script(left))


def _belongs_to_others(connection: Connection, role: str) -> bool:
    exists = execute(connection, "select from pg_roles where rolname = :role", role=role).rowcount
    return bool(exists) and role not in own_roles(connection)


def _enabling(connection: Connection, role: str, credential: str, settings: AccessSettings) -> list[str]:
    roles = roles_of(connection)
    share_views = (
        f"alter default privileges for role {role} in schema sandbox "
        f"grant select on tables to {roles.group}, {roles.reader}"
    )
    return [
        *([] if role in own_roles(connection) else roles.create(role)),
        allow_login(role, credential),
        *limit_login(role, settings),
        f"grant {roles.group} to {role}",
        *_as_member(connection, role, share_views),
        f"grant {role} to {owner_name(connection)}",  # to back up their views, and to end their sessions
    ]


def _as_member(connection: Connection, role: str, statement: str) -> list[str]:
    """CREATEROLE gives none of a role's own rights, so whoever runs the statement joins the role for it."""
    inheriting = " with inherit true" if server_major(connection) >= 16 else ""
    return [f"grant {role} to current_user{inheriting}", statement, f"revoke {role} from current_user"]


def run_or_leave(connection: Connection, statements: list[str]) -> list[str]:
    """Run the statements, or return them for an administrator if this user may not.

    From PostgreSQL 16, CREATEROLE is not enough to alter a role that somebody else has made.
    """
    return (
        []
        if may_create_roles(connection) and _is_permitted(connection, as_script(statements))
        else statements
    )


def _is_permitted(connection: Connection, script: str) -> bool:
    """Run the script, or none of it if the server denies a part."""
    try:
        with connection.begin_nested():
            run_script(connection, script)
    except DBAPIError as error:
        if not isinstance(error.orig, InsufficientPrivilege):
            raise
        return False
    return True
