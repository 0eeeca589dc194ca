"""Requests answered at once: from SQL, through the client, and for `predict` and `quote`."""

import io
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from datetime import date
from pathlib import Path

import pandas as pd
import psycopg2
import pytest
from click.testing import CliRunner

import pricegrove
from db.analysts.access import analyst_url
from db.analysts.answering import expire_client_requests
from db.engine import exclusive
from flows.products import update_products
from modeling.lifecycle.champions import roll_back
from operations.context import DATABASE_URL_VARIABLE, Context, store_settings, stored_settings
from pricegrove.answering.process import answer_while
from pricegrove.answering.turns import Turns
from pricegrove.cli import cli
from pricegrove.client.exchange import exchange
from pricegrove.demo.city import CENTRE_LAT, CENTRE_LON
from pricegrove.settings_file import parse_settings
from tests.support.analysts import ask, change
from tests.support.logins import log_in
from tests.support.markets import Rents, posted
from tests.support.operations import eventually, value

SETTINGS = 'offline = true\n[rent]\ncandidates = ["extra_trees"]\ntrees = 12\nselection_fits = 4\n'
HOMES = pd.DataFrame(
    {
        "Latitude": CENTRE_LAT,
        "lng": [CENTRE_LON, CENTRE_LON + 0.01],
        "Square Feet": [500, 1400],
        "beds": [0, 3],
    }
)
REQUEST = f"""insert into analytics.requests (market, lat, lon, sqft, bedrooms, explain)
              values ('rent', {CENTRE_LAT}, {CENTRE_LON}, 500, 0, %s) returning request_id"""
FLOOD = f"""insert into analytics.requests (market, lat, lon, requested_by)
            select 'rent', {CENTRE_LAT}, {CENTRE_LON}, :login from generate_series(1, :count)"""
SUBMIT = "select analytics.client_submit(%s, 'rent', '{\"options\": {}, \"explain\": false}', %s)"


@pytest.fixture(scope="module")
def published(new_database, tmp_path_factory):
    with new_database() as engine:
        store_settings(engine, parse_settings(SETTINGS, Path()))
        rents = Rents(engine, tmp_path_factory.mktemp("listings"))
        rents.load(posted(last="2021-06-27"))
        assert rents.refresh().decision == "promoted"
        yield engine


@pytest.fixture
def engine(published, new_database, tmp_path, monkeypatch):
    """A copy, which commands run in this process use."""
    with new_database(copy_of=published) as engine:
        (tmp_path / "pricegrove.toml").write_text(SETTINGS)
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv(DATABASE_URL_VARIABLE, engine.url.render_as_string(hide_password=False))
        yield engine


@pytest.fixture
def address(engine):
    with engine.connect() as connection:
        return analyst_url(connection).set(drivername="postgresql").render_as_string(hide_password=False)


@pytest.fixture
def client(address):
    with pricegrove.connect(address) as client:
        yield client


@pytest.fixture
def turns(engine):
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        yield Turns(connection, lambda: context_of(engine))


def context_of(engine):
    with engine.connect() as connection:
        return Context(engine, stored_settings(connection))


@contextmanager
def answering(engine):
    stop = threading.Event()
    thread = threading.Thread(
        target=answer_while, args=[lambda: not stop.is_set(), lambda: context_of(engine)]
    )
    thread.start()
    try:
        eventually(lambda: value(engine, "select analytics.is_answering()"), 10)
        yield
    finally:
        stop.set()
        thread.join()
        eventually(lambda: not value(engine, "select analytics.is_answering()"), 10)


def run(*arguments):
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def predict(frame, *options):
    frame.to_csv("rows.csv", index=False)
    return run("predict", "rent", "rows.csv", *options)


def predicted_alone(frame, *options):
    """By the command in its own process, which reads standard input there whatever else is running."""
    result = CliRunner().invoke(cli, ["predict", "rent", "-", *options], input=frame.to_csv(index=False))
    return pd.read_csv(io.StringIO(result.stdout))


def waiting(engine):
    sql = "select requested_by, count(*) from analytics.requests where answered_at is null group by 1"
    return dict(ask(engine, sql).values.tolist())


@pytest.mark.parametrize("dates", [None, ["2021-04-20", None]])
@pytest.mark.slow
def test_the_client_gives_the_columns_and_figures_of_predict(engine, client, monkeypatch, dates):
    monkeypatch.setattr("pricegrove.answering.client_requests.EXPLAINED_ROWS_A_TURN", 1)
    homes = HOMES.assign(posted_on=dates)
    with answering(engine):
        priced = client.predict("Rent", homes, explain=True)
    expected = predicted_alone(homes, "--explain")
    assert list(priced) == list(expected)
    figures = list(expected.filter(regex="predicted|effect|base_price|model_id"))
    assert priced[figures].astype(float).equals(expected[figures].astype(float))


