"""Give plain names to the indicators, and to the features made from them."""

from common.words import plain
from features.indicators.joins import INDICATOR_OF_PREDICTOR, SEVERE_DROUGHT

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


def indicator_name(indicator: str) -> str:
    return INDICATOR_NAMES.get(indicator) or plain(indicator)


def indicator_feature_name(feature: str) -> str | None:
    """Return the feature's plain name, or None if it is not one that `joins.py` makes."""
    if indicator := (INDICATOR_OF_PREDICTOR | {"SevereDrought": SEVERE_DROUGHT}).get(feature):
        return indicator_name(indicator)
    series, _, ending = feature.rpartition("_")
    return f"{plain(series)}, {OWN_SERIES_ENDINGS[ending]}" if ending in OWN_SERIES_ENDINGS else None
