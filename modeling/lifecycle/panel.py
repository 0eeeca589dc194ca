"""A fixed panel, repriced before every publication, since data can move prices without a promotion."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from modeling.learning.dataset import Dataset
from modeling.learning.ensemble import NO_FOLD
from modeling.learning.market import NO_ENTITY, Featurizer, day_after_newest
from modeling.learning.metrics import MIN_GROUP_ROWS
from modeling.learning.model import Model
from modeling.lifecycle.state import PanelReading

PANEL_ROWS = 300
DRAWN_FROM_LATEST = 5000
# Comparing with several publications catches a move that arrives in small steps.
READINGS_KEPT = 8
MIDWAY_READINGS = 9


def draw_panel(observations: pd.DataFrame) -> pd.DataFrame:
    latest = observations.tail(DRAWN_FROM_LATEST)
    return latest.sample(min(PANEL_ROWS, len(latest)), random_state=0).reset_index(drop=True)


class Panel:
    def __init__(self, rows: pd.DataFrame, dataset: Dataset, model: Model, featurize: Featurizer) -> None:
        located = dataset.locator(rows, model.metadata.geography_version, False)
        self._rows = located.assign(entity_id=NO_ENTITY, fold=NO_FOLD, seen=False)
        self._dataset, self._model, self._featurize = dataset, model, featurize

    def read(self, day: pd.Timestamp) -> PanelReading:
        rows = self._rows.assign(observed_on=day, cutoff=day)
        prices = self._model.price(rows, self._featurize(rows))["predicted"].where(rows["set_aside"].isna())
        # The limit grows with the time that the data covers, and not with the time that it has lain still.
        on = min(day, day_after_newest(self._dataset.evidence)).date()
        return PanelReading(on=on, log_prices=[None if np.isnan(p) else p for p in np.log(prices).round(5)])

    def objection(
        self, now: PanelReading, earlier: Sequence[PanelReading], arrivals: pd.Series
    ) -> str | None:
        """Describes a move beyond the limit, now or at any stage of the rows known on the `arrivals` dates.

        Looking midway catches a bad week that good days have since pushed out of the indices.
        """
        checks = [(now, self._dataset.market.segments(self._rows))]
        if earlier and len(arrivals):
            stages = arrivals.quantile(np.linspace(0.1, 0.9, MIDWAY_READINGS), interpolation="lower").unique()
            days = [day for day in stages + pd.Timedelta(days=1) if day.date() < now.on]
            checks += [(self.read(day), self._rows[[]]) for day in days]
        moves = (self._move(reading, before, by) for reading, by in checks for before in reversed(earlier))
        return next(filter(None, moves), None)

    def _move(self, reading: PanelReading, before: PanelReading, segments: pd.DataFrame) -> str | None:
        settings = self._dataset.market.settings
        moves = (
            pd.Series(reading.log_prices, dtype=float) - pd.Series(before.log_prices, dtype=float)
        ).dropna()
        groups = {"the reference panel": moves} | {
            f"the reference panel's {name} {label}": group
            for name, labels in segments.items()
            for label, group in moves.groupby(labels)
        }
        years = abs((reading.on - before.on).days) / 365
        limit = np.log1p(settings.max_move) + np.log1p(settings.max_move_per_year) * years
        for name, group in groups.items():
            if len(group) >= MIN_GROUP_ROWS and abs(group.median()) > limit:
                return (
                    f"{name} would be priced {np.expm1(group.median()):+.0%} on {reading.on} against "
                    f"{before.on}, and the limit is {np.expm1(np.copysign(limit, group.median())):+.0%}"
                )
        return None
