"""The peers learn from a file's columns: an afternoon's LightGBM script, and AutoGluon."""

import hashlib
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from platformdirs import user_cache_path

from benchmarks.peer_environment import peer_python

FOLDS = 2
AUTOGLUON = ["autogluon.tabular[lightgbm,catboost,xgboost]==1.6.*", "pyarrow"]


def peer_predictions(features: pd.DataFrame, prices: pd.Series, wanted: pd.Series) -> pd.Series:
    """Fitted on the rows of `prices`, for the `wanted` rows of `features`."""
    model = fit_peer(features.loc[prices.index], np.log(prices))
    return pd.Series(np.exp(model.predict(features[wanted])), features.index[wanted])


def autogluon_predictions(
    features: pd.DataFrame, prices: pd.Series, wanted: pd.Series, families: str
) -> pd.DataFrame:
    """Return prices, and each row's share of the CPU time. A fit takes minutes, so answers are cached."""
    script = Path(__file__).with_name("peer_autogluon.py")
    known, asked = features.loc[prices.index].assign(target=np.log(prices)), features[wanted]
    contents = script.read_text() + families + known.to_csv() + asked.to_csv()
    folder = (
        user_cache_path("pricegrove") / "autogluon-answers" / hashlib.sha256(contents.encode()).hexdigest()
    )
    if not (folder / "answer.parquet").exists():
        folder.mkdir(parents=True, exist_ok=True)
        known.to_parquet(folder / "known.parquet")
        asked.to_parquet(folder / "wanted.parquet")
        subprocess.run([peer_python("autogluon", AUTOGLUON), script, folder, *families.split()], check=True)
    answer = pd.read_parquet(folder / "answer.parquet")
    return pd.DataFrame(
        {"autogluon": np.exp(answer["target"]), "cpu autogluon": answer["cpu_seconds"] / len(answer)}
    )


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
