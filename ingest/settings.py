"""Settings."""

from db.section import Section


class ImportSettings(Section):
    pass


class InboxSettings(Section):
    pass
