"""Which region's streets, jobs and households `pull` fetches, and from where."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from common.settings import Section
from common.us_states import CODE_OF_FIPS

# Earlier surveys use the block groups of 2010, which the blocks of LODES 8 do not nest in.
FIRST_ACS_YEAR = 2020
FIRST_LODES_YEAR = 2002

PUBLIC_ADDRESSES = {
    "lodes_url": "https://lehd.ces.census.gov/data/lodes/LODES8",
    "census_url": "https://www2.census.gov",
    "census_api_url": "https://api.census.gov",
    "geofabrik_url": "https://download.geofabrik.de",
}


def _county_code(value: object) -> str:
    code = str(value).strip()
    if len(code) == 4:  # a number has lost its leading zero
        code = f"0{code}"
    if not (len(code) == 5 and code.isascii() and code.isdigit() and code[:2] in CODE_OF_FIPS):
        raise ValueError(f'{value!r} is not the five-digit FIPS code of a US county, such as "06075"')
    return code


Address = Annotated[str, Field(pattern=r"^https?://")]


class GeographySettings(Section):
    counties: tuple[Annotated[str, BeforeValidator(_county_code)], ...] = ()
    build: tuple[Literal["zones", "walk", "drive"], ...] = ("zones", "walk", "drive")
    acs_year: int | None = Field(default=None, ge=FIRST_ACS_YEAR)
    lodes_year: int | None = Field(default=None, ge=FIRST_LODES_YEAR)
    extract_files: tuple[Path, ...] = ()
    extract_urls: tuple[Address, ...] = ()
    streets_max_age_days: int = Field(default=365, ge=1)
    min_island_km: float = Field(default=5, ge=0)
    min_homes_covered: float = Field(default=0.8, ge=0, le=1)
    downloads: Path = Path("downloads")
    lodes_url: Address | None = None
    census_url: Address | None = None
    census_api_url: Address | None = None
    geofabrik_url: Address | None = None

    def is_on(self, offline: bool) -> bool:
        """Whether a pull of all sources includes the geography."""
        return bool(self.counties) and not (offline and self.lodes_url is None)
