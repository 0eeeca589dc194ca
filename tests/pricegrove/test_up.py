"""`up` as its users meet it: real servers, a real worker, a webhook and a browser."""

import json
import os
import re
import shutil
import signal
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import httpx
import pandas as pd
import psutil
import psycopg2
import pytest
from sqlalchemy import make_url

import pricegrove
from operations.jobs import all_jobs
from operations.settings import Settings
from operations.webhook import WEBHOOK_VARIABLE
from pricegrove.demo.loopback import serve
from tests.support.browser import signed_in
from tests.support.operations import NO_SCHEDULES, Up, Webhook, eventually, is_gone, rows, toml, value

pytestmark = pytest.mark.slow

YEARLY = {"housekeeping": "0 0 29 2 *", "timezone": "America/Los_Angeles", "settle_seconds": 0}
SETTINGS = "simulated = true\n" + toml(schedules=NO_SCHEDULES | YEARLY, inbox={"settle_seconds": 0})
TAG, LINK = "<img src=x onerror=document.title=7>", "[a](/:9/) **b**"


@pytest.fixture(scope="module")
def receiver():
    return Webhook()


@pytest.fixture(scope="module")
def service(module_standalone, receiver):
    with serve(receiver) as address:
        cli = module_standalone(**{WEBHOOK_VARIABLE: address})
        cli.configure(SETTINGS)
        (cli.home / "flows.py").write_text("raise SystemExit('the wrong module')")
        service = Up(cli)
        yield service
        service.stop()


@pytest.fixture
def up(service):
    return service.start()


@pytest.fixture(scope="module")
def browser_session(service):
    with signed_in(service.start()) as ui:
        yield ui


@pytest.fixture
def ui(up, browser_session):
    yield browser_session
    browser_session.page.goto("about:blank")  # or it goes on polling the server


@contextmanager
def edited_settings(up, old, new):
    up.cli.configure(SETTINGS.replace(old, new))
    try:
        yield
    finally:
        up.cli.configure(SETTINGS)


@pytest.fixture(scope="module")
def story(service, weekly_files):
    """A file is dropped in the inbox. Returns the runs of the inbox and of the refresh that follows."""
    up = service.start()
    with open(shutil.copy(weekly_files[0], up.cli.home / "inbox" / "listings"), "a") as file:
        file.write(f"{LINK},2020-01-01,38.0,-121.0,{TAG},700,1,1,\n")
    inbox = up.api.start("inbox")
    assert up.api.outcome(inbox) == "COMPLETED"
    sql = "select flow_run_id from core.runs where job = 'rent refresh'"
    ((refresh,),) = eventually(lambda: rows(up.engine, sql))
    assert up.api.outcome(refresh) == "COMPLETED"
    return inbox, str(refresh)


def test_what_up_prints_lets_people_in_and_nothing_else_does(up):
    with psycopg2.connect(up.printed["Analysts"]) as connection, connection.cursor() as cursor:
        cursor.execute("select count(*) from analytics.champions")
        with pytest.raises(psycopg2.errors.InsufficientPrivilege):
            cursor.execute("select * from prefect.flow_run")
    address = f"{up.printed['Prefect UI']}/api/deployments/filter"
    refused = httpx.post(address, headers={"Origin": "http://other.example"}, trust_env=False)
    assert refused.status_code == 401 and "access-control-allow-origin" not in refused.headers
    listening = psutil.Process(up.pid("prefect")).net_connections()
    assert {socket.laddr.ip for socket in listening if socket.status == "LISTEN"} == {"127.0.0.1"}
    assert json.loads(up.cli("status", "--check", "--json").stdout)["ok"]


def test_redirected_output_has_no_password_and_says_where_they_are(up):
    logged = up.output.read_text()
    assert up.printed["UI login"].partition(":")[2] not in logged
    assert make_url(up.printed["Analysts"]).password not in logged
    assert "`pricegrove passwords`" in logged


@pytest.mark.parametrize(("options", "is_shown"), [([], True), (["--hide-passwords"], False)])
def test_a_terminal_is_shown_the_password(standalone, options, is_shown):
    cli, (screen, terminal) = standalone(), os.openpty()
    with cli.start("up", "--db-only", *options, stdout=terminal) as process, open(screen) as lines:
        os.close(terminal)
        try:
            printed = lines.readline()
            analysts = cli("passwords").stdout.splitlines(keepends=True)[-1]
        finally:
            process.terminate()
    assert "***" not in analysts and (printed == analysts) == is_shown


def test_starting_twice_leaves_one_set_of_schedules(up):
    assert "already running" in up.cli("up", check=False).stderr
    assert sorted(deployment["name"] for deployment in up.api.deployments()) == sorted(
        job.name for job in all_jobs(Settings())
    )
    (entry,) = up.api.deployment("housekeeping")["schedules"]
    assert (entry["schedule"]["cron"], entry["schedule"]["timezone"]) == ("0 0 29 2 *", "America/Los_Angeles")


