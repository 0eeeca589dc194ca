"""What follows from a contest or an operator's command, as pure functions. `commit` makes it so."""

from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, NamedTuple

from modeling.learning.contest import Contest
from modeling.learning.dataset import Dataset
from modeling.learning.gate import Verdict
from modeling.learning.model import BASELINE, Model
from modeling.lifecycle import timing
from modeling.lifecycle.plan import ContestPlan, Situation


class Handover(Enum):
    """How a model becomes champion, which settles where a rollback from it leads."""

    SUCCEED = auto()  # to the outgoing champion
    REPLACE = auto()  # to where one from the outgoing champion led
    RESTORE = auto()  # to the entry's `restores_to`
    WITHDRAW = auto()  # there is no champion any more


@dataclass(frozen=True)
class Entry:
    """A row of the ledger."""

    decision: str  # promoted, kept or rolled_back
    reason: str
    model: Model | None  # the challenger, or the incoming champion
    handover: Handover | None = None
    verdict: Verdict | None = None
    restores_to: int | None = None


class Action(NamedTuple):
    name: str
    who: str
    why: str


@dataclass(frozen=True)
class Decision:
    entries: tuple[Entry, ...] = ()
    contest: Contest | None = None
    only_reports: bool = False
    state: dict[str, Any] = field(default_factory=dict)  # changes to the MarketState
    action: Action | None = None

    @property
    def new_champion(self) -> Model | None:
        return next((entry.model for entry in reversed(self.entries) if entry.handover), None)

    @property
    def contest_entry(self) -> Entry:
        return next(entry for entry in self.entries if entry.verdict is not None)


def decide(situation: Situation, dataset: Dataset, planned: ContestPlan, contest: Contest) -> Decision:
    challenger, baseline, verdict = (
        contest.models.get("challenger"),
        contest.models["baseline"],
        contest.verdict,
    )
    if planned.report_only_because:
        reason = f"report only, nothing published: {planned.report_only_because}"
        # The verdict's errors are the baseline's, and the ledger would show them as the champion's.
        unjudged = replace(verdict, promote=False, reason=reason, champion_error=None, gain_lower_bound=None)
        return Decision((Entry("kept", reason, challenger, verdict=unjudged),), contest, only_reports=True)

    if verdict.promote and (suspended := situation.state.suspended):
        reason = f"promotion is suspended ({suspended}), though {verdict.reason}"
        verdict = replace(verdict, promote=False, reason=reason)
    if verdict.promote:
        entries = [Entry("promoted", verdict.reason, challenger, Handover.SUCCEED, verdict)]
    else:
        entries = [Entry("kept", verdict.reason, challenger, verdict=verdict)]
    if planned.champion is None:
        entries.insert(0, Entry("promoted", _why_the_baseline_starts(situation), baseline, Handover.REPLACE))
    elif _is_outgrown(planned.champion, contest) and not (verdict.promote or situation.state.suspended):
        reason = "the baseline's intervals and limits are refitted, since its training rows have doubled"
        entries.append(Entry("promoted", reason, baseline, Handover.REPLACE))
    reused = situation.last_contest if planned.choice else None
    remembered = timing.remember_contest(dataset, planned.holdout_from, challenger, reused)
    return Decision(tuple(entries), contest, state={"contest": remembered})


def decide_to_serve(situation: Situation) -> Decision:
    """The champion stays and prices what is new, under a new id if it had to be rebuilt."""
    reason = f"model {situation.sitting_id} could not be loaded, and was rebuilt to match"
    entries = (
        (Entry("promoted", reason, situation.champion, Handover.REPLACE),) if situation.is_rebuilt else ()
    )
    return Decision(entries, state={"contest": situation.last_contest})


def decide_to_withdraw(observations: str) -> Decision:
    reason = f"withdrawn: no accepted {observations} are left"
    return Decision((Entry("rolled_back", reason, None, Handover.WITHDRAW),))


def decide_to_suspend(
    action: Action, restored: Model | None = None, restores_to: int | None = None
) -> Decision:
    """A rollback or a pin: the `restored` model, or else the sitting one, stays until `resume`."""
    reason = f"{action.name} by {action.who}: {action.why}"
    entry = Entry("rolled_back", reason, restored, Handover.RESTORE, restores_to=restores_to)
    return Decision((entry,) if restored else (), state={"suspended": reason}, action=action)


def decide_to_resume(action: Action) -> Decision:
    return Decision(state={"suspended": None, "contest": None}, action=action)


def _why_the_baseline_starts(situation: Situation) -> str:
    if situation.sitting_id is None:
        return "the baseline is the first incumbent"
    if situation.champion is not None:
        return f"the baseline replaces model {situation.sitting_id}, which left no location to test on"
    cause = situation.fault or "an operator asked"
    return f"the baseline replaces model {situation.sitting_id}, because {cause}"


def _is_outgrown(champion: Model, contest: Contest) -> bool:
    return champion.estimator == BASELINE and contest.training_rows >= 2 * len(champion.training)
