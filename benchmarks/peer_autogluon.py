"""Fit AutoGluon's bagged trees to `known.parquet` in a folder, and predict `wanted.parquet`.

It imports nothing of pricegrove, and runs in an environment of its own; see `benchmarks.peer_environment`.
"""

import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from autogluon.tabular import TabularPredictor


def main(folder: Path, families: list[str]) -> None:
    known, wanted = (pd.read_parquet(folder / f"{name}.parquet") for name in ("known", "wanted"))
    with tempfile.TemporaryDirectory() as models:
        predictor = TabularPredictor("target", "regression", "mean_absolute_error", models, verbosity=0).fit(
            known,
            hyperparameters={family: {} for family in families},
            num_bag_folds=5,
            num_cpus=1,  # Threads that wait for each other would count against its CPU time.
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        )
        if failures := len(predictor.model_failures()):
            sys.exit(f"{failures} of AutoGluon's models failed")
        answer = predictor.predict(wanted).to_frame("target")
    answer.assign(cpu_seconds=time.process_time()).to_parquet(folder / "answer.parquet")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
