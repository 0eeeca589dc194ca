"""Rows in order of date, cut into periods."""

from itertools import pairwise

import numpy as np


def whole_day_runs(days: np.ndarray, min_rows: int, min_days: int) -> list[slice]:
    """Cut sorted days into runs of at least that many rows and days. The last run may be shorter."""
    cuts = [0]
    while cuts[-1] < len(days):
        last_day = max(days[min(cuts[-1] + min_rows, len(days)) - 1], days[cuts[-1]] + min_days - 1)
        cuts.append(int(np.searchsorted(days, last_day, "right")))
    return [slice(*ends) for ends in pairwise(cuts)]
