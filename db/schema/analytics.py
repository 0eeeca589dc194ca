"""The analytics views and their comments, from the files in views/.

They are Jinja templates. The files at the top are made once. Those in a family's folder are made for each of
its markets after all the others, with the names that `_template_values` gives. Where a file at the top
needs something that differs by family, `by_family` takes it from each folder's expressions.jinja.
"""

import re
import tomllib
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template
from sqlalchemy import Connection

from common.confidence import grade_sql
from common.earth import METRES_PER_DEGREE
from common.errors import PricegroveError
from common.home_types import HOME_TYPE_PATTERN
from common.listing_fields import ADDED_FIELDS
from common.markets.declaration import SCRAPED_MARKET, Declaration
from common.markets.kinds import KINDS
from db.analysts.requests import TERM_COLUMNS, add_term_columns
from db.engine import execute, lock, run_script
from db.markets import AREA_WORDS, StoredMarket, stored_markets

VIEWS = Path(__file__).parents[1] / "views"
CREATED_OBJECT = re.compile(r"^(?:create or replace|-- creates) (view|function) (\w+\.\w+)", re.MULTILINE)
# The columns of core.listings, as `l`, that its views end with.
FIELD_VALUES: dict[str, Any] = {"added_fields": ", ".join(f"l.{field.column}" for field in ADDED_FIELDS)}
# A market has this as its `described_as` once it has lost its views. `core.market_units` then omits it.
WITHOUT_VIEWS = "without views"

Comments = dict[str, dict[str, str]]  # by view, then by column; the key `_` describes the view itself


def create_views(connection: Connection) -> None:
    """Views are replaced, never dropped, so analysts' grants and their own views survive."""
    add_term_columns(connection)
    values = FIELD_VALUES | {
        "by_family": _by_family,
        "grade_sql": grade_sql,
        "price_name": _by_kind(lambda kind: f"'{kind.price_name}'"),
        "scraped_market": SCRAPED_MARKET,
    }
    paths = sorted(VIEWS.glob("*.sql"))
    scripts = [_template(path.read_text(encoding="utf-8")).render(values) for path in paths]
    _settle_clashes(connection, {name for _, name in CREATED_OBJECT.findall("\n".join(scripts))})
    for script in scripts:
        run_script(connection, script)
    comments = _read_comments(VIEWS.glob("*.toml"))
    comments["requests"] |= {name: field.description for name, field in TERM_COLUMNS.items()}
    comments["stored_requests"] = comments["requests"] | comments["stored_requests"]
    _comment(connection, comments)
    sql = "update core.markets set described_as = null where described_as <> :without"
    execute(connection, sql, without=WITHOUT_VIEWS)
    update_market_views(connection)


def update_market_views(connection: Connection) -> None:
    """Make the views of new markets, and reword the comments of those whose units have changed.

    Views look their units up when they are read, so a change of units waits for no reader.
    """
    lock(connection, "markets")
    described = dict(execute(connection, "select market, described_as from core.markets").all())
    for name, market in stored_markets(connection).items():
        units = f"{market.currency} {market.area_unit} {market.volume_unit}"
        if described[name] is None:
            run_script(connection, _script(market))
        if described[name] != units:
            _comment(connection, _market_comments(market))
            sql = "update core.markets set described_as = :units where market = :name"
            execute(connection, sql, units=units, name=name)


def market_objects(market: StoredMarket) -> dict[str, str]:
    """`view` or `function` for the qualified name of each thing that is made for the market, in order."""
    return {name: kind for kind, name in CREATED_OBJECT.findall(_script(market))}


def comparables_script(market: StoredMarket, schema: str, rows: str, batches: str) -> str:
    """The market's comparables functions, to be made in another schema and to search other tables."""
    places = {"schema": schema, "accepted": rows, "stored": rows, "batches": batches}
    source = (VIEWS / market.declared_as.family / "71_comparables.sql").read_text(encoding="utf-8")
    return _template(source).render(_template_values(market) | places)


def drop_market_views(connection: Connection, market: StoredMarket) -> None:
    for name, kind in reversed(market_objects(market).items()):
        run_script(connection, f"drop {kind} if exists {name}")


