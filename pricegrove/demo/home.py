"""The demo's own workspace, made afresh on every run."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from common.errors import PricegroveError
from operations.context import DATABASE_URL_VARIABLE
from operations.settings import Settings
from pricegrove.settings_file import FILE_NAME
from pricegrove.workspace import Workspace

HEADER = "# Written by `pricegrove demo`, which starts this workspace over on every run.\n"
LOCK_NAME = "demo.lock"


@contextmanager
def fresh_workspace(home: Path, settings: str) -> Iterator[Workspace]:
    """Only a folder that is empty or an earlier demo's is ever cleared."""
    settings_file = home / FILE_NAME
    home.mkdir(parents=True, exist_ok=True)
    is_earlier_demo = settings_file.is_file() and settings_file.read_bytes().startswith(HEADER.encode())
    if not is_earlier_demo and any(path.name != LOCK_NAME for path in home.iterdir()):
        raise PricegroveError(
            f"{home} is not a demo's workspace and was left as it is; choose another --folder"
        )
    # Simulated data must never reach the servers of a real workspace.
    for name in [name for name in os.environ if name == DATABASE_URL_VARIABLE or name.startswith("PREFECT_")]:
        del os.environ[name]
    os.environ["PRICEGROVE_HOME"] = str(home)
    try:
        lock = FileLock(home / LOCK_NAME).acquire(blocking=False)
    except Timeout:
        raise PricegroveError(f"a demo is already running in {home}") from None
    with lock:
        _clear(Workspace(home, Settings()))
        settings_file.write_text(HEADER + settings, encoding="utf-8")
        yield Workspace(home)


def _clear(earlier: Workspace) -> None:
    if not earlier.state.path.exists():
        return
    for server in (earlier.prefect_server(), earlier.cluster):
        server.stop_if_unused()  # a demo that was killed leaves them running
        if server.is_running():
            raise PricegroveError(f"another command is using {earlier.home}; stop it first")
    shutil.rmtree(earlier.state.path)
