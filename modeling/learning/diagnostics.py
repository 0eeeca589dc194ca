"""These functions measure which features a model relies on, and how far new rows have drifted."""

import numpy as np
import pandas as pd

from modeling.learning.model import Model, feature_array

IMPORTANCE_ROWS = 800


def permutation_importance(model: Model) -> dict[str, float]:
    """Shuffle each feature in turn, and return the rise in one member's error on rows it never saw."""
    if model.ensemble is None or model.matrix is None:
        return {}
    random = np.random.default_rng(model.metadata.seed)
    unseen = model.matrix.keeping(
        random.permutation(np.flatnonzero(model.matrix.fold == 0))[:IMPORTANCE_ROWS]
    )
    count = len(model.metadata.fill)
    trials = np.tile(unseen.features, (count + 1, 1, 1))  # The last copy is left unshuffled.
    for column in range(count):
        trials[column, :, column] = random.permutation(unseen.features[:, column])
    predicted = model.ensemble.predict(trials.reshape(-1, count), np.tile(unseen.fold, count + 1))
    errors = np.abs(predicted.reshape(count + 1, -1) - unseen.target).mean(axis=1)
    return dict(zip(model.metadata.fill, (errors[:-1] - errors[-1]).tolist(), strict=True))


def feature_drift(model: Model, matrix: pd.DataFrame) -> pd.DataFrame:
    """Return each feature's widest gap between the new rows' distribution and the training deciles."""
    features, shares = feature_array(matrix, model.metadata.fill), np.arange(1, 10) / 10
    rows = []
    for values, (name, deciles) in zip(features.T, model.metadata.deciles.items(), strict=True):
        below, up_to = (
            (np.searchsorted(np.sort(values), deciles, side) / len(values)) for side in ("left", "right")
        )
        # Tied values span a range of shares. A decile has moved only if its share lies outside that range.
        gap = np.maximum(below - shares, shares - up_to).max().clip(min=0)
        rows.append((name, deciles[4], float(np.median(values)), float(gap)))
    drift = pd.DataFrame(rows, columns=["feature", "training_median", "new_median", "shift"])
    return drift.sort_values("shift", ascending=False, kind="stable")
