"""Backups. All state is in the database, so one dump holds data, models, settings and logins."""

import logging
import os
import secrets
import subprocess
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import URL, Engine

from common.errors import PricegroveError
from db.access import analyst_url
from db.engine import create_lock_table, exclusive, execute, run_script
from db.migrate import schema_state
from db.programs import client_program
from db.roles import may_create_roles, roles_of
from db.waits import Wait, watched

log = logging.getLogger(__name__)

# Prefect's schema is left out: it holds only run history, and `up` registers the deployments again.
SCHEMAS = ("core", "analytics", "sandbox")
_PORTABLE = ("--no-owner", "--no-acl")


def write_backup(engine: Engine, folder: Path, programs: Path | None, label: str) -> Path:
    """Dump a consistent snapshot. The file gets its name only when whole."""
    folder.mkdir(parents=True, exist_ok=True)
    with exclusive(engine, "backup"):
        path = folder / f"pricegrove-{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}-{label}.dump"
        draft = folder / f".pricegrove-{engine.url.port}-{engine.url.database}.partial"
        draft.unlink(missing_ok=True)
        draft.touch(mode=0o600)  # it holds logins and archived pages
        log.info("Writing the backup %s", path)
        schemas = [f"--schema={name}" for name in (*SCHEMAS, "snapshot_*")]
        try:
            _run(engine, programs, "pg_dump", "--format=custom", "--compress=1", f"--file={draft}", *schemas)
            draft.rename(path)
        finally:
            draft.unlink(missing_ok=True)
    return path


def prune_backups(folder: Path, label: str, keep: int) -> list[Path]:
    """Remove all but the latest backups with this label."""
    old = sorted(folder.glob(f"pricegrove-*-{label}.dump"))[:-keep]
    for path in old:
        path.unlink()
    return old


def restore_backup(engine: Engine, path: Path, programs: Path | None) -> None:
    """Restore everything but analysts' own objects, whole or not at all, into a database with no data."""
    contents = _run(engine, programs, "pg_restore", "--list", str(path), connect=False)
    if " core installation " not in contents:
        raise PricegroveError(f"{path} is not a pricegrove backup")
    # A file cut short still lists its contents, so all of it is read before anything is dropped.
    _run(engine, programs, "pg_restore", f"--file={os.devnull}", str(path), connect=False)
    create_lock_table(engine)
    with exclusive(engine, "migration"):
        with engine.begin() as connection:
            if schema_state(connection) != "empty":
                if execute(
                    connection, "select from core.batches union all select from core.logins limit 1"
                ).rowcount:
                    raise PricegroveError("this workspace already holds data; restore into a new folder")
                run_script(connection, f"drop schema {', '.join(SCHEMAS)} cascade")
        _run(
            engine,
            programs,
            "pg_restore",
            "--single-transaction",
            "--exclude-schema=sandbox",
            *_PORTABLE,
            str(path),
        )
    with engine.begin() as connection:
        run_script(connection, "analyze")


def restore_sandbox(engine: Engine, path: Path, programs: Path | None) -> None:
    """Restore analysts' own objects, once roles exist. One that fails does not cost the rest.

    Restoring runs code that analysts wrote, such as a check's function, so it is done under their login.
    """
    with engine.begin() as connection:
        roles = roles_of(connection)
        address = analyst_url(connection) if may_create_roles(connection) else None
        if address:
            run_script(connection, f"grant {roles.group} to {roles.reader}")
    role = [f"--role={roles.group}"] if address else []
    try:
        _run(
            engine, programs, "pg_restore", "--schema=sandbox", *role, *_PORTABLE, str(path), address=address
        )
    except PricegroveError as error:
        log.warning("Not all of the analysts' own objects were restored: %s", error)
    finally:
        if address:
            with engine.begin() as connection:
                run_script(
                    connection,
                    f"""revoke {roles.group} from {roles.reader};
                        grant select on all tables in schema sandbox to {roles.reader}, {roles.group}""",
                )


def _run(
    engine: Engine,
    programs: Path | None,
    name: str,
    *arguments: str,
    address: URL | None = None,
    connect: bool = True,
) -> str:
    with engine.connect() as connection:
        major = int(execute(connection, "show server_version_num").scalar_one()) // 10_000
    url = address or engine.url
    # Other users can read a command line, so the password goes through the environment.
    password = url.password or url.query.get("password")
    public = URL.create("postgresql", url.username, None, url.host, url.port, url.database, url.query)
    program = f"pricegrove {name} {secrets.token_hex(4)}"
    public = public.update_query_dict({"application_name": program})
    target = public.difference_update_query(["password"]).render_as_string().replace("+", "%20")
    login = ["--no-password", f"--dbname={target}"] if connect else []
    with watched(Wait(engine, f"a table that {name} needs", program=program)):
        done = subprocess.run(
            [client_program(name, major, programs), *login, *arguments],
            env=os.environ | ({"PGPASSWORD": str(password)} if password else {}),
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise PricegroveError(done.stderr.strip().partition("\n")[0] or f"{name} was interrupted")
    return done.stdout