def test_every_row_of_a_frame_comes_back_in_its_place(engine, client, monkeypatch):
    monkeypatch.setattr("pricegrove.client.frames.MAX_ROWS", 3)
    monkeypatch.setattr("pricegrove.answering.client_requests.PLAIN_ROWS_A_TURN", 1)
    homes = HOMES.reindex([0, 9, 1, 0]).set_axis(list("aaba")).assign(model_id=[1, None, 3, 4])
    homes.iloc[3, 0] = 95
    with answering(engine):
        priced = client.predict("rent", homes)
    assert priced[list(HOMES)].equals(homes[list(HOMES)]) and priced["input_model_id"].iloc[2] == 3
    assert priced["predicted_rent"].notna().tolist() == [True, False, True, False]
    assert priced["prediction_note"].iloc[[1, 3]].tolist() == ["the row is empty", "coordinates out of range"]


def test_a_column_that_had_no_effect_is_named_unless_it_is_mapped(engine, client):
    homes = HOMES.rename(columns={"beds": "chambers"})
    with answering(engine):
        mapped = client.predict("rent", homes, map={"bedrooms": "chambers"})
        assert "not used" not in str(mapped.attrs["notes"])
        assert "not used: 'chambers'" in client.predict("rent", homes).attrs["notes"]


def test_a_faulty_call_says_why_and_the_next_one_works(engine, client):
    with answering(engine):
        for market, frame, cause in [
            ("rnet", HOMES, "no market 'rnet'; the markets are rent, water"),
            ("rent", HOMES[["beds"]], "no column for lat"),
            ("rent", HOMES[:0], "empty"),
            ("water", HOMES, "refresh water"),
        ]:
            with pytest.raises(pricegrove.ClientError, match=cause):
                client.predict(market, frame)
        assert client.predict("rent", HOMES)["predicted_rent"].notna().all()
    assert ask(engine, "select request_id from core.client_requests").empty


@pytest.mark.slow
def test_a_request_from_sql_is_answered_at_once_with_its_explanation(engine, client):
    with answering(engine):
        ids = [client.sql(REQUEST, [explain]).iloc[0, 0] for explain in (True, False)]
        explained, plain = (client.sql("select * from answer(%s)", [id]).iloc[0] for id in ids)
    expected = predicted_alone(HOMES, "--explain").iloc[0]
    assert round(plain["predicted"], 2) == expected["predicted_rent"] and plain["effects"] is None
    assert explained["effects"] == pytest.approx(expected.filter(like="effect_").to_dict(), abs=5e-4)
    assert explained["base_price"] == pytest.approx(expected["base_price"], abs=0.01)


def test_it_is_said_plainly_when_nothing_is_answering(engine, client):
    health = "select state from health where item = 'requests'"
    with answering(engine):
        assert client.sql(health)["state"].tolist() == ["ok"]
    assert client.sql(health)["state"].tolist() == ["warning"]
    with pytest.raises(pricegrove.NotAnswering, match="`pricegrove up` is not running"):
        client.predict("rent", HOMES)
    with pytest.raises(pricegrove.ClientError, match="waits for the next refresh"):
        client.sql("select * from answer(%s)", [client.sql(REQUEST, [False]).iloc[0, 0]])


@pytest.mark.slow
def test_prices_follow_new_rows_settings_and_a_rollback(engine, client, tmp_path_factory):
    rents, seen = Rents(engine, tmp_path_factory.mktemp("later")), []
    homes = pd.concat([HOMES, HOMES.assign(Latitude=CENTRE_LAT + 1)])

    def accept_rows():
        rents.load(posted("2021-06-28"))
        assert rents.refresh().decision == "priced"

    def reach_further():
        Path("pricegrove.toml").write_text(SETTINGS + "quote_max_distance_km = 500\n")

    with answering(engine):
        for event in (str, accept_rows, reach_further, lambda: roll_back(engine, rents.market, "a", "b")):
            event()
            expected = predicted_alone(homes)["predicted_rent"].fillna(0).tolist()
            assert client.predict("rent", homes)["predicted_rent"].fillna(0).tolist() == expected
            assert expected not in seen
            seen.append(expected)


@pytest.mark.slow
def test_commands_print_the_same_through_the_process_without_loading_a_model(engine, monkeypatch):
    flat = ["--lat", CENTRE_LAT, "--lon", CENTRE_LON, "--sqft", 500, "--date", date(2021, 5, 1)]

    def outputs():
        quote = run("quote", "rent", *flat, "--currency", "USD", "--save", "quote.html")
        return predict(HOMES, "--set", "bathrooms=1"), quote, "Comparables" in Path("quote.html").read_text()

    alone = outputs()
    for module in ("prices", "quotes"):
        monkeypatch.delattr(f"modeling.products.{module}.champion_pricer")
    with answering(engine):
        assert outputs() == alone


def test_a_flood_from_one_login_keeps_another_waiting_for_one_turn(engine, turns):
    change(engine, FLOOD, login="eager", count=2000)
    turns.take_one()
    change(engine, FLOOD, login="patient", count=1)
    turns.take_one()
    assert waiting(engine) == {"eager": 1500}


