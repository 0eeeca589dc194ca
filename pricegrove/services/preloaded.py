"""The process that keeps the libraries of `import` and `refresh` loaded, and forks for each such command.

It opens no connection and starts no thread, so a fork is as clean as a new process. Its socket is in the
workspace's private folder, beside the passwords. handover.py is the other end.
"""

import gc
import json
import os
import select
import signal
import socket
import sys
import threading
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from pricegrove.services.handover import ACCEPTED, SOCKET, STREAMS, circumstances

MODULES = (
    "pricegrove.cli",
    "pricegrove.workspace",
    "prefect.flow_engine",
    "prefect.task_engine",
    "flows.imports",
    "flows.products",
    "flows.refresh",
    "ingest.families",
    "ingest.imports",
    "modeling.lifecycle.refresh",
)


def main() -> None:
    own = circumstances()  # before a library sets variables of its own
    inherited = _open_descriptors()  # the lock that marks this process as running, which no fork may keep
    Path(SOCKET).unlink(missing_ok=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that Great Expectations removes its folder
    _preload()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # forks leave no zombies
    with socket.create_server(SOCKET, family=socket.AF_UNIX) as server:
        # Standard input is readable once `up` has gone. A command that is under way then goes on.
        while sys.stdin not in select.select([server, sys.stdin], [], [])[0]:
            channel, _ = server.accept()
            with channel:
                if os.fork() == 0:
                    for descriptor in (*inherited, server.detach()):
                        os.close(descriptor)
                    _serve(channel, own)


def _open_descriptors() -> list[int]:
    listed = [int(name) for name in os.listdir("/proc/self/fd")]
    return [
        number for number in listed if number not in STREAMS and os.path.exists(f"/proc/self/fd/{number}")
    ]


def _preload() -> None:
    from ingest.batches.validation import great_expectations

    gc.disable()
    for name in MODULES:
        import_module(name)
    great_expectations()
    gc.freeze()  # or a fork's collections would copy every page
    gc.enable()


def _serve(channel: socket.socket, own: str) -> NoReturn:
    try:
        os.setsid()
        for number in (signal.SIGCHLD, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        if _take_over(channel, own):
            threading.Thread(target=_follow_caller, args=[channel], daemon=True).start()
            channel.sendall(b"%d\n" % _run())
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


def _take_over(channel: socket.socket, own: str) -> bool:
    """Become the caller's process in all that a command can see."""
    _, streams, _, _ = socket.recv_fds(channel, 1, len(STREAMS))
    with channel.makefile("rb") as lines:
        command = json.loads(lines.readline())
    if command["circumstances"] != own:
        return False
    os.chdir(command["folder"])
    channel.sendall(ACCEPTED)
    if channel.recv(len(ACCEPTED), socket.MSG_WAITALL) != ACCEPTED:
        return False
    for theirs, standard in zip(streams, STREAMS, strict=True):
        os.dup2(theirs, standard)
        os.close(theirs)
    os.umask(command["umask"])
    os.environ.clear()
    os.environ.update(command["environment"])
    sys.argv[1:] = command["arguments"]
    signal.signal(signal.SIGINT, signal.default_int_handler)
    return True


def _follow_caller(channel: socket.socket) -> None:
    """Take the signals that the caller gets, and end when it ends."""
    with suppress(OSError):
        while number := channel.recv(1):
            os.killpg(0, number[0])
    os.killpg(0, signal.SIGKILL)


def _run() -> int:
    """The exit status, by Python's own rules."""
    from pricegrove.cli import run_here

    try:
        run_here()
    except SystemExit as ended:
        if isinstance(ended.code, str):
            print(ended.code, file=sys.stderr)
        return ended.code if isinstance(ended.code, int) else int(ended.code is not None)
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
    return 0


if __name__ == "__main__":
    main()
