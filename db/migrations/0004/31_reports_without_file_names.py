"""Take the names of the operator's files out of the reports that are kept."""

import re

from sqlalchemy import Connection

from db.engine import execute

# The pages were written with all their text escaped, so a "<" always starts a tag.
SOURCES = re.compile(r"<h2>Sources</h2>.*?(?=<h2>)", re.DOTALL)
SECOND_CELL = re.compile(r"(<tr><t[hd][^>]*>[^<]*</t[hd]>)<t[hd][^>]*>[^<]*</t[hd]>")
# An imported level of area is named after its file by default.
LEVEL_HEADING = re.compile(
    r"(<h2>By area</h2>\s*<div class=\"table\"><table>\s*<caption>All sizes[^<]*</caption>\s*<thead><tr><th>)"
    r"(?!(?:County|City|Place)<)[^<]*"
)


def upgrade(connection: Connection) -> None:
    for market, html in execute(connection, "select market, html from core.reports").all():
        html = SOURCES.sub(lambda section: SECOND_CELL.sub(r"\1", section[0]), html)
        sql = "update core.reports set html = :html where market = :market"
        execute(connection, sql, html=LEVEL_HEADING.sub(r"\1Area", html), market=market)
