"""`pricegrove retract`, `release` and `replay`."""

from collections.abc import Callable
from typing import Literal

import click

from pricegrove.commands.options import recorded
from pricegrove.workspace import session

KEY = click.IntRange(1, 2**63 - 1)


def _choosing_rows(command: Callable[..., None]) -> Callable[..., None]:
    rows = click.option("--row", "rows", type=KEY, multiple=True, help="Only this source_row of the batch.")
    reason = click.option("--reason", metavar="TEXT", help="Only rows whose reason contains this.")
    return click.argument("batch_id", type=KEY)(rows(reason(recorded(command))))


@click.command()
@click.argument("what", type=click.Choice(["batch", "listing", "trade"], case_sensitive=False))
@click.argument("ids", type=KEY, nargs=-1, required=True)
@recorded
def retract(what: Literal["batch", "listing", "trade"], ids: tuple[int, ...], who: str, why: str) -> None:
    """Withdraw batches or rows for good, and refresh the prices that rested on them.

    IDS are the batch_id, listing_id or trade_id of the analytics views.
    """
    with session(prefect=True):
        from flows import corrections

        click.echo(corrections.retract(what, list(ids), who, why))


@click.command()
@_choosing_rows
def release(batch_id: int, rows: tuple[int, ...], reason: str | None, who: str, why: str) -> None:
    """Load a batch's quarantined rows though they look implausible, or accept a held batch of indicators.

    Rows that lack a value which the model needs stay in quarantine.
    """
    with session(prefect=True):
        from flows import corrections

        click.echo(corrections.release(batch_id, who, why, list(rows), reason))


@click.command()
@_choosing_rows
def replay(batch_id: int, rows: tuple[int, ...], reason: str | None, who: str, why: str) -> None:
    """Validate a batch's quarantined rows again under today's settings, and load those that pass."""
    with session(prefect=True):
        from flows import corrections

        click.echo(corrections.replay(batch_id, who, why, list(rows), reason))
