"""The base of every package's settings, and the types of value that several of them use."""

from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict


class Section(BaseModel):
    """A table of pricegrove.toml. Unknown keys are refused, so a typo never falls back to a default."""

    model_config = ConfigDict(extra="forbid", frozen=True)


def _ordered(limits: tuple[float, float]) -> tuple[float, float]:
    if not 0 <= limits[0] < limits[1]:
        raise ValueError("must be [lowest, highest], neither below zero")
    return limits


def _is_cron(expression: str) -> str:
    from cronsim import CronSim, CronSimError

    expression = expression.strip()
    if expression:
        if len(expression.split()) != 5:
            raise ValueError(f"{expression!r} needs five fields: minute, hour, day, month, weekday")
        try:
            CronSim(expression, datetime.now())
        except CronSimError as error:
            raise ValueError(f"{expression!r} is not a cron expression ({error})") from None
    return expression


Range = Annotated[tuple[float, float], AfterValidator(_ordered)]
Cron = Annotated[str, AfterValidator(_is_cron)]  # empty for a job that is run by hand