def test_new_data_leads_to_one_refresh_and_the_promotion_is_announced(up, story, receiver):
    assert value(up.engine, "select count(*) from core.runs where flow = 'refresh'") == 1
    eventually(lambda: receiver.kinds("the challenger is better") == ["promotion"])
    assert len({body["id"] for body in receiver.received}) == len(receiver.received)


def test_the_printed_address_gets_prices_also_after_the_answering_process_was_killed(up, story):
    with pricegrove.connect(up.printed["Analysts"]) as client:
        homes = client.sql(
            "select lat, lon, sqft, bedrooms from listings where standing = 'accepted' limit 3"
        )
        os.kill(killed := up.pid("answering"), signal.SIGKILL)
        eventually(lambda: "answering process has died" in up.output.read_text())
        eventually(lambda: client.sql("select is_answering()").iloc[0, 0])
        assert client.predict("rent", homes)["predicted_rent"].notna().all()
    assert up.pid("answering") != killed


def test_a_visitor_to_the_status_address_sees_no_data_until_logging_in_and_then_the_status(up, ui):
    with ui.logged_out() as visitor:
        replies = []
        visitor.page.on("response", lambda reply: replies.append(reply))
        visitor.page.goto(up.printed["Status"])
        visitor.see("Login")
        answered = {reply.url.partition("/api/")[2] for reply in replies if "/api/" in reply.url and reply.ok}
        assert answered <= {"health"} and "Workspace" not in visitor.page.content()
        visitor.log_in()
        visitor.see("While the scheduler runs")
        assert visitor.page.get_by_text("Something went wrong").count() == 0


def test_any_bookmark_leads_through_the_login_to_its_page(up, ui):
    with ui.logged_out() as visitor:
        visitor.open_form("retract")
        visitor.log_in()
        visitor.see("Withdraw the rows of these holds")


def test_the_ui_tells_the_story_and_scraped_text_stays_text(story, ui):
    inbox, refresh = story
    ui.open_artifact(inbox, "inbox")
    ui.see(TAG)
    ui.see(LINK)
    assert ui.page.title() != "7"
    assert ui.page.locator("img[src='x'], a[href*=':9/']").count() == 0
    ui.screenshot("import")
    ui.open(f"runs/flow-run/{refresh}")
    ui.see("refresh rent: promoted model")
    ui.page.get_by_role("tab", name="Task Runs").click()
    ui.see("train extra_trees")
    ui.screenshot("run")
    ui.open_artifact(refresh, "rent-refresh")
    ui.see("Decision: promoted")
    ui.see("Simulated data")
    ui.page.wait_for_function("[...document.images].some(image => image.naturalWidth > 500)")
    ui.screenshot("decision")


def test_a_rollback_submitted_twice_is_done_once_and_recorded(up, story, ui):
    forest = value(up.engine, "select model_id from analytics.champions")
    eventually(lambda: up.api.deployment("rollback")["parameters"].get("leaving") == forest)
    ui.open_form("rollback")
    ui.fill_in(who="Night shift", why="prices look high")
    ui.see(f"rent: model {forest} (extra_trees")
    ui.see(re.compile(r"a rollback restores model \d+ \(baseline"))
    ui.screenshot("rollback")
    runs = ui.double_click_submit()
    assert [up.api.outcome(run) for run in runs] == ["COMPLETED"] * 2
    assert rows(up.engine, "select action, who, why from core.actions where action <> 'retract'") == [
        ("rollback", "Night shift", "prices look high")
    ]
    ui.open("runs")
    ui.see("roll back rent: a repeat, nothing done")
    ui.see(re.compile(r"roll back rent: Model \d+ \(baseline, .* MdAPE"))


def test_the_status_and_the_dashboard_show_a_typo_in_the_settings_until_it_is_mended(up, story, ui, receiver):
    def status_run():
        found = up.api.post("/flow_runs/filter", flow_runs={"tags": {"all_": ["status"]}})
        return [run["state_type"] for run in found]

    with edited_settings(up, "timezone", "timezon"):
        eventually(lambda: status_run() == ["FAILED"])
        ui.open("dashboard")
        ui.screenshot("dashboard")
        ui.see(re.compile("^status$"))  # in the list of failed flows
        ui.page.get_by_role("link", name="Status", exact=True).click()
        ui.see("Needs attention: settings invalid")
        ui.see("Correct that key in pricegrove.toml")
        ui.screenshot("incident")
    eventually(lambda: status_run() == ["COMPLETED"])
    ui.page.reload()
    ui.see(re.compile("All is well|No open incident"))
    ui.see(f"model {value(up.engine, 'select model_id from analytics.champions')} (")
    ui.screenshot("status")
    eventually(lambda: receiver.kinds("settings invalid") == ["incident", "recovery"])


