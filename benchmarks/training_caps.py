"""What the caps on training rows and on rows a tree cost, on New York's December 2025. It is no test month.

python -m benchmarks.training_caps
"""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.measure import measure
from benchmarks.real_data import scratch_workspace
from benchmarks.series import SERIES, load_series
from common.estimators import AVERAGE, AVERAGE_VOTES
from common.parallel import map_in_threads
from modeling.learning import forests
from modeling.learning.dataset import price_observations
from modeling.learning.estimators import EstimatorSpec
from modeling.learning.model import Choice
from modeling.learning.training import train, training_set
from modeling.lifecycle.backtest import BacktestScreen, load_history
from operations.context import Context, store_settings
from operations.settings import Settings

NAME, MONTH = "new_york", pd.Period("2025-12")
CAPS = [(60_000, 8_000), (250_000, 32_000)]  # training rows, and rows a tree


def main() -> None:
    settings = Settings.model_validate({"offline": True, "markets": {NAME: {"kind": SERIES[NAME].kind}}})
    with scratch_workspace() as (scratch, _):
        store_settings(scratch.engine, settings)
        load_series(scratch.engine, settings.declaration(NAME), SERIES[NAME])
        market = Context(scratch.engine, settings).market(NAME)
        dataset, case = load_history(scratch.engine, market, map_in_threads)
    known, rows = BacktestScreen(dataset, case).screen_before(MONTH.start_time), dataset.usable()
    asked = rows[rows["observed_on"].dt.to_period("M") == MONTH]
    parts = [EstimatorSpec(kind, market.variants[kind][0]) for kind in AVERAGE_VOTES]
    for most_rows, rows_a_tree in CAPS:
        capped = replace(market, settings=market.settings.model_copy(update={"max_training_rows": most_rows}))  # type: ignore[type-var]
        with measure("  training"), patch.object(forests, "MAX_ROWS_PER_TREE", rows_a_tree):
            data = training_set(replace(known, market=capped), MONTH.start_time - pd.Timedelta(days=14))
            model = train(data, Choice(AVERAGE, "nearby", parts), map_in_threads)
        priced = price_observations(model, known.featurizer(model), asked)
        error = np.log(priced["predicted"] / priced["price"]).abs().mean()
        print(f"{len(data.sample):,} rows, {rows_a_tree:,} a tree: error {error:.4f} on {len(asked):,} rows")


if __name__ == "__main__":
    main()
