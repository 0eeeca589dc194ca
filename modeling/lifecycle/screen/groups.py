"""The search for the group of rows that best explains residuals beyond chance."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import entr, rel_entr

from modeling.markets.screening import NO_GROUP, Grouping, codes_of

# Thousands of groups are tried, and errors have heavy tails, so the bar is far above the usual two.
MIN_Z = 5.0
MIN_EVIDENCE = MIN_Z**2 / 2  # the same, as a log-likelihood ratio
CLIP_SIGMAS = 4.0
FAR_SIGMAS = 2.5
# A shift this large tells the faulty rows from the sound ones, one by one.
SEPARABLE_SIGMAS = 4.5
MIN_SITES = 5
MIN_ROWS_OF_FEW_SITES = 20
MIN_FLOOD_ROWS = 50
MIN_FAR_SHARE = 0.15
MIN_SCATTER = 1.7
MIN_UNCHARTED_SHARE = 0.6
MIN_UNCHARTED_EXCESS = 0.4
MIN_SPREAD_SITES = 25
GROUPS_WEIGHED = 3  # of each grouping, the likeliest


class Fault(Enum):
    SHIFTED = auto()  # the group's typical row is off
    MIXED = auto()  # many of its rows are far off, on one side
    FLOOD = auto()  # it is somewhat off, and would swamp the rest
    SCATTERED = auto()  # its prices do not fit their places
    UNCHARTED = auto()  # its places are not where the market's rows lie


@dataclass(frozen=True)
class Usual:
    """What accepted rows are like, when predicted from other sites."""

    far_shares: dict[int, float]  # below (-1) and above (1)
    mean_sigmas: float
    uncharted_share: float
    rows_a_month: float


@dataclass(frozen=True)
class Suspects:
    """Rows under examination. `rows` are positions in the groupings' codes, and the rest go with them."""

    rows: np.ndarray
    residual: np.ndarray
    sigma: np.ndarray
    allowance: np.ndarray  # for the level's own error, and the time since it was taken
    site: np.ndarray
    correlation: np.ndarray  # between the errors of one site
    batch: np.ndarray
    is_uncharted: np.ndarray


class Finding(NamedTuple):
    fault: Fault
    grouping: Grouping
    code: int
    members: np.ndarray  # marks the suspects of the group
    faulty: np.ndarray  # and those to be held
    shift: float
    gain: float  # in log-likelihood, which puts all faults on one scale


def worst_group(
    suspects: Suspects, groupings: list[Grouping], usual: Usual, limits: tuple[float, float]
) -> Finding | None:
    """`limits` are how far a wide group, and any other, may lie from what was expected."""
    search = _Search(suspects, usual, limits)
    findings = []
    batches = codes_of(suspects.batch)
    for grouping in groupings:
        codes = grouping.codes[suspects.rows].astype(np.int64)
        findings += search.over(grouping, codes)
        if batches.max() > 0 and not grouping.is_wide:  # a fault of one file, among sound rows of others
            findings += search.over(grouping, np.where(codes < 0, NO_GROUP, codes * len(batches) + batches))
    # Among groups that are much the same rows, the first grouping names them.
    best = max((finding.gain for finding in findings), default=0)
    return next((finding for finding in findings if finding.gain >= best - 0.1 * abs(best)), None)


def is_far(residual: np.ndarray, sigma: np.ndarray, limit: np.ndarray | float, side: int) -> np.ndarray:
    return side * residual > np.maximum(FAR_SIGMAS * sigma, limit)


