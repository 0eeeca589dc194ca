"""What an operator says about a file, on the command line or for a folder of the inbox."""

from typing import Literal

from pydantic import Field

from common.settings import Section

DEFAULT_SOURCE = "files"

DateOrder = Literal["day-first", "month-first"]
DecimalMark = Literal[".", ","]


class ReadOptions(Section):
    """Settles what the file itself leaves in doubt."""

    columns: dict[str, str] = Field(default_factory=dict)  # --map
    constants: dict[str, str] = Field(default_factory=dict)  # --set
    attributes: list[str] = Field(default_factory=list)  # --attribute
    ignore: list[str] = Field(default_factory=list)  # --ignore
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None


class InboxFolder(ReadOptions):
    source: str | None = None  # With none, each file's headers choose one.
