"""Markets of dwellings: rentals and home sales."""

from typing import ClassVar, Literal

from pydantic import Field, field_validator

from common.estimators import candidate_names
from common.listing_fields import FLOOR_AREA, TERM_FIELDS, limited_fields
from common.markets.declaration import Declaration
from common.markets.policy import Candidate, MarketSettings
from common.settings import Range


class DwellingSettings(MarketSettings):
    """The keys of `[rent]`."""

    candidates: tuple[Candidate, ...] = Field(
        default_factory=lambda: candidate_names("neural_network", "random_forest"), min_length=1
    )
    currency: str | None = Field(default=None, pattern="^[A-Za-z]{3}$")
    area_unit: Literal["sqft", "m2"] | None = None
    limits: dict[str, Range] = Field(default_factory=dict)  # by field, in place of its declared limits
    identity_lapse_days: int = Field(180, ge=1)
    id_reuse_days: int = Field(180, ge=0)  # an id dated this much later than at first is another post or sale
    signed_contracts: bool | None = None  # each row is a dwelling of its own; None leaves it to each file
    evidence_days: int = Field(730, ge=30)
    quote_max_distance_km: float = Field(25, gt=0)
    indicator_region: str = "US"
    zone_reprice_days: int = Field(7, ge=1)

    @field_validator("limits")
    @classmethod
    def _of_limited_fields(cls, limits: dict[str, Range]) -> dict[str, Range]:
        fields = limited_fields(cls.model_fields["kind"].default if "kind" in cls.model_fields else "rentals")
        for name in limits.keys() - {spelling for f in fields for spelling in (f.name, f.column)}:
            raise ValueError(
                f"{name!r} has no limits; those that have are {', '.join(f.name for f in fields)}"
            )
        return limits


class Dwellings(DwellingSettings, Declaration):
    family: ClassVar[str] = "dwellings"
    observations: ClassVar[str] = "listings"
    entities: ClassVar[str] = "dwellings"
    key: ClassVar[str] = "listing_id"
    date_field: ClassVar[str] = "posted_on"
    # Usual mistakes, by what they multiply the price with, from which a hold names its likely cause.
    price_mistakes: ClassVar[dict[str, float]] = {"prices in thousands": 0.001, "prices in cents": 100}
    terms: ClassVar = (*TERM_FIELDS, FLOOR_AREA)
    shared_inputs: ClassVar = ("indicators", "network", "zones", "areas", "places")
    has_reposts: ClassVar[bool] = True  # a dwelling's rows of one quarter are one offer, not several deals

    @property
    def stated_units(self) -> dict[str, str]:
        units = {"currency": self.currency and self.currency.upper(), "area_unit": self.area_unit}
        return {name: unit for name, unit in units.items() if unit}

    def indicator_regions(self, traded_in: tuple[str, ...]) -> tuple[str, ...]:
        return (self.indicator_region,)


class Rentals(Dwellings):
    price_name: ClassVar[str] = "rent"
    price_mistakes: ClassVar[dict[str, float]] = {"weekly rents": 12 / 52, "yearly rents": 12}
    price_words: ClassVar[str] = "monthly asking rent"

    kind: Literal["rentals"] = "rentals"


class HomeSales(Dwellings):
    price_name: ClassVar[str] = "price"
    price_words: ClassVar[str] = "sale price"
    has_reposts: ClassVar[bool] = False

    kind: Literal["home-sales"] = "home-sales"
    identity_lapse_days: int = Field(36_500, ge=1)
    id_reuse_days: int = Field(0, ge=0)
    evidence_days: int = Field(3650, ge=30)
    half_life_days: int = Field(1095, ge=1)
    holdout_days: int = Field(90, ge=1)
    holdout_share_of_days: int = Field(730, ge=1)
    reuse_choice_days: int = Field(180, ge=0)
    stretch_days: int = Field(28, ge=1)
    drift_days: int = Field(730, ge=1)
    GAP_DRIFT: ClassVar = 0.08
    zone_reprice_days: int = Field(30, ge=1)
