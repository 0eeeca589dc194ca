"""What corrupted data costs with the screen and the gate unattended, and how often an equal model wins.

    python -m benchmarks.policies [live] [late] [equal]

In a corrupted period, the larger half of the units or trades carry 0.6 times their price, as if a source
had mislabelled them. That passes validation. `live` periods arrive as they happen. `late` ones are old, and
arrive in bulk while recent data is sound. Errors are measured against the true prices.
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
from modeling.lifecycle.backtest import load_history, period_starts, run_backtest
from modeling.lifecycle.screen.records import ScreenInput
from pricegrove.demo.city import simulate_city

END = date(2024, 12, 31)
CORRUPTION = 0.6
SIMULATED_YEARS = 40
# The corrupted periods, and the day on which they arrive if that is late.
Corruptions = dict[str, tuple[list[tuple[str, str]], str | None]]
CITY_CORRUPTIONS: Corruptions = {
    "live": ([("2024-02-01", "2024-04-15"), ("2024-07-01", "2024-09-15")], None),
    "late": ([("2023-04", "2023-11")], "2024-01-20"),
}
VICTORIA_CORRUPTIONS: Corruptions = {
    "live": ([("2015", "2017"), ("2020", "2022")], None),
    "late": ([("2010", "2013")], "2017-06"),
}

History = tuple[Dataset, ScreenInput]


def city() -> History:
    with scratch_workspace() as (context, folder):
        load_listings(context.engine, [simulate_city(20_000, end=END).write(folder)["listings"]])
        return load_history(context.engine, context.market("rent"), map_in_threads)


def corrupted(
    clean: History, periods: list[tuple[str, str]], size_column: str, arrival: str | None = None
) -> History:
    dataset, case = clean
    history = dataset.evidence.history
    hit = np.any([history["observed_on"].between(first, end, "left") for first, end in periods], axis=0)
    factor = np.where(hit & (history[size_column] > history[size_column].median()), CORRUPTION, 1)
    history = history.assign(price=history["price"] * factor, target=history["target"] + np.log(factor))
    if arrival:
        history["known_on"] = history["known_on"].mask(hit, pd.Timestamp(arrival))
    evidence = replace(dataset.evidence, history=history)
    return Dataset(dataset.market, evidence, dataset.locator, dataset.version), case


def error(name: str, history: History, clean: History, starts: list[pd.Timestamp]) -> float:
    """Of the gated policy against the true prices, over every row, held or not."""
    truth = clean[0].evidence.history.set_index("observation_id")["price"]
    result = run_backtest(*history, starts, map_in_threads)
    priced = result.predictions
    errors = (
        np.log(priced["predicted"] / priced["observation_id"].map(truth))
        .abs()
        .groupby(priced["policy"])
        .mean()
    )
    shares = result.standing.value_counts(normalize=True).round(3).to_dict()
    print(f"{name}: {errors.round(4).to_dict()}; {shares}; {len(result.holds)} holds", flush=True)
    return float(errors["gated"])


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
    markets = {
        "simulated city": (city, "month", "2024", "sqft", CITY_CORRUPTIONS),
        "Victoria": (victoria, "year", FIRST_YEAR, "quantity", VICTORIA_CORRUPTIONS),
    }
    for name, (load, period, first, size_column, corruptions) in markets.items():
        clean = load()
        starts = period_starts(clean[0].usable(), period, pd.Timestamp(first))
        if wanted := [part for part in corruptions if part in parts]:
            usual = error(f"{name}, clean", clean, clean, starts)
        for part in wanted:
            periods, arrival = corruptions[part]
            found = error(f"{name}, {part}", corrupted(clean, periods, size_column, arrival), clean, starts)
            print(f"  {found / usual:.2f} times the clean run's error")
        if "equal" in parts and load is city:
            equal_model(clean[0])


if __name__ == "__main__":
    main(sys.argv[1:] or ["late", "live", "equal"])
