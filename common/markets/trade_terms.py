"""Settings of trade imports."""

from typing import Annotated, Literal

from pydantic import Field

from common.file_profiles import FileProfile
from common.settings import Section

PriceBasis = Literal["total", "per_annual_unit", "per_committed_unit", "yearly_total", "yearly_per_unit"]
CurrencyCode = Annotated[str, Field(pattern="^[A-Za-z]{3}$")]


class TradeProfile(FileProfile):
    completed_statuses: tuple[str, ...] | None = None


class PresetTerms(Section):
    """The terms of a file whose regions are all US states, where neither it nor the operator states them."""

    unit: str | None = None
    currency: CurrencyCode | None = None
    from_older_init: bool = False  # The settings file still spells them `unit` and `currency`.


class TradeSettings(Section):
    # These are the terms of files that do not state their own. None has a default, since none may be guessed.
    unit: str | None = None
    currency: CurrencyCode | None = None
    money: Literal["nominal"] | int | None = None  # or the year in whose money the prices are given
    price_basis: PriceBasis | None = None
    us_states: PresetTerms = Field(default_factory=PresetTerms)

    discount_rate: float = Field(default=0.05, gt=0, lt=1)
    attributes: tuple[str, ...] = ("reliability", "zone")
    completed_statuses: tuple[str, ...] | None = None  # by default the profile's, or else the usual ones
    profiles: dict[str, TradeProfile] = Field(default_factory=dict)
    token_sale_price: float = Field(default=20, ge=0)
    token_lease_price: float = Field(default=1, ge=0)
    max_price: float = Field(default=1_000_000, gt=0)
    cpi_series: str = "cpi"
