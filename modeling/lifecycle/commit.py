"""Only `commit` changes a champion, together with its prices, valuations, summaries, outlook and ledger."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection, Engine

from db.journal.events import record_action
from db.journal.run_changes import note_change
from modeling.learning.metrics import error_figures
from modeling.lifecycle import ledger, publishing
from modeling.lifecycle.cautions import caution_standard_prices
from modeling.lifecycle.contest_results import review_incidents, store_contest, store_figures
from modeling.lifecycle.decide import ChampionChange, Decision, LedgerEntry
from modeling.lifecycle.deliveries import Deliveries, write_deliveries
from modeling.lifecycle.importance import write_drivers
from modeling.lifecycle.ledger import Championship
from modeling.lifecycle.live_accuracy import review_live_accuracy
from modeling.lifecycle.portfolios.store import Valuations, write_valuations
from modeling.lifecycle.publishing import Prices
from modeling.lifecycle.state import MarketState, load_state, save_state
from modeling.markets.market import Market
from modeling.outlook.pools import Outlooks
from modeling.summaries.outlook_store import write_outlooks
from modeling.summaries.update import Summaries, write_summaries


def commit(
    engine: Engine,
    market: Market,
    championship: Championship | None,
    decision: Decision,
    prices: Sequence[Prices] = (),
    summaries: Summaries | None = None,
    deliveries: Deliveries | None = None,
    valuations: Valuations | None = None,
    outlooks: Outlooks | None = None,
) -> int | None:
    """Write everything in one transaction, and return the id of the model that is then champion.

    `prices` are written in order. When a new champion's replace the old one's, the old one's are kept as the
    first predictions of the new rows. If the champion has changed since `championship` was read, a decision
    to change it raises, and nothing is written.
    """
    with engine.begin() as connection:
        state, contest = load_state(connection, market.name), decision.contest
        if contest is not None:
            store_contest(connection, market, contest)
        write_drivers(connection, decision)
        for entry in decision.entries:
            championship = _write_entry(connection, market, championship, entry, decision)
            if entry.change is ChampionChange.WITHDRAW:
                publishing.withdraw_all(connection, market)
                state = MarketState()
        if contest is not None and not decision.only_reports:
            review_incidents(connection, market, contest, replaced=decision.contest_entry.change is not None)
        if action := decision.action:
            record_action(connection, action.name, market.name, action.who, action.why)
            note_change(connection, f"{'resumed' if action.name == 'resume' else 'suspended'} promotion")
        state, found = (
            state_after(state, decision, prices, deliveries),
            deliveries.state if deliveries else {},
        )
        for priced in prices:
            publishing.write_prices(connection, market, priced)
        if prices:
            model = replace(prices[-1].model, latest_widths=state.widths)
            review_live_accuracy(connection, market, model.model_id, model.errors_since)
        if contest is not None and decision.new_champion:
            _store_training_error(connection, prices[-1])
        if summaries is not None:
            write_summaries(connection, market, summaries)
            if outlooks is not None:
                write_outlooks(connection, outlooks, summaries.as_of, market.name)
        if deliveries is not None:
            write_deliveries(connection, market, deliveries)
        if "cautions" in found or (prices and state.cautions):
            caution_standard_prices(connection, market, state.cautions)
        if prices or decision.entries or decision.state or found:
            save_state(connection, market.name, state, bool(prices))
        if valuations is not None and championship:
            write_valuations(connection, market, valuations, championship.model_id, state)
        if prices or (valuations and valuations.made):
            note_change(connection, f"published the {market.name} prices")
    return championship.model_id if championship else None


def state_after(
    state: MarketState, decision: Decision, prices: Sequence[Prices], deliveries: Deliveries | None
) -> MarketState:
    """Return the state that committing these will leave."""
    for update in (
        *(priced.state for priced in prices),
        decision.state,
        deliveries.state if deliveries else {},
    ):
        state = state.model_copy(update=update)
    return state


def _write_entry(
    connection: Connection,
    market: Market,
    championship: Championship | None,
    entry: LedgerEntry,
    decision: Decision,
) -> Championship | None:
    """Write one entry of the ledger, and return the championship that stands after it."""
    model_id, contest = entry.model.model_id if entry.model else None, decision.contest
    holdout_from = contest.holdout_from.date() if contest and entry.verdict else None
    ids = (championship.model_id if championship else None, model_id)
    ledger.record_decision(
        connection, market.name, entry.decision, entry.reason, *ids, entry.verdict, holdout_from
    )
    if entry.change is None:
        return championship
    ledger.end_championship(connection, market.name, championship)
    if entry.model is None or model_id is None:
        note_change(connection, f"withdrew the {market.name} champion")
        return None
    note_change(connection, f"made model {model_id} ({entry.model.estimator}) the champion")
    restores_to = {
        ChampionChange.PROMOTE: championship.championship_id if championship else None,
        ChampionChange.REPLACE: championship.restores_to if championship else None,
        ChampionChange.RESTORE: entry.restores_to,
    }[entry.change]
    return ledger.begin_championship(connection, market.name, model_id, restores_to)


def _store_training_error(connection: Connection, prices: Prices) -> None:
    is_trained_on = prices.priced["split"] == "train"
    trained_on = prices.priced.loc[is_trained_on, ["price", "scale", "predicted", "low", "high"]]
    if len(trained_on):
        store_figures(connection, prices.model.model_id, {"train": {"all": error_figures(trained_on)}})
