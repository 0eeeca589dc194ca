"""`pricegrove snapshot`."""

import getpass

import click

from db.analysts.access import grant_analysts
from db.journal.events import record_action
from db.markets import stored_markets
from pricegrove.workspace import session


@click.command()
@click.argument("name")
@click.option("--note", help="What the snapshot is for.")
@click.option("--drop", is_flag=True, help="Delete the snapshot instead, for good.")
def snapshot(name: str, note: str | None, drop: bool) -> None:
    """Freeze today's listings, trades, predictions, indices and models under NAME."""
    from modeling.products.snapshots import drop_snapshot, schema_of, take_snapshot

    schema, who = schema_of(name), getpass.getuser()
    with session() as context:
        if drop:
            with context.engine.begin() as connection:
                drop_snapshot(connection, name)
                record_action(connection, "drop snapshot", name, who, note or "")
            click.echo(f"Dropped snapshot {name}.")
            return
        markets = [context.market(market) for market in context.settings.declarations]
        rows = take_snapshot(context.engine, name, markets, who, note)
        with context.engine.begin() as connection:
            grant_analysts(connection, context.settings.access)
            held = [market for market in stored_markets(connection).values() if rows[market.rows_view]]
    counts = [f"{rows[m.rows_view]:,} {m.declared_as.observations} of {m.name}" for m in held]
    example = next((f"{market.name}_predictions" for market in held), "champions")
    click.echo(
        f"Snapshot {name} holds {', '.join(counts) or 'no rows'}.\nQuery it as {schema}.{example} and so on."
    )
