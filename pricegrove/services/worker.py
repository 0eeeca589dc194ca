"""The Prefect worker that `up` runs the deployments on. Run as a module, this is its process."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from operations.service_settings import ServiceSettings
from pricegrove.services.daemon import Daemon, die_with_launcher, wait_until
from pricegrove.services.prefect_server import python_command
from pricegrove.services.state import StateFolder

_GRACE_SECONDS = 8


class Worker(Daemon):
    """It lives no longer than the process that launched it, and takes its runs with it."""

    name = "worker"

    def __init__(self, state: StateFolder, settings: ServiceSettings) -> None:
        super().__init__(state)
        self.settings = settings

    def launch(self) -> None:
        self._signal_group(signal.SIGKILL)  # runs that a dead worker left behind
        variables = {
            # Deployments say `python`, which must be the one that has this program.
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]),
            "PREFECT_WORKER_QUERY_SECONDS": "2",
            "PREFECT_WORKER_PREFETCH_SECONDS": "0",
            "PYTHONUNBUFFERED": "1",
        }
        self.spawn(
            python_command(__name__, self.settings.work_pool, str(self.settings.parallel_runs)),
            stdin=subprocess.PIPE,
            env=os.environ | variables,
            cwd=self.state.path,
        )

    def stop(self) -> None:
        """Ask the runs to stop, then make sure: a run in compiled code does not hear the request."""
        self._signal_group(signal.SIGTERM)
        wait_until(lambda: not self._signal_group(0), _GRACE_SECONDS)
        self._signal_group(signal.SIGKILL)
        super().stop()
        self._child = None

    def _signal_group(self, number: int) -> bool:
        if self._child is not None:
            self._child.poll()
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, number)
                return True
        return False


def main(pool: str, limit: str) -> None:
    die_with_launcher()
    import asyncio

    from prefect.workers.process import ProcessWorker

    worker = ProcessWorker(pool, name="pricegrove up", limit=int(limit), create_pool_if_not_found=False)
    asyncio.run(worker.start())


if __name__ == "__main__":
    main(*sys.argv[1:])
