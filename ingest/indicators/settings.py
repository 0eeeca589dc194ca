"""Settings of the indicator sources."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from common.errors import PricegroveError
from common.settings import Section
from common.us_states import PAPER_STATES, STATES

# Each source is the module of that name in sources/.
SOURCE_NAMES = ("noaa", "snotel", "usdm", "bea", "fred", "ers", "reanalysis")


def _known_source(name: str) -> str:
    if name not in SOURCE_NAMES:
        raise ValueError(f"there is no source {name!r}; the sources are {', '.join(SOURCE_NAMES)}")
    return name


SourceName = Annotated[str, AfterValidator(_known_source)]
AddressName = Annotated[str, AfterValidator(lambda name: name if name == "fred_api" else _known_source(name))]
Address = Annotated[str, Field(pattern=r"^https?://[^\s?#@]+$")]
Code = Annotated[str, BeforeValidator(lambda code: str(code).strip().upper())]


class FredSeries(Section):
    id: Code = Field(pattern=r"^\w+$")
    name: str | None = Field(default=None, pattern=r"^[a-z0-9_]+$")
    region: Code | None = None
    unit: str | None = None
    index: bool | None = None
    lag_days: int | None = Field(default=None, ge=0)

    @model_validator(mode="before")
    @classmethod
    def _from_bare_id(cls, given: Any) -> Any:
        return {"id": given} if isinstance(given, str) else given


class IndicatorSettings(Section):
    states: tuple[Code, ...] = Field(default=PAPER_STATES, min_length=1)
    sources: tuple[SourceName, ...] = SOURCE_NAMES
    fred_series: tuple[FredSeries, ...] = ()
    addresses: dict[AddressName, Address] = Field(default_factory=dict)

    @field_validator("states")
    @classmethod
    def _known_states(cls, states: tuple[str, ...]) -> tuple[str, ...]:
        if unknown := [code for code in states if code not in STATES]:
            raise ValueError(f"{', '.join(unknown)}: not the two-letter postal code of a US state")
        return tuple(sorted(set(states)))

    def sources_on(self, offline: bool) -> list[str]:
        return [
            name for name in SOURCE_NAMES if name in self.sources and (not offline or name in self.addresses)
        ]

    def sources_to_pull(self, named: str | None, offline: bool) -> list[str]:
        """The one source named, or else all that are on."""
        if named is None:
            return self.sources_on(offline)
        if named not in SOURCE_NAMES:
            raise PricegroveError(f"there is no source {named!r}; the sources are {', '.join(SOURCE_NAMES)}")
        if offline and named not in self.addresses:
            raise PricegroveError(
                f"the workspace is offline; set offline = false, or indicators.addresses.{named}"
            )
        return [named]
