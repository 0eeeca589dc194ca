"""`pricegrove refresh`."""

from datetime import datetime
from typing import Any

import click

from common.errors import PricegroveError
from pricegrove.commands.options import DATE, MARKET, recorded
from pricegrove.workspace import session


@click.command()
@click.argument("market", type=MARKET, required=False)
@click.option("--as-of", type=DATE, metavar="DATE", help="Use only what was known on this day.")
@click.option("--holdout-from", type=DATE, metavar="DATE", help="First day of the hold-out.")
@click.option("--retrain", is_flag=True, help="Hold a contest even if none is due.")
@click.option(
    "--accept-move", is_flag=True, help="Accept every held group, and any among the new rows, as true."
)
@click.option(
    "--replace-champion", is_flag=True, help="Discard the champion and start again from the baseline."
)
@recorded
def refresh(
    market: str | None, as_of: datetime | None, holdout_from: datetime | None, **options: Any
) -> None:
    """Price new rows, hold a contest if one is due, and publish. Without MARKET, every market."""
    if market is None and (options["accept_move"] or options["replace_champion"]):
        raise click.UsageError("name the market that the override is for")
    days = as_of and as_of.date(), holdout_from and holdout_from.date()
    failures, decisions = [], set()
    with session(prefect=True, preload=["modeling.lifecycle.refresh"]) as context:
        from flows.refresh import refresh_market

        for name in [market] if market else context.settings.declarations:
            try:
                report = refresh_market(name, *days, **options, skip_if_empty=market is None)
            except PricegroveError as error:  # one market's trouble does not stop the others
                failures.append(str(error))
            else:
                decisions.add(report.decision)
                click.echo(report.summary(context.settings.simulated))
    if failures or decisions == {"empty"}:
        raise PricegroveError(
            " ".join(failures) or "there is nothing to refresh: import listings or trades first"
        )
