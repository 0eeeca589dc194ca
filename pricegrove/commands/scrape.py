"""`pricegrove scrape`."""

import sys

import click

from common.errors import PricegroveError
from pricegrove.output import write_rows
from pricegrove.workspace import session


@click.command()
@click.argument("site", required=False)
@click.option(
    "--dry-run", is_flag=True, help="Print what the site's profile reads from one page; store nothing."
)
@click.option("--page", metavar="ADDRESS|FILE", help="The page for --dry-run. Default: the start page.")
@click.option("--kept", metavar="ADDRESS", help="Print the archived page that was fetched from this address.")
@click.option("--full", is_flag=True, help="Read all result pages, to find price changes and removals now.")
@click.option(
    "--reparse", is_flag=True, help="Read the archived postings with today's profile; fetch nothing."
)
@click.option("--accept", is_flag=True, help="Take a collapsed field or a shrunken site as the new normal.")
def scrape(
    site: str | None,
    dry_run: bool,
    page: str | None,
    kept: str | None,
    full: bool,
    reparse: bool,
    accept: bool,
) -> None:
    """Collect new rental listings from SITE, or from every site named in pricegrove.toml."""
    if page and not dry_run:
        raise click.UsageError("--page goes with --dry-run")
    if dry_run + bool(kept) + full + reparse > 1:
        raise click.UsageError("choose one of --dry-run, --kept, --full and --reparse")
    if site is None and (dry_run or kept or accept):
        raise click.UsageError("name the SITE")
    if site and dry_run:
        _preview(site, page)
    elif site and kept:
        _print_kept_page(site, kept)
    else:
        _collect(site, full, reparse, accept)


def _collect(site: str | None, full: bool, reparse: bool, accept: bool) -> None:
    with session(prefect=True, preload=["great_expectations"]) as context:
        from flows.scrape import scrape

        runs = scrape(site, full, reparse, accept)
    idle = (
        "No source is due."
        if context.settings.scrape.sources
        else "No site is on; see [scrape] in pricegrove.toml."
    )
    click.echo("\n".join(run.summary() for run in runs) or idle)


def _preview(site: str, page: str | None) -> None:
    from ingest.scrape.preview import preview_page

    with session() as context:
        settings = context.settings
        if site not in settings.scrape.sites:
            raise PricegroveError(f"pricegrove.toml has no [scrape.sites.{site}]")
        table = preview_page(
            context.engine, settings.scrape.sites[site], settings.scrape, settings.http, page
        )
    write_rows(list(table.columns), [table.fillna("").to_numpy().tolist()])


def _print_kept_page(site: str, address: str) -> None:
    from ingest.scrape.pages import kept_page

    if sys.stdout.isatty():
        raise click.UsageError("a page is outside text; redirect it to a file")
    with session() as context, context.engine.connect() as connection:
        body = kept_page(connection, site, address)
    if body is None:
        raise PricegroveError(f"no page from {address} is kept for {site}")
    click.echo(body, nl=False)
