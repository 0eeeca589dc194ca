"""Divide properties into ten bands from cheap to dear, without using their own prices or values.

Bands of the price collect lucky buyers at the bottom, and so make any values look regressive. Bands of the
value make noisy values look progressive. The mean of the two is fair only if both are equally noisy. So a
property is ranked by what other properties like it fetched, which shares neither error.
"""

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor

BANDS = 10
FOLDS = 5
# A rough ranking is enough, so the forest is small.
TREES, MAX_TRAINING_ROWS, MIN_LEAF_ROWS, COLUMNS_A_SPLIT = 25, 3000, 3, 24
MIN_LEVEL_SHARE = 0.02  # Rarer labels, such as ids, do not inform the ranking.


def price_deciles(terms: pd.DataFrame, price: pd.Series, clusters: pd.Series) -> pd.Series:
    """Label each row "1" to "10", as a categorical. With too few clusters to learn from, no row has a label.

    Rows of one cluster share their errors, so a row's own cluster never informs its rank.
    """
    codes, random = pd.factorize(clusters, sort=True)[0], np.random.default_rng(0)
    bands, features = np.full(len(terms), -1), _as_numbers(terms)
    if codes.max(initial=0) >= BANDS and features.size:
        folds, expected = random.permutation(codes.max() + 1)[codes] % FOLDS, np.empty(len(terms))
        for fold in range(FOLDS):
            others = random.permutation(np.flatnonzero(folds != fold))[:MAX_TRAINING_ROWS]
            forest = ExtraTreesRegressor(
                TREES,
                min_samples_leaf=MIN_LEAF_ROWS,
                max_features=min(features.shape[1], COLUMNS_A_SPLIT),
                random_state=fold,
            )
            forest.fit(features[others], np.log(price.to_numpy()[others]))
            expected[folds == fold] = forest.predict(features[folds == fold])
        bands = expected.argsort(kind="stable").argsort() * BANDS // len(terms)
    names = [str(band + 1) for band in range(BANDS)]
    return pd.Series(pd.Categorical.from_codes(bands, names), terms.index)


def _as_numbers(terms: pd.DataFrame) -> np.ndarray:
    columns = []
    for _, values in terms.dropna(axis=1, how="all").items():
        if pd.api.types.is_numeric_dtype(values):
            columns.append(values.astype(float).fillna(values.min() - 1))
        else:
            shares = values.value_counts() / len(values)
            columns += [values == level for level in shares.index[shares >= MIN_LEVEL_SHARE]]
    return np.array(columns, np.float32).T
