"""Settings of file imports and of the inbox."""

from pathlib import Path

from pydantic import Field

from common.read_options import InboxFolder
from common.settings import Range, Section


class FileLimits(Section):
    max_file_mb: int = Field(default=2_000, ge=1)
    max_unpacked_mb: int = Field(default=4_000, ge=1)
    max_workbook_mb: int = Field(default=500, ge=1)  # unpacked; a workbook is read whole
    max_workbook_cells: int = Field(default=25_000_000, ge=1)
    max_in_memory_mb: int = Field(default=2_000, ge=1)  # series, zones and networks are read whole
    max_row_mb: int = Field(default=2, ge=1)
    max_absent_cells: int = Field(default=50_000_000, ge=1)  # that short rows and sparse records leave out
    max_columns: int = Field(default=2_000, ge=1)
    max_rows: int = Field(default=10_000_000, ge=1)


class ImportSettings(FileLimits):
    """The ranges are those of the market `rent`, in place of its fields' own."""

    rent: Range | None = None
    sqft: Range | None = None
    rent_per_sqft: Range | None = None
    bedrooms: Range | None = None
    bathrooms: Range | None = None

    @property
    def ranges(self) -> dict[str, Range]:
        return {name: chosen for name, chosen in self if chosen and name not in FileLimits.model_fields}


class InboxSettings(Section):
    folder: Path = Path("inbox")
    settle_seconds: int = Field(default=60, ge=0)
    listings: InboxFolder = Field(default_factory=InboxFolder)
    trades: InboxFolder = Field(default_factory=InboxFolder)
