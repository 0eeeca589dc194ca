"""The HTTP client of every network source: patient with faults, bounded in time and size."""

import logging
import string
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Self, TypeVar
from urllib.parse import quote, quote_plus, urljoin, urlsplit

import requests
import urllib3

from common.errors import PricegroveError
from ingest.http_settings import HttpSettings

log = logging.getLogger(__name__)
# urllib3 logs whole addresses, and some services want their key in the address.
logging.getLogger("urllib3").setLevel(logging.ERROR)

T = TypeVar("T")

TRANSIENT_STATUSES = frozenset({408, 429, 500, 502, 503, 504})
REDIRECT_STATUSES = frozenset({301, 302, 303, 307, 308})
MAX_REDIRECTS = 10
MEGABYTE = 2**20
# Only so that the end of the wait is still a date. urllib3's own limit is six hours.
MAX_RETRY_AFTER_SECONDS = 100 * 365 * 86_400
# Anything shorter is no real key, and blanking it out of a body would corrupt the data.
MIN_SECRET_LENGTH_IN_BODY = 8
_TIMEOUTS = (requests.Timeout, urllib3.exceptions.TimeoutError)


class HttpError(PricegroveError):
    """A request that failed for good. `status` is None when no complete reply came."""

    def __init__(
        self, message: str, status: int | None = None, body: bytes = b"", retry_after_seconds: float = 0
    ) -> None:
        super().__init__(message)
        self.status = status
        self.body = body
        self.retry_after_seconds = retry_after_seconds


class HttpTimeout(HttpError):
    """The last attempt got no answer in time."""


class _TransientError(HttpError):
    """Worth another attempt."""


@dataclass(frozen=True)
class Reply:
    url: str
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def validators(self) -> dict[str, str]:
        """Headers that make the next request conditional, to be answered 304 if unchanged."""
        names = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
        return {ask: self.headers[given] for given, ask in names.items() if given in self.headers}


class _Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> None:
        """Leave redirects to the client: requests would read their bodies without a cap."""


