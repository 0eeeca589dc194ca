"""The base of every package's settings."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A table of pricegrove.toml. Unknown keys are refused, so a typo never falls back to a default."""

    model_config = ConfigDict(extra="forbid", frozen=True)
