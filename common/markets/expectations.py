"""An expectation that an operator adds to a market's settings."""

from typing import Any

from pydantic import ConfigDict

from common.settings import Section


class Expectation(Section):
    """Its other keys are arguments for Great Expectations. They are tried when the settings are stored."""

    model_config = ConfigDict(extra="allow")

    expect: str
    source: str | None = None
    warn_only: bool = False

    @property
    def arguments(self) -> dict[str, Any]:
        """They are given as the database keeps them, which writes a date as text."""
        return self.model_dump(mode="json", exclude=set(Expectation.model_fields))
