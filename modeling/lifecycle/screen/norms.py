"""Some places, sizes and kinds are always harder to predict than others, so each group has its own norms."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np

from modeling.markets.screening import Grouping, codes_of

CLIP_SIGMAS = 4.0
FAR_SIGMAS = 2.5
MIN_SHARE = 0.02
MIN_MEAN_SIGMAS = 0.8  # Normal errors are this many standard deviations on average.
PRIOR_SITES = 10  # In a group's norm, that of the whole market counts as this many sites.
# The expected price of a group never seen before may be off by this many standard deviations.
UNSEEN_GROUP_SIGMAS = 2.0


@dataclass(frozen=True)
class Residuals:
    """`rows` are positions in the groupings' codes, and each other array has a value for each of them."""

    rows: np.ndarray
    residual: np.ndarray
    sigma: np.ndarray
    allowance: np.ndarray  # It covers the expected price's own error, and the market's move meanwhile.
    level_error: np.ndarray  # This is the standard error of the level, in sigmas. All its rows share it.
    site: np.ndarray
    correlation: np.ndarray  # The errors of one site's rows are correlated by this much.
    entity: np.ndarray
    batch: np.ndarray
    day: np.ndarray

    @cached_property
    def weight(self) -> np.ndarray:
        """The rows of one site count for less than as many independent ones (the design effect)."""
        sites = codes_of(self.site)
        return 1 / (1 + self.correlation * (np.bincount(sites)[sites] - 1))

    @cached_property
    def share_of_entity(self) -> np.ndarray:
        entities = codes_of(self.entity)
        return 1 / np.bincount(entities)[entities]

    def keeping(self, wanted: np.ndarray) -> "Residuals":
        return Residuals(*(getattr(self, column.name)[wanted] for column in fields(self)))


class Usual(NamedTuple):
    """Each row has the norms of its group. Dictionaries go by side: below (-1) and above (1)."""

    leeway: dict[int, np.ndarray]  # The group may be this far off although nothing has changed.
    far_share: dict[int, np.ndarray]
    mean_sigmas: np.ndarray


def is_far(residual: np.ndarray, sigma: np.ndarray, limit: np.ndarray | float, side: int) -> np.ndarray:
    return side * residual > np.maximum(FAR_SIGMAS * sigma, limit)


class Norms:
    """Norms come from reference rows, each predicted from other sites. No row counts in its own norm."""

    def __init__(self, known: Residuals, is_outlier: np.ndarray, limit: float, rows_a_month: float) -> None:
        self.rows_a_month = rows_a_month
        z = np.clip(known.residual / known.sigma, -CLIP_SIGMAS, CLIP_SIGMAS)
        far = [is_far(known.residual, known.sigma, limit, side) for side in (-1, 1)]
        # Outliers show how often a group has those, and must not make their prices seem normal.
        z[is_outlier[known.rows]] = 0
        measures = (1, z, *far, np.abs(z))
        self._weighted = np.zeros((len(measures), len(is_outlier)), np.float32)
        for weighted, measure in zip(self._weighted, measures, strict=True):
            weighted[known.rows] = measure * known.weight
        self._totals: dict[int, np.ndarray] = {}
        overall = self._weighted.sum(axis=1) / max(self._weighted[0].sum(), 1)
        self.mean_z = float(overall[1])  # It is not zero where prices have one long tail.
        self._overall = np.array([1, self.mean_z, *np.minimum(overall[2:4], 0.1), overall[4]])
        self.mean_sigmas = max(float(overall[4]), MIN_MEAN_SIGMAS)

    def of(self, grouping: Grouping, residuals: Residuals) -> Usual:
        codes = grouping.codes + 1
        if id(grouping) not in self._totals:
            self._totals[id(grouping)] = np.array([np.bincount(codes, x) for x in self._weighted])
        groups, of_row = np.unique(codes[residuals.rows], return_inverse=True)
        own = np.array([np.bincount(of_row, x) for x in self._weighted[:, residuals.rows]])
        floors = np.array([0, -np.inf, 0, 0, 0])[:, None]  # Only the sum of residuals may be negative.
        totals = np.maximum(self._totals[id(grouping)][:, groups] - own, floors)
        sites = totals[0]
        means = (totals + PRIOR_SITES * self._overall[:, None]) / (sites + PRIOR_SITES)
        _, z, below, above, size = means[:, of_row]
        doubt = 0 if grouping.is_wide else UNSEEN_GROUP_SIGMAS / np.sqrt(1 + sites[of_row])
        return Usual(
            {side: (np.maximum(side * z, 0) + doubt) * residuals.sigma for side in (-1, 1)},
            {side: np.clip(share + MIN_SHARE, 0, 0.9) for side, share in ((-1, below), (1, above))},
            np.maximum(size, self.mean_sigmas),
        )
