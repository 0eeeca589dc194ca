import logging
from contextlib import contextmanager

import psycopg2
import pytest
from sqlalchemy.exc import DBAPIError, OperationalError

from common.errors import PricegroveError
from db.analysts.access import grant_analysts, open_analyst_engine, repair_statements
from db.analysts.logins import add_login, list_logins, open_login, revoke_login
from db.analysts.roles import Roles, as_script
from db.analysts.settings import AccessSettings
from db.engine import execute, open_engine, run_script
from db.schema.migrate import upgrade
from tests.support.analysts import answer_of, ask, change
from tests.support.logins import log_in, tenant_database

SETTINGS = AccessSettings()
REQUEST = "insert into analytics.requests (market, lat, lon, sqft) values ('rent', 37.8, -122.3, 700)"


def grant(engine, settings=SETTINGS):
    with engine.begin() as connection:
        grant_analysts(connection, settings)


@pytest.fixture(scope="module")
def external(cluster):
    """`with external(rights) as engine`: a migrated database whose owner is no superuser."""

    @contextmanager
    def create(rights):
        with tenant_database(cluster, rights) as engine:
            upgrade(engine)
            yield engine

    return create


@pytest.fixture(scope="module", params=["with a role", "without a role"])
def analyst(request, new_database, external):
    """The engine that `pricegrove sql` would use."""
    with new_database() if request.param == "with a role" else external("") as owner:
        grant(owner)
        engine = open_analyst_engine(owner)
        assert (engine is owner) == (request.param == "without a role")
        yield engine
        engine.dispose()


def test_sql_reads_the_views_and_calls_their_functions(analyst):
    assert answer_of(analyst, "select count(*) as n, '5% :a' as t, true as b from champions; -- all") == [
        {"n": "0", "t": "5% :a", "b": "true"}
    ]
    assert answer_of(analyst, "select * from analytics.rent_comparables(1)") == []
    assert answer_of(
        analyst, "select table_name from information_schema.views where table_name = 'rent_summary'"
    )


def test_sql_adds_a_request_and_shows_it(analyst):
    [added] = answer_of(analyst, REQUEST + ";")
    stored = answer_of(
        analyst, f"select sqft, answered_at from requests where request_id = {added['request_id']}"
    )
    assert stored == [{"sqft": "700", "answered_at": None}]


@pytest.mark.parametrize(
    "statement",
    [
        "select * from core.payload_chunks",
        "select (select count(*) from core.models)",
        "select query_to_xml('select * from core.settings', true, true, '')",
        "select table_to_xml('core.settings', true, true, '')",
        "reset role",
        "set session authorization default",
        "reset role; select * from core.settings",
        "select 1; commit; drop view analytics.champions",
        "drop view analytics.champions",
        "create table sandbox.mine (x int)",
        "create temp table mine (x int)",
        "select 1 as x into sandbox.mine",
        "do $$ begin delete from core.settings; end $$",
        "alter role current_user password 'x'",
        "delete from analytics.promotions",
        "with gone as (delete from analytics.promotions returning 1) select * from gone",
        "explain analyze delete from analytics.promotions",
        "insert into requests (market, region, quantity) select 'water', sha256, 1 from core.payloads",
        "select nextval('core.revisions')",
        "",
    ],
)
def test_sql_refuses_everything_else(analyst, statement):
    with pytest.raises((PricegroveError, psycopg2.errors.InsufficientPrivilege), match="permi"):
        answer_of(analyst, statement)
    assert answer_of(analyst, "select * from analytics.champions") == []


def test_sql_has_a_timeout(analyst):
    with pytest.raises(psycopg2.errors.QueryCanceled):
        answer_of(analyst, "select pg_sleep(30)", timeout_seconds=1)


def test_a_login_can_read_only_analytics_and_write_only_requests(engine):
    ana = log_in(engine, "ana")
    rights = ask(
        ana,
        """select nspname, relname, has_table_privilege(c.oid, 'select') as reads,
                  has_any_column_privilege(c.oid, 'insert') as inserts,
                  has_table_privilege(c.oid, 'update, delete, truncate, trigger') as alters
           from pg_class c join pg_namespace n on n.oid = relnamespace
           where relkind in ('r', 'v') and nspname !~ '^(pg_|information_schema)'""",
    )
    assert rights["reads"].equals(rights["nspname"] == "analytics")
    assert rights.loc[rights["inserts"], "relname"].tolist() == ["requests"]
    assert not rights["alters"].any()

    change(ana, REQUEST)
    assert ask(engine, "select requested_by from analytics.requests").iloc[0, 0] == ana.url.username
    for forbidden in (
        "insert into requests (market, region, quantity, predicted) values ('water', 'CA', 1, 5)",
        "create view analytics.mine as select 1",
        f"set role {engine.url.username}",
    ):
        with pytest.raises(DBAPIError, match="permission denied"):
            change(ana, forbidden)


def test_definer_functions_have_a_fixed_search_path(engine):
    functions = ask(
        engine,
        """select proname, coalesce(proconfig::text, '') ~ 'search_path' as fixed from pg_proc
           where prosecdef and pronamespace in ('analytics'::regnamespace, 'core'::regnamespace)""",
    )
    assert len(functions) >= 4
    assert functions.loc[~functions["fixed"], "proname"].tolist() == []


def test_limits_follow_the_settings(engine):
    ana = log_in(engine, "ana", AccessSettings(statement_timeout_seconds=7))
    assert ask(ana, "select current_setting('statement_timeout')").iloc[0, 0] == "7s"
    grant(engine, AccessSettings(statement_timeout_seconds=9))
    ana.dispose()
    assert ask(ana, "select current_setting('statement_timeout')").iloc[0, 0] == "9s"


