"""What analysts get from every refresh, beyond its predictions."""

from flows.context import current
from flows.runtime import step
from modeling.products.summaries import update_summaries


def update_products(market_name: str) -> None:
    """Bring the market's summaries up to date, and answer its waiting requests."""
    context = current()
    step(f"summarise {market_name} by quarter", update_summaries, context.engine, market_name)
