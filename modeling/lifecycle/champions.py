"""What an operator can do to a champion: roll it back, pin it, and let promotion resume."""

from datetime import date

from sqlalchemy import Connection, Engine

from common.errors import PricegroveError
from common.parallel import Mapper, map_in_threads
from db.engine import exclusive, execute
from db.events import record_action
from modeling.lifecycle import ledger, publishing
from modeling.lifecycle.ledger import Championship
from modeling.lifecycle.registry import load_or_rebuild
from modeling.lifecycle.state import Changes, changes_since, load_state, save_state
from modeling.markets.market import Market, load_dataset


def roll_back(engine: Engine, market: Market, who: str, why: str, mapper: Mapper = map_in_threads) -> str:
    with exclusive(engine, f"refresh {market.name}"):
        with engine.connect() as connection:
            championship = ledger.require_championship(connection, market.name)
            target = ledger.rollback_target(connection, championship)
        if target is None:
            raise PricegroveError(
                f"{market.name} has no earlier champion to restore that is free of retracted batches"
            )
        return _restore(
            engine, market, championship, target.model_id, target.restores_to, ("rollback", who, why), mapper
        )


def pin(
    engine: Engine, market: Market, model_id: int | None, who: str, why: str, mapper: Mapper = map_in_threads
) -> str:
    """Keep the present champion, or return to a former one, until promotion is resumed."""
    with exclusive(engine, f"refresh {market.name}"):
        with engine.begin() as connection:
            championship = ledger.require_championship(connection, market.name)
            if model_id is None or model_id == championship.model_id:
                _suspend(connection, market, ("pin", who, why))
                return _suspended(market, championship.model_id)
            sql = """select tainted from analytics.models join core.championships r using (model_id)
                     where model_id = :model_id and r.market = :market"""
            tainted = execute(connection, sql, model_id=model_id, market=market.name).scalar()
        if tainted is None or tainted:
            fault = "trained on a retracted batch" if tainted else f"was never the {market.name} champion"
            raise PricegroveError(f"model {model_id} cannot be pinned: it {fault}")
        return _restore(
            engine, market, championship, model_id, championship.championship_id, ("pin", who, why), mapper
        )


def resume(engine: Engine, market: Market, who: str, why: str) -> str:
    with exclusive(engine, f"refresh {market.name}"), engine.begin() as connection:
        state = load_state(connection, market.name)
        if state.suspended is None:
            return f"Promotion for {market.name} is not suspended."
        save_state(connection, market.name, state.model_copy(update={"suspended": None, "contest": None}))
        record_action(connection, "resume", market.name, who, why)
    return f"Promotion for {market.name} is resumed; the next refresh holds a contest."


def _restore(
    engine: Engine,
    market: Market,
    championship: Championship,
    model_id: int,
    restores_to: int | None,
    action: tuple[str, str, str],
    mapper: Mapper,
) -> str:
    model = load_or_rebuild(engine, market, model_id, mapper)
    assert model.model_id is not None
    with engine.connect() as connection:
        state, as_of = load_state(connection, market.name), date.today()
        changes = changes_since(connection, market, state, as_of)
    dataset = load_dataset(engine, market, as_of, None, mapper)
    publication = publishing.prepare(engine, dataset, model, state, changes, as_of, whole=True)
    waiting = ""
    if publication.objection:
        # The operator chose the model, so its move stands. Rows that no refresh has let through do not.
        published = state.published_rows(dataset.evidence.history, market.name)
        if not published.all():
            waiting = f" {(~published).sum():,} newer {market.observations} wait for the next refresh."
        unchanged = Changes(state.revision, state.retracted_batches)
        publication = publishing.prepare(
            engine,
            dataset.keeping(published),
            model,
            state,
            unchanged,
            state.as_of,
            whole=True,
            accept_move=True,
        )
    with engine.begin() as connection:
        ledger.crown(connection, market.name, model.model_id, championship, restores_to)
        publishing.write(connection, market, publication)
        reason = _suspend(connection, market, action)
        ledger.record_decision(
            connection, market.name, "rolled_back", reason, championship.model_id, model.model_id
        )
    return _suspended(market, model.model_id) + waiting


def _suspend(connection: Connection, market: Market, action: tuple[str, str, str]) -> str:
    name, who, why = action
    reason = f"{name} by {who}: {why}"
    state = load_state(connection, market.name)
    save_state(connection, market.name, state.model_copy(update={"suspended": reason}))
    record_action(connection, name, market.name, who, why)
    return reason


def _suspended(market: Market, model_id: int) -> str:
    return (
        f"Model {model_id} is the {market.name} champion. "
        f"Promotion is suspended until `pricegrove resume {market.name}`."
    )
