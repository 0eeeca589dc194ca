"""Whatever an analyst holds, the product's work gets done, and it says for whom it waits."""

import logging
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy.exc import DBAPIError, OperationalError

from common.errors import PricegroveError
from db import waits
from db.analysts.logins import add_login, revoke_login
from db.analysts.settings import AccessSettings
from db.backups.backup import write_backup
from db.engine import exclusive, execute, lock, open_engine
from db.schema.migrate import upgrade
from tests.support.operations import eventually, rows, value


@pytest.fixture(autouse=True)
def impatient(monkeypatch, caplog):
    monkeypatch.setattr(waits, "CHECK_SECONDS", 0.05)
    monkeypatch.setitem(waits.PATIENCE_SECONDS, "analyst", 0.1)
    with caplog.at_level(logging.INFO, "db"):
        yield


@pytest.fixture
def ana(engine):
    with engine.begin() as connection:
        made = add_login(connection, "ana", AccessSettings())
    return open_engine(engine.url.set(username=made.role, password=made.password))


@pytest.fixture
def her_session(ana):
    session = ana.connect()
    yield session
    session.invalidate()


def test_an_analyst_s_advisory_lock_does_not_delay_her_revocation(engine, ana, her_session, caplog):
    execute(her_session, "select pg_advisory_lock(hashtextextended('access', 0))")
    assert revoke_login(engine, "ana") == []
    assert "Waiting" not in caplog.text
    with pytest.raises(OperationalError):
        ana.connect()


def test_an_analyst_cannot_take_the_product_s_locks(her_session):
    with pytest.raises(DBAPIError, match="permission denied"):
        lock(her_session, "access")


def test_an_upgrade_names_an_open_read_lets_others_read_and_then_ends_it(engine, ana, her_session, caplog):
    waits.PATIENCE_SECONDS["analyst"] = 300
    execute(her_session, "select * from analytics.champions")
    with ThreadPoolExecutor() as pool:
        upgrading = pool.submit(upgrade, engine, force=True)
        eventually(lambda: f"held by {ana.url.username}" in caplog.text)
        assert value(ana, "set lock_timeout = '5s'; select count(*) from analytics.champions") == 0
        assert "Ending that session in 5 minutes" in caplog.text and not upgrading.done()
        waits.PATIENCE_SECONDS["analyst"] = 0
        assert upgrading.result() == "current"
    with pytest.raises(OperationalError):
        execute(her_session, "select 1")


def test_an_upgrade_ends_no_session_but_an_analyst_s(engine):
    with engine.connect() as administrator:
        pid = execute(administrator, "select pg_backend_pid(), count(*) from core.batches").scalar()
        with pytest.raises(PricegroveError, match=rf"held by pricegrove \(process {pid}"):
            upgrade(engine, force=True)
        assert execute(administrator, "select 1").scalar() == 1


def test_a_backup_gets_past_an_open_alter_table(engine, ana, her_session, tmp_path, caplog):
    rows(ana, "create table sandbox.notes (n integer)")
    execute(her_session, "alter table sandbox.notes add more text")
    assert write_backup(engine, tmp_path, None, "manual").exists()
    assert f"Ended the session of {ana.url.username}" in caplog.text


def test_a_lock_has_one_holder_and_a_wait_for_it_is_named_and_given_up(engine, monkeypatch, caplog):
    monkeypatch.setitem(waits.PATIENCE_SECONDS, "own", 0.1)
    with exclusive(engine, "refresh rent"):
        with engine.begin() as connection:
            lock(connection, "refresh water")
            lock(connection, "refresh water")
        with (
            pytest.raises(PricegroveError, match="for the lock on refresh rent"),
            engine.begin() as connection,
        ):
            lock(connection, "refresh rent")
    assert "pricegrove: refresh rent, in a transaction for" in caplog.text and "Giving up in" in caplog.text
