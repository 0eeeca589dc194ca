"""Stored trades. Equal ones are counted, not merged: a file adds only as many as it has more."""

import json
from typing import ClassVar

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from db.frames import copy_frame
from ingest.batches.matching import Likeness, pair, pair_repeats, without_ids
from ingest.batches.rows import ObservationTable, Origin

LIKENESS = Likeness(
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
        return self.read(
            connection,
            """source = :source and traded_on between :first and :last
               and (not retracted or retraction = 'row')""",
            source=origin.source,
            first=rows["traded_on"].min().date(),
            last=rows["traded_on"].max().date(),
        )

    def match(self, rows: pd.DataFrame, stored: pd.DataFrame, origin: Origin) -> pd.Series:
        stored = stored[~stored["in_batch"]]  # a row released from quarantine does not repeat its file's twin
        new, old = (
            self.comparable(side).assign(known_on=_stated_known_on(side), batch_id=side["batch_id"])
            for side in (rows, stored)
        )
        if origin.ids_count_rows:
            new = without_ids(new)
        repeats = pair_repeats(new, old, LIKENESS, origin.notes)

        # Where a sheet has corrected a trade with an id, another file's older version is the same trade.
        has_own_id = new["source_id"].notna() & new["source_id"].dropna().is_unique
        rivals = pair(
            new[has_own_id].drop(index=repeats.index, errors="ignore"), old.drop(repeats), SAME_DEAL
        )
        is_corrected = (
            rows.loc[rivals.index, "is_correction"] | stored.loc[rivals, "is_correction"].to_numpy()
        )
        if doubtful := (~is_corrected).sum():
            origin.notes.append(
                f"new trades with the id, date and region of a stored one: {doubtful:,}; "
                "if this is a corrected sheet, retract the batch and import it with "
                f"--replace-batch {stored.loc[rivals[~is_corrected], 'batch_id'].mode()[0]}"
            )
        keys = pd.Series(-1 - np.arange(len(rows)), rows.index)
        keys.update(pd.concat([repeats, rivals[is_corrected]]))
        return keys

    def merge(self, versions: pd.DataFrame, keys: pd.Series) -> pd.DataFrame:
        """The latest correction or else the first version, completed by what the others add."""
        precedence = versions["batch_id"].mask(versions["is_correction"], -versions["batch_id"])
        versions = versions.set_axis(keys.to_numpy()).iloc[np.argsort(precedence, kind="stable")]
        merged = versions[~versions.index.duplicated()].copy()
        several = versions[versions.index.duplicated(keep=False)]
        if len(several):
            stated = several.assign(known_on=_stated_known_on(several))[list(LIKENESS.details)]
            merged.update(stated.groupby(level=0).first())
            attributes = dict(merged["attributes"].items())
            for key, values in several["attributes"].items():
                attributes[key] = values | attributes[key]
            merged["attributes"] = pd.Series(attributes, dtype=object)
        return merged

    def insert(self, connection: Connection, rows: pd.DataFrame) -> None:
        copy_frame(connection, "core.trades", rows)


def _stated_known_on(rows: pd.DataFrame) -> pd.Series:
    """Null where it is only the default: the last day that `traded_on` may mean."""
    known, traded, precision = rows["known_on"], rows["traded_on"], rows["date_precision"]
    same_year = known.dt.year == traded.dt.year
    is_default = (
        (known == traded)
        | (precision == "year") & same_year
        | (precision == "month") & same_year & (known.dt.month == traded.dt.month)
    )
    return known.mask(is_default)
