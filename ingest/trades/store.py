"""Stored trades. Equal ones are counted, not merged: a file adds only as many as it has more."""

import json
from typing import ClassVar

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from common.remedies import Option
from db.frames import copy_frame
from ingest.batches.matching import (
    MANY_WITH_ONE_ID,
    MatchColumns,
    describe_shared_ids,
    has_own_id,
    pair,
    pair_repeats,
    without_ids,
)
from ingest.batches.rows import ObservationTable, Origin

MATCH_COLUMNS = MatchColumns(
    essentials=("traded_on", "date_precision", "region", "duration_years", "quantity", "price"),
    details=("source_id", "known_on", "direction"),
    dates=("traded_on", "known_on"),
)
SAME_DEAL = ["source_id", "traded_on", "region"]


class StoredTrades(ObservationTable):
    kind, key, date_column = "trades", "trade_id", "traded_on"
    content = (
        "traded_on",
        "known_on",
        "region",
        "direction",
        "duration_years",
        "quantity",
        "price",
        "attributes",
    )
    columns = ("source_id", "date_precision", "committed_quantity", "unit", "currency", *content)
    essentials = ("traded_on", "region", "price")
    terms = ("direction", "duration_years", "quantity")
    details = ("known_on", "committed_quantity", *terms)
    meaning_of_null: ClassVar[dict[str, float]] = {"duration_years": np.inf}  # a sale

    def comparable(self, rows: pd.DataFrame) -> pd.DataFrame:
        attributes = [json.dumps(values, sort_keys=True) for values in rows["attributes"]]
        return (
            super()
            .comparable(rows)
            .round({"quantity": 4, "committed_quantity": 4, "price": 4})
            .assign(attributes=pd.array(attributes, "str"))
        )

    def candidates(self, connection: Connection, rows: pd.DataFrame, origin: Origin) -> pd.DataFrame:
        """The trades of the rows' period, and those of any date that have one of their ids."""
        return self.read(
            connection,
            """source = any (:sources) and (not retracted or retraction = 'row')
               and (traded_on between :first and :last or source_id = any (cast(:ids as text[])))""",
            sources=origin.sources,
            ids=[] if origin.ids_count_rows else rows["source_id"].dropna().unique().tolist(),
            first=rows["traded_on"].min().date(),
            last=rows["traded_on"].max().date(),
        )

    def match(self, rows: pd.DataFrame, stored: pd.DataFrame, origin: Origin) -> pd.Series:
        shared_ids = [] if origin.ids_count_rows else _shared_ids(rows, stored)
        if len(sharing := rows.loc[rows["source_id"].isin(shared_ids), "source_id"]):
            origin.notes.append(describe_shared_ids("id", sharing, "trades"))
        # A row released from quarantine is no repeat of an equal row in its own file.
        in_period = stored["traded_on"].between(rows["traded_on"].min(), rows["traded_on"].max())
        stored = stored[in_period & ~stored["in_batch"]]
        new, old = (
            self.comparable(side).assign(known_on=_stated_known_on(side), batch_id=side["batch_id"])
            for side in (rows, stored)
        )
        if origin.ids_count_rows:
            new = without_ids(new)
        new = new.assign(is_correction=rows["is_correction"])
        repeats = pair_repeats(new, old, MATCH_COLUMNS, origin.notes, shared_ids)

        # Where a sheet has corrected a trade with an id, another file's older version is the same trade.
        identified = new[has_own_id(new["source_id"], shared_ids)]
        rivals = pair(identified.drop(index=repeats.index, errors="ignore"), old.drop(repeats), SAME_DEAL)
        is_corrected = (
            rows.loc[rivals.index, "is_correction"] | stored.loc[rivals, "is_correction"].to_numpy()
        )
        if doubtful := (~is_corrected).sum():
            origin.notes.append(
                f"new trades with the id, date and region of a stored one: {doubtful:,}; "
                "if this is a corrected sheet, retract the batch and import it with "
                f"{Option('replace-batch', stored.loc[rivals[~is_corrected], 'batch_id'].mode()[0])}"
            )
        if outranked := (is_corrected & ~rows.loc[rivals.index, "is_correction"]).sum():
            origin.notes.append(
                "rows counted as duplicates though they differ, since a corrected sheet has a trade with "
                f"their id, date and region: {outranked:,}"
            )
        keys = pd.Series(-1 - np.arange(len(rows)), rows.index)
        keys.update(pd.concat([repeats, rivals[is_corrected]]))
        return keys

    def merge(self, versions: pd.DataFrame, keys: pd.Series) -> pd.DataFrame:
        """Take each trade's latest correction, or else its first version, and fill gaps from the others."""
        precedence = versions["batch_id"].mask(versions["is_correction"], -versions["batch_id"])
        versions = versions.set_axis(keys.to_numpy()).iloc[np.argsort(precedence, kind="stable")]
        merged = versions[~versions.index.duplicated()].copy()
        several = versions[versions.index.duplicated(keep=False)]
        if len(several):
            stated = several.assign(known_on=_stated_known_on(several))[list(MATCH_COLUMNS.details)]
            merged.update(stated.groupby(level=0).first())
            attributes = dict(merged["attributes"].items())
            for key, values in several["attributes"].items():
                attributes[key] = values | attributes[key]
            merged["attributes"] = pd.Series(attributes, dtype=object)
        return merged

    def insert(self, connection: Connection, rows: pd.DataFrame) -> None:
        copy_frame(connection, "core.trades", rows)


def _shared_ids(rows: pd.DataFrame, stored: pd.DataFrame) -> list[str]:
    """The ids that many different trades have.

    Such an id never proves that two rows are one trade. It stays on its rows, because two rows with different
    ids are still two trades: a register that masks its ids tells its look-alikes apart that way.
    """
    deal = [*SAME_DEAL, "quantity", "price"]
    trades = pd.concat([rows[deal], stored[deal]]).round({"quantity": 4, "price": 4}).drop_duplicates()
    counts = trades["source_id"].value_counts()
    return counts.index[counts >= MANY_WITH_ONE_ID].tolist()


def _stated_known_on(rows: pd.DataFrame) -> pd.Series:
    """`known_on`, or null where it is only the default: the last day that `traded_on` may mean."""
    known, traded, precision = rows["known_on"], rows["traded_on"], rows["date_precision"]
    same_year = known.dt.year == traded.dt.year
    is_default = (
        (known == traded)
        | (precision == "year") & same_year
        | (precision == "month") & same_year & (known.dt.month == traded.dt.month)
    )
    return known.mask(is_default)
