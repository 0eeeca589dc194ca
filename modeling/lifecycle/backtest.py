"""History replayed period by period through the real gate, under four policies. It publishes nothing."""

import logging
from dataclasses import dataclass

import pandas as pd

from common.errors import PricegroveError
from common.parallel import Mapper
from modeling.learning.contest import Step, hold_contest, run_directly
from modeling.learning.dataset import Dataset, price_observations
from modeling.learning.metrics import error_figures
from modeling.learning.model import Model
from modeling.learning.splits import first_of_unseen
from modeling.learning.training import MIN_TRAINING_ENTITIES
from modeling.lifecycle import timing
from modeling.lifecycle.state import LastContest

log = logging.getLogger(__name__)

POLICIES = ("gated", "always promote", "never retrain", "baseline only")
FREQUENCIES = {"day": "D", "week": "W-MON", "month": "MS", "quarter": "QS", "year": "YS"}
MIN_PERIODS = 4


@dataclass(frozen=True)
class Backtest:
    """`predictions` has a row for each policy and each entity new in a period."""

    predictions: pd.DataFrame
    decisions: pd.DataFrame

    def figures(self, by: list[str]) -> pd.DataFrame:
        groups = self.predictions.groupby(by, sort=False)
        figures = (
            groups.first()[[]].reset_index().join(pd.DataFrame([error_figures(rows) for _, rows in groups]))
        )
        shown = [*by, "rows", "male", "mdape", "median_bias", "coverage"]
        return figures.reindex(columns=shown).astype({"rows": int})


def period_starts(rows: pd.DataFrame, period: str | None, start: pd.Timestamp | None) -> list[pd.Timestamp]:
    """By default, from a third of the way through the rows, in the longest period that gives several."""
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
            "there is too little history to replay; try an earlier --from or a shorter --period"
        )
    return starts


def replay(
    dataset: Dataset, starts: list[pd.Timestamp], mapper: Mapper, step: Step = run_directly
) -> Backtest:
    rows, settings = dataset.usable(), dataset.market.settings
    serving: dict[str, Model] = {}
    last: LastContest | None = None
    predictions, decisions = [], []
    for start, end in zip(
        starts, [*starts[1:], rows["observed_on"].max() + pd.Timedelta(days=1)], strict=True
    ):
        known = dataset.keeping(dataset.evidence.history["known_on"] < start)
        champion, decision = serving.get("gated"), "no contest"
        due, reason = (
            (True, "") if champion is None else timing.reason_for_contest(known, champion, last, None)
        )
        if due:
            holdout_from = timing.contest_start(known.usable(), settings, champion, None)
            choice = timing.reusable_choice(known, last, holdout_from)
            contest = step(
                f"contest of {start:%Y-%m-%d}", hold_contest, known, champion, holdout_from, choice, mapper
            )
            last = timing.remember_contest(
                known, holdout_from, contest.models.get("challenger"), last if choice else None
            )
            baseline = contest.models["baseline"]
            newest = contest.models.get("challenger", baseline)
            decision, reason = "promoted" if contest.verdict.promote else "kept", contest.verdict.reason
            serving = {
                "gated": newest if contest.verdict.promote else champion or baseline,
                "always promote": newest,
                "never retrain": serving.get("never retrain", newest),
                "baseline only": baseline,
            }
        log.info("%s: %s: %s", f"{start:%Y-%m-%d}", decision, reason)
        decisions.append((start, decision, serving["gated"].estimator, reason))
        predictions.append(_price_period(dataset, serving, start, end))
    columns = ["period", "decision", "estimator", "reason"]
    return Backtest(pd.concat(predictions, ignore_index=True), pd.DataFrame(decisions, columns=columns))


def _price_period(
    dataset: Dataset, serving: dict[str, Model], start: pd.Timestamp, end: pd.Timestamp
) -> pd.DataFrame:
    rows = dataset.usable()
    before, during = rows[rows["observed_on"] < start], rows[rows["observed_on"].between(start, end, "left")]
    fresh = during[first_of_unseen(during, during["entity_id"].isin(before["entity_id"]))]
    so_far = dataset.keeping(dataset.evidence.history["known_on"] < end)
    columns = ["observation_id", "price", "scale", "predicted", "low", "high"]
    models = {id(model): model for model in serving.values()}
    priced = {
        key: price_observations(model, so_far.featurizer(model), fresh)[columns]
        for key, model in models.items()
    }
    by_all = pd.concat([frame["predicted"] for frame in priced.values()], axis=1).notna().all(axis=1)
    return pd.concat(
        priced[id(serving[policy])][by_all].assign(policy=policy, period=start) for policy in POLICIES
    )
