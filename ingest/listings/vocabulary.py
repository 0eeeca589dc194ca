"""What a market's earlier files have settled: its units, its attributes and the spelling of their values."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import pandas as pd
from slugify import slugify
from sqlalchemy import Connection

from common.attribute_table import attribute_table
from common.attributes import AttributeType
from common.markets.dwellings import Dwellings
from common.read_options import ReadOptions
from db.engine import execute
from ingest.files.cells import keyword, map_distinct
from ingest.files.layout import Layout

MAX_SPELLINGS = 5_000
LIKE_HEADERS_SHARE = 2 / 3


@dataclass(frozen=True)
class KeptAttribute:
    header: str
    type: AttributeType
    levels: list[str]
    by_default: bool = False  # Nobody asked for it, and it is not one of the usual attributes.


@dataclass(frozen=True)
class ListingVocabulary:
    currency: str | None
    area_unit: str | None
    has_listings: bool
    cities: list[str]
    attributes: dict[str, KeptAttribute]
    ignored: frozenset[str] = frozenset()  # These are the keywords of headers that give no attribute.


def stored_vocabulary(connection: Connection, declaration: Dwellings) -> ListingVocabulary:
    """Units that files settled lapse with the last listing, so retracting a wrong first file frees them."""
    name = declaration.name
    sql = "select exists (select from core.listings where market = :name and not retracted)"
    has_listings = bool(execute(connection, sql, name=name).scalar())
    sql = "select currency, area_unit, cities from core.markets where market = :name"
    currency, area_unit, cities = execute(connection, sql, name=name).first() or (None, None, [])
    if not has_listings:
        currency = area_unit = None
    sql = """select name, header, type, levels, by_default from core.market_attributes
             where market = :name order by name"""
    attributes = {row.name: KeptAttribute(*row[1:]) for row in execute(connection, sql, name=name)}
    currency = (declaration.currency or "").upper() or currency
    sql = "select header from core.ignored_columns where market = :name"
    ignored = frozenset(map(keyword, execute(connection, sql, name=name).scalars()))
    area_unit = declaration.area_unit or area_unit
    return ListingVocabulary(currency, area_unit, has_listings, cities, attributes, ignored)


def remember(connection: Connection, declaration: Dwellings, rows: pd.DataFrame, layout: Layout) -> None:
    """Add what these valid rows bring to the market's vocabulary."""
    known = stored_vocabulary(connection, declaration)
    execute(
        connection,
        """insert into core.markets as m (market, kind, currency, area_unit, cities)
           values (:name, :kind, :currency, :area_unit, :cities)
           on conflict (market) do update
           set (currency, area_unit, cities) = (excluded.currency, excluded.area_unit, excluded.cities)""",
        name=declaration.name,
        kind=declaration.kind,
        currency=known.currency or layout.implied.get("new_currency"),
        area_unit=known.area_unit or layout.implied.get("usual_area_unit"),
        cities=_with_new(known.cities, rows["city"].dropna().unique()),
    )
    _remember_ignored(connection, declaration.name, layout)
    if not layout.attribute_columns:
        return
    stated = attribute_table(rows["attributes"].drop_duplicates())
    for name in stated:
        column = layout.attribute_columns[name]
        levels = stated[name].explode().dropna().unique() if column.type in ("category", "list") else []
        execute(
            connection,
            """insert into core.market_attributes as a (market, name, header, type, levels, by_default)
               values (:market, :name, :header, :type, :levels, :by_default)
               on conflict (market, name) do update
               set levels = excluded.levels, by_default = a.by_default and excluded.by_default""",
            market=declaration.name,
            name=name,
            header=column.header or name,
            type=column.type,
            by_default=column.by_default,
            levels=_with_new(known.attributes[name].levels if name in known.attributes else [], levels),
        )


def still_ignored(connection: Connection, market: str, headers: list[str], options: ReadOptions) -> list[str]:
    """List the headers that the last such file ignored, unless these options ignore or ask for them.

    Whether `area` is the floor area depends on who made the file, so only a file with like headers counts.
    """
    sql = """select headers, layout -> 'ignore' from core.batches
             where market = :market and status = 'loaded' and headers is not null
               and exists (select from core.ignored_columns where market = :market)
             group by 1, 2 order by max(batch_id) desc"""
    present = {keyword(header): header for header in headers}
    named = (*options.ignore, *options.columns.values(), *options.attributes)
    settled = {
        keyword(word) for given in named for word in (given, given.rpartition(":")[0], *given.split("+"))
    }
    for earlier, ignored in execute(connection, sql, market=market):
        shared = len(present.keys() & set(map(keyword, earlier)))
        if shared >= LIKE_HEADERS_SHARE * max(len(present), len(earlier)):
            return [present[word] for word in map(keyword, ignored or []) if word in present.keys() - settled]
    return []


def _remember_ignored(connection: Connection, market: str, layout: Layout) -> None:
    """A header stays ignored, and an attribute forgotten, until an option asks for it again."""
    asked = {keyword(column.header) for column in layout.attribute_columns.values() if column.header}
    sql = "select header from core.ignored_columns where market = :market"
    headers = {*execute(connection, sql, market=market).scalars(), *layout.ignore}
    if not headers:
        return
    execute(
        connection,
        """insert into core.ignored_columns (market, header)
           select :market, unnest(cast(:ignored as text[])) on conflict do nothing;
           delete from core.ignored_columns
           where market = :market and (header = any (:asked) or forgotten_attribute = any (:names))""",
        market=market,
        ignored=layout.ignore,
        asked=[header for header in headers if keyword(header) in asked],
        names=list(layout.attribute_columns),
    )


def is_code(currency: str) -> bool:
    return bool(re.fullmatch("[A-Z]{3}", currency))


@lru_cache(maxsize=4 * MAX_SPELLINGS)
def folded(text: str) -> str:
    """Equal for spellings that differ only in case, accents, spacing or punctuation."""
    # The punctuation in 1.5, 1-5 and 3+ tells values apart.
    parts = re.split(r"((?<=\d)[.\-/](?=\d)|[+<>])", text)
    is_latin = max(text, default="") < "\u0250"
    parts[::2] = [slugify(part, separator="") if is_latin else keyword(part) for part in parts[::2]]
    return "".join(parts) or text


def respelt(cells: pd.Series, known: Iterable[str]) -> pd.Series:
    """Each cell as it is already known, or else in its commonest spelling here."""
    spellings: dict[str, str] = {}
    for spelling in (*known, *cells.value_counts().index):
        spellings.setdefault(folded(spelling), spelling)
    return map_distinct(cells, lambda cell: spellings[folded(cell)]).astype("str")


def _with_new(known: list[str], seen: Iterable[str]) -> list[str]:
    return list(dict.fromkeys([*known, *seen]))[:MAX_SPELLINGS]
