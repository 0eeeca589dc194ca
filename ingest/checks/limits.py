"""How high a share may go in the next period, from how much it varied between past ones.

Shares are compared as angles (the arcsine transformation), on which chance has the same variance whatever
the share: one over the number of rows. What past periods varied beyond chance is added to that.
"""

from statistics import NormalDist

import numpy as np

FALSE_ALARM_RATE = 0.001  # This share of sound deliveries may fail some check.
# A source is assumed to vary by this angle, with the weight of this many periods, until its past says more.
ASSUMED_VARIATION, ASSUMED_PERIODS = 0.1, 2
SIGMAS_PER_MAD = 1.4826


def usual_share(shares: np.ndarray, sizes: np.ndarray, is_unchecked: bool) -> float:
    """Periods that nobody has checked yet may include wrong ones, so their median is taken.

    Otherwise the latest period counts in full, so that a change which was accepted is the new normal.
    """
    return float(np.median(shares) if is_unchecked else max(np.average(shares, weights=sizes), shares[-1]))


def highest_share(
    shares: np.ndarray, sizes: np.ndarray, is_unchecked: bool, size: float, tests: int
) -> float:
    """Return the limit for a period of `size` independent rows, if a delivery gets that many tests."""
    angles = _angle(shares)
    if is_unchecked:
        variance = (SIGMAS_PER_MAD * np.median(np.abs(angles - np.median(angles)))) ** 2
    else:
        variance = np.mean((angles - np.average(angles, weights=sizes)) ** 2)
    beyond_chance = len(shares) * max(variance - np.mean(1 / sizes), 0)
    variation = (beyond_chance + ASSUMED_PERIODS * ASSUMED_VARIATION**2) / (len(shares) + ASSUMED_PERIODS)
    reach = -NormalDist().inv_cdf(FALSE_ALARM_RATE / tests) * np.sqrt(variation + 1 / size + 1 / sizes.sum())
    return float(np.sin(min(_angle(usual_share(shares, sizes, is_unchecked)) + reach, np.pi) / 2) ** 2)


def _angle(shares: np.ndarray | float) -> np.ndarray:
    return 2 * np.arcsin(np.sqrt(np.clip(shares, 0, 1)))
