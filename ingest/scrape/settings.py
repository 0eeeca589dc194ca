"""Settings of the scraper: its limits, the sites that the operator names, and RentCast."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from common import file_profiles
from common.listing_fields import STORED_FIELDS
from common.settings import Section

RENTCAST = "rentcast"

PAGE_FIELDS = (*(field.name for field in STORED_FIELDS if field.name != "known_on"), "rent_period")


def _page_field(name: str) -> str:
    if name not in PAGE_FIELDS:
        raise ValueError(f"is not one of {', '.join(PAGE_FIELDS)}; anything else goes under `attributes`")
    return name


def _web_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be a whole address, starting with http:// or https://")
    if "@" in parts.netloc:
        raise ValueError("must not hold a login")
    return url


def _one_group(pattern: str) -> str:
    if re.compile(pattern).groups != 1:
        raise ValueError("must have exactly one group in brackets, around the value")
    return pattern


Address = Annotated[str, AfterValidator(_web_address)]
Addresses = Annotated[list[Address], BeforeValidator(lambda one: [one] if isinstance(one, str) else one)]
PageField = Annotated[str, AfterValidator(_page_field)]
Pattern = Annotated[file_profiles.Pattern, AfterValidator(_one_group)]


class Selector(Section):
    """Where a value is: `css` for an element's text or `css@attribute`, narrowed by `pattern`."""

    select: str
    pattern: Pattern | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        return {"select": given} if isinstance(given, str) else given


@cache
def _shipped() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_name("profiles.toml").read_text(encoding="utf-8"))


def _over_profile(given: dict[str, Any]) -> dict[str, Any]:
    name = given.get("profile")
    if not isinstance(name, str):
        return given
    if name not in _shipped():
        raise ValueError(f"there is no profile {name!r}; choose from {', '.join(_shipped())}")
    base = _over_profile(_shipped()[name])
    tables = (key for key, value in base.items() if isinstance(value, dict))
    return base | given | {key: base[key] | given[key] for key in tables if isinstance(given.get(key), dict)}


class PageProfile(Section):
    """How a site's pages are read."""

    profile: str | None = None
    json_ld: bool = False
    result: str | None = None
    link: str = "a"
    next_page: str = "link[rel~=next], a[rel~=next]"
    no_results: str | None = None
    removed: str | None = None
    unit: str | None = None
    id_pattern: Pattern | None = None
    results: dict[PageField, Selector] = Field(default_factory=dict)
    posting: dict[PageField, Selector] = Field(default_factory=dict)
    attributes: dict[Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")], Selector] = Field(
        default_factory=dict
    )
    rent_period: Literal["week", "month", "year"] = "month"
    area_unit: Literal["sqft", "m2"] = "sqft"
    currency: str | None = Field(default=None, pattern="^[A-Z]{3}$")
    decimal_comma: bool = False
    date_format: str | None = None
    lists_everything: bool = True

    @model_validator(mode="before")
    @classmethod
    def _apply_profile(cls, given: Any) -> Any:
        return _over_profile(given) if isinstance(given, dict) else given


def shipped_layouts() -> list[PageProfile]:
    return [PageProfile.model_validate({"profile": name}) for name in _shipped()]


class Site(PageProfile):
    start: Addresses = Field(default_factory=list)
    sitemap: Addresses = Field(default_factory=list)
    hosts: list[Annotated[str, Field(pattern=r"^[\w.-]+(:\d+)?$")]] = Field(default_factory=list)
    page_parameter: str | None = None
    newest_first: bool = True
    enabled: bool = True

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not (self.json_ld or self.posting):
            raise ValueError("needs a `profile`, or selectors under `posting`")
        if "id" in self.results or ("id" in self.posting and not self.unit):
            raise ValueError("`id` is for the units of a page; a posting's id comes from `id_pattern`")
        if self.enabled and not (self.start or self.sitemap):
            raise ValueError("needs a `start` address or a `sitemap`")
        if self.start and not (self.result or self.json_ld):
            raise ValueError("needs `result`, the selector of one search result")
        return self


class RentCastSettings(Section):
    areas: list[Annotated[dict[str, str | int | float], Field(min_length=1)]] = Field(default_factory=list)
    monthly_requests: int = Field(default=50, ge=0)
    every_hours: float = Field(default=24, ge=0)
    sweep_days: float = Field(default=30, ge=0)
    page_size: int = Field(default=500, ge=1, le=500)
    base_url: Address | None = None

    @model_validator(mode="after")
    def _areas_are_places(self) -> Self:
        places = ({"city", "state"}, {"zipCode"}, {"latitude", "longitude", "radius"})
        filters = {"propertyType", "bedrooms", "bathrooms", "squareFootage", "price"}
        for area in self.areas:
            if set(area) - filters not in places:
                raise ValueError(
                    "an area is city and state, or zipCode, or latitude, longitude and radius, "
                    f"with any of {', '.join(sorted(filters))}; found {', '.join(area)}"
                )
        return self


class ScrapeSettings(Section):
    delay_seconds: float = Field(default=2, ge=0)
    max_pages: int = Field(default=1000, ge=1)
    max_minutes: float = Field(default=60, gt=0)
    max_page_mb: float = Field(default=10, gt=0)
    max_page_seconds: float = Field(default=60, gt=0)
    sweep_days: float = Field(default=7, ge=0)
    keep_pages_days: float = Field(default=90, ge=0)
    sites: dict[Annotated[str, Field(pattern=r"^[\w.-]+$")], Site] = Field(default_factory=dict)
    rentcast: RentCastSettings = Field(default_factory=RentCastSettings)

    @model_validator(mode="after")
    def _names_are_free(self) -> Self:
        if RENTCAST in self.sites:
            raise ValueError(f"{RENTCAST} is the licensed feed, set under [scrape.rentcast]")
        return self

    @property
    def sources(self) -> list[str]:
        """The names that a scheduled run collects from."""
        names = [name for name, site in self.sites.items() if site.enabled]
        return [*names, RENTCAST] if self.rentcast.areas else names
