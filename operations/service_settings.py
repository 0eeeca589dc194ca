"""Settings for running unattended: services, schedules, alerts, backups, retention and compute."""

from pathlib import Path
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator

from common.settings import Cron, Section

DEFAULT_POOL = "pricegrove"


class ServiceSettings(Section):
    work_pool: str = Field(default=DEFAULT_POOL, pattern=r"^[a-z0-9][a-z0-9-]*$")
    ui_port: int | None = Field(default=None, ge=1, le=65535)
    postgres_programs: Path | None = None
    parallel_runs: int = Field(default=3, ge=1)


class ScheduleSettings(Section):
    """Cron expressions. An empty one leaves its deployment to be run by hand."""

    timezone: str = "UTC"
    scrape: Cron = "0 2 * * *"
    inbox: Cron = "*/15 * * * *"
    indicators: Cron = "0 3 * * *"
    rent_refresh: Cron = "0 5 * * *"
    water_refresh: Cron = "30 5 * * *"
    reports: Cron = "45 6 * * *"
    housekeeping: Cron = "0 7 * * *"
    refresh_on_new_data: bool = True
    settle_seconds: float = Field(default=30, ge=0)

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"{name!r} is not a time zone such as America/Los_Angeles") from None
        return name


class AlertSettings(Section):
    min_free_disk_gb: float = Field(default=2, ge=0)
    site_overdue_hours: float = Field(default=72, gt=0)


class BackupSettings(Section):
    folder: Path = Path("backups")
    keep: int = Field(default=7, ge=1)
    scheduled: bool = True
    overdue_hours: float = Field(default=50, gt=0)
    verify_days: int = Field(default=7, ge=0)


class RetentionSettings(Section):
    model_days: int = Field(default=30, ge=0)
    payload_days: int = Field(default=180, ge=0)
    run_days: int = Field(default=45, ge=1)


class ComputeSettings(Section):
    dask_address: str | None = Field(default=None, pattern=r"^(tcp|tls)://\S+:\d+$")
