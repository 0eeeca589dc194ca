"""`pricegrove study`."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Literal

import click

from pricegrove.commands.options import DATE
from pricegrove.commands.pages import page_option, write_page
from pricegrove.workspace import session

as_of_option: Callable = click.option(
    "--as-of", type=DATE, metavar="DATE", help="Use only what was known on this date. Default: today."
)


@click.group()
def study() -> None:
    """Repeat a paper's analysis on this workspace's data, as one HTML page with its tables also in SQL."""


@study.command()
@click.option(
    "--preset",
    type=click.Choice(["quick", "default", "paper"]),
    default="default",
    show_default=True,
    help="How much of the paper's grid to run: a first look, minutes, or all of it in hours.",
)
@click.option(
    "--log-price", is_flag=True, help="Predict the logarithm of price. The paper predicts price itself."
)
@as_of_option
@page_option("study-water.html")
def water(
    preset: Literal["quick", "default", "paper"], log_price: bool, as_of: datetime | None, output: Path
) -> None:
    """Tuned forests, variable importance and backward elimination. Run it again to resume."""
    with session(prefect=True, preload=["modeling.studies.water.report"]) as context:
        from flows.studies import study_water

        finding, page = study_water(preset, log_price, as_of and as_of.date())
    _report(finding, page, output, context.settings.simulated)


@study.command()
@click.option(
    "--holdout-from",
    type=DATE,
    metavar="DATE",
    help="Start of the test in time. Default: as a refresh chooses it.",
)
@as_of_option
@page_option("study-rent.html")
def rent(holdout_from: datetime | None, as_of: datetime | None, output: Path) -> None:
    """Least squares against a random forest, on a random third and on later, unseen dwellings."""
    with session(prefect=True, preload=["modeling.studies.rent.report"]) as context:
        from flows.studies import study_rent

        finding, page = study_rent(holdout_from and holdout_from.date(), as_of and as_of.date())
    _report(finding, page, output, context.settings.simulated)


def _report(finding: str, page: str, output: Path, simulated: bool) -> None:
    click.echo(f"Simulated data. {finding}" if simulated else finding)
    write_page(page, output)
