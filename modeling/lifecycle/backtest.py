"""A backtest runs past data through the live screen and policy, and through three simpler policies."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import pandas as pd
from sqlalchemy import Engine

from common.errors import PricegroveError
from common.parallel import Mapper
from modeling.learning.contest import Step, run_directly
from modeling.learning.dataset import Dataset, price_observations
from modeling.learning.metrics import error_figures
from modeling.learning.model import Model
from modeling.learning.recalibration import recalibrated
from modeling.learning.splits import first_of_unseen
from modeling.learning.training import MIN_TRAINING_ENTITIES
from modeling.lifecycle.changes import Changes
from modeling.lifecycle.decide import decide_by_contest
from modeling.lifecycle.holds import screen_input
from modeling.lifecycle.plan import Options, Situation, plan
from modeling.lifecycle.screen.records import OUTLIERS, Hold, ScreenInput
from modeling.lifecycle.screen.screen import reference_window, screen, thinning
from modeling.lifecycle.state import MarketState
from modeling.markets.market import Market

log = logging.getLogger(__name__)

POLICIES = ("gated", "always promote", "never retrain", "baseline only")
FREQUENCIES = {"day": "D", "week": "W-MON", "month": "MS", "quarter": "QS", "year": "YS"}
MIN_PERIODS = 4


@dataclass(frozen=True)
class Backtest:
    """`predictions` has a row for each policy and each dwelling or trade that first appeared in a period."""

    predictions: pd.DataFrame
    decisions: pd.DataFrame
    standing: pd.Series  # Each observation_id is accepted, an outlier (held singly) or held (in a group).
    holds: list[Hold]

    def figures(self, by: list[str]) -> pd.DataFrame:
        """Compute the errors of each group. As in live errors, outliers count and held groups do not."""
        groups = self.predictions[self.predictions["standing"] != "held"].groupby(by, sort=False)
        figures = pd.DataFrame(dict(zip(by, key, strict=True)) | error_figures(rows) for key, rows in groups)
        shown = [*by, "rows", "mean_abs_log_error", "mdape", "median_bias", "coverage"]
        return figures.reindex(columns=shown).astype({"rows": int})


def period_starts(rows: pd.DataFrame, period: str | None, start: pd.Timestamp | None) -> list[pd.Timestamp]:
    """Return the first day of each period.

    By default they begin a third of the way through the rows, and are as long as still gives several.
    """
    dates = rows["observed_on"]
    first = start or dates.iloc[len(dates) // 3]
    for name in [period] if period else reversed(FREQUENCIES):
        grid = pd.date_range(first, dates.max(), freq=FREQUENCIES[name])
        has_rows = dates.searchsorted(grid) < dates.searchsorted(
            [*grid[1:], pd.Timestamp.max.floor("D")][: len(grid)]
        )
        starts = [
            day for day in grid[has_rows] if (rows["known_on"] < day).sum() >= 2 * MIN_TRAINING_ENTITIES
        ]
        if len(starts) >= MIN_PERIODS:
            break
    if not starts:
        raise PricegroveError(
            "there is too little history to backtest; try an earlier --from or a shorter --period"
        )
    return starts


def load_history(engine: Engine, market: Market, mapper: Mapper) -> tuple[Dataset, ScreenInput]:
    """Load every row that is not retracted, held ones included, and what is needed to screen them again."""
    today = date.today()
    with engine.begin() as connection:
        rows = market.read_rows(
            connection, f"core.current_{market.observations}", "known_on <= :day", day=today
        )
        evidence, version = market.evidence_of(connection, rows, today), market.geography_version(connection)
        given = screen_input(connection, market, rows[:0], rows)
    return Dataset(market, evidence, market.locator(engine, mapper), version), given


class BacktestScreen:
    """This screens the history period by period, and keeps each row's standing."""

    def __init__(self, dataset: Dataset, given: ScreenInput) -> None:
        self._dataset, self._given, self._history = dataset, given, dataset.evidence.history
        self.holds: list[Hold] = []
        self.of_rows = pd.Series("pending", self._history.index, object)

    def screen_before(self, day: pd.Timestamp) -> Dataset:
        """Screen the rows known before that day, and return what is then accepted."""
        history, standing, market = self._history, self.of_rows, self._dataset.market
        pending, accepted = (
            history[(standing == "pending") & (history["known_on"] < day)],
            history[standing == "accepted"],
        )
        if len(pending):
            dates = accepted["observed_on"]
            earlier = dates[dates <= pending["observed_on"].min()]
            nearest = earlier.max() if len(earlier) else dates.min() if len(dates) else day
            accepted = accepted[dates.between(*reference_window(pending, nearest, market.settings))]
            one_in = thinning(len(accepted))
            given = replace(
                self._given,
                accepted=accepted[accepted["observation_id"] % one_in == 0],
                pending=pending,
                open_holds=self.holds,
                outliers=history[standing == "outlier"],
                sampled_one_in=one_in,
            )
            findings, ids = screen(market, given), history["observation_id"]
            self.holds = findings.holds
            standing[pending.index] = "accepted"
            standing[findings.is_held(ids)] = "outlier"
            standing[findings.is_in_group(ids)] = "held"
        return replace(self._dataset.keeping(standing == "accepted"), outliers=history[standing == "outlier"])


