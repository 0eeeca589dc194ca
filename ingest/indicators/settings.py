"""Settings."""

from db.section import Section


class IndicatorSettings(Section):
    pass
