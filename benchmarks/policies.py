"""What the gate costs on clean data, what it saves on corrupted data, and how often an equal model wins.

    python -m benchmarks.policies [clean] [live] [late] [equal]

In a corrupted period, the larger half of the units or trades carry 0.6 times their price, as if a source
had mislabelled them. That passes validation. `live` periods arrive as they happen. `late` ones are old, and
arrive in bulk while recent data is sound. Errors are measured against the true prices.
`benchmarks.victoria` compares the policies on the clean Victorian trades.
"""

import sys
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd

from benchmarks.real_data import load_listings, scratch_workspace
from benchmarks.victoria import FIRST_YEAR, victoria
from common.parallel import map_in_threads
from modeling.learning.dataset import Dataset
from modeling.learning.gate import judge
from modeling.learning.splits import first_of_unseen
from modeling.lifecycle import timing
from modeling.lifecycle.backtest import Backtest, period_starts, replay
from modeling.markets.market import load_dataset
from pricegrove.demo.city import simulate_city

END = date(2024, 12, 31)
CORRUPTION = 0.6
SIMULATED_YEARS = 40


def city() -> Dataset:
    with scratch_workspace() as (context, folder):
        load_listings(context.engine, [simulate_city(20_000, end=END).write(folder)["listings"]])
        return load_dataset(context.engine, context.market("rent"), END, None, map_in_threads)


def corrupted(
    dataset: Dataset, periods: list[tuple[str, str]], size_column: str, arrival: str | None = None
) -> Dataset:
    history = dataset.evidence.history
    hit = np.any([history["observed_on"].between(first, end, "left") for first, end in periods], axis=0)
    factor = np.where(hit & (history[size_column] > history[size_column].median()), CORRUPTION, 1)
    history = history.assign(price=history["price"] * factor, target=history["target"] + np.log(factor))
    if arrival:
        history["known_on"] = history["known_on"].mask(hit, pd.Timestamp(arrival))
    return Dataset(
        dataset.market, replace(dataset.evidence, history=history), dataset.locator, dataset.version
    )


def compare(name: str, dataset: Dataset, clean: Dataset, starts: list[pd.Timestamp]) -> None:
    truth = clean.evidence.history.set_index("observation_id")["price"]
    result = replay(dataset, starts, map_in_threads)
    against_truth = result.predictions.assign(price=result.predictions["observation_id"].map(truth))
    figures = Backtest(against_truth, result.decisions).figures(["policy"]).set_index("policy")
    ratio = figures.loc["gated", "male"] / figures.loc["always promote", "male"]
    print(f"{name}: gated / always promote = {ratio:.3f};", " ".join(result.decisions["decision"]))
    print(figures.round(4).to_string(), flush=True)


def equal_model(dataset: Dataset) -> None:
    """A year of daily runs, with the real timing rule and gate. The two models' errors are drawn alike."""
    rows, settings = dataset.usable(), dataset.market.settings
    days = pd.date_range(end=END, periods=365)
    contests: list[tuple[pd.Timestamp, pd.DataFrame]] = []
    last = None
    for day in days:
        known = dataset.keeping(dataset.evidence.history["known_on"] <= day)
        start = timing.contest_start(known.usable(), settings, None, None)
        if last is None or timing.new_share(known.evidence.history, start, last) >= timing.MIN_NEW_SHARE:
            last = timing.remember_contest(known, start, None, None)
            holdout = known.usable()[known.usable()["observed_on"] >= start]
            seen = holdout["entity_id"].isin(rows.loc[rows["observed_on"] < start, "entity_id"])
            contests.append((day, holdout[first_of_unseen(holdout, seen)]))
    cluster, clusters = pd.factorize(rows["cluster"])
    wins = []
    for year in range(SIMULATED_YEARS):
        random = np.random.default_rng(year)
        market, won = random.normal(0, 0.08, len(rows)), 0
        for _, holdout in contests:
            # Each contest has a newly trained pair, and the market's own noise is the same for both.
            own = random.normal(0, 0.02, (2, len(clusters)))[:, cluster] + random.normal(
                0, 0.02, (2, len(rows))
            )
            one, other = (pd.Series(np.abs(market + noise), rows.index)[holdout.index] for noise in own)
            won += judge(one, other, holdout["cluster"], dataset.market.segments(holdout), year).promote
        wins.append(won)
    print(
        f"equal model: {len(contests)} contests in 365 daily runs; "
        f"promoted in {np.mean(wins) / len(contests):.1%} of them, "
        f"{np.mean(wins):.1f} times a year (mean of {SIMULATED_YEARS} simulated years)"
    )


def main(parts: list[str]) -> None:
    rents, trades = city(), victoria()
    months = period_starts(rents.usable(), "month", pd.Timestamp("2024"))
    years = period_starts(trades.usable(), "year", FIRST_YEAR)
    if "clean" in parts:
        compare("simulated city, clean", rents, rents, months)
    if "late" in parts:
        compare(
            "simulated city, late",
            corrupted(rents, [("2023-04", "2023-11")], "sqft", "2024-01-20"),
            rents,
            months,
        )
        compare("Victoria, late", corrupted(trades, [("2010", "2013")], "quantity", "2017-06"), trades, years)
    if "live" in parts:
        periods = [("2024-02-01", "2024-04-15"), ("2024-07-01", "2024-09-15")]
        compare("simulated city, live", corrupted(rents, periods, "sqft"), rents, months)
        compare(
            "Victoria, live",
            corrupted(trades, [("2015", "2017"), ("2020", "2022")], "quantity"),
            trades,
            years,
        )
    if "equal" in parts:
        equal_model(rents)


if __name__ == "__main__":
    main(sys.argv[1:] or ["clean", "late", "live", "equal"])
