"""What analysts get from every refresh, beyond its predictions."""

import logging

from db.analytics import update_market_views
from flows.context import current
from flows.runtime import step
from modeling.products.requests import answer_requests

log = logging.getLogger(__name__)


def update_products(market_name: str) -> None:
    """Keep the comments of the views true, and answer the market's waiting requests."""
    context = current()
    with context.engine.begin() as connection:
        update_market_views(connection)  # the scraper may have settled the market's units
    if answered := step(
        "answer analysts' requests",
        answer_requests,
        context.engine,
        context.market(market_name),
        context.parser(market_name),
    ):
        log.info("Answered %s %s requests.", f"{answered:,}", market_name)
