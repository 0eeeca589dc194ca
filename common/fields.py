"""A field of a table that people bring: what it holds, how it is headed, and what it is for."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal

Role = Literal[
    "outcome",  # what was observed: the price and its dates
    "source",  # names the record, not the thing that is priced
    "term",  # describes the thing that is priced, so a request for a price may state it
    "notation",  # helps to read other fields, and is not stored
]
SQL_TYPES = {"text": "text", "number": "double precision", "date": "date"}


@dataclass(frozen=True)
class Field:
    name: str
    kind: Literal["text", "number", "date"] = "text"
    spellings: str = ""  # other usual headers, likeliest first, separated by commas
    required: bool = False
    unless: str = ""  # fields, separated by commas, any of which makes up for this required one
    _: KW_ONLY
    role: Role = "term"
    description: str = ""
    stored_as: str = ""  # its column, if that has another name; --map and --set take either
    since: int = 1  # the database revision that added its column
    # The units that may follow its numbers, each with the factor that gives the stored unit.
    units: Mapping[str, float] = field(default_factory=dict, hash=False)
    limits: tuple[float, float] | None = None  # of plausible values
    instead_of: tuple[str, ...] = ()  # fields that it gives in another form; only one form is read
    pattern: str = ""  # a regular expression found in its cells; by default what its kind needs
    never: str = ""  # a regular expression found in headers that only look like its own

    @property
    def column(self) -> str:
        return self.stored_as or self.name

    @property
    def sql_type(self) -> str:
        return SQL_TYPES[self.kind]

    @property
    def headers(self) -> list[str]:
        """Likeliest first. The name leads, unless the spellings give it a later place."""
        spellings = _split(self.spellings)
        return spellings if self.name in spellings else [self.name, *spellings]

    @property
    def stand_ins(self) -> list[str]:
        return _split(self.unless)


def _split(names: str) -> list[str]:
    return [name.strip() for name in names.split(",") if name.strip()]