def test_a_flood_gives_way_to_a_refresh_and_other_logins_do_not_wait_for_it(engine, turns, monkeypatch):
    monkeypatch.setattr("pricegrove.answering.turns.SHARE_BESIDE_REFRESH", 1e-4)
    monkeypatch.setattr("pricegrove.answering.turns.BURST_SECONDS", 0)
    with exclusive(engine, "refresh rent"):
        for login, count in (("eager", 2000), ("patient", 1)):
            change(engine, FLOOD, login=login, count=count)
            while turns.take_one():
                pass
    assert waiting(engine) == {"eager": 1500}


def test_a_refresh_leaves_requests_to_the_process(engine, monkeypatch):
    monkeypatch.setattr(Turns, "take_one", lambda _: False)
    change(engine, FLOOD, login="eager", count=1)
    with answering(engine):
        update_products("rent")
    assert waiting(engine) == {"eager": 1}


def test_requests_wait_with_the_cause_shown_while_the_champion_cannot_be_loaded(engine, client):
    change(engine, "update core.models set model_sha256 = metadata_sha256")
    with answering(engine):
        client.sql(REQUEST, [False])
        with pytest.raises(pricegrove.ClientError, match="cannot be loaded"):
            client.predict("rent", HOMES)
        health = client.sql("select summary from health where (market, item) = ('rent', 'requests')")
    assert "cannot be loaded" in health["summary"].item() and sum(waiting(engine).values()) == 1


def test_a_session_left_in_a_transaction_holds_up_nobody_else(engine, address, turns):
    with closing(psycopg2.connect(address)) as session, session.cursor() as cursor:
        cursor.execute(SUBMIT, ["frame", b'[{"lat": 1, "lon": 1}]'])
        session.commit()
        cursor.execute("select from analytics.client_collect(%s, give_up => true)", cursor.fetchone())
        change(engine, FLOOD, login="patient", count=1)
        while turns.take_one():
            pass
        assert waiting(engine) == {}


@pytest.mark.parametrize(
    ("kind", "size", "cause"), [("predict", 9, "only a frame"), ("frame", 8_000_001, "over 8 MB")]
)
def test_what_an_analyst_can_submit_is_bounded(client, kind, size, cause):
    with pytest.raises(pricegrove.ClientError, match=cause):
        client.sql(SUBMIT, [kind, b"x" * size])


def test_a_request_goes_when_its_client_has_left_without_the_answer(engine, address, client):
    def left():
        with engine.begin() as connection:
            expire_client_requests(connection)
        return value(engine, "select count(*) from core.client_requests")

    with pricegrove.connect(address) as leaving:
        for session in (client, leaving):
            session.sql(SUBMIT, ["frame", b"[]"])
        assert left() == 2
    eventually(lambda: left() == 1, 10)


def test_a_query_gives_typed_columns_also_after_the_session_was_lost(engine, client):
    pid = client.sql("select pg_backend_pid()").iloc[0, 0].item()
    change(engine, "select pg_terminate_backend(:pid, 5000)", pid=pid)
    found = client.sql(
        "select model_id, trained_through, 1.5 as share, null::int as none, market from champions"
    )
    assert [dtype.kind for dtype in found.dtypes] == list("iMfiO") and found["market"].tolist() == ["rent"]


def test_the_client_and_the_commands_work_beside_a_user_s_own_modules(tmp_path, address):
    for name in ("db", "common", "features"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the wrong module')")
    script = "import sys, pricegrove; print(pricegrove.connect(input()).sql('select 7').iloc[0, 0])"
    for arguments, expected in ((["-c", script], "7"), (["-m", "pricegrove", "--help"], "Usage")):
        done = subprocess.run([sys.executable, *arguments], input=address, capture_output=True, text=True)
        assert done.stdout.startswith(expected), done.stderr


@pytest.mark.slow
def test_a_login_keeps_a_private_portfolio_through_the_client_and_gets_its_page(engine, client):
    address = log_in(engine, "ana").url.render_as_string(hide_password=False)
    flats = HOMES.assign(key=["007", "008"], rent=[900, None])
    with pricegrove.connect(address) as ana, answering(engine):
        with pytest.raises(pricegrove.ClientError, match=r"no column for reference; .* the option map"):
            ana.import_portfolio("mine", flats, "rent")
        assert ana.import_portfolio("mine", flats, map={"reference": "key"})["added"] == 2
        Rents(engine, Path()).refresh()
        values = ana.sql(
            "select reference, predicted, portfolio_id from portfolio_values, portfolios order by 1"
        )
        assert values["reference"].tolist() == ["007", "008"]
        assert values["predicted"].tolist() == pytest.approx(
            ana.predict("rent", HOMES)["predicted_rent"].tolist(), abs=0.01
        )
        assert "This portfolio is private" in ana.portfolio_page("mine")
        with pytest.raises(pricegrove.ClientError, match="no such portfolio"):
            exchange(
                client._connection, "page", "rent", {"portfolio_id": int(values["portfolio_id"][0])}, b""
            )
        ana.share_portfolio("mine")
        assert "Portfolio mine" in client.portfolio_page("mine")
        ana.drop_portfolio("mine")
        assert client.sql("select * from portfolio_values").empty


def test_a_portfolio_waits_for_the_next_refresh_while_nothing_answers(client):
    assert client.import_portfolio("ours", HOMES.assign(id=[1, 2]), "rent")["status"] == "waiting"
