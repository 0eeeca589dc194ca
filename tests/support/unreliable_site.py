"""The simulated listings site with the faults of a real one, and a log of what was asked of it."""

import time
import zlib
from collections import Counter
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIEnvironment

from werkzeug.utils import redirect
from werkzeug.wrappers import Request, Response

from pricegrove.demo.site import POSTING_PATH, ListingSite

PASSING_FAULTS = ("429", "500", "stall", "truncated")
LASTING_FAULTS = ("loop", "deleted")


class UnreliableSite(ListingSite):
    """About one address in `one_in` has each fault. A passing fault spoils only the first request."""

    def __init__(self, one_in: int, stall_seconds: float) -> None:
        super().__init__()
        self._one_in, self._stall_seconds = one_in, stall_seconds
        self.requests: Counter[str] = Counter()
        self.faults: Counter[str] = Counter()

    def fault_of(self, path: str) -> str | None:
        is_breakable = path.startswith(POSTING_PATH)
        faults = PASSING_FAULTS + LASTING_FAULTS if is_breakable else PASSING_FAULTS
        return dict(enumerate(faults)).get(zlib.crc32(path.encode()) % self._one_in)

    def live(self) -> set[str]:
        return {key for key in self.postings if self.fault_of(POSTING_PATH + key) not in LASTING_FAULTS}

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        path = Request(environ).full_path.removesuffix("?")
        self.requests[path] += 1
        fault = self.fault_of(path)
        if fault is None or (fault in PASSING_FAULTS and self.requests[path] > 1):
            return super().__call__(environ, start_response)
        self.faults[fault] += 1
        if fault == "truncated":
            body = b"".join(super().__call__(environ, start_response))
            return [body[: len(body) // 2]]
        if fault == "stall":
            time.sleep(self._stall_seconds)
        response = {
            "429": Response(status=429, headers={"Retry-After": "0"}),
            "loop": redirect(path),
            "deleted": Response(status=404),
        }.get(fault, Response(status=500))
        return response(environ, start_response)
