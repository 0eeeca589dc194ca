"""`pricegrove import areas`."""

from pathlib import Path

import click

from db.engine import exclusive, execute
from pricegrove.commands.options import FILE
from pricegrove.workspace import session

LEVELS = """
    select level, is_main, sum(listings) filter (where area not like '(%') as placed,
           sum(listings) as listings
    from core.area_levels join core.quarter_cells using (market, level)
    where market = :market and kind = '(all)' group by level, is_main order by is_main desc, level"""


@click.command()
@click.argument("file", required=False, type=FILE)
@click.option("--name", "name_property", metavar="PROPERTY", help="The property that names each area.")
@click.option("--level", help="What to call this set, replacing any of that name. Default: the file's name.")
@click.option(
    "--main", is_flag=True, help="Show this set in rent_summary and rent_index, in place of counties."
)
@click.option("--drop", metavar="LEVEL", help="Drop one set of boundaries.")
@click.option("--counties", is_flag=True, help="Drop every set, and summarise by county again.")
def areas(
    file: Path | None,
    name_property: str | None,
    level: str | None,
    main: bool,
    drop: str | None,
    counties: bool,
) -> None:
    """Add the polygons of a GeoJSON FILE as a level of area, beside counties and cities."""
    if [file is not None, drop is not None, counties].count(True) != 1:
        raise click.UsageError("Give one of FILE, --drop and --counties.")
    if file is None and (name_property or level or main):
        raise click.UsageError("--name, --level and --main go with a FILE.")
    from ingest.areas import KIND, clear_areas, import_areas, level_name
    from modeling.summaries.update import update_summaries

    with session() as context:
        if file is None:
            clear_areas(context.engine, drop)
        else:
            click.echo(import_areas(context.engine, file, name_property, level, main).summary())
        for name in [d.name for d in context.settings.declarations.values() if KIND in d.shared_inputs]:
            with exclusive(context.engine, f"refresh {name}"), context.engine.connect() as connection:
                update_summaries(context.engine, context.market(name))
                levels = execute(connection, LEVELS, market=name).all()
            for found in levels:
                view = f"{name}_summary" if found.is_main else f"{name}_summary_by_level"
                placed = f"{found.placed or 0:,} of {found.listings:,}"
                click.echo(f"{name} by {found.level}: {placed} listings lie in these areas; see {view}.")
            if file and levels and level_name(level or file.stem) not in [found.level for found in levels]:
                click.echo(f"No listing of {name} lies in the new areas.")
