from contextlib import ExitStack
from datetime import date

import pytest

from common.read_options import ReadOptions
from db.frames import read_frame
from ingest.http_settings import HttpSettings
from ingest.indicators.importing import import_indicators
from ingest.indicators.pulling import check_source, pull_source
from ingest.indicators.settings import IndicatorSettings
from ingest.settings import FileLimits
from pricegrove.demo.agencies import STAND_INS, Agencies, simulated_agencies
from pricegrove.demo.indicators import simulate_indicators
from pricegrove.demo.loopback import serve

STATES = ("CA", "CO", "TX")
PULL_DAY = date(2026, 6, 25)


@pytest.fixture(scope="session")
def simulated():
    rows = simulate_indicators(seed=1, years=3, end=PULL_DAY)
    return rows[rows["region"].isin([*STATES, "US"])]


@pytest.fixture(scope="session")
def published(simulated):
    return simulated_agencies(simulated)


class Server(Agencies):
    """The stand-in, which remembers its requests and lets a test answer some of them itself."""

    def __init__(self, published):
        super().__init__(dict(published.files), published.snow)
        self.seen = []
        self.intercept = lambda request: None

    def answer(self, request):
        response = self.intercept(request) or super().answer(request)
        self.seen.append((request, response.status_code))
        return response

    def path_of(self, fragment):
        (path,) = [path for path in self.files if fragment in path]
        return path

    def edit(self, fragment, change):
        path = self.path_of(fragment)
        self.files[path] = change(self.files[path])

    def settings(self, **changes):
        return IndicatorSettings(
            **{"states": STATES, "addresses": dict.fromkeys(STAND_INS, self.url), **changes}
        )

    def check(self, source):
        return check_source(source, self.settings(), HttpSettings())


@pytest.fixture
def server(published):
    server = Server(published)
    with ExitStack() as stack:
        server.url = stack.enter_context(serve(server))
        yield server


@pytest.fixture
def pull(engine, server):
    def run(source, today=PULL_DAY, **settings):
        http = HttpSettings(backoff_seconds=0, retries=1)
        return pull_source(engine, source, server.settings(**settings), http, FileLimits(), today)

    return run


@pytest.fixture
def load(engine, tmp_path):
    """Imports a path, or text saved under `name`."""

    def run(content, source=None, name="series.csv", states=None, **options):
        path = content
        if isinstance(content, str | bytes):
            path = tmp_path / name
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        settings = IndicatorSettings(**({"states": states} if states else {}))
        return import_indicators(engine, [path], source, settings, FileLimits(), ReadOptions(**options))

    return run


@pytest.fixture
def query(engine):
    def run(sql, **parameters):
        with engine.connect() as connection:
            return read_frame(connection, sql, **parameters)

    return run


@pytest.fixture
def values(query):
    """One series as {"YYYY-MM-DD": value}, now or as of a day."""

    def run(indicator, region="CA", as_of=None):
        view = f"analytics.indicators_as_of('{as_of}')" if as_of else "analytics.indicators"
        sql = f"select period::text, value from {view} where indicator = :i and region = :r order by 1"
        return dict(query(sql, i=indicator, r=region).itertuples(index=False))

    return run
