"""The sources. Each is the module of that name in `sources`, imported when it is first needed."""

from importlib import import_module

from ingest.indicators.catalog import Indicator
from ingest.indicators.settings import SOURCE_NAMES
from ingest.indicators.source import Source


def source_named(name: str) -> Source:
    return import_module(f"ingest.indicators.sources.{name}").SOURCE


def built_in_indicators() -> dict[str, Indicator]:
    return {name: one for source in SOURCE_NAMES for name, one in source_named(source).indicators.items()}
