"""A simulated feed of two cities, of which the dearer has 60% of the rows."""

import numpy as np
import pandas as pd


def feed(first="2020-01-01", last="2020-06-30", a_day=30, seed=0, **columns):
    random, days = np.random.default_rng(seed), pd.date_range(first, last)
    count = int(a_day * len(days))
    is_dear, bedrooms = random.random(count) < 0.6, random.integers(4, size=count)
    return (
        pd.DataFrame(
            {
                "posted_on": np.sort(random.choice(days, count)),
                "city": np.where(is_dear, "Dearton", "Cheapside"),
                "lat": np.where(is_dear, 37.82, 38.82) + random.random(count) / 50,
                "lon": -122.28 + random.random(count) / 50,
                "bedrooms": bedrooms,
                "sqft": (400 + 200 * bedrooms) * random.lognormal(0, 0.1, count),
                "rent": np.where(is_dear, 1500, 1000) * 1.15**bedrooms * random.lognormal(0, 0.1, count),
            }
        )
        .round({"sqft": 0, "rent": 0})
        .assign(**columns)
    )


def without(rows, condition, first="2020-05-01", last="2100"):
    return rows[~(rows.eval(condition) & rows["posted_on"].between(first, last))]
