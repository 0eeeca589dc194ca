"""One run over one site: read its lists, fetch what is new, load it."""

from contextlib import AbstractContextManager
from datetime import timedelta

from sqlalchemy import Engine

from db.engine import exclusive
from ingest.http import HttpError
from ingest.http_settings import HttpSettings
from ingest.listings.load import Listings
from ingest.scrape.discovery import Discovery
from ingest.scrape.errors import BlockedError, CapReachedError, LayoutError, OffLimitsError
from ingest.scrape.fetcher import Fetcher
from ingest.scrape.hosts import hosts_of
from ingest.scrape.pages import keep_page
from ingest.scrape.passes import database_time, open_pass
from ingest.scrape.postings import PostingQueue
from ingest.scrape.reparse import reparse_kept_pages
from ingest.scrape.runs import CrawlRun, RunOptions, recorded_run
from ingest.scrape.settings import ScrapeSettings, Site
from ingest.scrape.storing import Store


def hold_hosts(engine: Engine, site: Site) -> AbstractContextManager[None]:
    """One request at a time a host, across every process that shares the database."""
    return exclusive(engine, *(f"scrape host {host}" for host in sorted(hosts_of(site))))


def crawl_site(
    engine: Engine,
    name: str,
    settings: ScrapeSettings,
    http: HttpSettings,
    listings: Listings,
    options: RunOptions,
) -> CrawlRun:
    site = settings.sites[name]
    with hold_hosts(engine, site), recorded_run(engine, name) as run:
        store = Store(engine, listings, run, (site.start + site.sitemap)[0], options.accept)
        if options.reparse:
            reparse_kept_pages(site, store)
        else:
            store.load_read_postings()  # left by a run that was killed
            with Fetcher(site, settings, http) as fetcher:
                _crawl(site, settings, fetcher, store, options.full)
    return run


def _crawl(site: Site, settings: ScrapeSettings, fetcher: Fetcher, store: Store, full: bool) -> None:
    engine, run = store.engine, store.run
    with engine.begin() as connection:
        state = open_pass(connection, run.source, site.start + site.sitemap, settings.sweep_days, full)
        if state.not_before and state.not_before > database_time(connection):
            run.problems.append(f"the site asked for no requests before {state.not_before:%Y-%m-%d %H:%M %Z}")
            return
    queue = PostingQueue(site, fetcher, store)
    try:
        try:
            Discovery(engine, site, fetcher, state, run).read_lists(settings.sweep_days, store.accept)
        except (HttpError, LayoutError, OffLimitsError) as error:
            run.problems.append(str(error))  # the postings found so far are still worth fetching
        queue.work_off()
    except CapReachedError as cap:
        run.cap = str(cap)
        if not run.counts["result_pages"]:
            run.problems.append(f"{cap} before the first page")
    except BlockedError as block:
        run.problems.insert(0, str(block))
        with engine.begin() as connection:
            if block.body:
                keep_page(connection, run.source, block.url, block.body)
            state.not_before = database_time(connection) + timedelta(seconds=block.wait_seconds)
            state.save(connection)
    store.load_read_postings()
    queue.check_yield()