class _Search:
    def __init__(self, suspects: Suspects, usual: Usual, limits: tuple[float, float]) -> None:
        self.suspects, self.usual = suspects, usual
        self.wide_limit, self.limit = (limit + suspects.allowance for limit in limits)
        sites = codes_of(suspects.site)
        # The rows of one site count for less than as many independent ones (the design effect).
        self.weight = 1 / (1 + suspects.correlation * (np.bincount(sites)[sites] - 1))
        self.z = np.clip(suspects.residual / suspects.sigma, -CLIP_SIGMAS, CLIP_SIGMAS)

    def over(self, grouping: Grouping, keys: np.ndarray) -> Iterator[Finding]:
        codes, distinct = pd.factorize(keys)
        for fault, side, evidence in self._tests(grouping, codes):
            evidence = np.where(distinct == NO_GROUP, 0, evidence)
            for code in np.argsort(-evidence, kind="stable")[:GROUPS_WEIGHED]:
                if evidence[code] >= MIN_EVIDENCE:
                    yield self._weigh(fault, side, grouping, codes == code)

    def _tests(self, grouping: Grouping, codes: np.ndarray) -> Iterator[tuple[Fault, int, np.ndarray]]:
        """For each fault and side, each group's evidence of it: zero where it is too small to matter."""
        suspects, usual, weight = self.suspects, self.usual, self.weight
        rows, sites = np.bincount(codes), np.bincount(codes, weight)

        def mean(values: np.ndarray) -> np.ndarray:
            return np.bincount(codes, weight * values) / sites

        matters = (sites >= MIN_SITES) | (rows >= max(MIN_ROWS_OF_FEW_SITES, 0.01 * usual.rows_a_month))
        if not matters.any():
            return
        limit, mean_z = self.wide_limit if grouping.is_wide else self.limit, mean(self.z)
        bounded = self.z * suspects.sigma * weight
        rest = (bounded.sum() - np.bincount(codes, bounded)) / np.maximum(weight.sum() - sites, MIN_SITES)
        for side in (-1, 1):
            # A part of the market may also move along with the rest of it.
            along = 0 if grouping.is_wide else np.clip(side * rest[codes], 0, self.wide_limit)
            evidence = sites * np.maximum(side * mean_z, 0) ** 2 / 2
            yield (
                Fault.SHIFTED,
                side,
                evidence * (matters & (mean(side * suspects.residual > limit + along) > 0.5)),
            )

            share, normal = (
                mean(is_far(suspects.residual, suspects.sigma, self.limit + along, side)),
                usual.far_shares[side],
            )
            many = (share >= max(MIN_FAR_SHARE, 3 * normal)) & (share * sites >= MIN_SITES)
            yield Fault.MIXED, side, sites * _divergence(share, normal) * many

            swamps = rows >= np.maximum(
                MIN_FLOOD_ROWS, usual.rows_a_month * np.where(sites < MIN_SITES, 0.25, np.inf)
            )
            is_off = mean(side * suspects.residual > limit) > 0.5
            yield Fault.FLOOD, side, rows * np.maximum(side * mean_z, 0) ** 2 / 2 * (swamps & is_off)
        if grouping.is_place or grouping.name == "file":
            spread, scatter = (
                sites >= MIN_SPREAD_SITES,
                mean(np.abs(self.z - mean_z[codes])) / usual.mean_sigmas,
            )
            is_wider = (
                mean(np.abs(self.z - mean_z[codes]) * suspects.sigma - suspects.allowance)
                > self.wide_limit.min()
            )
            evidence = sites * (scatter - 1 - np.log(np.maximum(scatter, 1e-9))) * 2
            yield Fault.SCATTERED, 0, evidence * (spread & is_wider & (scatter >= MIN_SCATTER))
            share = mean(suspects.is_uncharted)
            many = share >= max(MIN_UNCHARTED_SHARE, usual.uncharted_share + MIN_UNCHARTED_EXCESS)
            yield Fault.UNCHARTED, 0, sites * _divergence(share, usual.uncharted_share) * (spread & many)

    def _weigh(self, fault: Fault, side: int, grouping: Grouping, members: np.ndarray) -> Finding:
        """The gain is that of Laplace errors, less the cost of saying which rows of a mixed group are off."""
        suspects, weight = self.suspects, self.weight
        residual, sigma, sites = suspects.residual, suspects.sigma, weight[members].sum()
        code = int(grouping.codes[suspects.rows[members][0]])
        if fault in (Fault.SCATTERED, Fault.UNCHARTED):
            scatter = np.average(np.abs(self.z[members]), weights=weight[members]) / self.usual.mean_sigmas
            share = np.average(suspects.is_uncharted[members], weights=weight[members])
            gain = max(scatter - 1 - np.log(scatter), 0)
            gain += _divergence(share, self.usual.uncharted_share) * (fault is Fault.UNCHARTED)
            return Finding(fault, grouping, code, members, members, 0, float(sites * gain))
        off = members & is_far(residual, sigma, self.limit, side) if fault is Fault.MIXED else members
        shift = float(np.quantile(residual[off], 0.5, weights=weight[off], method="inverted_cdf"))
        share = min(weight[off].sum() / sites, 1)
        gain = (weight * (np.abs(residual) - np.abs(residual - shift)) / sigma)[off].sum()
        gain -= sites * (entr(share) + entr(1 - share))
        faulty = members
        is_whole_file = fault is Fault.SHIFTED and grouping.name == "file"
        if abs(shift) >= SEPARABLE_SIGMAS * np.median(sigma[off]) and not is_whole_file:
            alike = np.isin(suspects.batch, suspects.batch[off]) & (
                np.abs(residual - shift) < FAR_SIGMAS * sigma
            )
            faulty = (members | alike) & (residual / shift > 0.5)
        return Finding(fault, grouping, code, members, faulty, shift, float(gain))


def _divergence(share: np.ndarray | float, usual: float) -> np.ndarray:
    """The binomial log-likelihood ratio, for each independent row."""
    share = np.clip(share, 0, 1)
    return rel_entr(share, usual) + rel_entr(1 - share, 1 - usual)
