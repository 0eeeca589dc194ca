"""Commands run as processes of their own, with their time and peak memory."""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import Cost, measure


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
    return run(
        label, [sys.executable, "-P", "-m", "pricegrove", *arguments], home, show=arguments[0] == "refresh"
    )
