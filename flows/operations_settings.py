"""Settings."""

from db.section import Section


class ServiceSettings(Section):
    pass


class ScheduleSettings(Section):
    pass


class AlertSettings(Section):
    pass


class BackupSettings(Section):
    pass


class RetentionSettings(Section):
    pass


class ComputeSettings(Section):
    pass
