"""Price real rows 1, 6 and 12 months past the data, from every month's end that has 18 months of history.

python -m benchmarks.future_dates [SERIES...]

Each row is priced with the outlook, and without it as 0.2.0 did: by the capped trend and a fixed drift.
A refresh for each origin would be slow, so each series is loaded, screened and indexed once. At each origin
the product's own functions then get only the rows and months that were known by then. This leaves out:

- model selection and contests: the default average of forests is trained every sixth month, and always wins;
- the screen's view at each origin: rows that it holds singly in the one load inform nothing, but are scored;
- revisions of the index: the finished index is cut at the origin.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.real_data import scratch_workspace
from benchmarks.series import SERIES, load_series
from common.estimators import AVERAGE
from common.parallel import map_in_threads
from modeling.learning.dataset import Dataset, predict_prices
from modeling.learning.estimators import EstimatorSpec
from modeling.learning.future_dates import FutureDates
from modeling.learning.market import NO_ENTITY
from modeling.learning.model import Choice, Model
from modeling.learning.recalibration import recalibrated
from modeling.learning.splits import holdout_start
from modeling.learning.training import train, training_set
from modeling.lifecycle.holds import screen_pending
from modeling.lifecycle.plan import Options
from modeling.markets.market import load_dataset
from modeling.outlook.paths import Outlook
from modeling.summaries.outlooks import past_outlooks
from modeling.summaries.update import update_summaries
from operations.context import Context, store_settings
from operations.settings import Settings

HISTORY_MONTHS, MONTHS_A_MODEL = 18, 6
MONTHS_AHEAD = (1, 6, 12)


def known_by(dataset: Dataset, origin: pd.Period) -> Dataset:
    assert dataset.outliers is not None
    known = dataset.keeping(dataset.evidence.history["known_on"] <= origin.end_time)
    return replace(known, outliers=dataset.outliers[dataset.outliers["known_on"] <= origin.end_time])


def champions(dataset: Dataset, origins: pd.PeriodIndex) -> Iterator[tuple[pd.Period, Dataset, Model]]:
    """Yield each origin with the rows known by its end, and a model whose ranges fit its latest errors."""
    market = dataset.market
    parts = [EstimatorSpec(kind, market.variants_of(kind)[0]) for kind in market.averaged]
    choice = Choice(AVERAGE, "nearby", parts)
    for number, origin in enumerate(origins):
        known = known_by(dataset, origin)
        if number % MONTHS_A_MODEL == 0:
            start = holdout_start(known.usable(), market.settings)
            model = train(training_set(known, start), choice, map_in_threads)
        model = recalibrated(known, model, known.featurizer(model))
        yield origin, known, model


def errors_from(
    origin: pd.Period, known: Dataset, model: Model, rows: pd.DataFrame, outlook: Outlook | None
) -> pd.DataFrame:
    """Price the rows of the months ahead as `predict` would, without their prices."""
    ahead = rows["observed_on"].dt.to_period("M").astype(int) - origin.ordinal
    asked = known.locator(rows[ahead.isin(MONTHS_AHEAD)].assign(entity_id=NO_ENTITY), None, False)
    featurize = FutureDates.after(known.market, known.evidence, outlook).featurizer(known.featurizer(model))
    prices = predict_prices(known.market, model, featurize, asked.drop(columns=["price", "target"]))
    scored = {
        "ahead": ahead[asked.index],
        "error": np.log(prices["predicted"] / asked["price"]),
        "covered": asked["price"].between(prices["low"], prices["high"]),
    }
    return (
        pd.DataFrame(scored).dropna().assign(origin=origin, priced="without" if outlook is None else "with")
    )


def figures(errors: pd.DataFrame) -> pd.Series:
    """An origin's bias is its rows' median log error. The absolute bias is the mean size of those."""
    biases = errors.groupby("origin")["error"].median()
    return pd.Series(
        {
            "origins": len(biases),
            "rows": len(errors),
            "error": errors["error"].abs().mean(),
            "bias": biases.mean(),
            "absolute bias": biases.abs().mean(),
            "coverage": errors["covered"].mean(),
        }
    )


def errors_of(name: str) -> pd.DataFrame:
    settings = Settings.model_validate({"offline": True, "markets": {name: {"kind": SERIES[name].kind}}})
    with scratch_workspace() as (scratch, _):
        engine, market = scratch.engine, Context(scratch.engine, settings).market(name)
        store_settings(engine, settings)
        load_series(engine, market.settings, SERIES[name])
        screen_pending(engine, market, options := Options())
        update_summaries(engine, market)
        dataset = load_dataset(engine, market, options.as_of, None, map_in_threads)
        rows, errors = pd.concat(dataset.frames, ignore_index=True), []
        months = rows["observed_on"].dt.to_period("M")
        origins = pd.period_range(months.min() + HISTORY_MONTHS - 1, months.max() - 1)
        for origin, known, model in champions(dataset, origins):
            with engine.connect() as connection:
                outlook = past_outlooks(connection, market, origin.end_time.date()).current
            errors += [errors_from(origin, known, model, rows, used) for used in (None, outlook)]
    return pd.concat(errors)


def main(names: list[str]) -> None:
    for name in names:
        table = errors_of(name).groupby(["ahead", "priced"]).apply(figures)
        print(name, table.round(4).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["singapore", "seattle"])
