"""Settings."""

from db.section import Section


class ScrapeSettings(Section):
    pass
