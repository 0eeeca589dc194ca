"""Give plain names to the indicators, and to the features made from them."""

import re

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
# A gauge's series is often named by what it measures, perhaps a unit, and the station's long number.
GAUGE = re.compile(
    r"(?P<measure>rain|rainfall|precip|snow|swe|storage|flow|inflow|level)(?:_(?P<unit>mm|cm|ml|gl|af|cfs))?"
    r"_(?P<station>(?:[a-z]{1,2}_)?[a-z]?\d{5,}[a-z]?)"
)
UNIT_WORDS = {"ml": "ML", "gl": "GL", "af": "acre-feet"}


def indicator_name(indicator: str) -> str:
    """`pdsi` is "Palmer drought index", and `rain_mm_80109` is "Rain at station 80109 (mm)"."""
    if not (gauge := GAUGE.fullmatch(indicator)):
        return INDICATOR_NAMES.get(indicator) or plain(indicator)
    measure, unit, station = gauge.groups()
    name = f"{indicator_name(measure)} at station {station.replace('_', ' ').upper()}"
    return f"{name} ({UNIT_WORDS.get(unit, unit)})" if unit else name


def indicator_feature_name(feature: str) -> str | None:
    """Return the feature's plain name, or None if it is not one that `joins.py` makes."""
    if indicator := (INDICATOR_OF_PREDICTOR | {"SevereDrought": SEVERE_DROUGHT}).get(feature):
        return indicator_name(indicator)
    series, _, ending = feature.rpartition("_")
    return f"{indicator_name(series)}, {OWN_SERIES_ENDINGS[ending]}" if ending in OWN_SERIES_ENDINGS else None
