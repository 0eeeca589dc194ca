"""An id that many different dwellings share, such as `unknown` or an agency's reference, is no id.

Each value is judged by all the rows of its source that have it, in the file and stored. A value that is found
to be shared is remembered, and is removed from the stored rows, which are then matched again without it.
"""

from collections.abc import Sequence

import pandas as pd
from sqlalchemy import Connection

from db.engine import execute
from db.frames import copy_frame, read_frame
from ingest.batches.batch import Batch
from ingest.batches.matching import MANY_WITH_ONE_ID, describe_shared_ids, ids_count_rows
from ingest.batches.rows import ObservationTable, array_literal, stage
from ingest.batches.sightings import Sightings
from ingest.batches.sources import matching_scope, matching_sources
from ingest.listings.identity import (
    MOVED_DEGREES,
    group_numbers,
    is_address,
    is_door_label,
    sites,
    split_by_place,
)

# Each is judged after those before it are cleaned, because its rule reads them.
ID_COLUMNS = ("building_id", "unit_id", "repost_of", "source_id")
EVIDENCE = [
    *("batch_id", "known_on", "lat", "lon", "place_key", "sqft", "bedrooms", "bathrooms", "rooms", "price"),
    *ID_COLUMNS,
]
# Geocoders move one dwelling more often than its size is corrected, so it takes more places than sizes.
MANY_PLACES = 8


def drop_shared_ids(batch: Batch, listings: ObservationTable, rows: pd.DataFrame) -> pd.DataFrame:
    """The batch's rows without their shared ids. The batch's notes say which those were."""
    known = _known(batch.connection, listings.market)
    known = known[known["source"] == matching_scope(batch.source)]
    for column in ID_COLUMNS:
        if rows[column].isna().all() or (column == "source_id" and ids_count_rows(rows[column])):
            continue
        is_shared = _is_listed(rows, column, known[known["field"] == column])
        unjudged = rows.loc[rows[column].notna() & ~is_shared].assign(batch_id=batch.batch_id)[EVIDENCE]
        stored = _stored_evidence(batch, listings.market, unjudged, column)
        found = _find_shared(pd.concat([unjudged, stored], ignore_index=True), column)
        is_shared |= _is_listed(rows, column, found)
        if is_shared.any():
            name = "id" if column == "source_id" else column
            batch.notes.append(describe_shared_ids(name, rows.loc[is_shared, column], "dwellings"))
            rows = rows.assign(**{column: rows[column].mask(is_shared)})
        if len(found):
            entries = found.assign(market=listings.market, source=matching_scope(batch.source), field=column)
            copy_frame(batch.connection, "core.shared_ids", entries)
            _drop_from_stored(batch, listings, column, found)
    return rows


