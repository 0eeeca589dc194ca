"""Plain words for amounts, dates and indicators, which both families use."""

from datetime import date

import pandas as pd

from features.indicators import INDICATOR_OF_PREDICTOR, SEVERE_DROUGHT

INDICATOR_NAMES = {
    "pdsi": "Palmer drought index",
    SEVERE_DROUGHT: "Area in severe drought",
    "swe": "Water in the snowpack",
    "snow_depth": "Snow depth",
    "precip": "Rain and snowfall",
    "precipitable_water": "Moisture in the air",
    "mean_temp": "Mean temperature",
    "max_temp": "Daytime temperature",
    "min_temp": "Night temperature",
    "cdd": "Cooling degree days",
    "hdd": "Heating degree days",
    "phdi": "Palmer hydrological drought index",
    "pmdi": "Modified Palmer drought index",
    "z_index": "Palmer moisture index",
    "per_capita_income": "Income per person",
    "real_gdp": "Real GDP",
    "construction_index": "Construction activity",
}
OWN_SERIES_ENDINGS = {"season": "last three months", "year": "past year", "ratio": "change in a year"}


def plain(name: str) -> str:
    """`year_built` as "Year built"."""
    return capitalized(name.replace("_", " "))


def capitalized(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the other letters alone."""
    return text[:1].upper() + text[1:]


def indicator_name(indicator: str) -> str:
    return INDICATOR_NAMES.get(indicator) or plain(indicator)


def indicator_feature_name(feature: str) -> str | None:
    """None if the feature is not one that `features.indicators` makes."""
    if indicator := (INDICATOR_OF_PREDICTOR | {"SevereDrought": SEVERE_DROUGHT}).get(feature):
        return indicator_name(indicator)
    series, _, ending = feature.rpartition("_")
    return f"{plain(series)}, {OWN_SERIES_ENDINGS[ending]}" if ending in OWN_SERIES_ENDINGS else None


def rounded(amount: float) -> str:
    size = abs(amount)
    return f"{amount:,.0f}" if size >= 100 else f"{amount:,.2f}" if size >= 1 else f"{amount:.3g}"


def three_digits(value: float) -> float:
    return float(f"{value:.3g}")


def counted(number: float, thing: str) -> str:
    return f"{number:,g} {thing}{'' if number == 1 else 's'}"


def day_words(day: date, precision: str = "day") -> str:
    """A date that is known only by its month or year is written so."""
    return {"day": f"{day.day} {day:%b %Y}", "month": f"{day:%b %Y}", "year": f"{day:%Y}"}[precision]


def dates_as_known(days: pd.Series, precisions: pd.Series) -> list[str]:
    return [day_words(day, precision) for day, precision in zip(days, precisions, strict=True)]
