"""Settings of the HTTP client that every network source shares."""

from pydantic import Field

from common.settings import Section


class HttpSettings(Section):
    contact: str = Field(default="", pattern=r"^[ -~]*$")
    timeout_seconds: float = Field(default=60, gt=0)
    deadline_seconds: float = Field(default=600, gt=0)
    retries: int = Field(default=3, ge=0)
    backoff_seconds: float = Field(default=2, ge=0)
    max_wait_seconds: float = Field(default=300, ge=0)
    max_response_mb: float = Field(default=256, gt=0)
    max_download_mb: float = Field(default=8192, gt=0)
