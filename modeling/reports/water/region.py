"""Name the region of a water market, from the regions of its trades."""

from sqlalchemy import Connection

from db.engine import execute
from db.markets import StoredMarket
from modeling.reports.places.atlas import Atlas
from modeling.reports.places.names import joined, state_name

MOST_NAMES = 3


def topic(_: StoredMarket) -> str:
    return "Water prices"


def region_name(code: str, units: StoredMarket) -> str:
    """Write a state of the market's own country in full, as `VIC` is "Victoria". Other regions stay."""
    # WA is Washington or Western Australia. The first two letters of a currency are its country.
    return state_name(code, (units.currency or "")[:2]) or code


def region(connection: Connection, units: StoredMarket, _: Atlas, schema: str) -> str:
    sql = f"""select region from {schema}.{units.rows_view} where standing = 'accepted'
              group by 1 order by count(*) desc, 1"""
    regions = list(execute(connection, sql).scalars())
    names = [region_name(code, units) for code in regions]
    are_states = set(names).isdisjoint(regions)
    if len(names) > MOST_NAMES:
        names = [*names[:2], f"{len(names) - 2} other {'states' if are_states else 'regions'}"]
    return f"in {joined(names)}" if names else ""
