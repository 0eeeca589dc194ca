"""The model that a user would write in an afternoon: LightGBM on a file's columns."""

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor

FOLDS = 2


def peer_predictions(features: pd.DataFrame, prices: pd.Series, wanted: pd.Series) -> pd.Series:
    """Fitted on the rows of `prices`, for the `wanted` rows of `features`."""
    model = fit_peer(features.loc[prices.index], np.log(prices))
    return pd.Series(np.exp(model.predict(features[wanted])), features.index[wanted])


def building_residuals(features: pd.DataFrame, prices: pd.Series, buildings: pd.Series) -> pd.Series:
    """For each row, the peer's mean error on its building's rows of earlier days. Errors are out of fold."""
    known, target = features.loc[prices.index], np.log(prices)
    fold = pd.factorize(buildings[prices.index])[0] % FOLDS
    errors = pd.Series(np.nan, features.index)
    for number in range(FOLDS):
        model, left_out = fit_peer(known[fold != number], target[fold != number]), known[fold == number]
        errors[left_out.index] = target[left_out.index] - model.predict(left_out)
    keys = [buildings, features["day"]]
    daily = errors.groupby(keys).agg(["sum", "count"])
    earlier = daily.groupby(level=0).cumsum() - daily
    means = earlier["sum"] / earlier["count"].where(earlier["count"] > 0)
    return means.reindex(pd.MultiIndex.from_arrays(keys)).set_axis(features.index)


def fit_peer(features: pd.DataFrame, target: pd.Series) -> LGBMRegressor:
    model = LGBMRegressor(objective="l1", n_estimators=600, num_leaves=63, learning_rate=0.05, verbose=-1)
    return model.fit(features, target)