def ids_as_stored(connection: Connection, market: str, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows' ids, less those that the market already knows to be shared."""
    known = _known(connection, market)
    for column in ID_COLUMNS:
        is_shared = _is_listed(rows, column, known[known["field"] == column])
        rows = rows.assign(**{column: rows[column].mask(is_shared)})
    return rows[list(ID_COLUMNS)]


def _find_shared(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """The `value` and `scope` of each id whose rows have too many places or sizes for one dwelling."""
    rows = rows[rows.groupby(column)[column].transform("size") >= MANY_WITH_ONE_ID]
    ids = _scoped(rows, column)
    if rows.empty:
        return ids
    groups = group_numbers(ids["value"], ids["scope"])

    def distinct(*values: pd.Series, within: pd.Series = groups) -> pd.Series:
        combined = values[0] if len(values) == 1 else group_numbers(*values)
        return combined.groupby(within).transform("nunique")

    is_shared = distinct(split_by_place(groups, rows, MOVED_DEGREES)) >= MANY_PLACES
    if column == "building_id":
        return ids[is_shared].drop_duplicates()
    counts = [distinct(rows["sqft"].round()), distinct(rows["bedrooms"], rows["bathrooms"], rows["rooms"])]
    if column == "source_id":
        # One post has one place, size and price in a file on any one day.
        one_day = group_numbers(groups, rows["batch_id"], rows["known_on"])
        counts.append(distinct(rows["place_key"], rows["price"], within=one_day))
    has_many = pd.concat(counts, axis=1).max(axis=1) >= MANY_WITH_ONE_ID
    if column == "source_id":
        # A building's units may share its address or its advert, and matching tells them apart.
        has_many &= ~is_address(rows[column]) & rows["unit_id"].isna()
    return ids[is_shared | has_many].drop_duplicates()


def _scoped(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """Each row's id, and the building or site within which a unit id such as 2B names one dwelling."""
    scope = pd.Series("", rows.index, "str")
    if column == "unit_id":
        site = ("site " + sites(rows).astype("str")).where(is_door_label(rows[column]), "")
        scope = rows["building_id"].fillna(site)
    return pd.DataFrame({"value": rows[column], "scope": scope})


def _is_listed(rows: pd.DataFrame, column: str, shared: pd.DataFrame) -> pd.Series:
    is_listed = rows[column].isin(shared["value"])
    if is_listed.any():
        ids = pd.MultiIndex.from_frame(_scoped(rows[is_listed], column))
        is_listed[is_listed] = ids.isin(pd.MultiIndex.from_frame(shared[["value", "scope"]]))
    return is_listed


def _known(connection: Connection, market: str) -> pd.DataFrame:
    return read_frame(connection, "select * from core.shared_ids where market = :market", market=market)


def _stored_evidence(batch: Batch, market: str, rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """All stored versions of the ids that have several places or sizes. Most ids have one."""
    connection = batch.connection
    source = {"market": market, "sources": matching_sources(connection, market, batch.source)}
    standing = f"from core.listings where market = :market and source = any (:sources) and {_has_id(column)}"
    if rows.empty or not execute(connection, f"select exists (select {standing})", **source).scalar():
        return rows.iloc[:0]

    def read_for(ids: pd.Series, columns: list[str]) -> pd.DataFrame:
        stage(connection, "wanted", "core.listings", ids.drop_duplicates().to_frame())
        sql = f"select distinct {', '.join(columns)} {standing} and {column} in (select {column} from wanted)"
        return read_frame(connection, sql, **source)

    size = ["sqft", "bedrooms", "bathrooms", "rooms"]
    described = [column, "lat", "lon", *([] if column == "building_id" else size)]
    stored = read_for(rows[column], described)
    variants = pd.concat([stored, rows[described]]).drop_duplicates()[column]
    suspects = variants[variants.duplicated()]
    if stored.empty or suspects.empty:
        return rows.iloc[:0]
    listings = read_for(suspects, ["listing_id", *EVIDENCE])
    versions = read_frame(
        connection,
        f"""select distinct {", ".join(EVIDENCE)} from core.current_listing_sightings
            where listing_id = any (cast(:keys as bigint[])) and {_has_id(column)}""",
        keys=array_literal(listings["listing_id"]),
    )
    return pd.concat([listings[EVIDENCE], versions])


def _has_id(column: str) -> str:
    """A condition on stored rows. Row numbers recur in every file, but matching already distrusts them."""
    numbered = "select batch_id from core.batches where ids_count_rows"
    condition = f"not retracted and {column} is not null"
    return f"{condition} and batch_id not in ({numbered})" if column == "source_id" else condition


def _drop_from_stored(batch: Batch, listings: ObservationTable, column: str, shared: pd.DataFrame) -> None:
    """Stored rows lose these ids, and those that were merged because of them become listings again."""
    connection = batch.connection
    stored = listings.read(
        connection,
        f"source = any (:sources) and {column} = any (:values) and {_has_id(column)}",
        sources=matching_sources(connection, listings.market, batch.source),
        values=shared["value"].tolist(),
    )
    keys = stored.index[_is_listed(stored, column, shared)]
    if keys.empty:
        return
    newest = execute(connection, "select max(listing_id) from core.listings").scalar_one()
    sightings = _SightingsOfSharedIds(connection, listings, batch.source)
    sightings.match_without(column, shared["value"].tolist(), keys)
    sightings.settle()
    regained = execute(
        connection,
        """update core.batches b
           set rows_loaded = rows_loaded + least(n, rows_duplicate),
               rows_duplicate = rows_duplicate - least(n, rows_duplicate)
           from (select batch_id, count(*) as n from core.listings where listing_id > :newest group by 1) new
           where b.batch_id = new.batch_id returning n""",
        newest=newest,
    ).scalars()
    if count := sum(regained):
        batch.notes.append(f"earlier rows that were counted as duplicates and are now loaded: {count:,}")


class _SightingsOfSharedIds(Sightings):
    def match_without(self, column: str, values: Sequence[str], keys: pd.Index) -> None:
        """Remove these values from all that was seen of the listings, and match each sighting again."""
        self._unsettle(keys)
        execute(
            self._connection,
            f"""update core.listing_sightings set {column} = null
                where listing_id = any (:keys) and {column} = any (:values)""",
            keys=keys.tolist(),
            values=values,
        )
        self.match_again(keys)
