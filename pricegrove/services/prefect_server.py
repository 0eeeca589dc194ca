"""The workspace's own Prefect server, which keeps its state in PostgreSQL."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlencode

from platformdirs import user_cache_path
from sqlalchemy import URL

from db.connection_files import FILE_PARAMETERS, named_files, with_absolute_files
from db.engine import execute, open_engine, run_script
from pricegrove.services.daemon import Daemon
from pricegrove.services.state import LOOPBACK, StateFolder

SCHEMA = "prefect"
USER = "operator"
# Of libpq's parameters, those that asyncpg knows too. It would send any other to the server as a setting.
_ASYNCPG_PARAMETERS = (
    *("user", "password", "passfile", "dbname", "service", "sslmode", "sslrootcert", "sslcert", "sslkey"),
    *("sslpassword", "sslcrl", "ssl_min_protocol_version", "ssl_max_protocol_version"),
)


def python_command(module: str, *arguments: str) -> list[str]:
    """-P keeps a folder's own db/ or flows/ from hiding this program's."""
    return [sys.executable, "-P", "-m", module, *arguments]


def _for_asyncpg(url: URL) -> URL:
    """asyncpg takes libpq's parameters only within a `dsn`, and fails on absent files that libpq ignores."""
    url = with_absolute_files(url)
    files = named_files(url)
    absent = {name for name, path in files.items() if not os.path.exists(path)}
    given = {**url.query, **files}
    known = {name: given[name] for name in _ASYNCPG_PARAMETERS if name in given and name not in absent}
    query = {name: url.query[name] for name in ("host", "port") if name in url.query}
    if known:
        query["dsn"] = f"postgresql://?{urlencode(known)}"
    return url.set(drivername="postgresql+asyncpg", query=query)


class PrefectServer(Daemon):
    name = "prefect"

    def __init__(self, state: StateFolder, database: Callable[[], URL], port: int | None = None) -> None:
        super().__init__(state)
        self._database = database  # its port is known only once it runs
        self._wanted_port = port

    @property
    def address(self) -> str:
        return f"http://{LOOPBACK}:{self.state.port(self.name)}"

    @property
    def api_address(self) -> str:
        return f"{self.address}/api"

    @property
    def login(self) -> str:
        return f"{USER}:{self.state.password(self.name)}"

    def client_environment(self) -> dict[str, str]:
        return {"PREFECT_API_URL": self.api_address, "PREFECT_API_AUTH_STRING": self.login}

    def is_ready(self) -> bool:
        connection = HTTPConnection(LOOPBACK, self.state.port(self.name), timeout=10)
        try:
            connection.request("GET", "/api/health")
            return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False
        finally:
            connection.close()

    def launch(self) -> None:
        search_path = self._prepare_schema()
        port = self.state.claim_port(self.name, self._wanted_port)
        left_out = ("PREFECT_", *FILE_PARAMETERS.values())  # the database's address names those files
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(left_out)}
        self.spawn(
            python_command("pricegrove.services.prefect_main", LOOPBACK, str(port)),
            env=inherited | self._environment(search_path),
            cwd=self.state.path,
        )

    def _prepare_schema(self) -> str:
        """Returns the search path, which has another schema only if pg_trgm is installed there."""
        engine = open_engine(self._database())
        with engine.begin() as connection:
            # With no version table here, Prefect would take another application's for its own.
            run_script(
                connection,
                f"""create schema if not exists {SCHEMA};
                    create table if not exists {SCHEMA}.alembic_version
                        (version_num varchar(32) primary key)""",
            )
            sql = "select extnamespace::regnamespace::text from pg_extension where extname = 'pg_trgm'"
            schemas = dict.fromkeys([SCHEMA, *execute(connection, sql).scalars()])
        engine.dispose()
        return ",".join(schemas)

    def _ui_folder(self) -> Path:
        """Prefect copies its UI before serving it. The installation, and the cache too, may be read-only."""
        cache = user_cache_path("pricegrove")
        with suppress(OSError):
            cache.mkdir(parents=True, exist_ok=True)
        return (cache if os.access(cache, os.W_OK) else self.state.path) / f"prefect-ui-{version('prefect')}"

    def _environment(self, search_path: str) -> dict[str, str]:
        database = _for_asyncpg(self._database())
        server = {
            "DATABASE_CONNECTION_URL": database.render_as_string(hide_password=False),
            "DATABASE_SQLALCHEMY_CONNECT_ARGS_SEARCH_PATH": search_path,
            "DATABASE_TIMEOUT": "60",
            "DATABASE_CONNECTION_TIMEOUT": "30",
            "API_AUTH_STRING": self.login,
            "API_CORS_ALLOWED_ORIGINS": self.address,
            "ANALYTICS_ENABLED": "false",
            "REGISTER_BLOCKS_ON_START": "false",
            "UI_API_URL": "/api",
            "UI_SHOW_PROMOTIONAL_CONTENT": "false",
            "UI_STATIC_DIRECTORY": str(self._ui_folder()),
            # A command may stop the server right after its run, whose tasks must be recorded by then.
            "SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
            "SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "1",
            # Housekeeping deletes old runs; this removes the logs and artifacts that they leave.
            "SERVICES_DB_VACUUM_ENABLED": "events,orphans",
        }
        return {
            "PREFECT_HOME": str(self.state.path / "prefect"),
            "DO_NOT_TRACK": "1",
            **{f"PREFECT_SERVER_{name}": value for name, value in server.items()},
        }
