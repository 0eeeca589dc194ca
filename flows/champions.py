"""Operators' flows that change or freeze a champion."""

from flows.artifacts import publish_markdown, text
from flows.context import current
from flows.refresh import after_publication
from flows.runtime import operation, step


@operation("rollback", "roll back {market}")
def rollback_champion(market: str, who: str, why: str) -> str:
    """Restore the previous champion, price all rows with it, and suspend promotion."""
    from modeling.lifecycle.champions import roll_back

    context = current()
    return _conclude(market, step("restore", roll_back, context.engine, context.market(market), who, why))


@operation("pin", "pin {market}")
def pin_champion(market: str, who: str, why: str, model_id: int | None = None) -> str:
    """Keep the present champion, or the former one given, until promotion is resumed."""
    from modeling.lifecycle.champions import pin

    context = current()
    return _conclude(market, step("pin", pin, context.engine, context.market(market), model_id, who, why))


@operation("resume", "resume {market}")
def resume_promotion(market: str, who: str, why: str) -> str:
    """Let challengers replace the champion again, after a rollback or a pin."""
    from modeling.lifecycle.champions import resume

    context = current()
    return _conclude(market, step("resume", resume, context.engine, context.market(market), who, why))


def _conclude(market: str, outcome: str) -> str:
    from modeling.lifecycle.ledger import current_championship

    publish_markdown(f"{market}-champion", text(outcome), f"The {market} champion")
    with current().engine.connect() as connection:
        championship = current_championship(connection, market)
    if championship is not None:
        after_publication(market, championship.model_id)
    return outcome
