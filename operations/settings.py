"""All of pricegrove.toml, typed."""

from typing import Annotated, Any

from pydantic import Field, field_validator

from common.errors import PricegroveError
from common.markets.declaration import Declaration
from common.markets.dwellings import DwellingSettings, HomeSales, Rentals
from common.markets.kinds import check_name
from common.markets.trade_terms import TradeSettings
from common.markets.water import Water, WaterSettings
from common.settings import Section
from db.analysts.settings import AccessSettings
from features.geography.settings import AccessibilitySettings
from ingest.geography.settings import GeographySettings
from ingest.http_settings import HttpSettings
from ingest.indicators.settings import IndicatorSettings
from ingest.scrape.settings import ScrapeSettings
from ingest.settings import ImportSettings, InboxSettings
from operations.service_settings import (
    AlertSettings,
    BackupSettings,
    ComputeSettings,
    RetentionSettings,
    ScheduleSettings,
    ServiceSettings,
)

Declared = Annotated[Rentals | HomeSales | Water, Field(discriminator="kind")]


class Settings(Section):
    offline: bool = False
    simulated: bool = False
    imports: ImportSettings = Field(default_factory=ImportSettings)
    inbox: InboxSettings = Field(default_factory=InboxSettings)
    trades: TradeSettings = Field(default_factory=TradeSettings)
    http: HttpSettings = Field(default_factory=HttpSettings)
    scrape: ScrapeSettings = Field(default_factory=ScrapeSettings)
    indicators: IndicatorSettings = Field(default_factory=IndicatorSettings)
    geography: GeographySettings = Field(default_factory=GeographySettings)
    accessibility: AccessibilitySettings = Field(default_factory=AccessibilitySettings)
    rent: DwellingSettings = Field(default_factory=DwellingSettings)
    water: WaterSettings = Field(default_factory=WaterSettings)
    markets: dict[str, Declared] = Field(default_factory=dict)
    access: AccessSettings = Field(default_factory=AccessSettings)
    services: ServiceSettings = Field(default_factory=ServiceSettings)
    schedules: ScheduleSettings = Field(default_factory=ScheduleSettings)
    alerts: AlertSettings = Field(default_factory=AlertSettings)
    backup: BackupSettings = Field(default_factory=BackupSettings)
    retention: RetentionSettings = Field(default_factory=RetentionSettings)
    compute: ComputeSettings = Field(default_factory=ComputeSettings)

    @field_validator("markets", mode="before")
    @classmethod
    def _named_by_their_tables(cls, tables: Any) -> Any:
        if not isinstance(tables, dict):
            return tables
        for name in tables:
            check_name(name)
        return {name: t | {"name": name} if isinstance(t, dict) else t for name, t in tables.items()}

    @property
    def declarations(self) -> dict[str, Declaration]:
        """Every market: `rent` and `water`, then those that the operator has declared."""
        rent = Rentals(
            **dict(self.rent) | {"limits": self.imports.ranges | self.rent.limits},
            name="rent",
            schedule=self.schedules.rent_refresh,
            inbox=self.inbox.listings,
        )
        water = Water(
            **dict(self.water),
            name="water",
            schedule=self.schedules.water_refresh,
            inbox=self.inbox.trades,
            trades=self.trades,
        )
        return {"rent": rent, "water": water, **self.markets}

    def declaration(self, name: str) -> Declaration:
        if (found := self.declarations.get(name.lower())) is None:
            raise PricegroveError(
                f"there is no market {name!r}; the markets are {', '.join(self.declarations)}"
            )
        return found

    def declaration_for(self, observations: str, name: str | None = None) -> Declaration:
        """The named market, which must hold such `listings` or `trades`. With no name, the built-in one."""
        fitting = [market for market in self.declarations.values() if market.observations == observations]
        market = self.declaration(name) if name else fitting[0]
        if market not in fitting:
            raise PricegroveError(
                f"the market {market.name} holds {market.observations}; "
                f"{observations} go into {' or '.join(other.name for other in fitting)}"
            )
        return market