def _settle_clashes(connection: Connection, taken: set[str]) -> None:
    """An earlier version may have allowed a market whose views have names that are now taken.

    While it is declared, the upgrade is refused. After that it loses its views, and its rows stay.
    """
    sql = """select market, kind, (select document -> 'markets' -> market is not null from core.settings)
             from core.markets where described_as is distinct from :without order by length(market)"""
    for name, kind, is_declared in execute(connection, sql, without=WITHOUT_VIEWS).all():
        market = StoredMarket(name, kind)
        objects = market_objects(market)
        if not (clashes := sorted(taken & objects.keys())):
            taken |= objects.keys()
            continue
        if is_declared:
            raise PricegroveError(
                f"the market {name} needs the view {clashes[0]}, which this version uses otherwise, so "
                "nothing was upgraded. With the earlier version, import its files into a market of another "
                f"name, remove [markets.{name}] from pricegrove.toml, and run `pricegrove upgrade`"
            )
        drop_market_views(connection, market)
        sql = "update core.markets set described_as = :without where market = :name"
        execute(connection, sql, without=WITHOUT_VIEWS, name=name)


def _by_family(name: str) -> str:
    def expression(kind: type[Declaration]) -> str:
        source = (VIEWS / kind.family / "expressions.jinja").read_text(encoding="utf-8")
        return getattr(_template(source).module, name)

    return _by_kind(expression)


def _by_kind(expression: Callable[[type[Declaration]], str]) -> str:
    """SQL that gives, for the market `m`, the expression of its kind."""
    cases = (f"when '{name}' then {expression(kind)}" for name, kind in KINDS.items())
    return f"case m.kind {' '.join(cases)} end"


def _template_values(market: StoredMarket) -> dict[str, Any]:
    unit_of = f"(select {{}} from core.market_units where market = '{market.name}')".format
    one_area_unit, area_units = AREA_WORDS[market.area_unit]
    return FIELD_VALUES | {
        "name": market.name,
        "kind": market.kind,
        "rows_view": market.rows_view,
        "price": market.declared_as.price_name,
        # Where the comparables functions are, and what they search
        "schema": "analytics",
        "accepted": f"core.accepted_{market.declared_as.observations}",
        "stored": f"core.{market.declared_as.observations}",
        "batches": "core.batches",
        # SQL expressions
        "metres_per_degree": METRES_PER_DEGREE,
        "home_type_pattern": HOME_TYPE_PATTERN,
        "currency": unit_of("currency"),
        "area_unit": unit_of("area_unit"),
        "sqft_per_area_unit": unit_of("sqft_per_area_unit"),
        # Words, for the comments in .toml files
        "price_words": market.declared_as.price_words,
        "in_currency": f" in {market.currency}" if market.currency else "",
        "one_area_unit": one_area_unit,
        "area_units": area_units,
        "volume_unit": market.volume_unit or "unit",
    }


@cache
def _template(source: str) -> Template:
    return Template(source, undefined=StrictUndefined)


def _script(market: StoredMarket) -> str:
    values, paths = _template_values(market), sorted((VIEWS / market.declared_as.family).glob("*.sql"))
    return "\n".join(_template(path.read_text(encoding="utf-8")).render(values) for path in paths)


def _market_comments(market: StoredMarket) -> Comments:
    values = _template_values(market)

    def filled(text: str) -> str:
        return _template(text).render(values) if "{" in text else text

    paths = [VIEWS / "columns.toml", *sorted((VIEWS / market.declared_as.family).glob("*.toml"))]
    return {
        filled(view): {filled(column): filled(text) for column, text in columns.items()}
        for view, columns in _read_comments(paths).items()
    }


def _read_comments(paths: Iterable[Path]) -> Comments:
    comments = {"common_columns": {field.column: field.description for field in ADDED_FIELDS}}
    for path in paths:
        tables = tomllib.loads(path.read_text(encoding="utf-8"))
        shared = tables.pop("this_file", {})
        for view, columns in tables.items():
            comments.setdefault(view, {}).update(columns if view == "common_columns" else shared | columns)
    return comments


def _comment(connection: Connection, comments: Comments) -> None:
    quote = connection.dialect.identifier_preparer.quote_identifier
    relations = execute(
        connection,
        """select relname, case relkind when 'v' then 'view' else 'table' end, array_agg(attname::text)
           from pg_class c join pg_attribute on attrelid = c.oid and attnum > 0 and not attisdropped
           where relnamespace = 'analytics'::regnamespace and relkind in ('v', 'r') and relname = any (:names)
           group by 1, 2""",
        names=list(comments),
    )
    for name, kind, columns in relations.all():
        known = comments["common_columns"] | comments[name]
        targets = {f"{kind} analytics.{name}": known["_"]}
        targets |= {f"column analytics.{name}.{quote(c)}": known[c] for c in columns if c in known}
        script = "; ".join(f"comment on {target} is :c{i}" for i, target in enumerate(targets))
        execute(connection, script, **{f"c{i}": comment for i, comment in enumerate(targets.values())})
