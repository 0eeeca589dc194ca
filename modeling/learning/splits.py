"""Where history is cut: the hold-out, rolling-origin folds, and the rows that may decide."""

import numpy as np
import pandas as pd

from common.markets.policy import TrainingSettings
from modeling.learning.gate import MIN_CLUSTERS

MIN_TRAINING_SHARE = 0.1
# Data with this share of its rows from one day is a single export, whatever stray dates it has.
SINGLE_EXPORT_SHARE = 0.75
HELD_OUT_SHARE, MAX_HELD_OUT_SHARE = 0.2, 0.4  # of the locations


def holdout_start(history: pd.DataFrame, settings: TrainingSettings) -> pd.Timestamp | None:
    """The first day of the latest period, or None if all rows are of one day.

    The period is whole days: at most `holdout_days`, and at most `holdout_max_share` of the recent rows.
    A thin market widens it, within that share, until it has the least rows and clusters that are set.
    """
    per_day = history["observed_on"].value_counts().sort_index(ascending=False)
    if len(per_day) < 2:
        return None
    age = (per_day.index[0] - per_day.index).days
    allowance = settings.holdout_max_share * per_day[age < settings.holdout_share_of_days].sum()
    # A day is in if most of it fits. The newest day is always in, and the oldest never.
    fitting = (per_day.cumsum() - per_day / 2 <= allowance).sum()
    wanted = max(
        (age < settings.holdout_days).sum(), per_day.cumsum().searchsorted(settings.holdout_min_rows) + 1
    )
    if settings.holdout_min_clusters:
        last_seen = history.groupby("cluster")["observed_on"].max().nlargest(settings.holdout_min_clusters)
        wanted = max(wanted, (per_day.index >= last_seen.iloc[-1]).sum())
    return per_day.index[max(1, min(wanted, fitting, len(per_day) - 1)) - 1]


def known_before(rows: pd.DataFrame, day: pd.Timestamp) -> pd.Series:
    """Marks the rows that a model trained on that morning could have had. A trade may be recorded late."""
    return (rows["observed_on"] < day) & (rows["known_on"] < day)


def export_day(rows: pd.DataFrame) -> pd.Timestamp | None:
    """The day on which nearly all the rows became known, if there is one."""
    shares = rows["known_on"].value_counts(normalize=True)
    return shares.index[0] if shares.iloc[0] >= SINGLE_EXPORT_SHARE else None


def splits_in_time(rows: pd.DataFrame, start: pd.Timestamp) -> bool:
    """Whether a hold-out from that day leaves enough to train on, and more than an export's stray dates."""
    if known_before(rows, start).mean() < MIN_TRAINING_SHARE:
        return False
    return export_day(rows) is None or rows["cluster"][rows["observed_on"] >= start].nunique() >= MIN_CLUSTERS


def held_out_locations(rows: pd.DataFrame) -> np.ndarray:
    """The clusters to hold out when no period can be; none if they would be too few for the gate.

    They are drawn by hash, so that a later contest on much the same data holds out much the same ones.
    """
    clusters = rows["cluster"].drop_duplicates()
    wanted = max(round(HELD_OUT_SHARE * len(clusters)), MIN_CLUSTERS)
    count = wanted if wanted <= MAX_HELD_OUT_SHARE * len(clusters) else 0
    order = pd.util.hash_pandas_object(clusters, index=False).to_numpy().argsort()
    return clusters.to_numpy()[order[:count]]


def rolling_origins(training: pd.DataFrame, settings: TrainingSettings, count: int) -> list[pd.Timestamp]:
    """The starts of up to `count` successive periods at the end of `training`, newest first."""
    origins: list[pd.Timestamp] = []
    while len(origins) < count and (origin := holdout_start(training, settings)) is not None:
        origins.append(origin)
        training = training.loc[training["observed_on"] < origin, ["observed_on", "cluster"]]
    return origins


def first_of_unseen(rows: pd.DataFrame, seen: pd.Series) -> pd.Series:
    """Marks the first row of each entity that is not `seen`: the only rows that may decide anything."""
    return ~seen & ~rows["entity_id"].duplicated()
