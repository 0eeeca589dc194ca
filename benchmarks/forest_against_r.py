"""The water study's forest against R's randomForest, on the same simulated trades and settings.

    python -m benchmarks.forest_against_r

Compares out-of-bag error and the top five variables by each importance. The two draw different random
numbers, so they agree only as closely as two seeds do.
"""

from dataclasses import asdict

import numpy as np
import pandas as pd

from benchmarks.paper_sized_trades import paper_sized_trades
from benchmarks.r_forests import run_r
from modeling.studies.water.forest import Configuration, GrowingForest, importance
from modeling.studies.water.predictors import encode

# The paper's choice, R's defaults, and two corners of the paper's grid.
SETTINGS = [
    Configuration(500, 15, 20),
    Configuration(500, 9, 5),
    Configuration(500, 5, 1),
    Configuration(500, 26, 50),
]
RANDOM_FOREST = """
    set.seed(0)
    fit <- randomForest::randomForest(
        x, y, ntree = chosen$ntree, mtry = chosen$mtry, nodesize = chosen$nodesize, importance = TRUE)
    data.frame(
        variable = names(x), error = tail(fit$mse, 1),
        permutation = fit$importance[, "%IncMSE"], impurity = fit$importance[, "IncNodePurity"])
"""


def main() -> None:
    trades = paper_sized_trades().trades
    rows = np.arange(len(trades.price))
    for chosen in SETTINGS:
        theirs = run_r(RANDOM_FOREST, trades, chosen=pd.DataFrame([asdict(chosen)])).set_index("variable")
        forest = GrowingForest(
            encode(trades.predictors), trades.price, rows, rows[:0], chosen.mtry, (chosen.nodesize,), 0
        )
        forest.grow(chosen.ntree)
        error, their_error = forest.errors[-1, 0], theirs["error"].iloc[0]
        print(
            f"{chosen}\n  out-of-bag error {error:,.0f}; R {their_error:,.0f}; {error / their_error - 1:+.1%}"
        )
        for ranking, ours in importance(trades.predictors, trades.price, chosen, 0).items():
            top, their_top = list(ours.nlargest(5).index), list(theirs[ranking].nlargest(5).index)
            verdict = "the same five" if set(top) == set(their_top) else "DIFFERENT"
            print(f"  {ranking}, {verdict}: {', '.join(top)}; R: {', '.join(their_top)}", flush=True)


if __name__ == "__main__":
    main()
