"""A background server that several commands share, and that the last of them stops.

Everything rests on file locks, which the system releases when their holder dies. So a kill -9,
a reboot or a reused process id never leaves a server counted as running or as in use.
"""

import fcntl
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from common.errors import PricegroveError
from pricegrove.services.state import StateFolder

log = logging.getLogger(__name__)

# Long enough for PostgreSQL to recover after a crash.
_START_SECONDS = 300
_STOP_SECONDS = 20
_LOG_BYTES = 20 * 2**20


@contextmanager
def file_lock(path: Path, mode: int = fcntl.LOCK_EX) -> Iterator[IO[str]]:
    """Hold a lock that, unlike filelock's, can be shared and handed on to a child process."""
    with path.open("a+") as file:
        fcntl.flock(file, mode)
        yield file


def is_locked(path: Path, probe: int = fcntl.LOCK_SH) -> bool:
    """Whether some process holds a lock on the file that conflicts with `probe`."""
    try:
        with path.open() as file:
            fcntl.flock(file, probe | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def wait_until(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.03)
    return True


def die_with_launcher() -> None:
    """For a process whose standard input is a pipe from its launcher. Its children go with it."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)  # returns when the other end closes, however the launcher ended
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


class Daemon(ABC):
    """One server of a workspace. Subclasses say how it is launched and when it is ready."""

    name: str
    stop_signal = signal.SIGTERM
    kill_signal = signal.SIGKILL

    def __init__(self, state: StateFolder) -> None:
        self.state = state
        self.log_file = state.path / f"{self.name}.log"
        self._pid_file = state.path / f"{self.name}.pid"
        self._users_file = state.path / f"{self.name}.users"
        self._control_file = state.path / f"{self.name}.lock"
        self._child: subprocess.Popen[bytes] | None = None
        self._is_supervised = False

    @abstractmethod
    def launch(self) -> None:
        """Prepare whatever the server needs and `spawn` it."""

    def is_ready(self) -> bool:
        return self.is_running()

    def is_running(self) -> bool:
        return is_locked(self._pid_file)

    @property
    def pid(self) -> int:
        return int(self._pid_file.read_text())

    @contextmanager
    def in_use(self, meanwhile: Callable[[], object] | None = None) -> Iterator[None]:
        """Start the server unless it runs, and stop it afterwards unless others use it."""
        self.state.create()
        try:
            with file_lock(self._users_file, fcntl.LOCK_SH):
                self.start(meanwhile)
                yield
        finally:
            self.stop_if_unused()

    def start(self, meanwhile: Callable[[], object] | None = None) -> None:
        """Return once the server answers, doing `meanwhile` during a launch."""
        with file_lock(self._control_file):
            # A server found running may still be starting, or be the remains of a killed one.
            wait_until(self._is_settled, _START_SECONDS)
            if not self.is_running():
                self.launch()
                if meanwhile:
                    meanwhile()
                wait_until(self._is_settled, _START_SECONDS)
            if not (self.is_running() and self.is_ready()):
                last_lines = self.log_file.read_text(errors="replace").strip().splitlines()[-3:]
                raise PricegroveError(
                    f"The {self.name} server did not start: {' '.join(last_lines)} (see {self.log_file})"
                )

    def keep_running(self) -> None:
        self.trim_log()
        if not self.is_running():
            if self._is_supervised:
                log.warning("The %s process has died; starting it again", self.name)
            self.start()
        self._is_supervised = True

    def stop_if_unused(self) -> None:
        if self.is_running():
            with file_lock(self._control_file):
                if not is_locked(self._users_file, fcntl.LOCK_EX):
                    self._halt()

    def stop(self) -> None:
        with file_lock(self._control_file):
            self._halt()

    def trim_log(self) -> None:
        """Keep the log bounded. Servers append to it, so it can be emptied under them."""
        if self.log_file.exists() and self.log_file.stat().st_size > _LOG_BYTES:
            self.log_file.with_suffix(".log.1").write_bytes(self.log_file.read_bytes())
            os.truncate(self.log_file, 0)

    def spawn(self, command: Sequence[str], pass_fds: Sequence[int] = (), **options: Any) -> None:
        """Run the server in a session of its own, holding the lock that shows that it is running."""
        self.trim_log()
        with file_lock(self._pid_file) as pid_file, self.log_file.open("ab") as output:
            self._child = subprocess.Popen(
                command,
                stdout=output,
                stderr=output,
                start_new_session=True,
                pass_fds=[pid_file.fileno(), *pass_fds],
                **{"stdin": subprocess.DEVNULL, **options},
            )
            pid_file.truncate(0)
            pid_file.write(str(self._child.pid))

    def _is_settled(self) -> bool:
        return not self.is_running() or self.is_ready()

    def _halt(self) -> None:
        for how in (self.stop_signal, self.kill_signal):
            if self.is_running():
                log.debug("Stopping %s with %s", self.name, how.name)
                with suppress(ProcessLookupError):
                    os.kill(self.pid, how)
                wait_until(lambda: not self.is_running(), _STOP_SECONDS)
        if self._child and not self.is_running():
            self._child.wait()
