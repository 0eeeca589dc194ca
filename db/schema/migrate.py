"""Bring a database to this program's schema, and tell how far from it a database is."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from sqlalchemy import Connection, Engine

from common.errors import PricegroveError
from db.engine import create_lock_table, execute, lock
from db.schema.analytics import VIEWS, create_views
from db.waits import wait_for_readers

MIGRATIONS = Path(__file__).parents[1] / "migrations"

SchemaState = Literal["empty", "behind", "current"]


def schema_state(connection: Connection) -> SchemaState:
    """Raises for a database that a newer program has migrated."""
    if execute(connection, "select to_regclass('core.alembic_version')").scalar() is None:
        return "empty"
    found = execute(connection, "select version_num from core.alembic_version").scalar()
    # Revisions are numbered in their file names, which saves importing Alembic on every command.
    known = sorted(path.name.partition("_")[0] for path in MIGRATIONS.glob("versions/[0-9]*.py"))
    if found not in known:
        raise PricegroveError(
            f"the database (schema {found}) is newer than this program (schema {known[-1]}); "
            "install the newer pricegrove"
        )
    views = execute(connection, "select views_digest from core.installation").scalar()
    return "current" if (found, views) == (known[-1], _views_digest()) else "behind"


def upgrade(
    engine: Engine, before_change: Callable[[], object] | None = None, force: bool = False
) -> SchemaState:
    """Migrate in one transaction, one process at a time. Returns the state that was found.

    `before_change` runs under the lock, and only if there is an existing schema to change.
    `force` makes views and functions again, with their privileges, which a restore leaves out.
    """
    create_lock_table(engine)
    with engine.begin() as connection:
        lock(connection, "migration")
        state = schema_state(connection)
        if state == "behind" and before_change:
            before_change()
        if force or state != "current":
            wait_for_readers(connection)
            _run_revisions(connection)
            create_views(connection)
            execute(connection, "update core.installation set views_digest = :digest", digest=_views_digest())
    return state


def _run_revisions(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    config.attributes["connection"] = connection
    command.upgrade(config, "head")


def _views_digest() -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(VIEWS.rglob("*.*")))).hexdigest()
