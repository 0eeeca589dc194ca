"""`pricegrove retract`, `release`, `replay` and `write-off`."""

from collections.abc import Callable
from typing import Literal

import click

from pricegrove.commands.options import MARKET, recorded
from pricegrove.workspace import session

KEY = click.IntRange(1, 2**63 - 1)


def _choosing_rows(command: Callable[..., None]) -> Callable[..., None]:
    rows = click.option("--row", "rows", type=KEY, multiple=True, help="Only this source_row of the batch.")
    reason = click.option("--reason", metavar="TEXT", help="Only rows whose reason contains this.")
    return rows(reason(recorded(command)))


@click.command()
@click.argument("what", type=click.Choice(["batch", "listing", "trade", "hold"], case_sensitive=False))
@click.argument("ids", type=KEY, nargs=-1, required=True)
@recorded
def retract(
    what: Literal["batch", "listing", "trade", "hold"], ids: tuple[int, ...], who: str, why: str
) -> None:
    """Withdraw batches or rows for good, and refresh the prices that rested on them.

    IDS are the batch_id, listing_id, trade_id or hold_id of the analytics views.
    """
    with session(prefect=True):
        from flows import corrections

        click.echo(corrections.retract(what, list(ids), who, why))


@click.command()
@click.argument("batch_id", type=KEY, required=False)
@click.option("--hold", "hold_id", type=KEY, help="Accept the rows of this hold; see analytics.holds.")
@_choosing_rows
def release(
    batch_id: int | None, hold_id: int | None, rows: tuple[int, ...], reason: str | None, who: str, why: str
) -> None:
    """Accept a hold, or what is held of a batch, as true, and publish it.

    If nothing of the batch is held, its quarantined rows are loaded though they look implausible.
    Rows that lack a value which the model needs stay in quarantine.
    """
    if (batch_id is None) == (hold_id is None) or (hold_id and (rows or reason)):
        raise click.UsageError("give either a batch, or --hold alone")
    with session(prefect=True):
        from flows import corrections

        if hold_id is not None:
            click.echo(corrections.release_hold(hold_id, who, why))
        elif batch_id is not None:
            click.echo(corrections.release(batch_id, who, why, list(rows), reason))


@click.command()
@click.argument("batch_id", type=KEY)
@_choosing_rows
def replay(batch_id: int, rows: tuple[int, ...], reason: str | None, who: str, why: str) -> None:
    """Validate a batch's quarantined rows again under today's settings, and load those that pass."""
    with session(prefect=True):
        from flows import corrections

        click.echo(corrections.replay(batch_id, who, why, list(rows), reason))


@click.command()
@click.argument("market", type=MARKET)
@click.argument("source")
@click.option("--part", help="Only this area, size or band of prices, as analytics.gaps names it.")
@recorded
def write_off(market: str, source: str, part: str | None, who: str, why: str) -> None:
    """Say that the rows which are missing from SOURCE will never come, and publish without them.

    If the source delivers again and then stops, that is a new incident.
    """
    with session(prefect=True):
        from flows import corrections

        click.echo(corrections.write_off(market, source, who, why, part))
