"""Plain words for amounts and dates, which both families use."""

from datetime import date

import pandas as pd


def rounded(amount: float) -> str:
    size = abs(amount)
    return f"{amount:,.0f}" if size >= 100 else f"{amount:,.2f}" if size >= 1 else f"{amount:.3g}"


def significant(value: float, digits: int = 3) -> float:
    return float(f"{value:.{digits}g}")


def day_words(day: date, precision: str = "day") -> str:
    """A date that is known only by its month or year is written so."""
    return {"day": f"{day.day} {day:%b %Y}", "month": f"{day:%b %Y}", "year": f"{day:%Y}"}[precision]


def dates_as_known(days: pd.Series, precisions: pd.Series) -> list[str]:
    return [day_words(day, precision) for day, precision in zip(days, precisions, strict=True)]