def test_the_status_leads_to_a_hold_s_chart_and_rows_and_to_the_form_that_retracts_it(
    up, story, ui, weekly_files
):
    listings = pd.read_csv(weekly_files[1])
    weekly = listings.assign(rent=pd.to_numeric(listings["rent"], errors="coerce") * 12 / 52)
    weekly.to_csv(up.cli.home / (name := "*weekly* <b>.csv"), index=False)
    up.cli("import", "listings", name)
    up.cli("refresh", "rent", check=False)
    hold_id = value(up.engine, "select hold_id from analytics.holds where grouping <> 'row'")
    status = "select status from analytics.holds where hold_id = :id"
    try:
        link = ui.page.get_by_role("link", name="See the rows and the evidence")
        eventually(lambda: ui.page.goto(up.printed["Status"]) and (ui.see("Workspace") or link.count()))
        ui.screenshot("status-with-hold")
        ui.page.goto(up.printed["Prefect UI"] + link.get_attribute("href"))
        ui.see("listings are held, dated")
        ui.see(re.compile(f"^{re.escape(name)}$"))
        ui.page.wait_for_function("[...document.images].some(image => image.naturalWidth > 500)")
        held = value(up.engine, "select rows from analytics.holds where hold_id = :id", id=hold_id)
        assert ui.page.locator("table").last.locator("tbody tr").count() == held
        ui.screenshot("hold")
        eventually(lambda: f"Hold {hold_id} of rent" in json.dumps(up.api.deployment("retract")))
        ui.page.get_by_role("link", name="retract", exact=True).click()
        ui.fill_in(who="Day shift", why="weekly rents")
        ui.screenshot("retract")
        with ui.page.expect_response("**/create_flow_run") as reply:
            ui.page.get_by_role("button", name="Submit").click()
        assert up.api.outcome(reply.value.json()["id"]) == "COMPLETED"
        assert value(up.engine, status, id=hold_id) == "retracted"
    finally:
        if value(up.engine, status, id=hold_id) == "open":
            up.cli("retract", "hold", hold_id)


def test_an_edit_of_the_settings_is_followed(up):
    def zone():
        return up.api.deployment("housekeeping")["schedules"][0]["schedule"]["timezone"]

    with edited_settings(up, "Los_Angeles", "Denver"):
        eventually(lambda: zone() == "America/Denver")
    eventually(lambda: zone() == "America/Los_Angeles")


def test_children_that_die_are_started_again(up):
    up.wait_until_idle()  # A run that died with them would leave an incident behind.
    servers = {name: up.pid(name) for name in ("postgres", "prefect", "worker")}
    for pid in servers.values():
        os.kill(pid, signal.SIGKILL)
    eventually(lambda: "worker process has died" in up.output.read_text())
    assert up.api.outcome(up.api.start("backup")) == "COMPLETED"
    assert all(up.pid(name) != pid for name, pid in servers.items())


def test_sigterm_stops_everything_and_runs_missed_meanwhile_become_one(up):
    up.wait_until_idle()
    everything = psutil.Process(up.process.pid).children(recursive=True)
    assert up.stop() == 0
    assert len(everything) > 3 and all(map(is_gone, everything))
    with up.workspace.database() as engine:
        # What Prefect's scheduler had queued ahead, as it stands after an outage of twenty hours.
        for hours in range(1, 21):
            state = {"scheduled_time": (due := datetime.now(UTC) - timedelta(hours=hours)).isoformat()}
            rows(engine, QUEUE_RUN, run=uuid4(), state=uuid4(), due=due, details=state)
        stranded = value(engine, QUEUE_RUN, run=uuid4(), state=uuid4(), due=due, details=state)
        rows(engine, STRAND_RUN, run=stranded, due=due)
    up.start()
    missed = """select state_name, count(*) from prefect.flow_run
                where auto_scheduled and expected_start_time < now() group by 1 order by 1"""
    eventually(lambda: rows(up.engine, missed) == [("Completed", 1), ("Crashed", 1), ("Skipped", 19)])
    assert (
        value(
            up.engine, "select count(*) from core.runs where job = 'housekeeping' and outcome = 'completed'"
        )
        == 1
    )
    problems = "select item, summary from analytics.health where state = 'problem'"
    with suppress(AssertionError):  # The assertion below names the problems that are left.
        eventually(lambda: not rows(up.engine, problems))
    assert rows(up.engine, problems) == []


QUEUE_RUN = """
    with run as (
        insert into prefect.flow_run (
            id, name, flow_id, deployment_id, work_queue_id, tags, auto_scheduled, expected_start_time,
            next_scheduled_start_time, state_id, state_type, state_name, state_timestamp)
        select :run, 'missed', flow_id, id, work_queue_id, tags, true, :due,
               :due, :state, 'SCHEDULED', 'Late', :due
        from prefect.deployment where name = 'housekeeping' returning id
    )
    insert into prefect.flow_run_state (id, flow_run_id, type, name, timestamp, state_details)
    select :state, id, 'SCHEDULED', 'Late', :due, :details from run returning flow_run_id
"""
STRAND_RUN = """
    update prefect.flow_run set state_type = 'PENDING', state_name = 'Pending' where id = :run;
    update prefect.flow_run_state set type = 'PENDING', name = 'Pending' where flow_run_id = :run
"""
