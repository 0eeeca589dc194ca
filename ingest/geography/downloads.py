"""The services' files, kept on disk so that each is fetched once."""

import gzip
import hashlib
import logging
import os
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from slugify import slugify
from sqlalchemy import Engine

from common.errors import PricegroveError
from ingest.batches.batch import Batch, Delivery, receive
from ingest.geography.landing import answerable
from ingest.geography.settings import PUBLIC_ADDRESSES, GeographySettings
from ingest.http import HttpClient, HttpError

log = logging.getLogger(__name__)

CENSUS_KEY_VARIABLE = "CENSUS_API_KEY"
SECONDS_PER_DAY = 86_400
# What pandas, pyarrow and json raise on a bad table derives from ValueError or KeyError.
DAMAGE = (ValueError, KeyError, EOFError, gzip.BadGzipFile, zlib.error)


@dataclass(frozen=True)
class Services:
    engine: Engine
    http: HttpClient
    settings: GeographySettings
    offline: bool

    def address(self, setting: str) -> str:
        given = getattr(self.settings, setting)
        if given is None and self.offline:
            raise PricegroveError(f"the workspace is offline, and geography.{setting} is not set")
        return (given or PUBLIC_ADDRESSES[setting]).rstrip("/")

    def has(self, url: str) -> bool:
        try:
            self.http.peek(url, 64)
        except HttpError as error:
            if error.status != 404:
                raise
            return False
        return True

    def checksum(self, url: str) -> str | None:
        """The digest that a service publishes at `url`, if it does."""
        reply = self.http.get(url, accept=[403, 404], max_bytes=1 << 20)
        digest = "".join(reply.body.decode(errors="replace").lower().split()[:1])
        is_digest = reply.status == 200 and len(digest) in (32, 64) and set(digest) <= set("0123456789abcdef")
        return digest if is_digest else None

    def path(self, url: str, vintage: str = "") -> Path:
        """Two addresses, or two vintages at one address, never share a file."""
        digest = hashlib.sha256(f"{url} {vintage}".encode()).hexdigest()[:10]
        return self.settings.downloads / f"{digest}-{file_name(url)}"

    def download(self, url: str, vintage: str = "", max_age_days: float = float("inf")) -> tuple[Path, bool]:
        """The file, and whether it was fetched just now."""
        path = self.path(url, vintage)
        if path.exists() and time.time() - path.stat().st_mtime < max_age_days * SECONDS_PER_DAY:
            return path, False
        log.info("Downloading %s", file_name(url))
        return self.http.download(url, path), True

    @contextmanager
    def table(self, source: str, url: str, vintage: str = "") -> Iterator[tuple[Path, Batch]]:
        """A file to read in the block, archived first. If it proves bad, the next pull fetches it again."""
        path, _ = self.download(url, vintage)
        batch = receive(self.engine, Delivery("zones", source, file_name(url)), path)
        try:
            with reading(self.engine, batch):
                yield path, batch
        except PricegroveError:
            path.unlink()
            raise


@contextmanager
def reading(engine: Engine, batch: Batch) -> Iterator[None]:
    with answerable(engine, batch):
        try:
            yield
        except DAMAGE as error:
            cause = str(error).partition("\n")[0][:200]
            raise PricegroveError(f"damaged, cut short or not in the usual layout ({cause})") from None


def census_key() -> str | None:
    return os.environ.get(CENSUS_KEY_VARIABLE, "").strip() or None


def file_name(url: str) -> str:
    return slugify(urlsplit(url).path.rpartition("/")[2], regex_pattern=r"[^\w.-]+", lowercase=False)


def newest_year(
    services: Services, what: str, years: Iterable[int], url_of_year: Callable[[int], str]
) -> int:
    """The first of `years` that the service has."""
    tried = []
    for year in years:
        if services.has(url_of_year(year)):
            return year
        tried.append(year)
    span = str(tried[0]) if len(tried) == 1 else f"any year from {tried[-1]} to {tried[0]}"
    raise PricegroveError(f"there is no {what} for {span}")