class HttpClient:
    """One connection pool, for one thread.

    `secrets` are blanked out of everything the client returns, raises or logs.
    `before_request` is called with the address of every attempt, retries and redirects included,
    and may sleep or raise: that is the place for a crawl delay or a request budget.
    """

    def __init__(
        self,
        settings: HttpSettings,
        *,
        secrets: Iterable[str | None] = (),
        retry_statuses: Collection[int] = TRANSIENT_STATUSES,
        before_request: Callable[[str], object] = lambda url: None,
    ) -> None:
        self.settings = settings
        contact = f" ({settings.contact})" if settings.contact else ""
        self.user_agent = f"pricegrove/{version('pricegrove')}{contact}"
        self._secrets = {
            spelling
            for secret in filter(None, secrets)
            for spelling in (secret, quote(secret), quote_plus(secret), repr(secret)[1:-1])
        }
        self._retry_statuses = retry_statuses
        self._before_request = before_request
        self._session = _Session()
        self._session.headers["User-Agent"] = self.user_agent

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._session.close()

    def get(
        self,
        url: str,
        *,
        params: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        accept: Collection[int] = (),
        follow_redirects: bool = True,
        max_bytes: int | None = None,
    ) -> Reply:
        """Fetch `url`. A status of 400 or more raises HttpError unless it is in `accept`."""
        limit = max_bytes or int(self.settings.max_response_mb * MEGABYTE)

        def attempt() -> Reply:
            deadline = time.monotonic() + self.settings.deadline_seconds
            with self._open(url, params, headers or {}, follow_redirects) as response:
                self._refuse_failure(response, accept)
                body = b"".join(self._chunks(response, limit, deadline))
            address = self._redact(response.url)
            return Reply(address, response.status_code, response.headers, self._scrub(body))

        return self._with_retries(url, attempt)

    def peek(self, url: str, size: int = 4096) -> bytes:
        """The start of a large file, without fetching the rest."""

        def attempt() -> bytes:
            with self._open(url, None, {}, follow_redirects=True) as response:
                self._refuse_failure(response, ())
                return self._scrub(response.raw.read(size, decode_content=True))

        return self._with_retries(url, attempt)

    def download(self, url: str, path: Path) -> Path:
        """Stream `url` to `path`, which appears only when complete.

        An interrupted transfer, also one of an earlier process, resumes from `path`.part unless
        the file on the server has changed since.
        """
        limit = int(self.settings.max_download_mb * MEGABYTE)
        part, stamp = (path.with_name(path.name + suffix) for suffix in (".part", ".part.version"))
        path.parent.mkdir(parents=True, exist_ok=True)

        def attempt() -> None:
            held = part.stat().st_size if part.exists() and stamp.exists() else 0
            headers = {"Accept-Encoding": "identity"}
            if held:
                headers |= {"Range": f"bytes={held}-", "If-Range": stamp.read_text()}
            with self._open(url, None, headers, follow_redirects=True) as response:
                self._refuse_failure(response, accept=(416,))
                if not response.headers.get("Content-Range", "").startswith(f"bytes {held}-"):
                    held = 0
                    part.unlink(missing_ok=True)
                    stamp.unlink(missing_ok=True)
                    if response.status_code != 200:
                        raise _TransientError(f"{self._name(url)} did not send the whole file")
                    if validator := _strong_validator(response):
                        stamp.write_text(validator)
                with part.open("ab") as file:
                    file.writelines(self._chunks(response, limit - held, deadline=float("inf")))

        self._with_retries(url, attempt)
        stamp.unlink(missing_ok=True)
        return part.replace(path)

    def _with_retries(self, url: str, attempt: Callable[[], T]) -> T:
        failures = 0
        while True:
            failure = HttpError
            try:
                return attempt()
            except _TransientError as error:
                cause, status, body = str(error), error.status, error.body
                asked = error.retry_after_seconds
            except (ValueError, requests.exceptions.SSLError) as error:
                raise HttpError(f"{self._name(url)}: {self._redact(str(error))}") from None
            except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
                cause, status, body, asked = f"{self._name(url)} {_fault(error)}", None, b"", 0.0
                failure = HttpTimeout if isinstance(error, _TIMEOUTS) else HttpError
            if asked > self.settings.max_wait_seconds:
                raise HttpError(f"{cause} and asks for a wait of {asked:.0f} s", status, body, asked)
            if failures == self.settings.retries:
                raise failure(f"{cause} (attempts: {failures + 1})", status, body, asked)
            backoff = self.settings.backoff_seconds * 2**failures
            wait = max(asked, min(backoff, self.settings.max_wait_seconds))
            log.info("%s; trying again in %.0f s", cause, wait)
            time.sleep(wait)
            failures += 1

    def _open(
        self,
        url: str,
        params: Mapping[str, str] | None,
        headers: Mapping[str, str],
        follow_redirects: bool,
    ) -> requests.Response:
        target = url
        for _ in range(MAX_REDIRECTS + 1):
            self._before_request(target)
            response = self._session.get(
                target,
                params=params,
                headers=headers,
                stream=True,
                timeout=self.settings.timeout_seconds,
            )
            if not follow_redirects or response.status_code not in REDIRECT_STATUSES:
                return response
            response.close()
            target, params = redirect_target(response.url, response.headers), None
            if urlsplit(target)[:2] != urlsplit(url)[:2]:
                headers = {k: v for k, v in headers.items() if self._redact(v) == v}
        raise HttpError(f"{self._name(url)} redirects in a loop")

    def _refuse_failure(self, response: requests.Response, accept: Collection[int]) -> None:
        status = response.status_code
        if status < 400 or status in accept:
            return
        message = f"{self._name(response.url)} answered HTTP {status}"
        body = self._scrub(response.raw.read(65536, decode_content=True))
        kind = _TransientError if status in self._retry_statuses else HttpError
        raise kind(message, status, body, _retry_after_seconds(response))

    def _chunks(self, response: requests.Response, limit: int, deadline: float) -> Iterator[bytes]:
        size = 0
        # read1 returns what has arrived, so a server that drips bytes cannot outlast the deadline.
        while chunk := response.raw.read1(MEGABYTE, decode_content=True):
            size += len(chunk)
            if size > limit:
                raise HttpError(f"{self._name(response.url)} sent over {limit:,} bytes, the limit")
            if time.monotonic() > deadline:
                raise _TransientError(f"{self._name(response.url)} was too slow to finish")
            yield chunk

    def _name(self, url: str) -> str:
        """The address for messages: without its query and login, where keys live."""
        scheme, separator, rest = url.partition("?")[0].partition("://")
        host, slash, path = rest.partition("/")
        return self._redact(scheme + separator + host.rpartition("@")[2] + slash + path)

    def _redact(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "REDACTED")
        return text

    def _scrub(self, body: bytes) -> bytes:
        for secret in self._secrets:
            if len(secret) >= MIN_SECRET_LENGTH_IN_BODY:
                body = body.replace(secret.encode(), b"REDACTED")
        return body


def redirect_target(url: str, headers: Mapping[str, str]) -> str:
    """Where a redirect from `url` leads. Headers are read as Latin-1, but servers send addresses as UTF-8."""
    location = headers.get("Location", "").encode("latin-1")
    try:
        return urljoin(url, location.decode())
    except UnicodeDecodeError:  # the server gets its own bytes back
        return urljoin(url, quote(location, safe=string.punctuation))


def _retry_after_seconds(response: requests.Response) -> float:
    try:
        return urllib3.Retry(retry_after_max=MAX_RETRY_AFTER_SECONDS).parse_retry_after(
            response.headers.get("Retry-After", "0")
        )
    except urllib3.exceptions.InvalidHeader:
        return 0


def _strong_validator(response: requests.Response) -> str | None:
    etag = response.headers.get("ETag", "")
    return etag if etag.startswith('"') else response.headers.get("Last-Modified")


def _fault(error: Exception) -> str:
    if isinstance(error, _TIMEOUTS):
        return "timed out"
    if isinstance(error, requests.ConnectionError):
        return "could not be reached"
    return "sent a truncated or damaged reply"
