"""Open a workspace: use or start its services, bring its database up to date, and stop what is unused."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path

from sqlalchemy import URL, Engine, make_url

from common.errors import PricegroveError
from db.backups.backup import write_backup
from db.connection_files import absolute
from db.engine import create_lock_table, execute, open_engine
from db.journal.marks import read_mark, set_mark
from db.pooling import refuse_pooler
from db.schema.migrate import SchemaState, schema_state, upgrade
from operations.backups import SETTINGS_FOLDER_MARK
from operations.context import DATABASE_URL_VARIABLE, Context, store_settings, stored_settings
from operations.health import scheduler_is_alive
from operations.settings import Settings
from pricegrove.services.postgres import Cluster
from pricegrove.services.prefect_client import client_defaults, connected, environment, import_ahead
from pricegrove.services.prefect_server import PrefectServer
from pricegrove.services.state import StateFolder
from pricegrove.settings_file import FILE_NAME, find_home, load_settings

log = logging.getLogger(__name__)

SETTINGS_FILE_MARK = "settings file"
_OWNERS_PARAMETERS = ("user", "password", "passfile", "sslcert", "sslkey", "sslpassword")


class Workspace:
    """A folder's settings and servers. Making one starts nothing."""

    def __init__(self, home: Path | None = None, settings: Settings | None = None) -> None:
        self.home = home or find_home()
        self.settings = settings or load_settings(self.home)
        self.state = StateFolder(self.home)
        self.up_lock = self.state.path / "up.lock"
        self.cluster = Cluster(self.state, self.settings.access, self.settings.services.postgres_programs)
        # Inside another session of this workspace, the variables name its own servers.
        self._external_url = os.environ.get(DATABASE_URL_VARIABLE)
        if self.cluster.exists() and self._external_url == _with_password(self.cluster.url):
            self._external_url = None
        self.owns_database = not self._external_url

    @property
    def database_url(self) -> URL:
        return open_engine(self._external_url).url if self._external_url else self.cluster.url

    def for_analysts(self, url: URL) -> URL:
        """The address to hand out: with the options as the operator wrote them, less the owner's secrets."""
        written = make_url(self._external_url).query if self._external_url else {}
        return url.set(drivername="postgresql", query=written).difference_update_query(_OWNERS_PARAMETERS)

    def prefect_server(self) -> PrefectServer:
        return PrefectServer(self.state, lambda: self.database_url, self.settings.services.ui_port)

    @property
    def owns_prefect(self) -> bool:
        server, address = self.prefect_server(), os.environ.get("PREFECT_API_URL")
        return not address or (server.is_running() and address == server.api_address)

    @contextmanager
    def database(self) -> Iterator[Engine]:
        """The database as it is, with whatever schema."""
        with ExitStack() as stack:
            if self.owns_database:
                # The user's own values are meant for other servers.
                stack.enter_context(environment({"PGSSLMODE": "prefer", "PGSSLROOTCERT": ""}))
                stack.enter_context(self.cluster.in_use())
            elif services := os.environ.get("PGSERVICEFILE"):  # the one file that an address cannot name
                stack.enter_context(environment({"PGSERVICEFILE": absolute(services)}))
            # A killed command leaves its Prefect server behind, which must not outlive the database.
            stack.callback(self.prefect_server().stop_if_unused)
            engine = open_engine(self.database_url)
            stack.callback(engine.dispose)
            if not self.owns_database:
                refuse_pooler(engine)
            yield engine

    def upgrade(self, engine: Engine, back_up: bool = True, force: bool = False) -> SchemaState:
        """Migrate, after a backup if there is anything to lose. Returns the state that was found."""
        folder, programs = self.settings.backup.folder, self.settings.services.postgres_programs
        safety_copy = partial(write_backup, engine, folder, programs, "before-upgrade")
        return upgrade(engine, safety_copy if back_up else None, force)

    def prepare(self, engine: Engine) -> None:
        """Make the database ready for this program and these settings."""
        with engine.connect() as connection:
            state = schema_state(connection)
        if state == "behind" and not self.owns_database:
            raise PricegroveError("the database is from an older pricegrove; run `pricegrove upgrade`")
        if state != "current":
            self.upgrade(engine)
        create_lock_table(engine)  # no backup has it
        with engine.connect() as connection:
            owner = read_mark(connection, SETTINGS_FOLDER_MARK)
            if owner and owner.value != str(self.home) and scheduler_is_alive(connection):
                # A stray folder's defaults must not become the retention and schedules of a running `up`.
                log.info("Using the settings of %s, where `up` is running on this database.", owner.value)
                self.settings = stored_settings(connection)
                return
        store_settings(engine, self.settings)
        with engine.begin() as connection:
            if owner is None or owner.value != str(self.home):
                set_mark(connection, SETTINGS_FOLDER_MARK, str(self.home))
            # Kept as written, so that a backup brings back the comments and relative paths too.
            text = (self.home / FILE_NAME).read_text(encoding="utf-8-sig")
            saved = read_mark(connection, SETTINGS_FILE_MARK)
            if saved is None or saved.value != text:
                set_mark(connection, SETTINGS_FILE_MARK, text)
            is_unfinished = execute(connection, "select exists (select from core.upgrade_tasks)").scalar()
        if is_unfinished:
            from pricegrove.upgrade_tasks import finish_upgrade

            finish_upgrade(Context(engine, self.settings))

    @contextmanager
    def session(self, prefect: bool = False, preload: Sequence[str] = ()) -> Iterator[Context]:
        with ExitStack() as stack:
            engine = stack.enter_context(self.database())
            self.prepare(engine)
            stack.enter_context(environment({DATABASE_URL_VARIABLE: _with_password(self.database_url)}))
            if prefect:
                stack.enter_context(self._prefect(engine, preload))
            yield Context(engine, self.settings)

    @contextmanager
    def _prefect(self, engine: Engine, preload: Sequence[str]) -> Iterator[None]:
        self.state.create()
        with ExitStack() as stack:
            stack.enter_context(environment(client_defaults(self.state)))
            variables = {}
            if self.owns_prefect:
                server = self.prefect_server()
                stack.enter_context(server.in_use(meanwhile=partial(import_ahead, preload)))
                variables = server.client_environment()
            import_ahead()
            stack.enter_context(connected(variables))
            stack.enter_context(_own_runs(engine))
            yield


def session(
    prefect: bool = False, home: Path | None = None, preload: Sequence[str] = ()
) -> AbstractContextManager[Context]:
    """The workspace's database and settings. With `prefect`, flows can be called inside.

    `preload` names heavy modules that the caller will need, to import while a Prefect server starts.
    """
    return Workspace(home).session(prefect, preload)


@contextmanager
def _own_runs(engine: Engine) -> Iterator[None]:
    """Close the runs that killed commands left open, and tag those that start here as this workspace's."""
    import httpx
    from prefect import tags

    from db.journal.runs import workspace_tag
    from flows.server.recovery import end_dead_runs

    try:
        end_dead_runs(engine)
    except httpx.HTTPStatusError as error:
        raise PricegroveError(
            f"the Prefect server answered with status {error.response.status_code}; "
            "check PREFECT_API_URL and PREFECT_API_AUTH_STRING"
        ) from None
    except httpx.TransportError:
        raise PricegroveError("no Prefect server answers at PREFECT_API_URL") from None
    with engine.connect() as connection:
        tag = workspace_tag(connection)
    with tags(tag):
        yield


def _with_password(url: URL) -> str:
    return url.render_as_string(hide_password=False)
