"""The process in which `up` keeps the champions loaded, so that a request waits for no start."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

from common.errors import PricegroveError
from pricegrove.services.daemon import Daemon
from pricegrove.services.prefect_server import python_command

# Pools of memory for each thread, and Arrow's own, would keep what earlier champions took.
ALLOCATION = {"MALLOC_ARENA_MAX": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}


class AnsweringProcess(Daemon):
    """It is run with a pipe from its launcher, and ends when that closes."""

    name = "answering"

    def launch(self) -> None:
        command = python_command("pricegrove.answering")
        self.spawn(command, stdin=subprocess.PIPE, env=os.environ | ALLOCATION, cwd=self.state.path)

    def keep_running(self) -> None:
        with suppress(PricegroveError):  # its log has the cause, and the schedules must go on without it
            super().keep_running()

    @contextmanager
    def while_supervised(self) -> Iterator[Self]:
        """One that another `up` launched is left to that one."""
        self.state.create()
        self.keep_running()
        try:
            yield self
        finally:
            if self._child and self._child.poll() is None:
                self.stop()
