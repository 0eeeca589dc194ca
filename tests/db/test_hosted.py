"""Databases that others run: behind a pooler, on a host with rules of its own, or shared."""

import os
import secrets
import shutil
import socket
import socketserver
import struct
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from common.errors import PricegroveError
from db.analysts.access import grant_analysts, open_analyst_engine
from db.analysts.logins import add_login, close_logins, open_login
from db.analysts.settings import AccessSettings
from db.engine import open_engine
from db.pooling import refuse_pooler
from pricegrove.services.prefect_server import PrefectServer
from pricegrove.services.state import StateFolder, free_port
from pricegrove.workspace import Workspace
from tests.support.operations import eventually, rows, value

REFUSE_AT_COMMIT = """
    create table public.hashed (n integer);
    create function public.refuse() returns trigger language plpgsql
    as $$ begin raise 'only plaintext passwords are supported'; end $$;
    create constraint trigger refuse after insert on public.hashed initially deferred
    for each row execute function public.refuse()"""


@contextmanager
def like_neon(engine):
    """A proxy that gives clients a process id of its own, and fails the commit of a hashed password."""
    rows(engine, REFUSE_AT_COMMIT)

    def relay(source, target, edit):
        with suppress(OSError):
            while len(head := source.read(5)) == 5:
                body = edit(head[:1], source.read(struct.unpack("!I", head[1:])[0] - 4))
                target.sendall(head[:1] + struct.pack("!I", len(body) + 4) + body)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    def from_client(kind, body):
        is_hashed = kind == b"Q" and b"password 'SCRAM-SHA-256$" in body
        return b"insert into public.hashed values (1); " + body if is_hashed else body

    class Proxy(socketserver.StreamRequestHandler):
        disable_nagle_algorithm = True

        def handle(self):
            with socket.create_connection((engine.url.host, engine.url.port)) as server:
                length = self.rfile.read(4)
                server.sendall(length + self.rfile.read(struct.unpack("!I", length)[0] - 4))
                answers = (
                    server.makefile("rb"),
                    self.request,
                    lambda k, body: bytes(8) if k == b"K" else body,
                )
                threading.Thread(target=relay, args=answers, daemon=True).start()
                relay(self.rfile, server, from_client)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Proxy) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        plain = {"sslmode": "disable", "gssencmode": "disable"}
        yield open_engine(engine.url.set(port=proxy.server_address[1], query=plain))
        proxy.shutdown()


@contextmanager
def pgbouncer(url, *settings):
    if not shutil.which("pgbouncer"):
        pytest.skip("PgBouncer is not installed")
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        lines = [
            "[databases]",
            f"* = host={url.host} port={url.port} user={url.username} password={url.password}",
            *("[pgbouncer]", "listen_addr = 127.0.0.1", f"listen_port = {port}", "unix_socket_dir ="),
            *("auth_type = any", *settings, *(["user = nobody"] if os.geteuid() == 0 else [])),
        ]
        (file := Path(folder, "pgbouncer.ini")).write_text("\n".join(lines) + "\n")
        with subprocess.Popen(["pgbouncer", "--quiet", file]) as process:
            try:
                eventually(lambda: is_listening(port), 30)
                yield url.set(port=port)
            finally:
                process.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (["pool_mode = transaction", "ignore_startup_parameters = options"], "from client to client"),
        (["pool_mode = session", "ignore_startup_parameters = options"], "drops a session's settings"),
        (["pool_mode = transaction"], "refuses a session's settings"),
    ],
)
def test_a_pooled_address_is_refused_with_the_cause(cluster, standalone, monkeypatch, settings, cause):
    with pgbouncer(cluster.url, *settings) as url:
        monkeypatch.setenv("PRICEGROVE_DATABASE_URL", url.render_as_string(hide_password=False))
        with pytest.raises(PricegroveError, match=f"pooler.*{cause}"), Workspace(standalone().home).session():
            pass


def test_logins_are_made_and_reopened_on_a_host_that_refuses_hashed_passwords(new_database, administer):
    settings, name = AccessSettings(), f"hosted_{secrets.token_hex(4)}"
    with new_database() as model:
        administer(f"create database {name} template migrated")
        direct = open_engine(model.url.set(database=name))
    with like_neon(direct) as engine:
        refuse_pooler(engine)
        with engine.begin() as connection:
            grant_analysts(connection, settings)
            first = add_login(connection, "ana", settings)
        assert value(open_analyst_engine(engine), "select current_user") == f"{name}_sql"
        assert (
            rows(open_engine(engine.url.set(username=first.role, password=first.password)), "table champions")
            == []
        )
        with engine.begin() as connection:
            close_logins(connection)
            again = open_login(connection, "ana", settings)
        assert (
            rows(open_engine(engine.url.set(username=again.role, password=again.password)), "table champions")
            == []
        )
    administer(f"drop database {name} with (force)")


@pytest.mark.slow
def test_prefect_starts_beside_another_application_s_tables(new_database, tmp_path):
    with new_database(migrated=False) as engine:
        rows(
            engine,
            """create extension pg_trgm; create table log as select 'theirs' as line;
               create table alembic_version as select 'a1b2c3' as version_num""",
        )
        with PrefectServer(StateFolder(tmp_path), lambda: engine.url).in_use():
            assert value(engine, "select count(*) from prefect.flow_run") == 0
        assert rows(engine, "select * from public.alembic_version, public.log") == [("a1b2c3", "theirs")]
