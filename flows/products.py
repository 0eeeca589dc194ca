"""What analysts get from every refresh, beyond its predictions."""

import logging

from flows.context import current
from flows.pricing import answer_requests
from flows.runtime import step

log = logging.getLogger(__name__)


def update_products(market_name: str) -> None:
    """Answer the market's waiting requests."""
    context = current()
    if answered := step("answer analysts' requests", answer_requests, context, market_name):
        log.info("Answered %s %s requests.", f"{answered:,}", market_name)
