"""Coordinates that are all off by one offset, found by the known addresses that they would fall on.

Each new address votes for its offset from every known one nearby (a Hough transform). Among sound rows in the
same places, the prices of such rows may be too ordinary to give them away.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from common.earth import METRES_PER_DEGREE
from features.grid import ROW_STRIDE

STEP_DEGREES = 0.0001  # about 10 m
MIN_OFFSET_DEGREES, MAX_OFFSET_DEGREES = 0.005, 0.25
VOTER_DEGREES = 0.002  # the buildings of one complex have one vote
MAX_VOTERS, MAX_KNOWN = 400, 10_000
MIN_VOTES = 12
# Addresses on a regular street grid agree on many offsets, and none of those stands out.
MIN_LEAD = 3
FELLOW_DEGREES = 0.02  # a new address this near to a displaced one is taken for one too


class Displacement(NamedTuple):
    is_displaced: np.ndarray
    north_km: float
    east_km: float


def find_displacement(positions: np.ndarray, known: np.ndarray) -> Displacement | None:
    """Both are arrays of latitude and longitude. `positions` are of rows at addresses that are not known."""
    voters, sites = _one_a_square(positions, VOTER_DEGREES), _one_a_square(known, STEP_DEGREES)
    if min(len(voters), len(sites)) < MIN_VOTES:
        return None
    offset = _leading_offset(voters[:: -(-len(voters) // MAX_VOTERS)], sites[:: -(-len(sites) // MAX_KNOWN)])
    if offset is None:
        return None
    falls_on_site = KDTree(sites).query(positions - offset, p=np.inf)[0] <= STEP_DEGREES
    is_displaced = KDTree(positions[falls_on_site]).query(positions)[0] <= FELLOW_DEGREES
    north_km, east_km = offset * METRES_PER_DEGREE / 1000
    return Displacement(is_displaced, north_km, east_km * np.cos(np.radians(positions[0, 0])))


def _one_a_square(points: np.ndarray, degrees: float) -> np.ndarray:
    north, east = (points // degrees).astype(np.int64).T
    return points[np.unique(north * ROW_STRIDE + east, return_index=True)[1]]


def _leading_offset(voters: np.ndarray, sites: np.ndarray) -> np.ndarray | None:
    offsets = (voters[:, None] - sites).astype(np.float32).view(np.complex64)[..., 0]
    lengths = np.abs(offsets)
    steps = np.round(
        offsets[(lengths >= MIN_OFFSET_DEGREES) & (lengths <= MAX_OFFSET_DEGREES)] / STEP_DEGREES
    )
    # Viewed as integers, the steps sort many times faster. Adding zero leaves no negative zero.
    distinct, counts = np.unique((steps + 0).view(np.int64), return_counts=True)
    most = np.argsort(-counts, kind="stable")[:20]
    votes = pd.Series(counts[most], distinct[most].view(np.complex64))
    if votes.empty:
        return None
    leader = votes.index[0]
    is_beside = np.abs(votes.index.to_numpy() - leader) < 2  # rounding may split the leader's votes
    if votes[is_beside].sum() < max(MIN_VOTES, MIN_LEAD * votes[~is_beside].to_numpy().max(initial=1)):
        return None
    return np.array([leader.real, leader.imag], float) * STEP_DEGREES
