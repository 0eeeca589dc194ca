"""Simulated trades with the shape of the water paper's data: 2,821 rows, 29 predictors, 12 states."""

import numpy as np
import pandas as pd

STATES, YEARS, SEASONS = 12, 23, 4


def paper_sized_trades(rows: int = 2821, seed: int = 0) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Predictors, prices and years. As in the paper, indicators vary by state and by year or season."""
    random = np.random.default_rng(seed)
    state = random.choice(STATES, rows, p=random.dirichlet(np.full(STATES, 2.0)))
    year, season = random.integers(YEARS, size=rows), random.integers(SEASONS, size=rows)
    direction = random.choice(9, rows, p=[0.15, 0.5, 0.1, 0.03, 0.12, 0.04, 0.02, 0.02, 0.02])
    duration = random.choice(4, rows, p=[0.55, 0.3, 0.08, 0.07])
    frame = pd.DataFrame(
        {
            "Direction": [f"direction {number}" for number in direction],
            "Duration": np.array(["sale", "1 year", "2-10 years", "longer"])[duration],
            "Quantity": np.round(random.lognormal(6.5, 1.8, rows), 1),
            "State": [f"state {number}" for number in state],
        }
    )
    for number in range(12):
        frame[f"Annual{number}"] = random.normal(size=(STATES, YEARS)).cumsum(axis=1)[state, year]
    for number in range(13):
        frame[f"Seasonal{number}"] = random.normal(size=(STATES, YEARS, SEASONS))[state, year, season]
    log_price = (
        4.5
        + np.array([-0.6, 0.4, -0.7, -0.2, 0.6, -0.3, -0.5, 0.1, -0.6])[direction]
        + np.array([0.4, -0.5, -0.2, 0.1])[duration]
        - 0.17 * (np.log(frame["Quantity"]) - 6.5)
        + random.permutation(np.linspace(-0.6, 0.6, STATES))[state]
        + 0.25 * frame["Annual0"] / frame["Annual0"].std()
        - 0.08 * frame["Seasonal0"]
        + random.normal(0, 0.35, rows)
    )
    return frame, np.exp(log_price.to_numpy()), 1987 + year
