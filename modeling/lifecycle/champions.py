"""What an operator can do to a champion: roll it back, pin it, and let promotion resume."""

from sqlalchemy import Connection, Engine

from common.errors import PricegroveError
from common.parallel import Mapper, map_in_threads
from db.engine import exclusive, execute
from modeling.lifecycle import ledger, publishing
from modeling.lifecycle.commit import commit
from modeling.lifecycle.decide import Action, decide_to_resume, decide_to_suspend
from modeling.lifecycle.ledger import Championship
from modeling.lifecycle.plan import Options
from modeling.lifecycle.refresh import read_situation
from modeling.lifecycle.registry import TAINTED, fault_of, load_or_rebuild
from modeling.markets.market import Market, load_dataset


def roll_back(
    engine: Engine,
    market: Market,
    who: str,
    why: str,
    mapper: Mapper = map_in_threads,
    leaving: int | None = None,
) -> str:
    """With `leaving`, nothing is done unless that model is the champion, so a repeat goes no further back."""
    with exclusive(engine, f"refresh {market.name}"):
        with engine.connect() as connection:
            championship = ledger.require_championship(connection, market.name)
            if leaving not in (None, championship.model_id):
                return (
                    f"Nothing was done: the {market.name} champion is not model {leaving}, "
                    f"but {ledger.describe_model(connection, championship.model_id)}."
                )
            earlier = ledger.earlier_championships(connection, championship)
            target = next(
                (c for c in earlier if not _bar(connection, market, championship, c.model_id)), None
            )
        if target is None:
            raise PricegroveError(
                f"{market.name} has no earlier champion to restore that is free of retracted batches "
                "and meets today's rules"
            )
        return _restore(
            engine,
            market,
            championship,
            target.model_id,
            target.restores_to,
            Action("rollback", who, why),
            mapper,
        )


def pin(
    engine: Engine, market: Market, model_id: int | None, who: str, why: str, mapper: Mapper = map_in_threads
) -> str:
    """Keep the present champion, or return to a former one, until promotion is resumed."""
    with exclusive(engine, f"refresh {market.name}"):
        with engine.connect() as connection:
            championship = ledger.require_championship(connection, market.name)
            if model_id is None or model_id == championship.model_id:
                commit(engine, market, championship, decide_to_suspend(Action("pin", who, why)))
                return _suspended(connection, market, championship.model_id)
            sql = "select from core.championships where (market, model_id) = (:market, :model_id)"
            fault = f"it was never the {market.name} champion"
            if execute(connection, sql, model_id=model_id, market=market.name).rowcount:
                fault = _bar(connection, market, championship, model_id) or ""
        if fault:
            raise PricegroveError(f"model {model_id} cannot be pinned: {fault}")
        return _restore(
            engine,
            market,
            championship,
            model_id,
            championship.championship_id,
            Action("pin", who, why),
            mapper,
        )


def resume(engine: Engine, market: Market, who: str, why: str) -> str:
    with exclusive(engine, f"refresh {market.name}"):
        sitting, situation = read_situation(engine, market, Options())
        if situation.state.suspended is None:
            return f"Promotion for {market.name} is not suspended."
        commit(engine, market, sitting, decide_to_resume(Action("resume", who, why)))
    return f"Promotion for {market.name} is resumed; the next refresh holds a contest."


def _bar(connection: Connection, market: Market, sitting: Championship, model_id: int) -> str | None:
    """Why a former champion may not return, or None.

    A model that today's rules bar may still replace another such, since the next refresh replaces either.
    """
    fault = fault_of(connection, market, model_id)
    is_no_worse = fault != TAINTED and fault_of(connection, market, sitting.model_id) not in (None, TAINTED)
    return None if is_no_worse else fault


def _restore(
    engine: Engine,
    market: Market,
    championship: Championship,
    model_id: int,
    restores_to: int | None,
    action: Action,
    mapper: Mapper,
) -> str:
    model = load_or_rebuild(engine, market, model_id, mapper)
    assert model.model_id is not None
    _, situation = read_situation(engine, market, Options())
    dataset = load_dataset(engine, market, situation.options.as_of, None, mapper)
    if dataset.evidence.history.empty:
        raise PricegroveError(
            f"no accepted {market.observations} are left; run `refresh {market.name}` first"
        )
    publication = publishing.prepare(engine, dataset, model, situation, whole=True)
    commit(engine, market, championship, decide_to_suspend(action, model, restores_to), publication)
    with engine.connect() as connection:
        left = ledger.describe_model(connection, championship.model_id)
        return f"{_suspended(connection, market, model.model_id)}\nIt replaces {left}."


def _suspended(connection: Connection, market: Market, model_id: int) -> str:
    description = ledger.describe_model(connection, model_id)
    return (
        f"{description[0].upper()}{description[1:]} is the {market.name} champion.\n"
        f"Promotion is suspended until `pricegrove resume {market.name}`."
    )
