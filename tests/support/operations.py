"""What the operations tests share: a small market, a webhook, and `up` as a real process."""

import json
import re
import subprocess
import time
from contextlib import contextmanager
from datetime import date, timedelta

import httpx
import psutil
from werkzeug import Request, Response

from db.engine import execute, open_engine, run_script
from operations.context import Context
from operations.settings import Settings
from pricegrove.demo.city import simulate_city
from pricegrove.workspace import Workspace

QUICK_RENT = {"candidates": ["extra_trees"], "trees": 16, "selection_fits": 4}
QUICK = Settings(offline=True, rent=QUICK_RENT)
NO_SCHEDULES = dict.fromkeys(
    ("scrape", "inbox", "indicators", "rent_refresh", "water_refresh", "reports", "housekeeping"), ""
)
PREDICTIONS = "select * from analytics.rent_predictions order by listing_id"


def toml(**tables):
    lines = ["offline = true"]
    for name, table in ({"rent": QUICK_RENT, "alerts": {"min_free_disk_gb": 0}} | tables).items():
        lines += [f"[{name}]", *(f"{key} = {json.dumps(value)}" for key, value in table.items())]
    return "\n".join(lines) + "\n"


def listing_files(folder, later=0):
    """A history of simulated listings, then `later` files of the weeks that follow it."""
    listings = simulate_city(3000, seed=1, months=6).listings
    days = listings["posted_on"].astype(str).str[:10]
    cuts = ["", *(str(date.today() - timedelta(weeks=week)) for week in range(later, 0, -1)), "~"]
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"listings-{number}.csv" for number in range(later + 1)]
    for number, path in enumerate(paths):
        listings[(days >= cuts[number]) & (days < cuts[number + 1])].to_csv(path, index=False)
    return paths


def load(engine, path):
    from ingest.imports import import_file
    from ingest.listings.load import Listings

    return import_file(engine, Listings(QUICK.declaration("rent"), QUICK.imports), path)


def refresh_rent(engine, **options):
    from modeling.lifecycle.plan import Options
    from modeling.lifecycle.refresh import refresh

    return refresh(engine, Context(engine, QUICK).market("rent"), Options(**options))


def rows(engine, sql, **parameters):
    with engine.begin() as connection:
        result = execute(connection, sql, **parameters)
        return [tuple(row) for row in result] if result.returns_rows else None


def value(engine, sql, **parameters):
    return rows(engine, sql, **parameters)[0][0]


def eventually(condition, seconds=150):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(0.2)
    return result


@contextmanager
def trap(engine, table):
    """Halts a writer of `table` inside its transaction. Yields a test of whether one is caught."""
    with engine.begin() as connection:
        run_script(
            connection,
            f"""create or replace function public.trap() returns trigger language plpgsql
                as 'begin perform pg_advisory_xact_lock_shared(7); return null; end';
                create or replace trigger trap after insert on {table}
                execute function public.trap()""",
        )
    holder = open_engine(engine.url)
    connection = holder.connect().execution_options(isolation_level="AUTOCOMMIT")
    execute(connection, "select pg_advisory_lock(7)")
    try:
        yield lambda: rows(
            engine, "select from pg_locks where locktype = 'advisory' and objid = 7 and not granted"
        )
    finally:
        connection.invalidate()
        rows(engine, f"drop trigger trap on {table}")


class Webhook:
    """A WSGI application that keeps what it is sent."""

    def __init__(self):
        self.received = []
        self.status = 200

    def __call__(self, environ, start_response):
        if self.status == 200:
            self.received.append(Request(environ).get_json())
        return Response(status=self.status)(environ, start_response)

    def kinds(self, about=""):
        return [body["kind"] for body in self.received if about in body["message"]]


class PrefectApi:
    def __init__(self, address, login):
        self.http = httpx.Client(
            base_url=f"{address}/api", auth=tuple(login.split(":")), timeout=60, trust_env=False
        )

    def post(self, path, **body):
        return self.http.post(path, json=body).raise_for_status().json()

    def deployments(self):
        return self.post("/deployments/filter")

    def deployment(self, name):
        (found,) = (deployment for deployment in self.deployments() if deployment["name"] == name)
        return found

    def start(self, name, **parameters):
        return self.post(
            f"/deployments/{self.deployment(name)['id']}/create_flow_run", parameters=parameters
        )["id"]

    def state(self, run_id):
        return self.http.get(f"/flow_runs/{run_id}").raise_for_status().json()["state"]

    def outcome(self, run_id):
        eventually(lambda: self.state(run_id)["type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED"))
        return self.state(run_id)["type"]

    def runs(self, *states):
        return self.post("/flow_runs/filter", flow_runs={"state": {"type": {"any_": states}}})

    def tasks(self, run_id):
        found = self.post("/task_runs/filter", flow_runs={"id": {"any_": [run_id]}})
        return {task["name"]: task["state_type"] for task in found}


class Up:
    """`pricegrove up` in a workspace that runs its own servers."""

    def __init__(self, cli):
        self.cli = cli
        self.process = None
        self.output = cli.home / "up.out"

    def start(self):
        if self.process is None or self.process.poll() is not None:
            with self.output.open("w") as output:
                self.process = self.cli.start("up", stdout=output, stderr=subprocess.STDOUT)
            eventually(lambda: "Running." in self.output.read_text() or self.process.poll() is not None)
            assert self.process.poll() is None, self.output.read_text()
            shown = self.output.read_text() + self.cli("passwords").stdout
            self.printed = dict(re.findall(r"^([\w ]+): +(\S+)$", shown, re.MULTILINE))
            self.workspace = Workspace(self.cli.home)
            self.engine = open_engine(self.workspace.database_url)
            self.api = PrefectApi(self.printed["Prefect UI"], self.printed["UI login"])
        return self

    def wait_until_idle(self):
        """New data starts a refresh two ticks later. Return once the data is refreshed and nothing runs."""
        pulse = "select marked_at from core.marks where name = 'scheduler pulse'"
        pulses = set()
        eventually(lambda: pulses.add(value(self.engine, pulse)) or len(pulses) > 4)
        under_way = """select from prefect.flow_run
                       where deployment_id is not null and expected_start_time < now()
                         and state_type in ('SCHEDULED', 'PENDING', 'RUNNING')"""
        eventually(lambda: not rows(self.engine, under_way))

    def stop(self):
        self.process.terminate()
        return self.process.wait(120)

    def pid(self, server):
        return int((self.workspace.state.path / f"{server}.pid").read_text())

    def run_processes(self):
        return psutil.Process(self.pid("worker")).children()


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
