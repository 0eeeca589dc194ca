"""Let root run PostgreSQL, which refuses to run as root, without opening any folder to others."""

import os
import pwd
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class ServerAccess:
    """The path by which the server reaches its folder, and the options to start it with."""

    folder: Path
    process_options: dict[str, Any] = field(default_factory=dict)


@contextmanager
def server_access(folder: Path) -> Iterator[ServerAccess]:
    """Under root, give `folder` to an unprivileged account and a way for that account to reach it.

    The folders above it may be closed, as root's home is. The server therefore inherits an open
    handle on its folder and goes through /proc, which asks for no permission on those above.
    """
    if os.geteuid() != 0:
        yield ServerAccess(folder)
        return
    account = _unprivileged_account()
    # Settings and certificates are written by root; a workspace copied by root is all root's.
    is_copy = folder.stat().st_uid != account.pw_uid
    for path in [*folder.glob("**/*" if is_copy else "*"), folder]:
        os.chown(path, account.pw_uid, account.pw_gid, follow_symlinks=False)
    handle = os.open(folder, os.O_RDONLY)
    try:
        yield ServerAccess(
            Path(f"/proc/self/fd/{handle}"),
            {
                "user": account.pw_uid,
                "group": account.pw_gid,
                "extra_groups": [],
                "pass_fds": [handle],
            },
        )
    finally:
        os.close(handle)


def _unprivileged_account() -> pwd.struct_passwd:
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")
