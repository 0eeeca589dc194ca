"""Which column of a file holds which field."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from common.errors import PricegroveError
from common.read_options import ReadOptions
from ingest.files.cells import keyword


@dataclass(frozen=True)
class Field:
    name: str
    kind: Literal["text", "number", "date"] = "text"
    spellings: str = ""  # other usual headers, likeliest first, separated by commas
    required: bool = False
    unless: str = ""  # a field that can stand in for this required one

    def keywords(self) -> list[str]:
        return [keyword(spelling) for spelling in (self.name, *self.spellings.split(",")) if spelling.strip()]


def header_keywords(header: str) -> tuple[str, str]:
    """The header's keyword, and the same without a remark in brackets, as in `Rent ($)`."""
    return keyword(header), keyword(re.sub(r"[(\[\uff08].*", "", header))


def count_known(row: Sequence[str], fields: Sequence[Field], options: ReadOptions) -> int:
    """How much a row looks like the header."""
    known = {word for field in fields for word in field.keywords()}
    known |= set(map(keyword, options.columns.values()))
    return len({cell for cell in row if known.intersection(header_keywords(cell))})


def names_required(row: Sequence[str], fields: Sequence[Field], options: ReadOptions) -> bool:
    """Whether the row would do as the header."""
    try:
        return bool(match_headers(name_columns(row), fields, options)) and any(f.required for f in fields)
    except PricegroveError:
        return False


def name_columns(row: Sequence[str]) -> list[str]:
    """A distinct name for each column."""
    names: dict[str, None] = {}
    for position, cell in enumerate(row, 1):
        name = cell.replace("\0", "").strip() or f"column {position}"
        while name in names:
            name = f"{name} (column {position})"
        names[name] = None
    return list(names)


def match_headers(headers: Sequence[str], fields: Sequence[Field], options: ReadOptions) -> dict[str, str]:
    """The header of each field that the file has."""
    names = [field.name for field in fields]
    for name in (*options.columns, *options.constants):
        if name not in names:
            raise PricegroveError(f"there is no field {name!r}; the fields are {', '.join(names)}")
    columns = {name: _named(header, name, headers) for name, header in options.columns.items()}
    for field in fields:
        if field.name not in columns and field.name not in options.constants:
            free = [header for header in headers if header not in columns.values()]
            if header := _usual(field, free):
                columns[field.name] = header
    _require(fields, {**columns, **options.constants}, headers)
    return columns


def _named(wanted: str, name: str, headers: Sequence[str]) -> str:
    found = [wanted] if wanted in headers else [h for h in headers if keyword(h) == keyword(wanted)]
    if len(found) != 1:
        raise PricegroveError(f"--map {name}={wanted} names no one column; {_listing(headers)}")
    return found[0]


def _usual(field: Field, headers: Sequence[str]) -> str | None:
    keywords = {header: header_keywords(header) for header in headers}
    for word in field.keywords():
        found = [header for header in headers if word in keywords[header]]
        if len(found) > 1:
            raise PricegroveError(
                f"{field.name} could be {found[0]!r} or {found[1]!r}; choose with --map {field.name}=HEADER"
            )
        if found:
            return found[0]
    return None


def _require(fields: Sequence[Field], given: Mapping[str, str], headers: Sequence[str]) -> None:
    missing = [f.name for f in fields if f.required and f.name not in given and f.unless not in given]
    if missing:
        raise PricegroveError(
            f"no column for {', '.join(missing)}; name it with --map {missing[0]}=HEADER, or give every row "
            f"one value with --set {missing[0]}=VALUE; {_listing(headers)}"
        )


def _listing(headers: Sequence[str]) -> str:
    shown = ", ".join(repr(header[:40]) for header in headers[:40])
    return f"the file has {shown}{', ...' if len(headers) > 40 else ''}"
