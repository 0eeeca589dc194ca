"""Run many accelerated days under `up` while killing things at random, then check that nothing was harmed.

    python -m benchmarks.soak [--cycles 100] [--kills 36] [--seed 0]

A cycle is one day: a file lands in the inbox, is imported, and the market is refreshed. Every tenth adds
water trades and housekeeping, and a few go through the deployments and the worker. The rest
run the same flows in a process forked with its libraries loaded, which is what makes them quick.
Every eighth also brings a file of wrong rents, which must be held and never reach an analyst.
A killed cycle is not repeated: the next must make up for it unaided. Exits non-zero if a check fails.
"""

import multiprocessing
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import click

from benchmarks.soak_checks import Analyst, final_checks
from benchmarks.soak_days import PRELOADED, SETTINGS, Days, run_day
from db.engine import open_engine
from pricegrove.services.daemon import wait_until
from pricegrove.services.prefect_client import NO_TELEMETRY
from pricegrove.services.prefect_server import python_command
from pricegrove.workspace import Workspace

# Of every twelve kills. A run is the likeliest thing to die, and the quickest to recover from.
VICTIMS = ("run",) * 8 + ("postgres", "up", "prefect", "worker")
DAY_SECONDS = 180


class Service:
    """`pricegrove up`, started again when it dies, as systemd would."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._log = workspace.home / "up.log"
        self._process: subprocess.Popen[bytes] | None = None

    def ensure(self) -> None:
        if self._process is None or self._process.poll() is not None:
            with self._log.open("wb") as log:
                command = python_command("pricegrove", "up")
                self._process = process = subprocess.Popen(
                    command, cwd=self.workspace.home, stdout=log, stderr=log
                )
            wait_until(lambda: "Running." in self._log.read_text() or process.poll() is not None, DAY_SECONDS)
            if process.poll() is not None:
                sys.exit(f"`up` did not start: {self._log.read_text()}")

    def signal(self, number: int) -> None:
        if self._process:
            self._process.send_signal(number)
            self._process.wait()

    def kill(self, victim: str) -> None:
        if victim == "up":
            self.signal(signal.SIGKILL)
        else:
            os.kill(int((self.workspace.state.path / f"{victim}.pid").read_text()), signal.SIGKILL)


def soak(home: Path, cycles: int, kills: int, seed: int) -> dict[str, bool]:
    (home / "pricegrove.toml").write_text(SETTINGS)
    workspace, days, chance = Workspace(home), Days(home, cycles, seed), random.Random(seed)
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload(PRELOADED)
    victims = [VICTIMS[number % len(VICTIMS)] for number in range(kills)]
    chance.shuffle(victims)
    service, durations, killed, failed_unharmed = Service(workspace), [1.0], Counter[str](), 0
    try:
        service.ensure()
        analyst = Analyst(open_engine(workspace.database_url))
        threading.Thread(target=analyst.keep_looking, daemon=True).start()
        # The last day is left in peace, to show that it finishes whatever is outstanding.
        for day in range(cycles + 1):
            days.deliver(day)
            is_doomed = 0 < day < cycles and chance.random() < 1.3 * len(victims) / (cycles - day)
            by_worker = day % 25 == 7 or (is_doomed and victims[-1] in ("up", "worker"))
            victim = victims[-1] if is_doomed and not (by_worker and victims[-1] == "run") else None
            run = forks.Process(target=run_day, args=(home, day % 10 == 0 or day == cycles, by_worker))
            run.start()
            started = time.monotonic()
            if victim:
                run.join(chance.uniform(0.1, 1) * statistics.median(durations) * (4 if by_worker else 1))
                victim = victims.pop() if run.is_alive() else None
            if victim:
                killed[victim] += 1
                if victim != "run":
                    service.kill(victim)
                if victim == "run" or by_worker:  # there, the process only waits for the worker
                    run.kill()
                service.ensure()
            run.join(DAY_SECONDS)
            run.kill()
            if not victim:
                durations += [] if by_worker else [time.monotonic() - started]
                failed_unharmed += run.exitcode != 0
            outcome = f"killed {victim}" if victim else "ok" if run.exitcode == 0 else "FAILED"
            print(f"day {day}: {outcome} ({time.monotonic() - started:.1f} s)", file=sys.stderr)
        print(f"{cycles} cycles, {killed.total()} kills: {dict(killed)}")
        return {
            f"{killed.total()} of {kills} kills struck during a cycle": killed.total() == kills,
            f"{failed_unharmed} cycles failed without a kill": failed_unharmed == 0,
            **analyst.verdict(),
            **final_checks(analyst.engine, days.expected_ids(), days.rows_delivered, days.accident_ids),
        }
    finally:
        with suppress(ProcessLookupError):
            service.signal(signal.SIGTERM)


@click.command(help=__doc__)
@click.option("--cycles", default=100, type=click.IntRange(2, 300))
@click.option("--kills", default=36, type=click.IntRange(0))
@click.option("--seed", default=0)
@click.option("--keep", type=click.Path(path_type=Path), help="Work in this new folder and leave it there.")
def main(cycles: int, kills: int, seed: int, keep: Path | None) -> None:
    for name in [name for name in os.environ if name.startswith(("PRICEGROVE_", "PREFECT_"))]:
        del os.environ[name]  # it must never kill, or write to, anybody's real servers
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        home = (keep or Path(folder) / "soak").resolve()
        home.mkdir()
        os.environ.update(NO_TELEMETRY, PREFECT_HOME=folder)
        checks = soak(home, cycles, kills, seed)
    for check, passed in checks.items():
        print(f"{'pass' if passed else 'FAIL'}  {check}")
    print(f"{time.monotonic() - started:.0f} s in all")
    sys.exit(not all(checks.values()))


if __name__ == "__main__":
    main()
