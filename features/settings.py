"""Settings."""

from db.section import Section


class AccessibilitySettings(Section):
    pass
