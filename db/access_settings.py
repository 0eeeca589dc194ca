"""Settings."""

from db.section import Section


class AccessSettings(Section):
    pass
