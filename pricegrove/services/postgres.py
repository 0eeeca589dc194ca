"""The workspace's own PostgreSQL cluster."""

import logging
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg2
from sqlalchemy import URL

from common.errors import PricegroveError
from db.analysts.settings import AccessSettings
from db.backups.programs import OLDEST_MAJOR, server_programs
from pricegrove.services.account import server_access
from pricegrove.services.daemon import Daemon
from pricegrove.services.listening import DATABASE, OWNER, describe, listening_options
from pricegrove.services.state import LOOPBACK, StateFolder

log = logging.getLogger(__name__)

_IS_LINUX = sys.platform == "linux"
# Written once into postgresql.conf, where ALTER SYSTEM can override it. Writes stay durable.
_TUNING = f"""
max_connections = 200
shared_buffers = 256MB
work_mem = 32MB
maintenance_work_mem = 256MB
max_wal_size = 2GB
wal_buffers = 64MB  # or a large import stops to write its own log
random_page_cost = 1.1
jit = off
log_checkpoints = off
log_min_error_statement = panic  # a failed statement may hold a password
client_connection_check_interval = {"2s" if _IS_LINUX else 0}  # frees a killed run's locks mid-query
"""


class Cluster(Daemon):
    name = "postgres"
    stop_signal = signal.SIGINT  # ends sessions and writes a checkpoint
    kill_signal = signal.SIGQUIT

    def __init__(self, state: StateFolder, access: AccessSettings, programs: Path | None = None) -> None:
        super().__init__(state)
        self.access = access
        self.folder = state.path / "postgres"
        self._programs = programs
        self.oldest_major = OLDEST_MAJOR  # with which a cluster that does not exist yet may be made

    @property
    def url(self) -> URL:
        password, port = self.state.password(self.name), self.state.port(self.name)
        return URL.create("postgresql", OWNER, password, LOOPBACK, port, DATABASE)

    def exists(self) -> bool:
        return (self.folder / "data").exists()

    def is_ready(self) -> bool:
        try:
            psycopg2.connect(self.url.render_as_string(hide_password=False), connect_timeout=5).close()
        except psycopg2.OperationalError:
            return False
        return True

    def listens_as_set(self) -> bool:
        """False if the running server was started with other access settings."""
        return (self.state.path / "postgres.listening").read_text() == describe(self.access)

    def launch(self) -> None:
        if not self.exists():
            self._create()
        major = int((self.folder / "data" / "PG_VERSION").read_text())
        postgres = server_programs(major, self._programs) / "postgres"
        port = self.state.claim_port(self.name, self.access.port)
        options = {"port": str(port), **listening_options(self.access, self.folder)}
        self.state.write("postgres.listening", describe(self.access))
        self._forget_dead_server()
        with server_access(self.folder) as access:
            options["hba_file"] = str(access.folder / "pg_hba.conf")
            flags = [f"--{name}={value}" for name, value in options.items()]
            command = [str(postgres), "-D", str(access.folder / "data"), *flags]
            self.spawn(command, cwd="/", env={"LC_ALL": "C"}, **access.process_options)

    def _create(self) -> None:
        """The cluster gets its final name only when whole, so an interrupted start leaves nothing."""
        programs = server_programs(folder=self._programs, oldest=self.oldest_major)
        log.info("Creating the workspace's database")
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(mode=0o700)
        (self.folder / "password").write_text(self.state.password(self.name))
        with server_access(self.folder) as access:
            draft = access.folder / "draft"
            initdb = [
                *(programs / "initdb", "-D", draft, "-U", OWNER, "--pwfile", access.folder / "password"),
                *("--auth=scram-sha-256", "--data-checksums", "--encoding=UTF8"),
                f"--locale={'C.UTF-8' if _IS_LINUX else 'C'}",
            ]
            single_user = [
                programs / "postgres",
                "--single",
                "-D",
                draft,
                "-c",
                "exit_on_error=on",
                "postgres",
            ]
            for command, script in ((initdb, ""), (single_user, f"create database {DATABASE}\n")):
                done = subprocess.run(
                    list(map(str, command)),
                    input=script,
                    capture_output=True,
                    text=True,
                    cwd="/",
                    **access.process_options,
                )
                if done.returncode:
                    raise PricegroveError(f"could not create the database: {done.stderr.strip()}")
        (self.folder / "password").unlink()
        with (self.folder / "draft" / "postgresql.conf").open("a") as file:
            file.write(_TUNING)
        (self.folder / "draft").rename(self.folder / "data")

    def _forget_dead_server(self) -> None:
        """PostgreSQL takes a reused or unreaped process id in its lock file for a running server."""
        lock_file = self.folder / "data" / "postmaster.pid"
        with suppress(FileNotFoundError, ValueError, psutil.NoSuchProcess):
            process = psutil.Process(abs(int(lock_file.read_text().partition("\n")[0])))
            if process.status() == psutil.STATUS_ZOMBIE or "postgres" not in process.name():
                lock_file.unlink()
