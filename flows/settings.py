"""All of pricegrove.toml, typed."""

from pydantic import Field

from db.access_settings import AccessSettings
from db.section import Section
from features.settings import AccessibilitySettings
from flows.operations_settings import (
    AlertSettings,
    BackupSettings,
    ComputeSettings,
    RetentionSettings,
    ScheduleSettings,
    ServiceSettings,
)
from ingest.geography.settings import GeographySettings
from ingest.http_settings import HttpSettings
from ingest.indicators.settings import IndicatorSettings
from ingest.scrape.settings import ScrapeSettings
from ingest.settings import ImportSettings, InboxSettings
from ingest.trades.settings import TradeSettings
from modeling.settings import RentSettings, WaterSettings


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
    rent: RentSettings = Field(default_factory=RentSettings)
    water: WaterSettings = Field(default_factory=WaterSettings)
    access: AccessSettings = Field(default_factory=AccessSettings)
    services: ServiceSettings = Field(default_factory=ServiceSettings)
    schedules: ScheduleSettings = Field(default_factory=ScheduleSettings)
    alerts: AlertSettings = Field(default_factory=AlertSettings)
    backup: BackupSettings = Field(default_factory=BackupSettings)
    retention: RetentionSettings = Field(default_factory=RetentionSettings)
    compute: ComputeSettings = Field(default_factory=ComputeSettings)
