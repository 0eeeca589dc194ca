"""A slice of the water study's grid, against R's ranger doing the same slice on the same cores.

    python -m benchmarks.study_against_ranger

The slice is two rounds of 10-fold cross-validation on 2,821 simulated trades, with 29, 12 and 6 variables,
all the paper's values of mtry and nodesize, and 200 trees with no early stop. Each round picks the lowest
out-of-bag error and predicts its fold. ranger is spared the search over tree counts, which it could do only
by predicting tree by tree, and orders factor levels once rather than at each node. Neither clock includes
start-up.
"""

import time
from dataclasses import replace

import pandas as pd

from benchmarks.paper_sized_trades import paper_sized_trades
from benchmarks.r_forests import run_r
from common.parallel import cores
from modeling.studies.steps import Steps
from modeling.studies.water.presets import PRESETS
from modeling.studies.water.procedure import CrossValidation
from modeling.studies.water.tuning import tune

SLICE = replace(PRESETS["paper"], replications=1, max_trees=200)
ROUNDS = 2
VARIABLE_COUNTS = (29, 12, 6)
RANGER = """
    library(ranger)
    names(x) <- make.names(names(x))
    correlations <- c()
    spent <- system.time(for (round in split(grid, list(grid$fold, grid$variables))) {
        test <- left_out$row[left_out$fold == round$fold[1]] + 1
        columns <- x[, seq_len(round$variables[1])]
        best <- NULL
        for (i in seq_len(nrow(round))) {
            fit <- ranger(
                x = columns[-test, ], y = y[-test], num.trees = round$trees[i], mtry = round$mtry[i],
                min.node.size = round$nodesize[i], respect.unordered.factors = "order",
                num.threads = round$cores[i], seed = 1, verbose = FALSE)
            if (is.null(best) || fit$prediction.error < best$prediction.error) best <- fit
        }
        predicted <- predict(best, columns[test, ], num.threads = round$cores[1])$predictions
        correlations <- c(correlations, cor(y[test], predicted))
    })
    data.frame(seconds = spent[["elapsed"]], cpu_seconds = sum(spent[1:2]), pcc = mean(correlations))
"""


def main() -> None:
    trades = paper_sized_trades().trades
    study = CrossValidation(trades.predictors, trades.price, SLICE, 0, Steps())
    study.rounds = study.rounds[:ROUNDS]
    tune(trades.predictors, trades.price, study.rounds[0], replace(SLICE, max_trees=1))  # compiles

    started, cpu_started = time.perf_counter(), time.process_time()
    validated = study.forests(
        "Slice", [tuple(trades.predictors.columns[:count]) for count in VARIABLE_COUNTS]
    )
    seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
    pcc = pd.concat(model.scores["pcc"] for model in validated.values()).mean()

    grid = pd.DataFrame(
        {"fold": part.fold, "variables": count, "mtry": mtry, "nodesize": nodesize}
        for part in study.rounds
        for count in VARIABLE_COUNTS
        for mtry in SLICE.mtry_values(count)
        for nodesize in SLICE.nodesizes
    ).assign(trees=SLICE.max_trees, cores=cores())
    left_out = pd.concat(pd.DataFrame({"fold": part.fold, "row": part.test}) for part in study.rounds)
    print(f"{len(grid)} forests of {SLICE.max_trees} trees on {cores()} cores")
    print(f"pricegrove: {seconds:.1f} s, {cpu_seconds:.1f} CPU s, mean PCC {pcc:.3f}", flush=True)
    peer = run_r(RANGER, trades, grid=grid, left_out=left_out).iloc[0]
    print(f"ranger: {peer.seconds:.1f} s, {peer.cpu_seconds:.1f} CPU s, mean PCC {peer.pcc:.3f}")
    print(
        f"pricegrove is {peer.seconds / seconds:.1f} times faster ({peer.cpu_seconds / cpu_seconds:.1f} by "
        "CPU)"
    )


if __name__ == "__main__":
    main()
