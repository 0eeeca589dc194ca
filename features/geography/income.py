"""Rank zones by income, so that errors can be reported for poorer and richer neighbourhoods."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sqlalchemy import Connection

from db.engine import execute, lock
from db.frames import copy_frame
from db.layers import FRINGE, load_table
from features.geography.versions import HOUSING_COLUMNS, load_version

INCOME_COLUMNS = ("median_household_income", "median_income", "household_income", "income")


def income_fifths(zones: pd.DataFrame) -> pd.Series | None:
    """Put each zone in a fifth of the households, from 1 (the poorest) to 5. Return None without incomes.

    Zones are ranked by an income column, or else by their share of `rich` households.
    """
    homes = next((zones[name] for name in ("households", *HOUSING_COLUMNS) if name in zones), None)
    if column := next((name for name in INCOME_COLUMNS if name in zones), None):
        income = zones[column].where(zones[column] > 0)
    elif "rich" in zones and homes is not None:
        income = zones["rich"] / homes
    else:
        return None
    weight = pd.Series(1.0, zones.index) if homes is None else homes.astype(float)
    known = np.isfinite(income) & (weight > 0)
    if FRINGE in zones:
        known &= ~zones[FRINGE]
    by_income = weight[known].groupby(income[known]).sum()
    if len(by_income) < 5:
        return None
    fifth = np.ceil(5 * (by_income.cumsum() - by_income / 2) / by_income.sum()).astype(int)
    # A listing may lie nearest to a park or a car park, which takes the rank of the closest homes.
    points = np.column_stack([zones["lat"], zones["lon"] * np.cos(np.radians(zones["lat"].mean()))])
    _, closest = KDTree(points[known]).query(points)
    return pd.Series(income[known].map(fifth).to_numpy()[closest], zones.index)


def store_income_fifths(connection: Connection, version: int) -> None:
    """Store the fifths for analytics.errors_by_income. A set of zones never changes, so it is ranked once."""
    layer = load_version(connection, version).layers["zones"]
    if not {*INCOME_COLUMNS, "rich"} & set(layer.summary["totals"]):
        return
    lock(connection, "income fifths")
    if execute(
        connection, "select from core.zone_income where layer_id = :id limit 1", id=layer.layer_id
    ).rowcount:
        return
    zones = load_table(connection, layer.points_sha256)
    if (fifths := income_fifths(zones)) is not None:
        rows = zones[["zone_id"]].assign(layer_id=layer.layer_id, income_fifth=fifths)
        copy_frame(connection, "core.zone_income", rows.drop_duplicates("zone_id"))
