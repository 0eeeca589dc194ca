"""What a model card says, read in a time that does not grow with the data."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from sqlalchemy import Connection

from db.engine import execute
from db.frames import read_frame
from features.geography import credits
from modeling.reports.page import geography_credits

ROWS_SCANNED = 20_000
ROWS_PLOTTED = 4_000

# Each takes the hold-out's first rows by the date's index, and samples those that the contest was decided on.
# Adding 0 to a date keeps the planner on the dwelling's index.
HOLDOUT_ROWS = {
    "rent": """
        with firsts as materialized (
            select distinct on (dwelling_id) listing_id, dwelling_id
            from (select listing_id, dwelling_id, posted_on from core.listings
                  where posted_on >= :start and not retracted order by posted_on limit :scanned) early
            order by dwelling_id, posted_on, listing_id
        ), shuffled as materialized (select * from firsts order by hashint8(listing_id))
        select p.rent / p.sqft as observed, p.predicted_rent_per_sqft as predicted,
               p.lat, p.lon, p.sqft, p.bedrooms
        from shuffled s,
             lateral (select * from analytics.rent_predictions where listing_id = s.listing_id limit 1) p
        where p.model_id = :model_id and p.split = 'holdout'
          and (select min(posted_on + 0) from core.listings
               where dwelling_id = s.dwelling_id and not retracted) >= :start
        limit :plotted""",
    "water": """
        select price as observed, predicted_price as predicted, quantity, duration_years,
               duration_years is null as sale,
               attributes || jsonb_build_object('region', region, 'direction', direction) as labels
        from (select * from analytics.water_predictions
              where traded_on >= :start and model_id = :model_id and split = 'holdout'
              order by traded_on limit :scanned) early
        order by hashint8(trade_id) limit :plotted""",
}


@dataclass(frozen=True)
class Contents:
    model: Any  # its row of analytics.models
    reason: str  # why it became champion
    figures: pd.DataFrame  # a column for each metric, by model_id, estimator, split and segment
    importance: pd.Series
    holdout: pd.DataFrame  # observed and predicted prices, and the rows' own terms as numbers
    credits: list[str]
    simulated: bool


def card_contents(connection: Connection, model_id: int) -> Contents:
    model = execute(connection, "select * from analytics.models where model_id = :id", id=model_id).one()
    reason = execute(
        connection,
        """select reason from analytics.promotions where challenger_id = :id and decision <> 'kept'
           order by decided_at limit 1""",
        id=model_id,
    ).scalar()
    # The models of one contest are stored in one transaction, and so at one time.
    metrics = read_frame(
        connection,
        """select x.* from analytics.model_metrics x join analytics.models m using (model_id)
           where m.market = :market and m.created_at = :created_at""",
        market=model.market,
        created_at=model.created_at,
    )
    keys = ["model_id", "estimator", "split", "segment"]
    importance = read_frame(
        connection,
        "select feature, importance from analytics.variable_importance where model_id = :id",
        id=model_id,
    )
    holdout = read_frame(
        connection,
        HOLDOUT_ROWS[model.market],
        model_id=model_id,
        start=model.holdout_from,
        scanned=ROWS_SCANNED,
        plotted=ROWS_PLOTTED,
    )
    if "labels" in holdout and not holdout.empty:
        labels = pd.DataFrame(holdout.pop("labels").tolist(), dtype="str")
        holdout = holdout.join(pd.get_dummies(labels, prefix_sep=" is "))
    version = model.geography_version
    return Contents(
        model,
        reason or "it is the first incumbent, which a challenger has to beat",
        metrics.pivot(index=keys, columns="metric", values="value").reset_index(),
        importance.set_index("feature")["importance"],
        holdout,
        [] if version is None else geography_credits(credits(connection, version)),
        execute(connection, "select (document ->> 'simulated')::boolean from core.settings").scalar()
        or False,
    )
