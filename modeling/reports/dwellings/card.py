"""A market of dwellings as its model card shows it."""

from datetime import date

from sqlalchemy import Connection

from db.frames import read_frame
from db.markets import StoredMarket
from modeling.reports.cards.subject import ROWS_PLOTTED, ROWS_SCANNED, CardSubject

# The first listing of each dwelling that is new in the hold-out, as in the contest.
# Adding 0 to a date keeps the planner on the dwelling's index.
SAMPLE = f"""
    with firsts as materialized (
        select distinct on (dwelling_id) *
        from (select listing_id, dwelling_id, posted_on, price, lat, lon, sqft, bedrooms, rooms
              from core.listings
              where market = :market and posted_on >= :start and not retracted
              order by posted_on limit {ROWS_SCANNED}) early
        order by dwelling_id, posted_on, listing_id
    ), shuffled as materialized (select * from firsts order by hashint8(listing_id))
    select s.price as observed, p.predicted, s.lat, s.lon, s.sqft, s.bedrooms, s.rooms
    from shuffled s,
         lateral (select * from core.predictions
                  where observation_id = s.listing_id and market = :market limit 1) p
    where p.model_id = :model_id and p.split = 'holdout'
      and (select min(posted_on + 0) from core.listings
           where dwelling_id = s.dwelling_id and not retracted) >= :start
    limit :rows"""


def card_subject(connection: Connection, units: StoredMarket, model_id: int, start: date) -> CardSubject:
    price = units.declared_as.price_words
    rows = read_frame(
        connection, SAMPLE, market=units.name, model_id=model_id, start=start, rows=ROWS_PLOTTED
    )
    area = {f"floor area in {units.area_label}": rows["sqft"] / units.sqft_per_area_unit}
    return CardSubject(
        price + (f" in {units.currency}" if units.currency else ""),
        [
            f"It learns from the {price} of each listing as loaded, and knows nothing of "
            "terms or concessions that the listing does not state.",
            "Race, ethnicity, age, family status and other protected traits are barred from new models.",
        ],
        prices=rows[["observed", "predicted"]],
        terms=rows[["lat", "lon", "bedrooms", "rooms"]].assign(**area).dropna(axis=1, how="all"),
        places=rows[["lat", "lon"]],
    )
