"""Settings of file imports and of the inbox."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from db.section import Section

DEFAULT_SOURCE = "files"

DateOrder = Literal["day-first", "month-first"]
DecimalMark = Literal[".", ","]


def _ordered(limits: tuple[float, float]) -> tuple[float, float]:
    if not 0 <= limits[0] < limits[1]:
        raise ValueError("must be [lowest, highest], neither below zero")
    return limits


Range = Annotated[tuple[float, float], AfterValidator(_ordered)]


class FileLimits(Section):
    max_file_mb: int = Field(default=2_000, ge=1)
    max_unpacked_mb: int = Field(default=4_000, ge=1)
    max_workbook_mb: int = Field(default=500, ge=1)  # unpacked; a workbook is read whole
    max_workbook_cells: int = Field(default=25_000_000, ge=1)
    max_columns: int = Field(default=2_000, ge=1)
    max_rows: int = Field(default=10_000_000, ge=1)


class ImportSettings(FileLimits):
    """The ranges are fixed because percentiles of the data would look at the hold-out."""

    rent: Range = (150, 30_000)
    sqft: Range = (120, 10_000)
    rent_per_sqft: Range = (0.1, 20)
    bedrooms: Range = (0, 12)
    bathrooms: Range = (0, 12)


class ReadOptions(Section):
    """What an operator says about a file, where the file itself leaves room for doubt."""

    columns: dict[str, str] = Field(default_factory=dict)  # --map
    constants: dict[str, str] = Field(default_factory=dict)  # --set
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None


class InboxFolder(ReadOptions):
    source: str = DEFAULT_SOURCE


class InboxSettings(Section):
    folder: Path = Path("inbox")
    settle_seconds: int = Field(default=60, ge=0)
    listings: InboxFolder = Field(default_factory=InboxFolder)
    trades: InboxFolder = Field(default_factory=InboxFolder)
