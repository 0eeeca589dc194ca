"""Which columns of a file become attributes, and why the others do not."""

import re
from collections.abc import Mapping, Sequence
from typing import get_args

import pandas as pd

from common.attributes import NESTED, AttributeType, tidy
from common.errors import PricegroveError
from common.fields import Field
from common.listing_fields import STORED_FIELDS
from common.privacy import DATE, private_header, private_values
from common.read_options import ReadOptions
from common.remedies import Option
from common.shown_cells import shown_cell
from ingest.files.cells import keyword
from ingest.files.headers import named_header, usual_header
from ingest.files.layout import AttributeColumn, Layout, quoted
from ingest.listings.attribute_values import (
    SEPARATOR,
    USUAL,
    attribute_cells,
    read_values,
    type_of,
)
from ingest.listings.leakage import bands_give_away, names_the_price, number_gives_away
from ingest.listings.vocabulary import KeptAttribute

GIVES_AWAY = "left out, as it gives the price away"
FIELD_NAMES = {name for field in STORED_FIELDS for name in (field.name, field.column)}
MAX_ATTRIBUTES = 100
MAX_NAME = 40
ZERO = r"0([.,]0*)?"  # as many files write for a year or a size that they do not know
UNUSED_COLUMNS_JUDGED = 60
SHARE_READ_WITHOUT_REMARK = 0.98
ATTRIBUTE_OPTION = Option("attribute", "HEADER")


def known_attributes(kept: Mapping[str, KeptAttribute], usual: bool = True) -> list[Field]:
    """The market's attributes, then the other usual ones, each with the headers under which it is found."""
    spellings = {name: USUAL[name].spellings if name in USUAL else "" for name in kept}
    spellings = {name: f"{keyword(kept[name].header)}, {others}" for name, others in spellings.items()}
    if usual:
        spellings |= {name: attribute.spellings for name, attribute in USUAL.items() if name not in kept}
    return [Field(name, "text", others) for name, others in spellings.items()]


def attribute_named(given: str, known: Sequence[Field]) -> str | None:
    """The attribute that an option or a request means by this name or header."""
    word = keyword(given.removeprefix(NESTED))
    by_name = (field for field in known if keyword(field.name) == word)
    by_header = (field for field in known if word in map(keyword, field.headers))
    return next((field.name for field in (*by_name, *by_header)), None)


def find_attributes(
    sample: pd.DataFrame, layout: Layout, options: ReadOptions, kept: Mapping[str, KeptAttribute], usual: bool
) -> dict[str, AttributeColumn]:
    """Those that `options` name, then those with known headers. Its --map and --set are of attributes."""
    known, headers = known_attributes(kept, usual), list(sample.columns)

    def column(
        name: str, header: str | None, constant: str | None = None, wanted: str = ""
    ) -> AttributeColumn:
        if name in kept and wanted not in ("", kept[name].type):
            raise PricegroveError(
                f"the attribute {name} is a {kept[name].type} in this market, not a {wanted}"
            )
        found = AttributeColumn(type="category", header=header, constant=constant)
        cells = attribute_cells(sample, name, found).dropna()
        kind = kept[name].type if name in kept else wanted or _first_type(name, cells, layout, header is None)
        return found.model_copy(update={"type": kind})

    found = {name: column(name, None, value) for name, value in options.constants.items()}
    for name, header in options.columns.items():
        found[name] = column(name, named_header(header, headers, Option("map", f"{name}={header}")))
    nested = [
        header for header in headers if header.startswith(NESTED) and header not in layout.columns.values()
    ]
    for given in (*options.attributes, *nested):
        header, wanted = _header_and_type(given, headers)
        name = attribute_named(header, known) or ""
        if not name and not usual:
            continue
        if not name or (name in found and found[name].header != header and usual):
            name = _name_of(header)
        found.setdefault(name, column(name, header, wanted=wanted))

    taken = {c.header for c in found.values()} | {
        h for h in headers if keyword(h) in map(keyword, options.ignore)
    }
    for field in known:
        # A header that was once chosen may be a field's as well, as a neighbourhood is.
        is_chosen = field.name not in USUAL
        free = [h for h in headers if h not in taken and (is_chosen or h not in layout.columns.values())]
        if field.name not in found and (header_found := usual_header(field, free)):
            found[field.name] = column(field.name, header_found)
            taken.add(header_found)
    if len(found.keys() | kept.keys()) > MAX_ATTRIBUTES:
        raise PricegroveError(f"a market keeps at most {MAX_ATTRIBUTES} attributes")
    return found


