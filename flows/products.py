"""What analysts get from every refresh, beyond its predictions."""

import logging

from flows.context import current
from flows.runtime import step
from modeling.products.requests import answer_requests

log = logging.getLogger(__name__)


def update_products(market_name: str) -> None:
    """Answer the market's waiting requests."""
    context = current()
    if answered := step(
        "answer analysts' requests",
        answer_requests,
        context.engine,
        context.market(market_name),
        context.parser(market_name),
    ):
        log.info("Answered %s %s requests.", f"{answered:,}", market_name)
