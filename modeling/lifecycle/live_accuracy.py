"""This module opens an incident when a champion's published prices stop matching the actual ones."""

from dataclasses import dataclass
from datetime import date
from math import sqrt

from sqlalchemy import Connection

from common.markets.policy import MarketSettings
from db.engine import execute
from db.journal.events import Incident, close_incident, open_incident
from modeling.learning.intervals import TAIL
from modeling.markets.market import Market

MIN_ROWS = 100
STANDARD_ERRORS = 3
# Reposts and neighbours have similar errors, so this many rows count as one independent row.
DESIGN_EFFECT = 2
# For n normal errors, the standard error of the median is this times the median absolute error over sqrt(n).
MEDIAN_STANDARD_ERROR = 1.86
INACCURATE = Incident(
    "{market} live accuracy",
    "Intervals recalibrate by themselves. If a bias lasts, look for a changed source in "
    "analytics.batches, run `resume` if promotion is suspended, then `{market} refresh` with retrain.",
)


@dataclass(frozen=True)
class LiveFigures:
    rows: int
    coverage: float | None
    median_bias: float
    mdape: float


def live_faults(figures: LiveFigures, settings: MarketSettings) -> list[str]:
    """Describe each figure that is outside its limits, and further from its target than chance explains."""
    if figures.rows < MIN_ROWS:
        return []
    chance, aim, faults = STANDARD_ERRORS * sqrt(DESIGN_EFFECT / figures.rows), 1 - 2 * TAIL, []
    (least, most), coverage, bias = settings.coverage_band, figures.coverage, figures.median_bias
    if (
        coverage is not None
        and not least <= coverage <= most
        and abs(coverage - aim) > chance * sqrt(aim * (1 - aim))
    ):
        faults.append(f"80% intervals held {coverage:.0%} of prices, outside {least:.0%} to {most:.0%}")
    if abs(bias) > max(settings.max_bias, chance * MEDIAN_STANDARD_ERROR * figures.mdape):
        side = "high" if bias > 0 else "low"
        faults.append(f"predictions were {abs(bias):.1%} too {side}, beyond {settings.max_bias:.0%}")
    return faults


def review_live_accuracy(connection: Connection, market: Market, model_id: int | None, since: date) -> None:
    found = execute(
        connection,
        """select count(*), avg((actual between predicted_low and predicted_high)::integer)::double precision,
                  percentile_cont(0.5) within group (order by predicted / actual - 1),
                  percentile_cont(0.5) within group (order by abs(predicted / actual - 1))
           from analytics.first_predictions
           where market = :market and model_id = :model_id and is_live and observed_on >= :since""",
        market=market.name,
        model_id=model_id,
        since=since,
    )
    figures, incident = LiveFigures(*found.one()), INACCURATE.about(market=market.name)
    if faults := live_faults(figures, market.settings):
        subject = f"on the {figures.rows:,} {market.observations} from {since}, priced by model {model_id}"
        open_incident(connection, incident, f"{subject}, {' and '.join(faults)}")
    else:
        close_incident(connection, incident.key)
