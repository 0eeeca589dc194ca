import tomllib
from contextlib import ExitStack

import pytest
from werkzeug.wrappers import Request, Response

from db.engine import execute
from ingest.http_settings import HttpSettings
from ingest.scrape.crawl import crawl_site
from ingest.scrape.runs import RunOptions
from ingest.scrape.settings import ScrapeSettings
from pricegrove.demo.city import simulate_city
from pricegrove.demo.loopback import serve
from pricegrove.demo.site import ListingSite, site_profile
from tests.support.imports import rentals


@pytest.fixture(scope="session")
def homes():
    """Listings that are all valid and complete."""
    city = simulate_city(1000, months=2)
    return city.listings[city.truth["junk"].isna()].dropna(subset="bedrooms")


@pytest.fixture
def rows(engine):
    def query(sql):
        with engine.connect() as connection:
            return [tuple(row) for row in execute(connection, sql)]

    return query


@pytest.fixture
def start_server():
    with ExitStack() as servers:
        yield lambda app: servers.enter_context(serve(app))


class Web:
    """The simulated site on loopback. `pages` replaces the reply at a path, and `edit` rewrites postings."""

    def __init__(self, engine, start_server):
        self.engine, self.site = engine, ListingSite()
        self.pages, self.edit, self.requests = {}, lambda html: html, []
        self.url = start_server(Request.application(lambda request: self._answer(request)))
        self.profile = tomllib.loads(site_profile(self.url))

    def _answer(self, request):
        path = request.full_path.removesuffix("?")
        self.requests.append(path)
        self.user_agent = request.user_agent.string
        if path in self.pages:
            page = self.pages[path]
            return page if isinstance(page, Response) else Response(page, mimetype="text/html")
        response = Response.from_app(self.site, request.environ, buffered=True)
        if path.startswith("/rentals/"):
            response.set_data(self.edit(response.get_data(as_text=True)))
        return response

    @property
    def paths(self):
        return [f"/rentals/{key}" for key in self.site.postings]

    def crawl(self, full=False, reparse=False, accept=False, **limits):
        self.requests.clear()
        settings = ScrapeSettings(**{"delay_seconds": 0, "sites": {"city": self.profile}} | limits)
        http = HttpSettings(backoff_seconds=0, retries=1, contact="ops@example.org")
        return crawl_site(self.engine, "city", settings, http, rentals(), RunOptions(full, reparse, accept))


@pytest.fixture
def web(engine, start_server, monkeypatch):
    monkeypatch.setattr("pricegrove.demo.site.RESULTS_A_PAGE", 5)
    return Web(engine, start_server)
