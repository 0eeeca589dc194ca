"""`pricegrove import areas`."""

from pathlib import Path

import click


@click.command()
@click.argument("file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--name", "name_property", metavar="PROPERTY", help="The property that names each area.")
@click.option("--counties", is_flag=True, help="Drop the boundaries, and summarise by county again.")
def areas(file: Path | None, name_property: str | None, counties: bool) -> None:
    """Make the polygons of a GeoJSON FILE the areas of the rent summary."""
    if counties == (file is not None):
        raise click.UsageError("Give either FILE or --counties.")
    from db.engine import execute
    from features.areas import OUTSIDE
    from ingest.areas import clear_areas, import_areas
    from modeling.summaries.update import update_summaries
    from pricegrove.workspace import session

    with session() as context:
        if file is None:
            clear_areas(context.engine)
        else:
            click.echo(import_areas(context.engine, file, name_property).summary())
        with context.engine.begin() as connection:
            update_summaries(connection, context.market("rent"))
            inside, total = execute(
                connection,
                """select coalesce(sum(listings) filter (where area <> :outside), 0),
                          coalesce(sum(listings), 0)
                   from analytics.rent_summary""",
                outside=OUTSIDE,
            ).one()
    click.echo(
        "The summary is by county." if counties else f"{inside:,} of {total:,} listings lie in these areas."
    )
