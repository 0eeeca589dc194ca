"""The [access] table: who may reach the database, and from where."""

from pathlib import Path
from typing import Self

from pydantic import Field, IPvAnyAddress, IPvAnyNetwork, model_validator

from common.settings import Section


class AccessSettings(Section):
    port: int | None = Field(None, ge=1024, le=65535)  # without it, the workspace chooses one and keeps it
    listen_address: IPvAnyAddress | None = None  # naming one opts in to remote access
    allow_from: list[IPvAnyNetwork] = Field(default_factory=list)
    host_name: str | None = Field(None, pattern=r"^[A-Za-z0-9.:-]+$")
    certificate: Path | None = None
    private_key: Path | None = None
    statement_timeout_seconds: int = Field(300, ge=1, le=86_400)
    connections_per_login: int = Field(10, ge=1)

    @model_validator(mode="after")
    def _pairs_are_complete(self) -> Self:
        if (self.listen_address is None) != (not self.allow_from):
            raise ValueError("remote access needs both listen_address and allow_from")
        if (self.certificate is None) != (self.private_key is None):
            raise ValueError("give both certificate and private_key, or neither")
        return self
