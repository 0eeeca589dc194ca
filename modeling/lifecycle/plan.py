"""What a refresh should do, as pure functions that the live refresh and the backtest share."""

from dataclasses import dataclass, field
from datetime import date

import pandas as pd

from common.errors import PricegroveError
from modeling.learning.dataset import Dataset
from modeling.learning.model import BASELINE, Choice, Model
from modeling.learning.splits import held_out_locations
from modeling.lifecycle import timing
from modeling.lifecycle.state import SWEEPING_SHARE, Changes, LastContest, MarketState
from modeling.markets.market import PricedSpan


@dataclass(frozen=True)
class Options:
    as_of: date = field(default_factory=date.today)
    holdout_from: date | None = None
    retrain: bool = False
    accept_move: bool = False
    replace_champion: bool = False


@dataclass(frozen=True)
class Situation:
    """A market as a refresh finds it."""

    state: MarketState
    changes: Changes
    options: Options
    sitting_id: int | None = None  # the model that is published
    fault: str | None = None  # why that model may not stay, such as a retracted batch in its training
    champion: Model | None = None  # that model, or its rebuilt copy; None unless it may go on serving

    @property
    def may_keep_champion(self) -> bool:
        return self.sitting_id is not None and not (self.fault or self.options.replace_champion)

    @property
    def is_routine(self) -> bool:
        """No row is new, and nobody has asked for more than the usual."""
        is_usual = self.options == Options(self.options.as_of) and self.state.contest is not None
        return is_usual and self.may_keep_champion and self.changes.rows == 0

    @property
    def is_rebuilt(self) -> bool:
        return self.champion is not None and self.champion.model_id != self.sitting_id

    @property
    def is_much_corrected(self) -> bool:
        return self.champion is not None and self.changes.revised >= SWEEPING_SHARE * len(
            self.champion.training
        )

    @property
    def reprices_all(self) -> bool:
        was_retracted = self.changes.retracted_batches != self.state.retracted_batches
        return self.champion is None or self.is_rebuilt or self.is_much_corrected or was_retracted

    @property
    def last_contest(self) -> LastContest | None:
        """None where it no longer says anything of today's data."""
        return None if self.fault or self.is_much_corrected else self.state.contest


@dataclass(frozen=True)
class Plan:
    """With `only_reports`, a contest is held for its figures, and nothing is published."""

    serve: bool  # whether the champion first prices what is new
    contest: bool
    reason: str  # why a contest is due, or why not
    only_reports: bool = False


@dataclass(frozen=True)
class ContestPlan:
    champion: Model | None  # None makes the baseline the incumbent
    holdout_from: pd.Timestamp
    choice: Choice | None  # None calls for a new selection
    report_only_because: str | None


def history_needed(situation: Situation) -> PricedSpan | None:
    """What `plan` and the pricing of new rows need, or None for all the rows."""
    if situation.reprices_all or situation.options.retrain or _look_into_the_past(situation):
        return None
    assert situation.champion is not None
    since = min(situation.changes.earliest or situation.options.as_of, situation.champion.errors_since)
    return PricedSpan(since, situation.champion.parameters)


def plan(situation: Situation, dataset: Dataset) -> Plan:
    champion, options, state = situation.champion, situation.options, situation.state
    if reason := _look_into_the_past(situation):
        return Plan(serve=False, contest=True, reason=reason, only_reports=True)
    if champion is None or dataset.evidence.history.empty:
        return Plan(serve=False, contest=True, reason="")
    quotes_due = options.as_of >= state.as_of and quotes_are_stale(situation, dataset)
    due, reason = timing.reason_for_contest(dataset, champion, situation.last_contest, options.holdout_from)
    if options.retrain and not due:
        due, reason = True, "an operator asked"
    return Plan(situation.reprices_all or situation.changes.rows > 0 or quotes_due, due, reason)


def quotes_are_stale(situation: Situation, dataset: Dataset) -> bool:
    market, state = dataset.market, situation.state
    today = market.quote_day(dataset.evidence, situation.options.as_of)
    return state.quoted_geography != dataset.version or market.quotes_due(state.quoted_on, today)


def plan_contest(situation: Situation, dataset: Dataset, planned: Plan) -> ContestPlan:
    """`dataset` has the whole history."""
    market, asked = dataset.market, situation.options.holdout_from
    if dataset.evidence.history.empty:
        raise PricegroveError(f"no {market.observations} were known on {situation.options.as_of}")
    if (usable := dataset.usable(["observed_on", "known_on", "cluster"])).empty:
        reasons = ", ".join(dataset.rows(dataset.version)["set_aside"].unique())
        raise PricegroveError(f"all {market.observations} are set aside: {reasons}")
    champion, because = situation.champion, planned.reason if planned.only_reports else None
    if because is None:
        start = timing.contest_start(usable, market.settings, champion, asked)
        if _blocks_a_location_holdout(situation, usable, start):
            champion = None
        if champion is None or start.date() > champion.metadata.trained_through:
            return ContestPlan(
                champion, start, timing.reusable_choice(dataset, situation.last_contest, start), None
            )
        because = "no row is later than the champion's training"
    return ContestPlan(None, timing.contest_start(usable, market.settings, None, asked), None, because)


def _blocks_a_location_holdout(situation: Situation, rows: pd.DataFrame, start: pd.Timestamp) -> bool:
    """A baseline that was fitted to every location leaves none to test on, so a new one takes its place."""
    champion = situation.champion
    if champion is None or champion.estimator != BASELINE or champion.held_out_locations:
        return False
    is_by_location = start > rows["observed_on"].max() and len(held_out_locations(rows)) > 0
    return is_by_location and not situation.state.suspended


def _look_into_the_past(situation: Situation) -> str | None:
    options, champion = situation.options, situation.champion
    if options.as_of < situation.state.known_through:
        return f"what is published already draws on data after {options.as_of}"
    if champion and options.holdout_from and options.holdout_from <= champion.metadata.trained_through:
        return f"the champion was trained through {champion.metadata.trained_through}, inside this hold-out"
    return None
