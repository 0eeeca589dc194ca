"""What must hold during the soak and after it."""

import time
from contextlib import suppress

from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError

from db.engine import execute
from flows.server.recovery import GRACE
from pricegrove.services.daemon import wait_until

# One statement, and so one snapshot, as an analyst's query has.
_IS_CONSISTENT = """
    select (select count(*) from analytics.listings) + (select count(*) from analytics.trades)
           = (select coalesce(sum(rows_loaded), 0) from analytics.batches)
       and not exists (
           select 'rent', model_id from analytics.rent_predictions
           union select 'water', model_id from analytics.water_predictions
           except select market, model_id from analytics.champions)
       and not exists (
           select from analytics.listings l left join analytics.rent_predictions p using (listing_id)
           where length(source_id) = 10 and (l.standing = 'accepted' or p.listing_id is not null))
       and not exists (
           select from analytics.champions
           where not exists (select from core.predictions p where p.model_id = champions.model_id))
"""
_UNDER_WAY = """
    select (select count(*) from prefect.flow_run where state_type in ('PENDING', 'RUNNING', 'CANCELLING'))
         + (select count(*) from prefect.task_run where state_type in ('PENDING', 'RUNNING'))
         + (select count(*) from core.runs where outcome is null)
"""


class Analyst:
    """Queries the views all the while, for a half-loaded batch, a mix of models or an accident's rows."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._looks: list[bool] = []

    def keep_looking(self) -> None:
        while True:
            with suppress(DBAPIError), self.engine.connect() as connection:  # the database is killed too
                self._looks.append(execute(connection, _IS_CONSISTENT).scalar_one())
            time.sleep(0.2)

    def verdict(self) -> dict[str, bool]:
        looks = self._looks.copy()
        return {
            f"an analyst saw partial data in {looks.count(False)} of {len(looks):,} looks": set(looks)
            == {True}
        }


def final_checks(
    engine: Engine, expected: tuple[set[str], int], rows_delivered: int, accident_ids: set[str]
) -> dict[str, bool]:
    def column(sql: str) -> list:
        with engine.connect() as connection:
            return list(execute(connection, sql).scalars())

    # `up` is given the time it takes to notice a run that died before it was recorded.
    wait_until(lambda: time.sleep(1) or column(_UNDER_WAY) == [0], GRACE.total_seconds() + 30)  # type: ignore[func-returns-value]
    listing_ids, trades = expected
    found = column("select source_id from analytics.listings")
    lost, doubled = len(listing_ids - set(found)), len(found) - len(set(found))
    (found_trades,) = column("select count(*) from analytics.trades")
    (read,) = column("select sum(rows_read) from analytics.batches where status = 'loaded'")
    (priced,) = column("select count(*) from core.predictions")
    held = set(column("select source_id from analytics.listings where standing = 'held'"))
    (holds,) = column(
        "select count(*) from core.incidents where closed_at is null and key like 'rent hold %'"
    )
    champions = column("select market from analytics.champions order by 1")
    (under_way,) = column(_UNDER_WAY)
    outcomes = column("select count(*) || ' ' || lower(state_name) from prefect.flow_run group by state_name")
    (promotions,) = column("select count(*) from analytics.promotions where decision = 'promoted'")
    incidents = column("select key from core.incidents where closed_at is null and key like '% failed'")
    return {
        f"{len(found):,} listings: {lost} lost, {doubled} doubled": lost == doubled == 0,
        f"{found_trades:,} trades of {trades:,} delivered": found_trades == trades,
        f"batches account for {read:,} of {rows_delivered:,} rows delivered": read == rows_delivered,
        f"{priced:,} rows have a price": priced == len(found) - len(accident_ids) + found_trades,
        f"{len(held & accident_ids):,} of {len(accident_ids):,} wrong rows are held, in {holds} incidents": (
            accident_ids <= held and bool(holds) == bool(accident_ids)
        ),
        f"{len(held - accident_ids)} sound listings are held": len(held - accident_ids) <= len(found) / 200,
        f"one champion a market after {promotions} promotions": champions == ["rent", "water"],
        f"{under_way} runs or tasks left under way ({', '.join(outcomes)})": under_way == 0,
        f"{len(incidents)} jobs left failing": not incidents,
    }
