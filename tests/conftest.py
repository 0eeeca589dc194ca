"""Real servers, shared by the whole test session: one PostgreSQL cluster and one Prefect server."""

import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
import pytest_socket

from db.analysts.access import grant_analysts
from db.analysts.settings import AccessSettings
from db.engine import open_engine, run_script
from db.schema.migrate import upgrade
from operations.context import DATABASE_URL_VARIABLE, current, store_settings
from operations.settings import Settings
from pricegrove.services.postgres import Cluster
from pricegrove.services.prefect_client import NO_TELEMETRY, connected, environment
from pricegrove.services.prefect_server import PrefectServer
from pricegrove.services.state import StateFolder

pytest_plugins = ["tests.support.operations_fixtures"]

SHARED = Path(__file__).parents[2] / "shared"
LOOPBACK_HOSTS = ["127.0.0.1", "127.0.0.2", "::1", "localhost"]
PREFECT_HOME = tempfile.TemporaryDirectory(prefix="pricegrove-tests-")

# Tests must never reach the servers of whoever runs them.
for name in [name for name in os.environ if name.startswith(("PRICEGROVE_", "PREFECT_"))]:
    del os.environ[name]
os.environ.update(NO_TELEMETRY, PREFECT_HOME=PREFECT_HOME.name, PREFECT_SERVER_EPHEMERAL_ENABLED="false")


@pytest.fixture(autouse=True)
def loopback_only():
    pytest_socket.socket_allow_hosts(LOOPBACK_HOSTS, allow_unix_socket=True)


@pytest.fixture(scope="session")
def shared():
    """The real data sets, which are not part of the repository."""
    if not SHARED.is_dir():
        pytest.skip("the real data sets are not beside the checkout")
    return SHARED


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    server = Cluster(StateFolder(tmp_path_factory.mktemp("servers")), AccessSettings())
    with server.in_use():
        yield server


@pytest.fixture(scope="session")
def administer(cluster):
    """Runs SQL as the cluster's superuser, outside a transaction."""
    superuser = open_engine(cluster.url)

    def run(*statements):
        with superuser.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            for statement in statements:
                run_script(connection, statement)

    run("alter system set fsync = off", "alter system set full_page_writes = off", "select pg_reload_conf()")
    return run


@pytest.fixture(scope="session")
def new_database(cluster, administer):
    """`with new_database() as engine`: a migrated database, for fixtures wider than one test.

    With `copy_of`, it starts as a copy of that engine's, which is far quicker than publishing again.
    """
    administer("create database migrated")
    template = open_engine(cluster.url.set(database="migrated"))
    upgrade(template)
    template.dispose()

    @contextmanager
    def create(migrated=True, copy_of=None):
        name = f"test_{secrets.token_hex(6)}"
        original = "migrated" if migrated else "template0"
        if copy_of is not None:
            copy_of.dispose()
            original = copy_of.url.database
        administer(f"create database {name} template {original}")
        engine = open_engine(cluster.url.set(database=name))
        try:
            if migrated:
                with engine.begin() as connection:
                    grant_analysts(connection, AccessSettings())
            yield engine
        finally:
            engine.dispose()
            administer(f"drop database {name} with (force)")

    return create


@pytest.fixture
def engine(new_database):
    with new_database() as engine:
        yield engine


@pytest.fixture
def database_url(engine):
    return engine.url.render_as_string(hide_password=False)


@pytest.fixture(scope="session")
def prefect_server(cluster, administer):
    server = PrefectServer(cluster.state, lambda: cluster.url)
    with server.in_use():
        yield server


@pytest.fixture
def run_flows(engine, database_url, prefect_server):
    """`with run_flows(settings) as context`: flows called inside use `engine`'s database."""

    @contextmanager
    def run(settings=None):
        store_settings(engine, settings or Settings(offline=True))
        with (
            environment({DATABASE_URL_VARIABLE: database_url}),
            connected(prefect_server.client_environment()),
        ):
            from prefect import tags

            from db.journal.runs import workspace_tag

            context = current()
            with engine.connect() as connection:
                tag = workspace_tag(connection)
            try:
                with tags(tag):
                    yield context
            finally:
                context.engine.dispose()

    return run


class CommandLine:
    """Runs `pricegrove` as a user would, in the workspace `home`."""

    def __init__(self, home, variables):
        self.home = home
        self.variables = variables
        home.mkdir(parents=True, exist_ok=True)
        self.configure("offline = true\n")

    def configure(self, toml):
        (self.home / "pricegrove.toml").write_text(toml, encoding="utf-8")

    def start(self, *arguments, env=None, **options):
        command = [sys.executable, "-P", "-m", "pricegrove", *map(str, arguments)]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        return subprocess.Popen(
            command, cwd=self.home, env=os.environ | self.variables | (env or {}), **options
        )

    def __call__(self, *arguments, check=True, env=None, input=None):
        with self.start(*arguments, env=env, stdin=subprocess.PIPE) as process:
            stdout, stderr = process.communicate(input)
        assert not (check and process.returncode), stderr
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


@pytest.fixture
def cli(tmp_path, database_url, prefect_server):
    """The command line in an offline workspace, on `engine`'s database and the shared Prefect server."""
    variables = {DATABASE_URL_VARIABLE: database_url, **prefect_server.client_environment()}
    return CommandLine(tmp_path / "workspace", variables)


@contextmanager
def own_workspaces(folder):
    """Makes command lines whose workspaces run their own servers, and stops any left running."""
    made = []

    def make(name="standalone", **variables):
        made.append(CommandLine(folder / name, variables))
        return made[-1]

    try:
        yield make
    finally:
        for state in (StateFolder(command_line.home) for command_line in made):
            if state.path.exists():
                PrefectServer(state, lambda: None).stop()
                Cluster(state, AccessSettings()).stop()


@pytest.fixture
def standalone(tmp_path):
    with own_workspaces(tmp_path) as make:
        yield make


@pytest.fixture(scope="module")
def module_standalone(tmp_path_factory):
    with own_workspaces(tmp_path_factory.mktemp("workspaces")) as make:
        yield make
