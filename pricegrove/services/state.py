"""The workspace's private folder: generated passwords, remembered ports, logs and data."""

import random
import secrets
import socket
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from common.errors import PricegroveError

LOOPBACK = "127.0.0.1"
# Below the range that systems hand to outgoing connections, so a remembered port stays free.
_PORTS = range(20_000, 32_000)


class StateFolder:
    """`.pricegrove` inside a workspace, closed to other users."""

    def __init__(self, home: Path) -> None:
        self.path = home.resolve() / ".pricegrove"

    def create(self) -> None:
        try:
            self.path.mkdir(mode=0o700, exist_ok=True)
            (self.path / ".gitignore").write_text("*\n")
        except OSError as error:
            raise PricegroveError(f"Cannot write to {self.path}: {error.strerror}.") from error

    def password(self, name: str) -> str:
        return self._remember(f"{name}.password", lambda: secrets.token_hex(16))

    def port(self, name: str) -> int:
        """The port on which a service last listened."""
        return int(self._remember(f"{name}.port", lambda: str(free_port())))

    def claim_port(self, name: str, wanted: int | None) -> int:
        """The port for a service about to start: the one wanted, else the last while it is free."""
        port = wanted or self.port(name)
        if not _is_free(port):
            if wanted:
                raise PricegroveError(
                    f"Port {wanted}, set for {name} in pricegrove.toml, is taken or not allowed."
                )
            port = free_port()
        self.write(f"{name}.port", str(port))
        return port

    def write(self, name: str, value: str) -> None:
        """Replace a file in one step, readable by its owner alone."""
        draft = self.path / f"{name}.{secrets.token_hex(4)}"
        draft.touch(mode=0o600)
        draft.write_text(value)
        draft.replace(self.path / name)

    def _remember(self, name: str, make: Callable[[], str]) -> str:
        file = self.path / name
        if not file.exists():
            with FileLock(self.path / "state.lock"):
                if not file.exists():
                    self.write(name, make())
        return file.read_text()


def free_port() -> int:
    return next(port for port in random.SystemRandom().sample(_PORTS, 200) if _is_free(port))


def _is_free(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        return False
    return True
