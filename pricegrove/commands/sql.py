"""`pricegrove sql`."""

import sys

import click

from db.analysts.access import open_analyst_engine
from db.analysts.query import run_as_analyst
from pricegrove.output import write_rows
from pricegrove.workspace import session


@click.command()
@click.argument("query")
@click.option(
    "--as-operator", is_flag=True, help="Use the owner's connection, which sees every login's requests."
)
def sql(query: str, as_operator: bool) -> None:
    """Run QUERY as the analyst: a table on a terminal, CSV with a header when piped.

    It may read the schema analytics and insert into analytics.requests. With - it comes from standard input.
    """
    statement = sys.stdin.read() if query == "-" else query
    with session() as context:
        timeout = context.settings.access.statement_timeout_seconds
        engine = context.engine if as_operator else open_analyst_engine(context.engine)
        with run_as_analyst(engine, statement, timeout) as answer:
            write_rows(answer.columns, answer.batches)
