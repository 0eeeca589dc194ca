"""Which listings are one dwelling. Price plays no part.

A file's own unit id decides, and never lapses. Listings without one are linked by reposts, by a long id, or
by having the same building (its id, or else the same 10 m), area and bedrooms; where area is unstated,
bathrooms stand in for it. Those links lapse after a time unlisted. Signed contracts, and rows placed only by
their neighbourhood, are never linked by place and size, because different dwellings often share both.

A listing that failed a check may belong to a dwelling, but never joins two: its place or size may be wrong.

Dwellings are kept up to date from the neighbours of the rows that change, so the work does not grow with
the history.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sqlalchemy import Connection

from common.markets.dwellings import Dwellings
from db.engine import execute
from db.frames import read_frame
from ingest.batches.rows import array_literal, stage
from ingest.batches.sources import matching_scope
from ingest.listings.identity import (
    differ_in_place_and_size,
    group_numbers,
    is_address,
    is_counter,
    is_door_label,
    names_a_unit,
    sites,
    split_by_place,
)

NEARBY_DEGREES = 0.05
SAME_BUILDING_DEGREES = 0.0003
# A post may have begun this long before it was last seen, so the search for neighbours is that much wider.
LONGEST_ON_OFFER = pd.Timedelta(days=365)
COLUMNS = [
    *("listing_id", "source", "source_id", "repost_of", "unit_id", "building_id", "posted_on", "known_on"),
    *("lat", "lon", "is_coarse", "is_contract", "place_key", "sqft", "bedrooms", "bathrooms", "rooms"),
]
STORED = f"""
    select dwelling_id, {", ".join(COLUMNS)} from core.listings where market = :market and not retracted"""


def find_dwellings(connection: Connection, declaration: Dwellings, rows: pd.DataFrame) -> np.ndarray:
    """Work out afresh the dwelling of each of `rows`. Stored dwellings that a row links are merged."""
    lapse = pd.Timedelta(days=declaration.identity_lapse_days)
    rows = rows[COLUMNS].assign(dwelling_id=rows["listing_id"])
    near = _neighbours(connection, declaration.name, rows, lapse)
    both = pd.concat([rows, near[~near["listing_id"].isin(rows["listing_id"])]], ignore_index=True)
    both["source"] = both["source"].map({name: matching_scope(name) for name in both["source"].unique()})
    both["seen_until"] = _seen_until(connection, both)
    both["is_stored"] = both.index >= len(rows)
    dwellings = _linked(both, lapse)
    if (is_suspect := both["listing_id"].isin(_suspects(connection, declaration.name))).any():
        sound = both[~is_suspect]
        dwellings[sound.index] = _linked(sound.reset_index(drop=True), lapse).to_numpy()

    stored = both[both["is_stored"] & ~is_suspect]
    merges = pd.DataFrame({"dwelling_id": stored["dwelling_id"], "listing_id": dwellings[stored.index]})
    merges = merges[merges["dwelling_id"] != merges["listing_id"]].drop_duplicates()
    if len(merges):
        stage(connection, "merges", "core.listings", merges)
        execute(
            connection,
            """update core.listings l set dwelling_id = m.listing_id
               from merges m where l.dwelling_id = m.dwelling_id""",
        )
    return dwellings.to_numpy()[: len(rows)]


def relink(connection: Connection, declaration: Dwellings, listing_ids: Sequence[int]) -> None:
    """Work out afresh the dwellings of listings that changed or left, since those may split or join."""
    stage(connection, "touched", "core.listings", pd.DataFrame({"listing_id": listing_ids}, dtype="int64"))
    members = read_frame(
        connection,
        f"""{STORED} and dwelling_id in (
                select dwelling_id from core.listings join touched using (listing_id)
            )""",
        market=declaration.name,
    )
    if members.empty:
        return
    dwellings = find_dwellings(connection, declaration, members)
    moved = members[["listing_id"]].assign(dwelling_id=dwellings)[dwellings != members["dwelling_id"]]
    stage(connection, "moved", "core.listings", moved)
    execute(
        connection,
        """update core.listings l set dwelling_id = m.dwelling_id
           from moved m where l.listing_id = m.listing_id""",
    )


def _linked(rows: pd.DataFrame, lapse: pd.Timedelta) -> pd.Series:
    """Give each row the lowest `dwelling_id` of all the rows that it is linked with."""
    stored = rows[rows["is_stored"]]
    edges = np.concatenate(
        [
            _same_unit(rows),
            _same_description(rows, lapse),
            _same_long_id(rows, lapse),
            _reposts(rows, lapse),
            _successive(stored, stored["dwelling_id"]),
        ]
    )
    graph = coo_array((np.ones(len(edges), bool), tuple(edges.T)), (len(rows), len(rows)))
    return rows["dwelling_id"].groupby(connected_components(graph, directed=False)[1]).transform("min")


def _suspects(connection: Connection, market: str) -> list[int]:
    """Return the listings that a failed check has held, and that nobody has corrected or released."""
    sql = """select listing_id from core.suspect_rows s join core.listings l on listing_id = observation_id
             where (s.market, s.revision) = (:market, l.revision) and not is_doubt and not retracted"""
    return list(execute(connection, sql, market=market).scalars())


def _neighbours(connection: Connection, market: str, rows: pd.DataFrame, lapse: pd.Timedelta) -> pd.DataFrame:
    """Stored listings that may share a dwelling with `rows`."""
    if not execute(connection, f"select exists ({STORED})", market=market).scalar():
        return read_frame(connection, STORED, market=market)
    described = rows[_is_described(rows)]
    ids, parents = rows["source_id"].dropna(), rows["repost_of"].dropna()
    probes = {
        "unit_id": rows["unit_id"],
        "building_id": described["building_id"],
        "place_key": described.loc[described["building_id"].isna(), "place_key"],
        "source_id": pd.concat([ids[~is_counter(ids)], parents]),
        "repost_of": pd.concat([ids, parents]),
    }
    searches = [f"{STORED} and false"]
    for column, values in probes.items():
        if values.notna().any():
            stage(
                connection,
                f"near_{column}",
                "core.listings",
                values.dropna().drop_duplicates().to_frame(column),
            )
            recent = "" if column == "unit_id" else "and posted_on between :first and :last"
            searches.append(f"{STORED} {recent} and {column} in (select {column} from near_{column})")
    found = read_frame(
        connection,
        " union all ".join(searches),
        market=market,
        first=(rows["posted_on"].min() - lapse - LONGEST_ON_OFFER).date(),
        last=(rows["known_on"].max() + lapse + LONGEST_ON_OFFER).date(),
    )
    return found.drop_duplicates("listing_id").sort_values("listing_id", ignore_index=True)


def _seen_until(connection: Connection, rows: pd.DataFrame) -> pd.Series:
    """The last day on which each listing is known to have been on offer."""
    last_seen = read_frame(
        connection,
        """select listing_id, max(known_on) as day from core.current_listing_sightings
           where listing_id = any (cast(:ids as bigint[])) group by 1""",
        ids=array_literal(rows["listing_id"]),
    ).set_index("listing_id")["day"]
    days = last_seen.reindex(rows["listing_id"]).set_axis(rows.index)
    return days.where(days > rows["known_on"], rows["known_on"])


def _same_unit(rows: pd.DataFrame) -> np.ndarray:
    units = rows[names_a_unit(rows)]
    needs_building = is_door_label(units["unit_id"]) & units["building_id"].isna()
    reach = needs_building.map({True: SAME_BUILDING_DEGREES, False: NEARBY_DEGREES})
    groups = group_numbers(units["unit_id"], units["building_id"])
    return _successive(units, split_by_place(groups, units, reach, units["listing_id"]))


def _is_described(rows: pd.DataFrame) -> pd.Series:
    """Whether place and size may stand for the dwelling."""
    has_building = ~rows["is_coarse"] | rows["building_id"].notna()
    has_size = rows[["sqft", "bedrooms", "rooms"]].notna().any(axis=1)
    return has_building & has_size & rows["unit_id"].isna() & ~rows["is_contract"]


def _same_description(rows: pd.DataFrame, lapse: pd.Timedelta) -> np.ndarray:
    rows = rows[_is_described(rows)]
    groups = group_numbers(
        rows["building_id"],
        sites(rows).where(rows["building_id"].isna(), 0),
        rows["sqft"].round(),
        rows["bedrooms"],
        rows["rooms"].where(rows["bedrooms"].isna()),
        rows["bathrooms"].where(rows["sqft"].isna()),
    )
    if rows["building_id"].notna().any():
        groups = split_by_place(groups, rows, NEARBY_DEGREES, rows["listing_id"])
    return _successive(rows, groups, lapse)


def _same_long_id(rows: pd.DataFrame, lapse: pd.Timedelta) -> np.ndarray:
    """Link posts with one long id, such as a parcel that is sold again or an advert that runs on.

    The id links nothing if its posts differ in both place and size, or if two of them begin on one day.
    """
    rows = rows[rows["source_id"].notna() & rows["unit_id"].isna()]
    rows = rows[rows["source_id"].duplicated(keep=False)]
    rows = rows[~is_counter(rows["source_id"]) & ~is_address(rows["source_id"])]
    ids = group_numbers(rows["source"], rows["source_id"])
    groups = split_by_place(ids, rows, NEARBY_DEGREES, rows["listing_id"])
    share_a_day = group_numbers(groups, rows["posted_on"]).duplicated().groupby(groups).transform("any")
    is_one = ~share_a_day & ~differ_in_place_and_size(groups, rows)
    return _successive(rows[is_one], groups[is_one], lapse)


def _reposts(rows: pd.DataFrame, lapse: pd.Timedelta) -> np.ndarray:
    """Link reposts to their parent, and also to each other, since the parent is often not in the data."""
    labelled = rows[["source", "source_id", "repost_of"]].assign(label=rows.index)
    reposts = rows[rows["repost_of"].notna()]
    families = labelled.loc[reposts.index].merge(
        labelled, left_on=["source", "repost_of"], right_on=["source", "source_id"]
    )
    siblings = _successive(reposts, group_numbers(reposts["source"], reposts["repost_of"]))
    pairs = np.concatenate([families[["label_x", "label_y"]].to_numpy(), siblings])

    def ends(column: str) -> np.ndarray:
        return rows[column].to_numpy()[pairs]

    nearby = np.maximum(np.ptp(ends("lat"), axis=1), np.ptp(ends("lon"), axis=1)) <= NEARBY_DEGREES
    is_sure = nearby | ~is_counter(rows["repost_of"]).to_numpy()[pairs[:, 0]]
    unlisted = ends("posted_on").max(axis=1) - ends("seen_until").min(axis=1)
    have_unit_ids = rows["unit_id"].notna().to_numpy()[pairs].all(axis=1)
    return pairs[is_sure & (unlisted <= lapse.to_timedelta64()) & ~have_unit_ids]


def _successive(rows: pd.DataFrame, groups: pd.Series, lapse: pd.Timedelta | None = None) -> np.ndarray:
    """Pair each row's label with that of the next in its group, unless the group was unlisted for `lapse`."""
    order = np.lexsort((rows["posted_on"].to_numpy(), groups.to_numpy()))
    labels, numbers = rows.index.to_numpy()[order], groups.to_numpy()[order]
    is_linked = np.diff(numbers) == 0
    if lapse is not None:
        seen_until = rows["seen_until"].iloc[order].groupby(numbers).cummax().to_numpy()
        is_linked &= rows["posted_on"].to_numpy()[order][1:] - seen_until[:-1] <= lapse.to_timedelta64()
    return np.column_stack([labels[:-1], labels[1:]])[is_linked]
