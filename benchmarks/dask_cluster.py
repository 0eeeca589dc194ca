"""A Dask scheduler and two worker processes on this machine."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pricegrove.services.state import free_port


@contextmanager
def local_cluster(folder: Path) -> Iterator[tuple[str, list[subprocess.Popen]]]:
    """Yield the scheduler's address and the workers. Each process is told to stay on loopback."""
    address = f"tcp://127.0.0.1:{free_port()}"
    quiet = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    worker = ("distributed.cli.dask_worker", address, "--nthreads", "1", "--no-nanny", *quiet)
    scheduler = ("distributed.cli.dask_scheduler", "--port", address.rpartition(":")[2], *quiet)
    with (log := folder / "dask.log").open("w") as file:
        processes = [
            subprocess.Popen([sys.executable, "-P", "-m", *arguments], cwd=folder, stderr=file)
            for arguments in (scheduler, worker, worker)
        ]
    try:
        while log.read_text().count("Registered to") < 2:
            assert all(process.poll() is None for process in processes), log.read_text()
            time.sleep(0.2)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()
