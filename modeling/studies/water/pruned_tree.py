"""The paper's baseline: one regression tree, with the node limits of R's rpart."""

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.tree import DecisionTreeRegressor

from modeling.studies.water.predictors import factor_names

# rpart's cp: the share of the variance that a split must explain to survive pruning.
COMPLEXITIES = np.array([0.03, 0.01, 0.003, 0.001])
PRUNING_FOLDS = 3


def predict_with_pruned_tree(
    frame: pd.DataFrame, price: np.ndarray, train: np.ndarray, test: np.ndarray, seed: int
) -> np.ndarray:
    """Pruned by cost complexity, as far as cross-validation within `train` finds best."""
    known = pd.Series(price[train], frame.index[train])
    numbers = frame.copy()
    for name in factor_names(frame):
        # Levels in order of mean price let one cut choose a subset of them.
        levels = frame[name].astype("str")
        numbers[name] = levels.map(known.groupby(levels.iloc[train]).mean())
    matrix = numbers.to_numpy(float)
    search = GridSearchCV(
        DecisionTreeRegressor(min_samples_split=20, min_samples_leaf=7, random_state=seed),
        {"ccp_alpha": COMPLEXITIES * known.var()},
        scoring="neg_mean_squared_error",
        cv=KFold(PRUNING_FOLDS, shuffle=True, random_state=seed),
    )
    return search.fit(matrix[train], price[train]).predict(matrix[test])
