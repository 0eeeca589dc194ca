"""Hand a command to the workspace's preloaded process, which spares it five seconds of imports.

The command runs in a fork of that process, with the caller's terminal, folder and environment. This module
is the caller's side, and imports next to nothing.
"""

import json
import os
import resource
import signal
import socket
import sys
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path

from pricegrove.home import STATE_FOLDER, chosen_home

COMMANDS = ("import", "refresh")
SOCKET = "preloaded.socket"
STREAMS = [0, 1, 2]
ACCEPTED = b"accepted\n"
# Variables that Python and the libraries read as they load.
_READ_AT_START = ("PYTHON", "LD_", "LC_", "LANG", "TZ", "OMP_", "OPENBLAS_", "MKL_", "NUMBA_", "MPL")
_ACCEPT_SECONDS = 2


def circumstances() -> str:
    """A fork does just what the caller would do only if all of this is the same for both."""
    found = [
        [sys.prefix, __file__, Path(__file__).stat().st_mtime],
        [os.geteuid(), os.getegid(), sorted(os.getgroups())],
        # A service or a container may see other files and another network under the same names.
        [os.readlink(f"/proc/self/ns/{kind}") for kind in ("mnt", "net")],
        [os.nice(0), sorted(os.sched_getaffinity(0))],
        [resource.getrlimit(limit) for limit in (resource.RLIMIT_AS, resource.RLIMIT_FSIZE)],
        sorted(item for item in os.environ.items() if item[0].startswith(_READ_AT_START)),
    ]
    return repr(found)


def hand_over(arguments: Sequence[str]) -> int | None:
    """The command's exit status, or None if nothing was done and it is to run in this process."""
    if sys.platform != "linux" or not arguments or arguments[0] not in COMMANDS:
        return None
    if any(argument.startswith(("/dev/", "/proc/")) for argument in arguments):  # such as <(a command)
        return None
    with socket.socket(socket.AF_UNIX) as channel, channel.makefile("rb") as replies:
        try:
            _offer(channel, arguments)
            if replies.readline() != ACCEPTED:
                return None
            channel.settimeout(None)
            channel.sendall(ACCEPTED)  # it starts only now, so an offer that timed out is never run twice
        except OSError:
            return None
        signal.signal(signal.SIGINT, lambda number, _: channel.send(bytes([number])))
        signal.signal(signal.SIGTERM, lambda number, _: channel.send(bytes([number])))
        status = replies.readline()
    if not status:
        sys.exit("Error: the command's process was killed")
    return int(status)


def _offer(channel: socket.socket, arguments: Sequence[str]) -> None:
    channel.settimeout(_ACCEPT_SECONDS)
    with chdir(chosen_home() / STATE_FOLDER):  # a socket's whole path may have only 107 bytes
        channel.connect(SOCKET)
    umask = os.umask(0)
    os.umask(umask)
    command = {
        "circumstances": circumstances(),
        "arguments": arguments,
        "folder": os.getcwd(),
        "environment": dict(os.environ),
        "umask": umask,
    }
    socket.send_fds(channel, [b"\0"], STREAMS)
    channel.sendall(json.dumps(command).encode() + b"\n")
