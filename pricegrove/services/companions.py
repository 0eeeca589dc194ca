"""The two processes that `up` keeps loaded so that nobody waits for a start."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

from common.errors import PricegroveError
from pricegrove.services.daemon import Daemon
from pricegrove.services.prefect_server import python_command
from pricegrove.services.state import StateFolder


class Companion(Daemon):
    """A module that is run with a pipe from its launcher, and ends when that closes."""

    def __init__(self, state: StateFolder, name: str, module: str, variables: dict[str, str]) -> None:
        self.name, self._module, self._variables = name, module, variables
        super().__init__(state)

    def is_ready(self) -> bool:
        return self.is_running()

    def launch(self) -> None:
        variables = os.environ | self._variables
        self.spawn(python_command(self._module), stdin=subprocess.PIPE, env=variables, cwd=self.state.path)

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


def answering_process(state: StateFolder) -> Companion:
    # Pools of memory for each thread, and Arrow's own, would keep what earlier champions took.
    allocation = {"MALLOC_ARENA_MAX": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}
    return Companion(state, "answering", "pricegrove.answering", allocation)


def preloaded_process(state: StateFolder) -> Companion:
    return Companion(state, "preloaded", "pricegrove.services.preloaded", {})
