"""Settings of trade imports."""

from typing import Literal

from pydantic import Field

from common.file_profiles import FileProfile
from common.settings import Section

PriceBasis = Literal["total", "per_annual_unit", "per_committed_unit", "yearly_total", "yearly_per_unit"]


class TradeProfile(FileProfile):
    completed_statuses: tuple[str, ...] | None = None


class TradeSettings(Section):
    # The terms of files that do not state their own. None has a default, since none may be guessed.
    unit: str | None = None
    currency: str | None = Field(default=None, pattern="^[A-Za-z]{3}$")
    money: Literal["nominal"] | int | None = None  # or the year in whose money the prices are given
    price_basis: PriceBasis | None = None

    discount_rate: float = Field(default=0.05, gt=0, lt=1)
    attributes: tuple[str, ...] = ("reliability", "zone")
    completed_statuses: tuple[str, ...] | None = None  # by default the profile's, or else the usual ones
    profiles: dict[str, TradeProfile] = Field(default_factory=dict)
    token_sale_price: float = Field(default=20, ge=0)
    token_lease_price: float = Field(default=1, ge=0)
    max_price: float = Field(default=1_000_000, gt=0)
    cpi_series: str = "cpi"
