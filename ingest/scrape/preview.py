"""What a site's profile reads from one page, with nothing stored."""

from pathlib import Path

import pandas as pd
from sqlalchemy import Engine

from ingest.http_settings import HttpSettings
from ingest.scrape.crawl import hold_hosts
from ingest.scrape.errors import LayoutError
from ingest.scrape.fetcher import Fetcher
from ingest.scrape.reading import Page
from ingest.scrape.saved import as_table, best_reading
from ingest.scrape.settings import ScrapeSettings, Site
from ingest.scrape.sitemaps import MAX_SITEMAP_MB, read_sitemap


def preview_page(
    engine: Engine, site: Site, settings: ScrapeSettings, http: HttpSettings, where: str | None
) -> pd.DataFrame:
    """`where` is an address or a file; by default the site's first start page or sitemap."""
    where = where or next(iter(site.start + site.sitemap), None)
    if where is None:
        raise LayoutError("the site has no address; give a saved page with --page")
    if "://" in where:
        with hold_hosts(engine, site), Fetcher(site, settings, http) as fetcher:
            reply = fetcher.get(where, max_mb=MAX_SITEMAP_MB if where in site.sitemap else 0)
        body, url = reply.body, reply.url
    else:
        body, url = Path(where).read_bytes(), ""
    if where in site.sitemap:
        sitemap = read_sitemap(body, url, site)
        listed = [(posting.key, posting.url) for posting in sitemap.postings]
        return pd.DataFrame(
            listed + [("sitemap", child) for child in sitemap.sitemaps], columns=["id", "url"]
        )
    rows = best_reading(Page(body, url), where, [site])
    return as_table(rows).assign(url=[row.get("url", url) for row in rows])