def run_backtest(
    dataset: Dataset,
    given: ScreenInput,
    starts: list[pd.Timestamp],
    mapper: Mapper,
    step: Step = run_directly,
    policies: Sequence[str] = POLICIES,
) -> Backtest:
    """Refresh at the start of each period, and price the period's rows under each policy.

    No operator settles the holds that arise, but the releases that operators really made still apply.
    """
    screening, state = BacktestScreen(dataset, given), MarketState()
    ends = [*starts[1:], dataset.usable()["observed_on"].max() + pd.Timedelta(days=1)]
    serving: dict[str, Model] = {}
    predictions, decisions = [], []
    known = step("screen the first period", screening.screen_before, starts[0])
    for start, end in zip(starts, ends, strict=True):
        champion = serving.get("gated")
        situation = Situation(state, Changes(), Options(start.date()), champion=champion)
        planned = plan(situation, known)
        outcome = ("no contest", planned.reason)
        if planned.contest:
            decision = step(
                f"contest of {start:%Y-%m-%d}",
                decide_by_contest,
                situation,
                known,
                planned,
                mapper,
                run_directly,
            )
            assert decision.contest is not None
            contest = decision.contest
            state, baseline = state.model_copy(update=decision.state), contest.models["baseline"]
            outcome = (decision.contest_entry.decision, decision.contest_entry.reason)
            newest = contest.models.get("challenger", baseline)
            serving = {
                "gated": decision.new_champion or champion or baseline,
                "always promote": newest,
                "never retrain": serving.get("never retrain", newest),
                "baseline only": baseline,
            }
        serving |= _recalibrated(known, {policy: serving[policy] for policy in policies})
        log.info("%s: %s: %s", f"{start:%Y-%m-%d}", *outcome)
        known = step(f"screen the period from {start:%Y-%m-%d}", screening.screen_before, end)
        decisions.append((start, outcome[0], serving["gated"].estimator, outcome[1]))
        predictions.append(
            _price_period(dataset, known, {policy: serving[policy] for policy in policies}, start, end)
        )
    screening.screen_before(pd.Timestamp.max.floor("D").as_unit("us"))
    standing = screening.of_rows.set_axis(dataset.evidence.history["observation_id"])
    priced = pd.concat(predictions, ignore_index=True)
    return Backtest(
        priced.assign(standing=priced["observation_id"].map(standing)),
        pd.DataFrame(decisions, columns=["period", "decision", "estimator", "reason"]),
        standing,
        [hold for hold in screening.holds if hold.grouping != OUTLIERS],
    )


def _recalibrated(known: Dataset, serving: dict[str, Model]) -> dict[str, Model]:
    """Recalibrate each model's intervals as a publication does, once even if policies share the model."""
    models = {id(model): model for model in serving.values()}
    latest = {key: recalibrated(known, model, known.featurizer(model)) for key, model in models.items()}
    return {policy: latest[id(model)] for policy, model in serving.items()}


def _price_period(
    dataset: Dataset, accepted: Dataset, serving: dict[str, Model], start: pd.Timestamp, end: pd.Timestamp
) -> pd.DataFrame:
    rows = dataset.usable()
    before, during = rows[rows["observed_on"] < start], rows[rows["observed_on"].between(start, end, "left")]
    fresh = during[first_of_unseen(during, during["entity_id"].isin(before["entity_id"]))]
    columns = ["observation_id", "price", "scale", "predicted", "low", "high"]
    models = {id(model): model for model in serving.values()}
    priced = {
        key: price_observations(model, accepted.featurizer(model), fresh)[columns]
        for key, model in models.items()
    }
    by_all = pd.concat([frame["predicted"] for frame in priced.values()], axis=1).notna().all(axis=1)
    return pd.concat(
        priced[id(serving[policy])][by_all].assign(policy=policy, period=start) for policy in serving
    )
