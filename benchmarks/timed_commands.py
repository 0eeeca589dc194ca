"""Commands run as processes of their own, with their time and peak memory."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from benchmarks.measure import Cost, measure

PROGRAM = [sys.executable, "-P", "-m", "pricegrove"]
# Settings under which nothing runs but the commands that are timed.
UNSCHEDULED = """
offline = true
[schedules]
refresh_on_new_data = false
""" + "".join(
    f'{job} = ""\n'
    for job in ("scrape", "inbox", "indicators", "rent_refresh", "water_refresh", "housekeeping")
)


def run(label: str, command: list[object], home: Path, show: bool = False) -> Cost:
    output = None if show else subprocess.DEVNULL
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(list(map(str, command)), cwd=home, stdout=output, stderr=errors)
        with measure(label, pid=process.pid) as cost:
            status = process.wait()
        errors.seek(0)
        assert status == 0, errors.read()
    return cost


def pricegrove(label: str, home: Path, *arguments: object) -> Cost:
    return run(label, [*PROGRAM, *arguments], home, show=arguments[0] == "refresh")


def settle() -> None:
    """Wait for the processes of `up` to load what has changed, or for two minutes at most."""
    for _ in range(24):
        if psutil.cpu_percent(5) < 12:
            return


@contextmanager
def up(home: Path) -> Iterator[str]:
    """Yields the analysts' address."""
    with (output := home / "up.log").open("w") as file:
        process = subprocess.Popen([*PROGRAM, "up"], cwd=home, stdout=file, stderr=file)
    try:
        while "Running." not in output.read_text():
            assert process.poll() is None, output.read_text()
            time.sleep(0.5)
        settle()
        passwords = subprocess.check_output([*PROGRAM, "passwords"], cwd=home, text=True)
        yield re.findall(r"Analysts:\s*(\S+)", passwords)[0]
    finally:
        process.terminate()
        process.wait()
