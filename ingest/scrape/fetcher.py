"""Polite requests to one site: its own hosts, its robots.txt, its pace, and no insisting."""

import time
from collections.abc import Collection
from typing import Self
from urllib.parse import urlsplit

from protego import Protego

from ingest.http import (
    MAX_REDIRECTS,
    MEGABYTE,
    REDIRECT_STATUSES,
    HttpClient,
    HttpError,
    Reply,
    redirect_target,
)
from ingest.http_settings import HttpSettings
from ingest.scrape.errors import BlockedError, CapReachedError, OffLimitsError
from ingest.scrape.hosts import host_of, hosts_of
from ingest.scrape.reading import Page
from ingest.scrape.robots import ROBOTS_NAME, read_robots
from ingest.scrape.settings import ScrapeSettings, Site

BLOCK_STATUSES = (401, 403, 429, 451)
GONE_STATUSES = (404, 410)


class Fetcher:
    def __init__(self, site: Site, settings: ScrapeSettings, http: HttpSettings) -> None:
        self.hosts = hosts_of(site)
        self._settings = settings
        limits = {
            "timeout_seconds": min(http.timeout_seconds, settings.max_page_seconds),
            "deadline_seconds": settings.max_page_seconds,
            "max_response_mb": settings.max_page_mb,
        }
        self._client = HttpClient(http.model_copy(update=limits), before_request=self._wait_for_turn)
        self._robots: dict[str, Protego] = {}
        self._pages = 0
        self._last_contact = float("-inf")
        self._deadline = time.monotonic() + 60 * settings.max_minutes

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._client.__exit__(*exception)

    def get(self, url: str, *, accept: Collection[int] = (), max_mb: float = 0) -> Reply:
        if self._pages >= self._settings.max_pages:
            raise CapReachedError(f"reached scrape.max_pages ({self._settings.max_pages})")
        self._pages += 1
        return self._follow(url, accept, int(max_mb * MEGABYTE), obey_robots=True)

    def _follow(self, url: str, accept: Collection[int], max_bytes: int, obey_robots: bool) -> Reply:
        target = url
        for _ in range(MAX_REDIRECTS):
            if host_of(target) not in self.hosts:
                raise OffLimitsError(f"{url} leads to {host_of(target) or target}, which is not in `hosts`")
            if obey_robots and not self._rules(target).can_fetch(target, ROBOTS_NAME):
                raise OffLimitsError(f"robots.txt forbids {target}")
            reply = self._request(target, accept, max_bytes)
            if reply.status not in REDIRECT_STATUSES:
                return reply
            try:
                target = redirect_target(target, reply.headers)
            except ValueError:
                raise OffLimitsError(f"{url} redirects to a malformed address") from None
        raise OffLimitsError(f"{url} redirects in a loop")

    def _request(self, url: str, accept: Collection[int], max_bytes: int) -> Reply:
        try:
            return self._client.get(url, accept=accept, follow_redirects=False, max_bytes=max_bytes)
        except HttpError as error:
            if error.status in BLOCK_STATUSES or error.retry_after_seconds or Page(error.body).is_challenge():
                raise BlockedError(str(error), url, error.body, error.retry_after_seconds) from None
            raise
        finally:
            self._last_contact = time.monotonic()

    def _rules(self, url: str) -> Protego:
        address = _robots_address(url)
        if address not in self._robots:
            absent = [status for status in range(400, 500) if status not in (*BLOCK_STATUSES, 408)]
            try:
                reply = self._follow(address, absent, 0, obey_robots=False)
            except (HttpError, OffLimitsError) as error:
                raise BlockedError(f"the site's rules cannot be read: {error}", address) from None
            text = reply.body.decode("utf-8-sig", "replace") if reply.status < 400 else ""
            if "user-agent" not in text.lower() and Page(text.encode()).is_challenge():
                raise BlockedError(f"{address} is a challenge page", address, reply.body)
            self._robots[address] = read_robots(text)
        return self._robots[address]

    def _wait_for_turn(self, url: str) -> None:
        delay = self._settings.delay_seconds
        if rules := self._robots.get(_robots_address(url)):
            rate = rules.request_rate(ROBOTS_NAME)
            delay = max(
                delay, rules.crawl_delay(ROBOTS_NAME) or 0, rate.seconds / rate.requests if rate else 0
            )
        turn = max(self._last_contact + delay, time.monotonic())
        if turn > self._deadline:
            raise CapReachedError(
                f"reached scrape.max_minutes ({self._settings.max_minutes:g}) at {delay:g} s between requests"
            )
        time.sleep(max(0, turn - time.monotonic()))
        self._last_contact = time.monotonic()


def _robots_address(url: str) -> str:
    return f"{urlsplit(url).scheme}://{host_of(url)}/robots.txt"
