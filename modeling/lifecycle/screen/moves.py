"""How far a market's prices may move with time, learnt from how far they have moved from month to month."""

import numpy as np
import pandas as pd

from common.markets.policy import MarketSettings
from modeling.learning.metrics import MEDIAN_INEFFICIENCY

DAYS_A_MONTH = 365.25 / 12
CALMEST = 0.4  # However calm its past, a market is taken to move by this share of its `LEAST_MOVE` a month.
USUAL_MOVES = 3.0  # A month may bring this many times the usual move.
SEASON_MARGIN = 1.3  # It may also bring this many times what the same season has brought before.
# The market's `usual_move` counts as this many months of its past, and the market as a whole as this many
# months of each submarket's.
ASSUMED_MONTHS, POOLED_MONTHS = 3, 6
# A move grows with these powers of the time that it takes: as chance within a month, and then with trends.
WITHIN_A_MONTH, OVER_MONTHS = 0.5, 0.8


class UsualMoves:
    """All moves are in logs. A limit that the operator has set takes the place of what is learnt."""

    def __init__(self, rows: pd.DataFrame, is_screened: bool, settings: MarketSettings) -> None:
        """`rows` have a submarket, a day, and a deviation from the additive model with its sigma."""
        self._settings = settings
        self._is_set = settings.max_move is not None or settings.max_move_per_year is not None
        # A first load is compared with its own running median, which is too rough for the smallest moves.
        is_rough = self._is_set or not is_screened
        self.least = np.log1p(settings.max_move or settings.DEFAULT_MOVE) if is_rough else settings.LEAST_MOVE
        self.of_group = np.log1p(settings.max_group_move or settings.DEFAULT_GROUP_MOVE)
        self.of_large_place = self.of_group if is_rough or settings.max_group_move else 2 * self.least
        # The less that prices can be predicted, the further groups lie apart.
        self.group_sigmas = 0 if settings.max_group_move else 0.5
        by_month = rows.groupby(["submarket", _months(rows["day"].to_numpy())])
        months = by_month[["deviation", "sigma", "day"]].median().assign(rows=by_month.size())
        months = months[months["rows"] >= settings.level_rows / 4].rename_axis(["submarket", "month"])
        months["noise"] = (MEDIAN_INEFFICIENCY * months["sigma"]) ** 2 / months["rows"]
        before = months.groupby("submarket").shift()
        elapsed = np.maximum((months["day"] - before["day"]) / DAYS_A_MONTH, 1)
        squares = (months["deviation"] - before["deviation"]) ** 2 - months["noise"] - before["noise"]
        squares = (squares / elapsed ** (2 * OVER_MONTHS)).dropna()
        if not is_screened:  # The largest moves may be faults, which must not excuse themselves.
            squares = squares.clip(upper=squares.quantile(0.8, "lower"))
        calendar = squares.index.get_level_values("month")
        total = max(squares.groupby(calendar).mean().sum(), 0) + ASSUMED_MONTHS * settings.usual_move**2
        self._overall = total / (calendar.nunique() + ASSUMED_MONTHS)
        own = squares.groupby("submarket").agg(["sum", "size"])
        pooled = own["sum"].clip(lower=0) + POOLED_MONTHS * self._overall
        self._variance = pooled / (own["size"] + POOLED_MONTHS)
        self._by_season = squares.groupby(["submarket", calendar % 12]).max().clip(lower=0).to_dict()

    def allowance(self, submarket: int, since: np.ndarray | float, until: np.ndarray | float) -> np.ndarray:
        """Return how much further than `least` the submarket may move between those days."""
        months = np.abs(until - since) / DAYS_A_MONTH
        if self._is_set:
            yearly = self._settings.max_move_per_year
            return np.log1p(self._settings.DEFAULT_MOVE_PER_YEAR if yearly is None else yearly) * months / 12
        seasons = np.sqrt([self._by_season.get((submarket, month), 0) for month in range(12)])
        seasonal = np.maximum(seasons[_months(until) % 12], seasons[_months(since) % 12])
        usual = max(self._variance.get(submarket, self._overall) ** 0.5, CALMEST * self._settings.LEAST_MOVE)
        growth = months ** np.where(months < 1, WITHIN_A_MONTH, OVER_MONTHS)
        # A season may begin with a jump, so its move comes in full as soon as the month has turned.
        has_turned = _months(since) != _months(until)
        with_season = SEASON_MARGIN * seasonal * np.fmax(growth, has_turned)
        return np.hypot(self.least, np.maximum(USUAL_MOVES * usual * growth, with_season)) - self.least


def _months(days: np.ndarray | float) -> np.ndarray:
    return np.asarray(days).astype(np.int64).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
