"""Statistics that show wrong coordinates. Their prices may be too ordinary to give such rows away."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from common.earth import METRES_PER_DEGREE
from ingest.checks.results import Consequence
from ingest.checks.statistics import Statistic, where
from ingest.listings.identity import group_numbers, sites

HEAP_ROWS = 8
BLOCK_DEGREES, DISTRICT_DEGREES = 0.004, 0.1
MIN_DISTRICT_DWELLINGS, MIN_KNOWN_SHARE = 30, 0.15
STEP_DEGREES = 0.0001  # This is about 10 m.
MIN_OFFSET_DEGREES, MAX_OFFSET_DEGREES = 0.005, 0.25
VOTER_DEGREES = 0.002  # The buildings of one complex have one vote between them.
MAX_VOTERS, MAX_KNOWN = 400, 10_000
MIN_VOTES = 12
# Addresses on a regular street grid agree on many offsets, and none of those stands out.
MIN_LEAD = 3
FELLOW_DEGREES = 0.02  # A new address this near to a displaced one is taken for one too.


def place_statistics(rows: pd.DataFrame) -> Iterator[Statistic]:
    yield Statistic("place", "is only a neighbourhood", where(rows["is_coarse"]))
    yield from (_displaced(rows), _heaped(rows), _off_the_map(rows), _new_points(rows), _transposed(rows))


def _transposed(rows: pd.DataFrame) -> Statistic:
    """Such rows would pass for a new region, which has no past to be compared with."""
    north, east = rows["lat"].round(), rows["lon"].round()
    known = (north + 1j * east)[rows["is_reference"]].unique()
    is_true = where(~(north + 1j * east).isin(known) & (east + 1j * north).isin(known))
    statement = "has its latitude and longitude exchanged"
    return Statistic("place", statement, is_true, Consequence.HOLD_THOSE, least_rise=0)


def _new_points(rows: pd.DataFrame) -> Statistic:
    """Most markets bring known addresses again at a steady rate, which damaged coordinates lower."""
    point = sites(rows).mask(rows["is_coarse"])
    known_period = rows["period"].where(rows["is_reference"])
    is_own_period = known_period.groupby([point, rows["period"]]).transform("count") > 0
    is_new = known_period.groupby(point).transform("nunique") == is_own_period
    return Statistic("place", "is a point not seen before", where(is_new, point.notna()), least_rise=0.12)


def _heaped(rows: pd.DataFrame) -> Statistic:
    """A geocoder that fails puts every row at the centre of its town.

    A heap is a point at which a week or a month has far more sizes than the past had in all.
    """
    point = sites(rows).mask(rows["is_coarse"])
    sizes = rows.groupby([point, "batch_id", rows["day"] // 28])["place_key"].transform("nunique")
    before = (~rows["is_delivered"]).groupby(point).transform("sum") * rows["is_delivered"]
    is_heaped = where(sizes >= np.maximum(HEAP_ROWS, before / 2), point.notna())
    statement = "is one point, shared with dwellings of many sizes,"
    return Statistic(
        "place", statement, is_heaped, Consequence.HOLD_THOSE, 0.3, counts_sites=False, is_local=False
    )


def _off_the_map(rows: pd.DataFrame) -> Statistic:
    """In a district that is well known, most rows share their block with some other known dwelling.

    A neighbouring town's rows do not. Their file lies mostly in other districts, or has no later dates.
    """
    block, district = (_squares(rows, degrees) for degrees in (BLOCK_DEGREES, DISTRICT_DEGREES))
    dwelling, known_dwelling = rows["dwelling_id"], rows["dwelling_id"].where(rows["is_reference"])
    is_counted = known_dwelling.groupby([block, dwelling]).transform("count") > 0
    neighbours = known_dwelling.groupby(block).transform("nunique") - is_counted
    known, in_all = (column.groupby(district).transform("nunique") for column in (known_dwelling, dwelling))
    applies = (known >= np.maximum(MIN_DISTRICT_DWELLINGS, MIN_KNOWN_SHARE * in_all)) & ~rows["is_coarse"]
    is_later = rows["day"] > rows["day"].where(rows["is_reference"]).groupby(district).transform("max")
    applies &= rows["is_reference"] | ((applies & is_later)[rows["is_delivered"]].mean() >= 0.5)
    statement = "is in a block where no known dwelling is"
    # New blocks may truly have other prices, so a few of them are not doubted.
    is_new = where(neighbours == 0, applies)
    return Statistic("place", statement, is_new, Consequence.HOLD_ALL, 0.5, when_slight=Consequence.QUESTION)


def _displaced(rows: pd.DataFrame) -> Statistic:
    """Find new addresses that are all known ones, moved by one offset."""
    site, is_displaced, way = sites(rows), np.zeros(len(rows)), "one offset"
    known = rows[~rows["is_coarse"] & ~rows["is_delivered"]]
    is_new = (~rows["is_coarse"] & ~site.isin(site[known.index])).to_numpy()
    voters, addresses = _one_a_square(rows[is_new], VOTER_DEGREES), _one_a_square(known, STEP_DEGREES)
    if min(len(voters), len(addresses)) >= MIN_VOTES:
        sample = addresses[:: -(-len(addresses) // MAX_KNOWN)]
        if (offset := _leading_offset(voters[:: -(-len(voters) // MAX_VOTERS)], sample)) is not None:
            points = rows.loc[is_new, ["lat", "lon"]].to_numpy()
            falls_on_address = KDTree(addresses).query(points - offset, p=np.inf)[0] <= STEP_DEGREES
            is_displaced[is_new] = KDTree(points[falls_on_address]).query(points)[0] <= FELLOW_DEGREES
            north, east = offset * [1, np.cos(np.radians(points[0, 0]))] * METRES_PER_DEGREE / 1000
            ways = ((north, "north", "south"), (east, "east", "west"))
            way = " and ".join(
                f"{abs(km):.1f} km {ahead if km > 0 else back}" for km, ahead, back in ways if abs(km) >= 0.05
            )
    statement = f"is a known address moved by {way}"
    return Statistic("place", statement, is_displaced, Consequence.HOLD_THOSE, least_rise=0)


def _squares(rows: pd.DataFrame, degrees: float) -> pd.Series:
    return group_numbers(rows["lat"] // degrees, rows["lon"] // degrees)


def _one_a_square(rows: pd.DataFrame, degrees: float) -> np.ndarray:
    return rows.loc[~_squares(rows, degrees).duplicated(), ["lat", "lon"]].to_numpy().copy(order="C")


def _leading_offset(voters: np.ndarray, known: np.ndarray) -> np.ndarray | None:
    """Each new address votes for its offset from every known one nearby (a Hough transform)."""
    offsets = (voters[:, None] - known).astype(np.float32).view(np.complex64)[..., 0]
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
    is_beside = np.abs(votes.index.to_numpy() - leader) < 2  # Rounding may split its votes.
    if votes[is_beside].sum() < max(MIN_VOTES, MIN_LEAD * votes[~is_beside].to_numpy().max(initial=1)):
        return None
    return np.array([leader.real, leader.imag], float) * STEP_DEGREES
