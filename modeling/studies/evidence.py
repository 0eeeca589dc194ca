"""The rows that a study reads."""

from datetime import date

from sqlalchemy import Engine

from db.engine import exclusive
from modeling.learning.market import Evidence
from modeling.lifecycle.holds import screen_pending
from modeling.lifecycle.plan import Options
from modeling.markets.market import Market


def screened_evidence(engine: Engine, market: Market, as_of: date) -> Evidence:
    """Accepted rows only. Pending ones are screened first, so that a study needs no refresh before it."""
    with exclusive(engine, f"refresh {market.name}"):
        screen_pending(engine, market, Options(as_of))
    with engine.connect() as connection:
        return market.evidence(connection, as_of)