@pytest.mark.parametrize("owner_rights", ["superuser", "createrole"])
def test_own_views_outlive_a_migration_and_their_author(external, owner_rights):
    with external(owner_rights) as engine:
        grant(engine)
        ana, ben = log_in(engine, "ana"), log_in(engine, "ben")
        change(ana, "create view sandbox.report as select count(*) as cells from rent_summary")
        change(engine, "update core.installation set views_digest = 'older'")
        assert upgrade(engine) == "behind"

        open_session = ana.connect()
        assert revoke_login(engine, "ana") == []
        with pytest.raises(OperationalError):
            execute(open_session, "select 1")
        with pytest.raises(OperationalError):
            ana.connect()
        assert ask(ben, "select cells from sandbox.report").iloc[0, 0] == 0
        assert answer_of(open_analyst_engine(engine), "table sandbox.report") == [{"cells": "0"}]
        with engine.connect() as connection:
            assert [row[2] for row in list_logins(connection)] == ["revoked", "active"]
        assert len(ask(log_in(engine, "ana"), "select * from sandbox.report")) == 1


def test_names_in_use_are_refused(engine, administer):
    old = log_in(engine, "ana")
    with pytest.raises(PricegroveError, match="--reset"):
        log_in(engine, "ana")
    assert len(ask(log_in(engine, "ana", reset=True), "select 1")) == 1
    with pytest.raises(OperationalError):
        old.connect()
    administer(f"create role {engine.url.database}_dba")
    with pytest.raises(PricegroveError, match="of its own"):
        log_in(engine, "dba")
    for name in ("sql", "analysts", "a b", "x;"):
        with pytest.raises(PricegroveError, match="name is up to"):
            log_in(engine, name)


def test_two_workspaces_on_one_server_share_nothing(engine, new_database):
    with new_database() as other:
        mine, theirs = log_in(engine, "ana"), log_in(other, "ana")
        for login in (mine, open_analyst_engine(engine)):
            with pytest.raises(psycopg2.errors.InsufficientPrivilege):
                ask(
                    open_engine(login.url.set(database=other.url.database)),
                    "select * from analytics.champions",
                )
        revoke_login(engine, "ana")
        assert ask(theirs, "select * from champions").empty


def test_a_copy_gets_roles_of_its_own(engine, administer):
    ana = log_in(engine, "ana")
    change(
        engine,
        """create function sandbox.peek() returns bigint security definer language plpgsql
           as 'begin return (select count(*) from core.logins); end'""",
    )
    engine.dispose()
    name = f"{engine.url.database}_copy"
    administer(f"create database {name} template {engine.url.database}")
    copy = open_engine(engine.url.set(database=name))
    grant(copy)

    with pytest.raises(psycopg2.errors.InsufficientPrivilege):
        ask(open_engine(ana.url.set(database=name)), "select * from analytics.champions")
    restored = open_engine(ana.url.set(database=name, username=f"{name}_ana"))
    with pytest.raises(OperationalError):
        restored.connect()
    with copy.begin() as connection:
        open_login(connection, "ana", SETTINGS)
    assert ask(restored, "select * from champions").empty
    with pytest.raises(DBAPIError, match="permission denied for schema core"):
        change(restored, "select sandbox.peek()")


def test_a_changed_password_of_the_sql_login_mends_itself(engine, administer):
    administer(f"alter role {engine.url.database}_sql password 'other'")
    assert open_analyst_engine(engine).url.username == f"{engine.url.database}_sql"


def test_the_printed_sql_is_all_that_an_administrator_must_run(external, cluster, caplog):
    with external("") as engine:
        with caplog.at_level(logging.WARNING):
            grant(engine)
        assert f"create role {engine.url.database}_sql" in caplog.text
        administrator = open_engine(cluster.url.set(database=engine.url.database))

        def administer(statements):
            assert statements
            with administrator.begin() as connection:
                run_script(connection, as_script(statements))

        administer(repair_statements(engine))
        grant(engine)
        assert repair_statements(engine) == []
        assert answer_of(
            open_analyst_engine(engine), "select current_user::text as me, count(*) from champions"
        ) == [{"me": f"{engine.url.database}_sql", "count": "0"}]

        with engine.begin() as connection:
            made = add_login(connection, "ana", SETTINGS)
        assert made.password not in as_script(made.left_to_run)
        administer(made.left_to_run)
        ana = open_engine(engine.url.set(username=made.role, password=made.password))
        change(ana, REQUEST)

        left = revoke_login(engine, "ana")
        with engine.connect() as connection:
            assert list_logins(connection)[0][2].startswith("STILL OPEN")
        administer(left)
        with pytest.raises(OperationalError):
            ana.connect()


def test_any_database_name_gives_plain_and_distinct_role_names():
    names = {
        Roles(database).named("x" * 30) for database in ("a-b", "a_b", "A_b", "pg", "d" * 63, "d" * 62, "é'")
    }
    assert len(names) == 7
    assert all(
        name.isidentifier() and name.isascii() and len(name) <= 63 and name[:3] != "pg_" for name in names
    )


@pytest.mark.parametrize("half", [{"listen_address": "192.0.2.1"}, {"allow_from": ["192.0.2.0/24"]}])
def test_remote_access_needs_an_address_and_networks(half):
    with pytest.raises(ValueError, match="both"):
        AccessSettings(**half)
