"""The flow that collects listings from the configured sites and from RentCast."""

from common.errors import PartialFailure, PricegroveError
from common.markets.declaration import SCRAPED_MARKET
from flows.artifacts.batches import expectation_tables
from flows.artifacts.publishing import publish_markdown
from flows.runtime import conclude, operation, step
from ingest.scrape.crawl import crawl_site
from ingest.scrape.pages import expire_pages
from ingest.scrape.rentcast import collect_rentcast, is_due
from ingest.scrape.runs import CrawlRun, RunOptions
from ingest.scrape.settings import RENTCAST
from operations.context import Context, current
from operations.markdown import instruction, markdown_table, text


@operation("scrape", "scrape listings")
def scrape(
    site: str | None = None, full: bool = False, reparse: bool = False, accept: bool = False
) -> list[CrawlRun]:
    """Collect what is new from `site`, or from every source that is on. One failure stops no other source."""
    context, options = current(), RunOptions(full, reparse, accept)
    runs = []
    for name in _chosen_sources(context, site, options):
        runs.append(
            step(f"{'parse again' if reparse else 'collect from'} {name}", _collect, context, name, options)
        )
        _publish(runs[-1])
    with context.engine.begin() as connection:
        expire_pages(connection, context.settings.scrape.keep_pages_days)
    if causes := [f"{run.source}: {run.cause()}" for run in runs if run.problems]:
        raise PartialFailure("; ".join(causes), [run.summary() for run in runs])
    loaded = sum(run.counts["loaded"] for run in runs)
    conclude(f"{loaded:,} loaded" if runs else "no site is on or due", *(run.summary() for run in runs))
    return runs


def _chosen_sources(context: Context, site: str | None, options: RunOptions) -> list[str]:
    settings = context.settings.scrape
    if site is not None:
        if site not in settings.sources:
            names = ", ".join(settings.sources) or "none"
            raise PricegroveError(f"no site {site!r} is on in pricegrove.toml (those that are: {names})")
        return [site]
    with context.engine.connect() as connection:
        skips_feed = options.reparse or _is_feed_off(context) or not is_due(connection, settings.rentcast)
    return [name for name in settings.sources if not (name == RENTCAST and skips_feed)]


def _is_feed_off(context: Context) -> bool:
    return context.settings.offline and not context.settings.scrape.rentcast.base_url


def _collect(context: Context, name: str, options: RunOptions) -> CrawlRun:
    from ingest.listings.load import Listings

    settings = context.settings
    listings = Listings(settings.declaration(SCRAPED_MARKET), settings.imports)
    if name != RENTCAST:
        return crawl_site(context.engine, name, settings.scrape, settings.http, listings, options)
    if options.reparse:
        raise PricegroveError("RentCast has no profile to mend, so there is nothing to parse again")
    if _is_feed_off(context):
        raise PricegroveError("the workspace is offline; set offline = false to use RentCast")
    return collect_rentcast(context.engine, settings.scrape.rentcast, settings.http, listings, options)


def _publish(run: CrawlRun) -> None:
    parts = [
        text(run.summary()),
        *(f"**Problem:** {instruction(problem)}" for problem in run.problems[:20]),
    ]
    if run.counts.total():
        parts.append(markdown_table(["What", "Count"], run.labelled_counts()))
    if run.refusals:
        parts.append(markdown_table(["Quarantined because", "Rows"], run.refusals.most_common()))
    parts += expectation_tables(run.batch_ids)
    publish_markdown(f"scrape-{run.source}", "\n\n".join(parts), f"Listings from {run.source}")
