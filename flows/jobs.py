"""The deployments: what runs on a schedule, and what an operator can start from the UI."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from flows.markets import MARKETS


@dataclass(frozen=True)
class Job:
    name: str
    entrypoint: str
    schedule: str | None = None  # its key in [schedules]
    # A run started by hand with these parameters does the job's work, and so settles its incident.
    scope: Mapping[str, Any] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def parameters(self) -> dict[str, Any]:
        return {**self.scope, **self.options}


COLLECTION = (
    Job("scrape", "flows.scrape.scrape", "scrape", {"site": None}),
    Job("inbox", "flows.imports.import_inbox", "inbox"),
    Job("indicators", "flows.pull.pull", "indicators", {"source": None}),
)
REFRESH = {
    market: Job(
        f"{market} refresh",
        "flows.refresh.refresh_market",
        f"{market}_refresh",
        scope={"market": market, "as_of": None, "holdout_from": None},
        options={"skip_if_empty": True},
    )
    for market in MARKETS
}
SCHEDULED = (
    *COLLECTION,
    *REFRESH.values(),
    Job("housekeeping", "flows.housekeeping.housekeeping", "housekeeping"),
)
ON_DEMAND = (
    Job("rollback", "flows.champions.rollback_champion"),
    Job("pin", "flows.champions.pin_champion"),
    Job("resume", "flows.champions.resume_promotion"),
    Job("release", "flows.corrections.release"),
    Job("replay", "flows.corrections.replay"),
    Job("retract", "flows.corrections.retract"),
    Job("backup", "flows.housekeeping.backup"),
)
JOBS = SCHEDULED + ON_DEMAND


def scheduled_job(entrypoint: str, parameters: Mapping[str, Any]) -> Job | None:
    """The scheduled job, if any, whose work a run of this flow with these parameters does."""
    for job in SCHEDULED:
        if job.entrypoint == entrypoint and all(parameters.get(k) == v for k, v in job.scope.items()):
            return job
    return None
