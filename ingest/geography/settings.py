"""Settings."""

from db.section import Section


class GeographySettings(Section):
    pass
