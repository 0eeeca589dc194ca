"""Which listings are one dwelling: by repost links, or by place, area and bedrooms, and never by rent.

The identity lapses after 180 days unlisted. It is kept up to date from the neighbours of the rows that
change, so the work does not grow with the history.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sqlalchemy import Connection

from db.engine import execute
from db.frames import read_frame
from ingest.batches.rows import stage

LAPSE = pd.Timedelta(days=180)
NEARBY_DEGREES = 0.05
COLUMNS = (
    "listing_id, dwelling_id, batch_id, source_row, source, source_id, repost_of, posted_on, known_on, "
    "lat, lon, price, sqft, bedrooms, bathrooms, place_key, retracted, rooms, unit_id, building_id, place, "
    "is_coarse, city, attributes::text"
)


def place_keys(rows: pd.DataFrame) -> pd.Series:
    """Coordinates to about 10 m and area to the square foot, packed in 63 bits."""
    north, east, area = (
        values.fillna(0).round().clip(0, 2**bits - 1).astype("int64")
        for values, bits in (
            ((rows["lat"] + 90) * 1e4, 21),
            ((rows["lon"] + 180) * 1e4, 22),
            (rows["sqft"], 20),
        )
    )
    return north * 2**42 + east * 2**20 + area


def is_counter(ids: pd.Series) -> pd.Series:
    """Ids such as 17 or unit-017, which unrelated files are likely to share."""
    return ids.str.fullmatch(r"\D*\d{1,7}")


def neighbours(connection: Connection, market: str, rows: pd.DataFrame) -> pd.DataFrame:
    """Stored listings, singly retracted ones too, that may share a post or a dwelling with `rows`."""
    candidates = f"""select {COLUMNS} from core.listings
                     where market = :market and posted_on between :first and :last
                       and (not retracted or retraction = 'row')"""
    window = {
        "market": market,
        "first": (rows["posted_on"].min() - LAPSE).date(),
        "last": (rows["posted_on"].max() + LAPSE).date(),
    }
    if not execute(connection, f"select exists ({candidates})", **window).scalar():
        return read_frame(connection, candidates, **window)
    ids, parents = rows["source_id"].dropna(), rows["repost_of"].dropna()
    probes = {
        "place_key": rows["place_key"],
        "source_id": pd.concat([ids[~is_counter(ids)], parents]),
        "repost_of": pd.concat([ids, parents]),
    }
    for column, values in probes.items():
        stage(connection, f"near_{column}", "core.listings", values.drop_duplicates().to_frame(column))
    searches = (f"{candidates} and {column} in (select {column} from near_{column})" for column in probes)
    found = read_frame(connection, " union all ".join(searches), **window)
    return found.drop_duplicates("listing_id").sort_values("listing_id", ignore_index=True)


def link(connection: Connection, rows: pd.DataFrame, near: pd.DataFrame) -> np.ndarray:
    """The dwelling of each of `rows`. Stored dwellings that they bridge are merged."""
    near = near[~near["retracted"].astype(bool)]
    needed = [
        "dwelling_id",
        "source",
        "source_id",
        "repost_of",
        "posted_on",
        "lat",
        "lon",
        "bedrooms",
        "place_key",
    ]
    both = pd.concat([rows.assign(dwelling_id=rows["listing_id"])[needed], near[needed]], ignore_index=True)
    stored = both.iloc[len(rows) :]
    edges = np.concatenate(
        [
            _unlapsed(both, _successive(both, ["place_key", "bedrooms"])),
            _unlapsed(both, _reposts(both)),
            _successive(stored, ["dwelling_id"]),
        ]
    )
    graph = coo_array((np.ones(len(edges), bool), tuple(edges.T)), (len(both), len(both)))
    dwellings = both["dwelling_id"].groupby(connected_components(graph, directed=False)[1]).transform("min")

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


def relink(connection: Connection, market: str, listing_ids: Sequence[int]) -> None:
    """Work out afresh the dwellings of listings that changed or left, since those may split or join."""
    stage(connection, "touched", "core.listings", pd.DataFrame({"listing_id": listing_ids}, dtype="int64"))
    members = read_frame(
        connection,
        f"""select {COLUMNS} from core.listings
            where not retracted and dwelling_id in (
                select dwelling_id from core.listings join touched using (listing_id)
            )""",
    )
    if members.empty:
        return
    near = neighbours(connection, market, members)
    dwellings = link(connection, members, near[~near["listing_id"].isin(members["listing_id"])])
    moved = members[["listing_id"]].assign(dwelling_id=dwellings)[dwellings != members["dwelling_id"]]
    stage(connection, "moved", "core.listings", moved)
    execute(
        connection,
        """update core.listings l set dwelling_id = m.dwelling_id
            from moved m where l.listing_id = m.listing_id""",
    )


def _successive(rows: pd.DataFrame, keys: list[str]) -> np.ndarray:
    """Pairs of labels: each row with the next in time that has the same keys."""
    groups = rows.groupby(keys, dropna=False, sort=False).ngroup().to_numpy()
    order = np.lexsort((rows["posted_on"].to_numpy(), groups))
    labels = rows.index.to_numpy()[order]
    return np.column_stack([labels[:-1], labels[1:]])[np.diff(groups[order]) == 0]


def _reposts(rows: pd.DataFrame) -> np.ndarray:
    """Reposts with their parent, and with each other, since the parent is often not in the data."""
    labelled = rows[["source", "source_id", "repost_of"]].assign(label=rows.index)
    reposts = rows[rows["repost_of"].notna()]
    families = labelled.loc[reposts.index].merge(
        labelled, left_on=["source", "repost_of"], right_on=["source", "source_id"]
    )
    pairs = np.concatenate(
        [families[["label_x", "label_y"]].to_numpy(), _successive(reposts, ["source", "repost_of"])]
    )
    place = rows[["lat", "lon"]].to_numpy()
    nearby = np.abs(place[pairs[:, 0]] - place[pairs[:, 1]]).max(axis=1) <= NEARBY_DEGREES
    return pairs[nearby | ~is_counter(rows["repost_of"]).to_numpy()[pairs[:, 0]]]


def _unlapsed(rows: pd.DataFrame, pairs: np.ndarray) -> np.ndarray:
    days = rows["posted_on"].to_numpy()
    return pairs[np.abs(days[pairs[:, 0]] - days[pairs[:, 1]]) <= LAPSE.to_timedelta64()]
