"""The analytics views and their comments, from the files in views/."""

import tomllib
from pathlib import Path

from sqlalchemy import Connection

from db.engine import execute, run_script

VIEWS = Path(__file__).with_name("views")


def create_views(connection: Connection) -> None:
    """Views are replaced, never dropped, so analysts' grants and their own views survive."""
    for script in sorted(VIEWS.glob("*.sql")):
        run_script(connection, script.read_text(encoding="utf-8"))
    _comment(connection)


def _comment(connection: Connection) -> None:
    comments: dict[str, dict[str, str]] = {}
    for path in VIEWS.glob("*.toml"):
        comments |= tomllib.loads(path.read_text(encoding="utf-8"))
    quote = connection.dialect.identifier_preparer.quote_identifier
    relations = execute(
        connection,
        """select relname, case relkind when 'v' then 'view' else 'table' end, array_agg(attname::text)
           from pg_class c join pg_attribute on attrelid = c.oid and attnum > 0 and not attisdropped
           where relnamespace = 'analytics'::regnamespace and relkind in ('v', 'r') group by 1, 2""",
    )
    for name, kind, columns in relations.all():
        if name not in comments:
            continue
        known = comments["common_columns"] | comments[name]
        targets = {f"{kind} analytics.{name}": known["_"]}
        targets |= {f"column analytics.{name}.{quote(c)}": known[c] for c in columns if c in known}
        for target, comment in targets.items():
            execute(connection, f"comment on {target} is :comment", comment=comment)
