"""`pricegrove pull`."""

from concurrent.futures import ThreadPoolExecutor

import click

from common.errors import PricegroveError
from ingest.indicators.settings import SOURCE_NAMES
from pricegrove.settings_file import find_home, load_settings
from pricegrove.workspace import session

NOTHING_IS_ON = "No source is on; see offline and [indicators] in pricegrove.toml."


@click.command()
@click.argument(
    "source", required=False, type=click.Choice([*SOURCE_NAMES, "geography"], case_sensitive=False)
)
@click.option("--check", is_flag=True, help="Make one small request to each indicator source; store nothing.")
def pull(source: str | None, check: bool) -> None:
    """Collect indicators and geography: from one source, or from all that are on."""
    if check:
        _check(source)
        return
    with session(prefect=True, preload=["great_expectations"]):
        from flows.pull import pull as pull_flow

        click.echo("\n".join(pull_flow(source)) or NOTHING_IS_ON)


def _check(source: str | None) -> None:
    from ingest.indicators.pulling import check_source

    if source == "geography":
        raise click.UsageError("--check is for the indicator sources")
    settings = load_settings(find_home())
    names = settings.indicators.sources_to_pull(source, settings.offline)
    if not names:
        raise PricegroveError(NOTHING_IS_ON)
    with ThreadPoolExecutor(len(names)) as pool:
        answers = list(pool.map(lambda name: check_source(name, settings.indicators, settings.http), names))
    for name, (answered, what) in zip(names, answers, strict=True):
        click.echo(f"{name:<11}{'ok' if answered else 'FAILED':<8}{what}")
    if failed := [name for name, (answered, _) in zip(names, answers, strict=True) if not answered]:
        raise PricegroveError(f"no usable answer from {', '.join(failed)}")
