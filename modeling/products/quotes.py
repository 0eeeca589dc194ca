"""The reasons behind one price: comparables, the state of the market, and the model's past error."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import pandas as pd
from sqlalchemy import Connection

from db.engine import execute, to_json
from db.frames import read_frame
from features.areas import AreaFinder
from features.geography import credits
from modeling.learning.metrics import MIN_GROUP_ROWS, error_figures
from modeling.markets.dwellings.quarters import main_area
from modeling.markets.market import Market
from modeling.products.prices import price_unit

QUARTERS_SHOWN = 4
ERROR_METRICS = ["rows", "mdape", "median_bias", "coverage"]

# A quarter that is not over by the quote's date may hold later rows, so it is left out.
LATEST_QUARTERS = f"and last_on <= :day order by quarter desc limit {QUARTERS_SHOWN}"

# The newest value of each series that was out by the day, unless the series has long since stopped.
INDICATORS = """
    select * from (
        select distinct on (indicator) indicator, period, value, unit
        from analytics.indicators_as_of(cast(:day as date) - 1)
        where region in (:region, 'ALL') and period > cast(:day as date) - 800
        order by indicator, period desc
    ) newest order by period desc, indicator limit 12"""

LIKE_TRADES = """
    select price, predicted_price as predicted, predicted_low as low, predicted_high as high, 1 as scale
    from analytics.water_predictions
    where split <> 'train' and model_id = :model_id and region = :region and attributes @> :attributes
      and analytics.duration_class(duration_years) = analytics.duration_class(:duration_years)
      and (direction = :direction or :direction is null)"""


@dataclass(frozen=True)
class Quote:
    market: str
    terms: dict[str, Any]  # None where not stated
    price: dict[str, Any]  # a row of price_terms
    model: Any  # its row of analytics.models
    place: str  # the area or region that `quarters` describes
    comparables: pd.DataFrame
    quarters: pd.DataFrame
    indicators: pd.DataFrame
    errors: pd.DataFrame  # `group` and ERROR_METRICS, the most specific first
    unit: tuple[str, str] | None  # currency and volume, for a trade
    credits: list[str]


def explain(connection: Connection, market: Market, terms: pd.DataFrame, prices: pd.DataFrame) -> Quote:
    """For the one row of `terms`, which has a price."""
    stated, price = _first_row(terms), _first_row(prices)
    day: date = price["priced_on"]
    model = execute(
        connection, "select * from analytics.models where model_id = :id", id=price["model_id"]
    ).one()
    row = market.proposals(terms.assign(observed_on=pd.Timestamp(day)))
    known = {name: to_json(v) if isinstance(v, dict) else v for name, v in stated.items()}
    indicators, unit, alike = pd.DataFrame(), None, []
    if market.name == "rent":
        row = row.join(AreaFinder(connection).locate(row))
        place = main_area(connection, market.settings, row)
        comparables = "analytics.rent_comparables_at(:lat, :lon, :sqft, :bedrooms, :day)"
        quarters = "analytics.rent_index where area = :place"
    else:
        place, unit = stated["region"], price_unit(connection)
        comparables = """analytics.water_comparables_at(
                             :region, :quantity, :duration_years, :direction, :attributes, :day)"""
        quarters = """analytics.water_index
                      where region = :place and duration_class = analytics.duration_class(:duration_years)"""
        indicators = read_frame(connection, INDICATORS, day=day, region=place)
        scored = read_frame(connection, LIKE_TRADES, **known, model_id=model.model_id)
        if len(scored) >= MIN_GROUP_ROWS:
            alike = [{"group": "Trades of this kind", **error_figures(scored)}]
    known |= {"day": day, "place": place}
    # The trade's own kind says more than each of its terms alone.
    groups = pd.Series() if alike else market.segments(row).iloc[0].dropna()
    errors = pd.DataFrame([*alike, *_past_errors(connection, market, model.model_id, groups)])
    return Quote(
        market.name,
        stated,
        price,
        model,
        place,
        comparables=read_frame(connection, f"select * from {comparables}", **known),
        quarters=read_frame(connection, f"select * from {quarters} {LATEST_QUARTERS}", **known),
        indicators=indicators,
        errors=errors.reindex(columns=["group", *ERROR_METRICS]),
        unit=unit,
        credits=credits(connection, model.geography_version) if model.geography_version else [],
    )


def _first_row(frame: pd.DataFrame) -> dict[str, Any]:
    return frame.astype(object).where(frame.notna(), None).to_dict("records")[0]


def _past_errors(
    connection: Connection, market: Market, model_id: int, labels: pd.Series
) -> list[dict[str, Any]]:
    """On the hold-out, for each of these groups and overall; and on what arrived after the model."""
    groups = {
        f"{name}={label}": f"{name.replace('_', ' ').capitalize()}: {label}" for name, label in labels.items()
    }
    groups["all"] = f"All held-out {market.entities}"
    figures: dict[str, dict[str, float]] = dict(
        execute(
            connection,
            """select segment, json_object_agg(metric, value) from analytics.model_metrics
               where model_id = :id and split = 'holdout' group by segment""",
            id=model_id,
        ).all()
    )
    errors = [{"group": name, **figures[segment]} for segment, name in groups.items() if segment in figures]
    live = execute(
        connection,
        """select observations as rows, mdape, median_bias, coverage from analytics.live_errors
           where market = :market and model_id = :id and observations >= :least""",
        market=market.name,
        id=model_id,
        least=MIN_GROUP_ROWS,
    )
    return errors + [{"group": f"All {market.observations} since", **since} for since in live.mappings()]
