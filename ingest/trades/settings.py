"""Settings."""

from db.section import Section


class TradeSettings(Section):
    pass
