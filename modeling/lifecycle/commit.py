"""The one place where a champion, its predictions, the summaries and the ledger change, all together."""

from concurrent.futures import Future
from dataclasses import replace

from sqlalchemy import Connection, Engine

from db.events import record_action
from modeling.learning.metrics import error_figures
from modeling.lifecycle import ledger, publishing
from modeling.lifecycle.decide import Decision, Entry, Handover
from modeling.lifecycle.ledger import Championship
from modeling.lifecycle.live_accuracy import review_live_accuracy
from modeling.lifecycle.publishing import Publication
from modeling.lifecycle.scorebook import review_incidents, store_contest, store_figures
from modeling.lifecycle.state import MarketState, load_state, save_state
from modeling.markets.market import Market
from modeling.summaries.draft import Draft
from modeling.summaries.update import update_summaries


def commit(
    engine: Engine,
    market: Market,
    sitting: Championship | None,
    decision: Decision,
    publication: Publication | None = None,
    summaries: Future[Draft] | None = None,
) -> Championship | None:
    """Returns the championship that then stands. Refuses if `sitting` has been ended meanwhile."""
    with engine.begin() as connection:
        state, contest = load_state(connection, market.name), decision.contest
        if contest is not None:
            store_contest(connection, market, contest)
        for entry in decision.entries:
            sitting = _enter(connection, market, sitting, entry, decision)
        if contest is not None and not decision.only_reports:
            review_incidents(
                connection, market, contest, replaced=decision.contest_entry.handover is not None
            )
        if decision.action is not None:
            record_action(
                connection, decision.action.name, market.name, decision.action.who, decision.action.why
            )
        if publication is not None:
            publishing.write(connection, market, publication)
            state = state.model_copy(update=publication.progress)
            model = replace(publication.model, latest_widths=state.widths)
            review_live_accuracy(connection, market, model.model_id, model.errors_since)
            if contest is not None:
                _store_training_error(connection, publication)
        elif sitting is None and not decision.only_reports:
            publishing.withdraw_all(connection, market)
            state = MarketState()
        save_state(connection, market.name, state.model_copy(update=decision.state), publication is not None)
        if not decision.only_reports:
            update_summaries(connection, market, summaries)
    return sitting


def _enter(
    connection: Connection, market: Market, sitting: Championship | None, entry: Entry, decision: Decision
) -> Championship | None:
    model_id, contest = entry.model.model_id if entry.model else None, decision.contest
    holdout_from = contest.holdout_from.date() if contest and entry.verdict else None
    ids = (sitting.model_id if sitting else None, model_id)
    ledger.record_decision(
        connection, market.name, entry.decision, entry.reason, *ids, entry.verdict, holdout_from
    )
    if entry.handover is None:
        return sitting
    if entry.handover is Handover.WITHDRAW:
        ledger.end_championship(connection, market.name, sitting)
        return None
    assert ids[1] is not None, "a model is stored before it is crowned"
    restores_to = {
        Handover.SUCCEED: sitting.championship_id if sitting else None,
        Handover.REPLACE: sitting.restores_to if sitting else None,
        Handover.RESTORE: entry.restores_to,
    }[entry.handover]
    return ledger.crown(connection, market.name, ids[1], sitting, restores_to)


def _store_training_error(connection: Connection, publication: Publication) -> None:
    trained_on = publication.priced[publication.priced["split"] == "train"]
    if len(trained_on):
        store_figures(connection, publication.model.model_id, {"train": {"all": error_figures(trained_on)}})