def judge_columns(
    sample: pd.DataFrame, rows: pd.DataFrame, layout: Layout, found: Mapping[str, AttributeColumn]
) -> tuple[dict[str, AttributeColumn], list[str]]:
    """The attributes that are fit to keep, and notes on them and on the columns that are not used.

    `rows` are the sample's parsed fields.
    """
    fit, notes = {}, []
    left_out: dict[str, list[str]] = {}
    for name, column in found.items():
        cells = attribute_cells(sample, name, column).dropna()
        values = read_values(cells, name, column.type, layout, [])
        if column.constant is not None and values.isna().all():
            raise PricegroveError(
                Option("set", f"{name}={column.constant}"), f" is not a value that {name} can have"
            )
        unread = cells[values.isna() & ~cells.str.fullmatch(ZERO)]
        reason = _objection(name, column, cells, rows, layout)
        if not reason and name in FIELD_NAMES:
            reason = "left out of the attributes, as a field has that name"
        if not reason and len(unread) > len(cells) / 2:
            reason = f"left out, as its values cannot be read as {name} ({_in_words(column.type)})"
        if reason:
            left_out.setdefault(reason, []).append(column.header or name)
            continue
        fit[name] = column
        if len(unread) > len(cells) * (1 - SHARE_READ_WITHOUT_REMARK):
            first = shown_cell(unread.iloc[0])[:20]
            example = f", such as {first!r}," if column.type in ("number", "yes_no") else ""
            share = len(unread) / len(cells)
            notes.append(f"{share:.0%} of the values of {name}{example} are not usable, and count as missing")

    unused = layout.model_copy(update={"attribute_columns": dict(found)}).unused(list(sample.columns))
    for position, header in enumerate(unused):
        cells = attribute_cells(sample, "", AttributeColumn(type="category", header=header)).dropna()
        reason = None
        if position < UNUSED_COLUMNS_JUDGED and len(cells):
            column = AttributeColumn(type=type_of(cells, layout), header=header)
            reason = _objection("", column, cells, rows, layout)
        is_worth_saying = reason and (reason == GIVES_AWAY or private_header(tidy(header)))
        heading = reason if reason and is_worth_saying else f"not used ({ATTRIBUTE_OPTION} keeps one)"
        left_out.setdefault(heading, []).append(header)
    kept = [f"attributes: {describe_attributes(fit)}"] if fit else []
    return fit, kept + notes + [f"{reason}: {quoted(headers)}" for reason, headers in left_out.items()]


def describe_attributes(columns: Mapping[str, AttributeColumn]) -> str:
    def source(name: str, column: AttributeColumn) -> str:
        if column.header is None:
            return f" = {column.constant!r}"
        return "" if column.header == name else f" from {column.header!r}"

    return ", ".join(f"{name}{source(name, c)} ({_in_words(c.type)})" for name, c in columns.items())


def _first_type(name: str, cells: pd.Series, layout: Layout, is_constant: bool) -> AttributeType:
    """A usual attribute has its usual type if the values allow: a floor may also be `low` or `high`."""
    if name in USUAL:
        stated = cells[~cells.str.fullmatch(ZERO)]
        is_read = read_values(stated, name, USUAL[name].type, layout, []).notna()
        if is_constant or is_read.sum() >= len(stated) / 2:
            return USUAL[name].type
    return type_of(cells, layout)


def _objection(
    name: str, column: AttributeColumn, cells: pd.Series, rows: pd.DataFrame, layout: Layout
) -> str | None:
    header = (column.header or name).removeprefix(NESTED)
    words = tidy(header)
    is_usual = name in USUAL and attribute_named(words, known_attributes({})) == name
    private = None if is_usual else private_header(words)
    if (
        not private
        and not is_usual
        and _gives_away(header, column.type, cells, rows.loc[cells.index], layout)
    ):
        return GIVES_AWAY
    if not private and column.type in ("category", "list") and len(cells):
        if cells.str.fullmatch(DATE).mean() > 0.5:
            return "left out, as dates are not attributes"
        if column.type == "list":
            cells = cells.str.split(SEPARATOR, regex=True).explode().astype("str").str.strip()
        private = private_values(cells, name in USUAL and USUAL[name].closed)
    return private and f"never kept, as it holds {private}"


def _gives_away(
    header: str, kind: AttributeType, cells: pd.Series, rows: pd.DataFrame, layout: Layout
) -> bool:
    """Text counts by the first number in it, as `$1,200/mo` does."""
    is_number = kind == "number"
    numbers = layout.numbers(cells if is_number else cells.str.extract(r"(\d[\d.,]*\d|\d)")[0].astype("str"))
    if is_number and names_the_price(header) and not numbers.isin([0, 1]).all():
        return True
    return number_gives_away(numbers, rows) or (kind == "category" and bands_give_away(cells, rows["price"]))


def _header_and_type(given: str, headers: Sequence[str]) -> tuple[str, str]:
    """`--attribute district:category` settles a type that the values do not show."""
    header, _, wanted = given.rpartition(":")
    if given in headers or wanted not in get_args(AttributeType):
        header, wanted = given, ""
    return named_header(header, headers, Option("attribute", given)), wanted


def _name_of(header: str) -> str:
    name = re.sub(r"\W+", "_", tidy(header.removeprefix(NESTED))).strip("_")[:MAX_NAME]
    if not name:
        raise PricegroveError(f"the header {header!r} cannot name an attribute; give the column a name")
    return name


def _in_words(kind: AttributeType) -> str:
    return kind.replace("_", "/")
