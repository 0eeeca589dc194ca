"""A fixed panel, repriced before every publication, since data can move prices without a promotion."""

import io
from datetime import date

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from db.archive import load_bytes
from modeling.dataset import Dataset, price_proposals
from modeling.market import NO_ENTITY, Featurizer, day_after_newest
from modeling.metrics import MIN_GROUP_ROWS
from modeling.model import Model
from modeling.settings import MarketSettings
from modeling.state import PanelReading

PANEL_ROWS = 300
DRAWN_FROM_LATEST = 5000
# Comparing with several publications catches a move that arrives in small steps.
READINGS_KEPT = 8


def panel_rows(
    connection: Connection, dataset: Dataset, priced: pd.DataFrame, sha256: str | None
) -> pd.DataFrame:
    """The stored panel or, at the first publication, one drawn from the latest rows."""
    if sha256 is not None:
        return pd.read_parquet(io.BytesIO(load_bytes(connection, sha256)))
    latest = dataset.evidence.history.loc[priced.index[priced["predicted"].notna()][-DRAWN_FROM_LATEST:]]
    return latest.sample(min(PANEL_ROWS, len(latest)), random_state=0).reset_index(drop=True)


def read_panel(
    dataset: Dataset, model: Model, featurize: Featurizer, panel: pd.DataFrame
) -> tuple[PanelReading, pd.DataFrame]:
    """The panel's prices on the day after the newest data, and its segments."""
    today = day_after_newest(dataset.evidence)
    rows = panel.assign(observed_on=today, cutoff=today, entity_id=NO_ENTITY)
    rows = dataset.locator(rows, model.outline.geography_version, False)
    log_prices = np.log(price_proposals(dataset.market, model, featurize, rows)["predicted"]).round(5)
    reading = PanelReading(on=today.date(), log_prices=[None if np.isnan(p) else p for p in log_prices])
    return reading, dataset.market.segments(rows)


def excessive_move(
    reading: PanelReading, earlier: list[PanelReading], segments: pd.DataFrame, settings: MarketSettings
) -> str | None:
    """Describes a median move beyond the limit, of the whole panel or of a segment."""
    for before in reversed(earlier):
        moves = (
            pd.Series(reading.log_prices, dtype=float) - pd.Series(before.log_prices, dtype=float)
        ).dropna()
        groups = {"the reference panel": moves} | {
            f"the reference panel's {name} {label}": group
            for name, labels in segments.items()
            for label, group in moves.groupby(labels)
            if len(group) >= MIN_GROUP_ROWS
        }
        limit = np.log1p(settings.max_move) + np.log1p(settings.max_move_per_year) * _years(
            before.on, reading.on
        )
        for name, group in groups.items():
            if len(group) and abs(group.median()) > limit:
                return (
                    f"{name} would move {np.expm1(group.median()):+.0%} from its prices of {before.on}, "
                    f"and the limit is {np.expm1(np.copysign(limit, group.median())):+.0%}"
                )
    return None


def _years(start: date, end: date) -> float:
    return abs((end - start).days) / 365
