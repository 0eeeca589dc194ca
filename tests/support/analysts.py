"""For the tests of analysts' products: rows put straight into the tables, and short ways to ask."""

import json
from datetime import date

import pandas as pd

from db.analysts.query import run_as_analyst
from db.engine import execute
from db.frames import copy_frame, read_frame
from db.standing import NEW_REVISION, record_screened, screened_through
from modeling.lifecycle.changes import read_changes
from modeling.lifecycle.deliveries import review_deliveries, write_deliveries
from modeling.lifecycle.state import load_state, save_state
from modeling.markets.families import market_of
from modeling.summaries.update import summarise_changes, write_summaries
from operations.context import store_settings
from operations.settings import Settings


def ask(engine, sql, **parameters):
    with engine.connect() as connection:
        return read_frame(connection, sql, **parameters)


def change(engine, sql, **parameters):
    with engine.begin() as connection:
        execute(connection, sql, **parameters)


def declare(engine, name, kind, **keys):
    """Declare one more market, and return its declaration."""
    settings = Settings(offline=True, markets={name: {"kind": kind, **keys}})
    store_settings(engine, settings)
    return settings.declaration(name)


def hold(engine, condition, market="rent"):
    """Hold the listings that meet the condition."""
    change(
        engine,
        f"""with opened as (
                insert into core.holds (market, grouping, label, reason, sources)
                values (:market, 'file', 'f', 'test', '{{}}') returning hold_id)
            insert into core.held_rows (observation_id, market, hold_id)
            select listing_id, market, hold_id from core.listings, opened where {condition}""",
        market=market,
    )


def summarise(engine, market="rent", as_of=None):
    """Publish the summaries alone, of a market's name or declaration. Returns the quarters made anew."""
    settings = Settings()
    declaration = settings.declaration(market) if isinstance(market, str) else market
    market = market_of(declaration, settings.accessibility)
    with engine.connect() as connection:
        changes, state = read_changes(connection, market.name), load_state(connection, market.name)
        state.revision, state.known_through = screened_through(connection, market.name)
    summaries = summarise_changes(engine, market, changes.days)
    deliveries = review_deliveries(engine, market, summaries, as_of or date.today())
    with engine.begin() as connection:
        write_summaries(connection, market, summaries)
        write_deliveries(connection, market, deliveries)
        save_state(connection, market.name, state.model_copy(update=deliveries.state))
    return [quarter for quarter, remade in summaries.remade.items() if remade]


def revise(engine, assignments, condition="true", market="rent"):
    """Change listings as a correction or a retraction does, and accept the change."""
    change(engine, f"update core.listings set {assignments}, {NEW_REVISION} where {condition}")
    with engine.begin() as connection:
        record_screened(connection, market)


def answer_of(engine, statement, timeout_seconds=30):
    with run_as_analyst(engine, statement, timeout_seconds) as answer:
        return [dict(zip(answer.columns, row, strict=True)) for rows in answer.batches for row in rows]


def add_listings(engine, rows, origin="listings.csv", market="rent", screened=True):
    """Columns that `rows` lacks describe a one-bedroom flat, and each row is a dwelling of its own."""
    usual = {"lat": 37.8, "lon": -122.3, "rent": 2000.0, "sqft": 700.0, "bedrooms": 1.0}
    with engine.begin() as connection:
        rows = _in_new_batch(connection, "listings", market, origin, rows, usual)
        if "dwelling_id" not in rows:
            rows["dwelling_id"] = rows["batch_id"] * 10**7 + rows["source_row"]
        copy_frame(connection, "core.listings", _dated(rows.rename(columns={"rent": "price"}), "posted_on"))
        if screened:
            record_screened(connection, market)


def add_trades(engine, rows, origin="trades.csv", market="water"):
    """Columns that `rows` lacks describe a sale in California."""
    usual = {"region": "CA", "quantity": 100.0, "price": 2000.0, "date_precision": "day"}
    with engine.begin() as connection:
        rows = _in_new_batch(connection, "trades", market, origin, rows, usual)
        years = rows.get("duration_years", pd.Series(index=rows.index, dtype=float))
        rows["committed_quantity"] = rows["quantity"] * years.fillna(20)
        copy_frame(connection, "core.trades", _dated(rows, "traded_on"))
        record_screened(connection, market)


def _in_new_batch(connection, kind, market, origin, rows, usual):
    batch_id = execute(
        connection,
        """insert into core.batches (kind, market, source, origin, status)
           values (:kind, :market, 'test', :origin, 'loaded') returning batch_id""",
        kind=kind,
        market=market,
        origin=origin,
    ).scalar()
    rows = pd.DataFrame(rows).reset_index(drop=True)
    rows = rows.assign(
        **{name: value for name, value in (usual | {"source": "test"}).items() if name not in rows}
    )
    numbers = rows.index + 2
    return rows.assign(
        batch_id=batch_id, market=market, source_row=numbers, source_id=f"{batch_id}-" + numbers.astype(str)
    )


def _dated(rows, column):
    days = pd.to_datetime(rows[column]).dt.date
    return rows.assign(**{column: days, "known_on": pd.to_datetime(rows.get("known_on", days)).dt.date})


def box(west, east, south=37, north=38):
    corners = [[west, south], [east, south], [east, north], [west, north], [west, south]]
    return {"type": "Polygon", "coordinates": [corners]}


def write_areas(folder, shapes, name="areas"):
    features = [{"type": "Feature", "properties": names, "geometry": shape} for names, shape in shapes]
    path = folder / f"{name}.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path
