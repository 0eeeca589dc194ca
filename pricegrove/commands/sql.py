"""`pricegrove sql`."""

import sys

import click


@click.command()
@click.argument("query")
def sql(query: str) -> None:
    """Run QUERY as the analyst: a table on a terminal, CSV with a header when piped.

    It may read the schema analytics and insert into analytics.requests. With - it comes from standard input.
    """
    from db.analyst_query import run_as_analyst
    from pricegrove.output import write_rows
    from pricegrove.settings_file import find_home, load_settings
    from pricegrove.workspace import analyst_engine

    statement = sys.stdin.read() if query == "-" else query
    timeout = load_settings(find_home()).access.statement_timeout_seconds
    with analyst_engine() as engine, run_as_analyst(engine, statement, timeout) as answer:
        write_rows(answer.columns, answer.batches)
