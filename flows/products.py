"""What analysts get from every refresh, beyond its predictions."""

import logging

from flows.context import current
from flows.pricing import answer_requests
from flows.runtime import step
from modeling.summaries.update import update_summaries

log = logging.getLogger(__name__)


def update_products(market_name: str) -> None:
    """Bring the market's summaries up to date, and answer its waiting requests."""
    context = current()
    with context.engine.begin() as connection:
        update_summaries(connection, context.market(market_name))
    if answered := step("answer analysts' requests", answer_requests, context, market_name):
        log.info("Answered %s %s requests.", f"{answered:,}", market_name)
