"""A water market as its model card shows it."""

from datetime import date

import pandas as pd
from sqlalchemy import Connection

from db.frames import read_frame
from db.markets import StoredMarket
from modeling.reports.cards.subject import ROWS_PLOTTED, ROWS_SCANNED, CardSubject
from modeling.reports.water.words import feature_name

SAMPLE = f"""
    select price as observed, predicted, quantity, duration_years, duration_years is null as sale,
           attributes || jsonb_build_object('region', region, 'direction', direction) as labels
    from (select t.*, p.predicted
          from core.current_trades t
          join core.predictions p on (p.observation_id, p.market) = (t.trade_id, t.market)
          where t.market = :market and traded_on >= :start and model_id = :model_id and split = 'holdout'
          order by traded_on limit {ROWS_SCANNED}) early
    order by hashint8(trade_id) limit :rows"""


def card_subject(connection: Connection, units: StoredMarket, model_id: int, start: date) -> CardSubject:
    rows = read_frame(
        connection, SAMPLE, market=units.name, model_id=model_id, start=start, rows=ROWS_PLOTTED
    )
    names = {
        "quantity": f"volume in {units.volume_unit}",
        "duration_years": "years of the lease",
        "sale": "a sale",
    }
    terms = rows[list(names)].rename(columns=names)
    if len(rows):
        kinds = pd.get_dummies(pd.DataFrame(rows["labels"].tolist(), dtype="str"), prefix_sep="=")
        terms = terms.join(kinds.rename(columns=feature_name))
    return CardSubject(
        f"price in {units.currency} per annual {units.volume_unit}",
        ["It knows only recorded trades, and nothing of a right that they do not state."],
        prices=rows[["observed", "predicted"]],
        terms=terms,
    )
