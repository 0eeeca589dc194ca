"""These rules say when a contest is due, what it holds out, and whether model selection runs again."""

from datetime import date

import pandas as pd

from common.errors import PricegroveError
from common.markets.policy import TrainingSettings
from common.remedies import Parameter
from modeling.learning.dataset import Dataset
from modeling.learning.model import BASELINE, Choice, Model
from modeling.learning.splits import holdout_start, known_before, splits_in_time
from modeling.lifecycle.state import LastContest

# A contest waits until this share of the hold-out is new. With daily contests on a sliding window, a model
# that is no better would win by chance sooner or later.
MIN_NEW_SHARE = 0.5


def conditions(dataset: Dataset) -> dict:
    market = dataset.market
    return {
        "settings": market.settings.model_dump(mode="json", exclude=set(market.settings.PUBLISHING_ONLY)),
        "geography": dataset.version,
        "indicator coverage": market.caveats(dataset.evidence, dataset.version),
    }


def contest_start(
    rows: pd.DataFrame, settings: TrainingSettings, champion: Model | None, asked: date | None
) -> pd.Timestamp:
    """Return the first day of the hold-out, which by default is after the champion's training if possible.

    If the rows cannot be split in time, return a day after them all. Locations are then held out instead.
    """
    first, last = rows["observed_on"].min(), rows["observed_on"].max()
    if asked is not None:
        if not first < pd.Timestamp(asked) <= last:
            raise PricegroveError(
                Parameter("holdout_from"),
                f" {asked} leaves no rows on one side: the data runs from {first:%Y-%m-%d} "
                f"to {last:%Y-%m-%d}",
            )
        if not known_before(rows, pd.Timestamp(asked)).any():
            raise PricegroveError(
                Parameter("holdout_from"), f" {asked} leaves nothing to train on: no row was known by then"
            )
        return pd.Timestamp(asked)
    day, start = pd.Timedelta(days=1), holdout_start(rows, settings)
    was_tested_in_time = champion and champion.estimator != BASELINE and not champion.held_out_locations
    if start is None or not (was_tested_in_time or splits_in_time(rows, start)):
        return max(last, rows["known_on"].max()) + day
    if champion is not None and (clear := pd.Timestamp(champion.metadata.trained_through) + day) <= last:
        return max(start, clear)
    return start


def reason_for_contest(
    dataset: Dataset, champion: Model, last: LastContest | None, asked: date | None
) -> tuple[bool, str]:
    """Say whether a contest is due, and why or why not."""
    if last is None:
        return True, "promotion was resumed, or much of the data was corrected"
    now = conditions(dataset)
    if changed := [name for name in now if now[name] != last.conditions.get(name)]:
        return True, f"the {changed[0]} changed"
    if asked is not None and asked != last.holdout_from:
        return True, "another hold-out was asked for"
    history = dataset.evidence.history
    start = pd.Timestamp(asked) if asked else contest_start(history, dataset.market.settings, champion, None)
    share = new_share(history, start, last)
    if share >= MIN_NEW_SHARE:
        return True, f"{share:.0%} of the hold-out is new"
    return False, f"{share:.0%} of the hold-out is new, and a contest takes {MIN_NEW_SHARE:.0%}"


def new_share(history: pd.DataFrame, start: pd.Timestamp, last: LastContest) -> float:
    """Return the share of the hold-out that is new since the last contest.

    When locations are held out, no row is after `start`, and the share is of all rows.
    """
    is_later = history["observed_on"] >= start
    holdout = history[is_later] if is_later.any() else history
    is_new = (holdout["revision"] > last.revision) | (holdout["known_on"] > pd.Timestamp(last.known_through))
    return float(is_new.mean()) if len(holdout) else 0.0


def reusable_choice(dataset: Dataset, last: LastContest | None, start: pd.Timestamp) -> Choice | None:
    """Return the last choice of challenger, if it is recent, predates this hold-out and saw similar data."""
    if last is None or last.chosen_before is None or last.conditions != conditions(dataset):
        return None
    training_rows = dataset.usable(["observed_on"])["observed_on"].searchsorted(start)
    recent = 0 <= (start.date() - last.chosen_before).days <= dataset.market.settings.reuse_choice_days
    return last.choice if recent and training_rows < 2 * last.chosen_on_rows else None


def remember_contest(
    dataset: Dataset, start: pd.Timestamp, challenger: Model | None, reused: LastContest | None
) -> LastContest:
    history = dataset.evidence.history
    contest = LastContest(
        conditions=conditions(dataset),
        holdout_from=start.date(),
        revision=int(history["revision"].max()),
        known_through=history["known_on"].max().date(),
    )
    # A contest on held-out locations runs no model selection, so it has no choice worth reusing.
    if challenger is not None and not challenger.held_out_locations:
        contest.choice = challenger.metadata.choice
        contest.chosen_before = reused.chosen_before if reused else start.date()
        contest.chosen_on_rows = reused.chosen_on_rows if reused else len(challenger.training)
    return contest
