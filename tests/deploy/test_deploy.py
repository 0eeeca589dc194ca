"""The files in deploy/. The Compose arrangement runs here as plain processes, not in containers."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psutil
import pytest
import yaml
from packaging.requirements import Requirement

from db.backups.programs import OLDEST_MAJOR
from operations.jobs import all_jobs
from operations.service_settings import DEFAULT_POOL
from operations.settings import Settings
from pricegrove.services.state import free_port
from tests.support.operations import NO_SCHEDULES, PrefectApi, eventually, rows, toml

DEPLOY = Path(__file__).parents[2] / "deploy"
COMPOSE = (DEPLOY / "compose.yaml").read_text()
PROJECT = tomllib.loads((DEPLOY.parent / "pyproject.toml").read_text())
PROGRAMS = Path(sys.executable).parent


def test_compose_has_no_default_password_and_publishes_only_on_loopback():
    assert set(re.findall(r"\$\{\w*PASSWORD(..)", COMPOSE)) == {":?"}
    ports = [
        port for service in yaml.safe_load(COMPOSE)["services"].values() for port in service.get("ports", [])
    ]
    assert len(ports) == 2 and all(port.startswith("127.0.0.1:") for port in ports)


def test_the_image_is_given_every_package_of_the_wheel():
    needed = {
        *PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"],
        PROJECT["project"]["readme"],
    }
    assert needed <= set(
        re.findall(r"^!(.+)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.MULTILINE)
    )


def test_the_image_can_back_up_the_server_of_compose_and_the_oldest_that_is_supported():
    installed = re.search(r"-m db\.backups\.programs ([\d ]+)", (DEPLOY / "Dockerfile").read_text())[
        1
    ].split()
    assert {str(OLDEST_MAJOR), re.search(r"image: postgres:(\d+)", COMPOSE)[1]} <= set(installed)


def test_no_numpy_is_allowed_whose_savez_lacks_allow_pickle():
    allowed = {found.name: found.specifier for found in map(Requirement, PROJECT["project"]["dependencies"])}
    assert list(allowed["numpy"].filter(["2.0.2", "2.1.3", "2.2.0"])) == ["2.2.0"]


def test_prefect_yaml_has_the_deployments_that_up_registers():
    declared = {
        entry["name"]: (
            entry["entrypoint"],
            entry.get("parameters", {}),
            [s["cron"] for s in entry.get("schedules", [])],
        )
        for entry in yaml.safe_load((DEPLOY / "prefect.yaml").read_text())["deployments"]
    }
    assert declared == {
        job.name: (
            job.entrypoint,
            {name: given for name, given in job.parameters.items() if given is not None},
            [job.cron] if job.cron else [],
        )
        for job in all_jobs(Settings())
    }


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / "pricegrove.service"
    unit.write_text((DEPLOY / unit.name).read_text().replace("/opt/pricegrove/bin", str(PROGRAMS)))
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0 and unit.name not in done.stderr, done.stderr


@pytest.mark.slow
def test_the_compose_services_work_together_as_plain_processes(
    cluster, new_database, standalone, weekly_files
):
    home = (cli := standalone()).home
    cli.configure(toml(schedules=NO_SCHEDULES | {"settle_seconds": 0}, inbox={"settle_seconds": 0}))
    (home / "inbox" / "listings").mkdir(parents=True)
    shutil.copy(weekly_files[0], home / "inbox" / "listings")
    port = free_port()
    with ExitStack() as stack:
        engine, prefect_state = (stack.enter_context(new_database(migrated=False)) for _ in range(2))
        here = {
            r"\$\{POSTGRES_PASSWORD.*?\}": cluster.url.password,
            r"\$\{PREFECT_PASSWORD.*?\}": "chosen",
            r"\$\{PRICEGROVE_WEBHOOK_\w+:-\}": "''",
            r"postgres:5432/pricegrove": f"127.0.0.1:{cluster.url.port}/{engine.url.database}",
            r"postgres:5432/prefect": f"127.0.0.1:{cluster.url.port}/{prefect_state.url.database}",
            r"prefect(?=:4200)|0\.0\.0\.0": "127.0.0.1",
            r"(?<=[:\"])4200\b": str(port),
            r"/home/pricegrove": str(home),
        }
        text = COMPOSE
        for pattern, replacement in here.items():
            text = re.sub(pattern, replacement, text)
        services = yaml.safe_load(text)["services"]

        def launch(name, command=None):
            variables = os.environ | services[name]["environment"]
            variables |= {
                "PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}",
                "PREFECT_WORKER_QUERY_SECONDS": "1",
            }
            log = stack.enter_context((home / f"{name}.log").open("a"))
            process = psutil.Popen(
                command or services[name]["command"], cwd=home, env=variables, stdout=log, stderr=log
            )
            stack.callback(end, process)
            return process

        api = PrefectApi(f"http://127.0.0.1:{port}", "operator:chosen")
        launch("prefect")
        eventually(lambda: answers(api))
        launch("scheduler")
        for _ in range(services["worker"]["deploy"]["replicas"]):
            launch("worker")
        eventually(lambda: "Running." in (home / "scheduler.log").read_text())
        assert api.outcome(api.start("inbox")) == "COMPLETED"
        eventually(
            lambda: rows(engine, "select from core.runs where job = 'rent refresh' and outcome = 'completed'")
        )
        assert rows(engine, "select estimator from analytics.champions") == [("extra_trees",)]
        assert rows(engine, "select analytics.is_answering()") == [(True,)]
        assert len(api.post(f"/work_pools/{DEFAULT_POOL}/workers/filter")) == 2
        assert launch("scheduler", services["scheduler"]["healthcheck"]["test"][1:]).wait() == 0
        assert (
            cluster.url.password not in (logged := (home / "scheduler.log").read_text())
            and "chosen" not in logged
        )

        deploy = ["prefect", "--no-prompt", "deploy", "--all", "--prefect-file", str(DEPLOY / "prefect.yaml")]
        assert launch("worker", deploy).wait() == 0
        assert len(api.deployments()) == len(all_jobs(Settings()))
        assert api.deployment("scrape")["schedules"][0]["schedule"]["cron"] == Settings().schedules.scrape
        assert api.outcome(api.start("backup")) == "COMPLETED"


def answers(api):
    with suppress(httpx.TransportError):
        return api.http.get("/health").is_success
    return False


def end(process):
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()
