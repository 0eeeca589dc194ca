"""`pricegrove rollback`, `pin` and `resume`."""

import click

from pricegrove.commands.options import MARKET, recorded
from pricegrove.workspace import session


@click.command()
@click.argument("market", type=MARKET)
@click.option("--leaving", type=int, metavar="MODEL_ID", help="Do nothing unless this model is the champion.")
@recorded
def rollback(market: str, leaving: int | None, who: str, why: str) -> None:
    """Restore the previous champion and price all rows with it. Promotion is suspended until `resume`."""
    with session(prefect=True):
        from flows.champions import rollback_champion

        click.echo(rollback_champion(market, who, why, leaving))


@click.command()
@click.argument("market", type=MARKET)
@click.argument("model_id", type=int, required=False)
@recorded
def pin(market: str, model_id: int | None, who: str, why: str) -> None:
    """Keep the present champion, or the former champion MODEL_ID, until `resume`."""
    with session(prefect=True):
        from flows.champions import pin_champion

        click.echo(pin_champion(market, who, why, model_id))


@click.command()
@click.argument("market", type=MARKET)
@recorded
def resume(market: str, who: str, why: str) -> None:
    """Let challengers replace the champion again."""
    with session(prefect=True):
        from flows.champions import resume_promotion

        click.echo(resume_promotion(market, who, why))
