"""What analysts get from every refresh, beyond its predictions."""

import logging

from db.analysts.answering import is_answering
from db.schema.analytics import update_market_views
from flows.runtime import step
from modeling.products.requests import answer_requests
from operations.context import current

log = logging.getLogger(__name__)


def update_products(market_name: str) -> None:
    """Keep the comments of the views true, and answer waiting requests unless a process is doing that."""
    context = current()
    with context.engine.begin() as connection:
        update_market_views(connection)  # the scraper may have settled the market's units
        if is_answering(connection):  # a flood of requests must not hold up the refresh
            return
    if answered := step(
        "answer analysts' requests",
        answer_requests,
        context.engine,
        context.market(market_name),
        context.parser(market_name),
    ):
        log.info("Answered %s %s requests.", f"{answered:,}", market_name)
