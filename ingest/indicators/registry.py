"""The sources, by name."""

from ingest.indicators.sources import bea, ers, fred, noaa, reanalysis, snotel, usdm

SOURCES = {module.SOURCE.name: module.SOURCE for module in (noaa, snotel, usdm, bea, fred, ers, reanalysis)}
