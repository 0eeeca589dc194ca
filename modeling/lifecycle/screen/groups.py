"""Search for the group of rows whose fault would best explain residuals that are beyond chance."""

from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import entr, ndtr, rel_entr

from modeling.lifecycle.screen.moves import UsualMoves
from modeling.lifecycle.screen.norms import CLIP_SIGMAS, FAR_SIGMAS, Norms, Residuals, is_far
from modeling.lifecycle.screen.records import DOUBTED
from modeling.markets.screening import NO_GROUP, Grouping, codes_of

# Thousands of groups are tried, and errors have heavy tails, so the bar is far above the usual two.
MIN_Z = 5.0
MIN_EVIDENCE = MIN_Z**2 / 2  # This is the same bar as a log-likelihood ratio.
# A shift this large tells the faulty rows from the sound ones, one by one.
SEPARABLE_SIGMAS = 4.5
MIN_SOUND_SHARE = 0.15
MIN_SITES = 5
MIN_ROWS_OF_FEW_SITES = 20
MIN_FLOOD_ROWS, MIN_FLOOD_SHARE = 50, 0.015  # The share is of a month's rows.
# A few sites are often all unusual for a true reason, so the limit doubles for a group of this many.
DOUBLING_SITES = 6
MIN_FAR_SHARE, MIN_FAR_SITES = 0.15, 10
MIN_SCATTER = 1.7
MIN_SPREAD_SITES, LARGE_PLACE_SITES = 25, 100
GROUPS_WEIGHED = 3  # Only this many of a grouping's likeliest groups are weighed in full.


class Fault(Enum):
    """Each value is the reason that an operator reads, with a place for how far the prices are off."""

    SHIFTED = "prices are {}"
    MIXED = "many prices are {}"
    FLOOD = "far more rows than usual, with prices {}"
    SCATTERED = "prices fit their places and terms much worse than usual"


class Finding(NamedTuple):
    fault: Fault
    grouping: Grouping
    code: int
    members: np.ndarray  # This is true for the residuals of the group.
    faulty: np.ndarray  # This is true for those that are to be held.
    shift: float
    gain: float  # It is a log-likelihood ratio, which puts all faults on one scale.


def worst_group(
    residuals: Residuals, groupings: list[Grouping], norms: Norms, moves: UsualMoves, is_history: bool
) -> Finding | None:
    search, batches = _Search(residuals, norms, moves, is_history), codes_of(residuals.batch)
    findings: list[Finding] = []
    for grouping in groupings:
        codes = grouping.codes[residuals.rows].astype(np.int64)
        findings += search.over(grouping, codes)
        if batches.max() > 0 and not grouping.is_wide:  # Only one file's rows of the group may be wrong.
            findings += search.over(grouping, np.where(codes < 0, NO_GROUP, codes * len(batches) + batches))
    # Among groups that are much the same rows, the first grouping names them.
    best = max((finding.gain for finding in findings), default=0)
    return next((finding for finding in findings if finding.gain >= best - 0.1 * abs(best)), None)


class _Search:
    def __init__(self, residuals: Residuals, norms: Norms, moves: UsualMoves, is_history: bool) -> None:
        self.residuals, self.norms, self.moves = residuals, norms, moves
        self.weight, self.limit = residuals.weight, max(moves.of_group, moves.least) + residuals.allowance
        self.sigmas = moves.group_sigmas * (3 if is_history else 1)  # A long history has more extremes.
        self.for_time = np.quantile(residuals.allowance, 0.25)  # Rows of new places are allowed more.
        self.z = np.clip(residuals.residual / residuals.sigma, -CLIP_SIGMAS, CLIP_SIGMAS)

    def over(self, grouping: Grouping, keys: np.ndarray) -> Iterator[Finding]:
        codes, distinct = pd.factorize(keys)
        for fault, side, evidence in self._tests(grouping, codes):
            evidence = np.where(distinct == NO_GROUP, 0, evidence)
            for code in np.argsort(-evidence, kind="stable")[:GROUPS_WEIGHED]:
                if evidence[code] >= MIN_EVIDENCE:
                    yield self._weigh(fault, side, grouping, codes == code)

    def _tests(self, grouping: Grouping, codes: np.ndarray) -> Iterator[tuple[Fault, int, np.ndarray]]:
        """Yield every group's evidence of each fault, on each side. A group too small to matter has none."""
        residuals, weight, monthly = self.residuals, self.weight, max(self.norms.rows_a_month, len(codes))
        sites, entities = np.bincount(codes, weight), np.bincount(codes, residuals.share_of_entity)
        is_few = sites < MIN_SITES
        matters = ~is_few | (entities >= max(MIN_ROWS_OF_FEW_SITES, 0.01 * monthly))
        if not matters.any():
            return

        def mean(values: np.ndarray) -> np.ndarray:
            return np.bincount(codes, weight * values) / sites

        def mean_of_rest(values: np.ndarray) -> np.ndarray:
            others = (weight * values).sum() - np.bincount(codes, weight * values)
            return others / np.maximum(weight.sum() - sites, MIN_SITES)

        usual, mean_z = self.norms.of(grouping, residuals), mean(self.z) - self.norms.mean_z
        # A group's mean is less sure where its rows disagree, as when some are forced sales.
        spread = np.maximum(mean(self.z**2) - mean(self.z) ** 2, 1)
        variance = spread / sites + mean(residuals.level_error) ** 2
        moves, others, rest = self.moves, weight.sum() - sites, mean_of_rest(self.z * residuals.sigma)[codes]
        is_large = grouping.is_place & (np.minimum(sites, others) >= LARGE_PLACE_SITES)
        of_part = np.where(is_large, moves.of_large_place, moves.of_group)
        move = moves.least if grouping.is_wide else of_part.clip(self.sigmas * mean(residuals.sigma))
        limit = (move * np.where(is_few, 1, 1 + DOUBLING_SITES / sites))[codes] + residuals.allowance
        for side in (-1, 1):
            # A part of the market may also move along with the rest of it.
            along = np.clip(side * rest, 0, moves.least)
            if grouping.name == DOUBTED:  # The rows that no check doubts show just how far the market moved.
                along = np.where(others[codes] >= MIN_SPREAD_SITES, side * rest - self.for_time, along)
            is_off = mean(side * residuals.residual > limit + along + usual.leeway[side]) > 0.5
            yield Fault.SHIFTED, side, np.maximum(side * mean_z, 0) ** 2 / 2 / variance * (matters & is_off)

            far = is_far(residuals.residual, residuals.sigma, self.limit + along + usual.leeway[side], side)
            share, elsewhere = mean(far), 0 if grouping.is_wide else mean_of_rest(far)
            normal = np.maximum(mean(usual.far_share[side]), elsewhere)
            many = (share >= np.maximum(MIN_FAR_SHARE, 3 * normal)) & (share * sites >= MIN_FAR_SITES)
            yield Fault.MIXED, side, sites * _divergence(share, normal) * many

            swamps = is_few & (entities >= max(MIN_FLOOD_ROWS, MIN_FLOOD_SHARE * monthly))
            is_off = mean(side * residuals.residual > limit + residuals.sigma / 2) > 0.5
            yield Fault.FLOOD, side, entities * np.maximum(side * mean_z, 0) ** 2 / 2 * (swamps & is_off)
        if grouping.is_place or grouping.name == "file":
            # Outliers have tests of their own, and a few of them say nothing of the rest.
            is_tame = np.abs(self.z) < CLIP_SIGMAS
            tame = np.maximum(mean(is_tame), 1e-9)
            apart = np.abs(self.z - (mean(self.z * is_tame) / tame)[codes]) * is_tame
            scatter = mean(apart) / tame / np.maximum(mean(usual.mean_sigmas), mean_of_rest(apart))
            is_spread, is_wider = sites >= MIN_SPREAD_SITES, mean(apart * residuals.sigma) > moves.least
            is_scattered = is_spread & is_wider & (scatter >= MIN_SCATTER)
            yield Fault.SCATTERED, 0, sites * _scale_divergence(scatter) * is_scattered

    def _weigh(self, fault: Fault, side: int, grouping: Grouping, members: np.ndarray) -> Finding:
        """The gain is that of Laplace errors, less the cost of saying which rows of a mixed group are off."""
        residuals, weight = self.residuals, self.weight
        residual, sigma, sites = residuals.residual, residuals.sigma, weight[members].sum()
        code = int(grouping.codes[residuals.rows[members][0]])
        if fault is Fault.SCATTERED:
            scatter = np.average(np.abs(self.z[members]), weights=weight[members]) / self.norms.mean_sigmas
            gain = _scale_divergence(np.maximum(scatter, 1))
            return Finding(fault, grouping, code, members, members, 0, float(sites * gain))
        off = members & is_far(residual, sigma, self.limit, side) if fault is Fault.MIXED else members
        shift = float(np.quantile(residual[off], 0.5, weights=weight[off], method="inverted_cdf"))
        share = min(weight[off].sum() / sites, 1)
        gain = (weight * (np.abs(residual) - np.abs(residual - shift)) / sigma)[off].sum()
        gain -= sites * (entr(share) + entr(1 - share))
        faulty = members
        # Only the rows that are off are held, where the group has sound ones too and they can be told apart.
        sigmas = abs(shift) / np.median(sigma[off])
        is_mixed = np.mean(residual[members] / shift > 0.5) < ndtr(sigmas / 2) - MIN_SOUND_SHARE
        if sigmas >= FAR_SIGMAS and (is_mixed or (sigmas >= SEPARABLE_SIGMAS and grouping.name != "file")):
            day, batch = residuals.day, residuals.batch
            came_along = (day >= day[off].min()) & (day <= day[off].max()) & np.isin(batch, batch[off])
            alike = came_along & (np.abs(residual - shift) < FAR_SIGMAS * sigma)
            faulty = (members | alike) & (residual / shift > 0.5)
        return Finding(fault, grouping, code, members, faulty, shift, float(gain))


def _divergence(share: np.ndarray | float, usual: np.ndarray | float) -> np.ndarray:
    """Return the binomial log-likelihood ratio of a share against the usual one, per independent row."""
    share, usual = np.clip(share, 0, 1), np.clip(usual, 0.01, 0.99)
    return rel_entr(share, usual) + rel_entr(1 - share, 1 - usual)


def _scale_divergence(ratio: np.ndarray) -> np.ndarray:
    """Return the log-likelihood ratio, per row, of normal errors that are `ratio` times the usual size."""
    return (ratio**2 - 1) / 2 - np.log(np.maximum(ratio, 1e-9))
