"""A refresh brings one market's published prices up to date."""

from dataclasses import replace

from sqlalchemy import Engine

from common.parallel import Mapper, map_in_threads
from db.engine import exclusive
from db.schema.statistics import analyze_grown_tables
from modeling.learning.contest import Step, run_directly
from modeling.lifecycle.changes import read_changes
from modeling.lifecycle.commit import commit, state_after
from modeling.lifecycle.decide import decide_by_contest, decide_without_contest
from modeling.lifecycle.deliveries import review_deliveries
from modeling.lifecycle.holds import screen_pending
from modeling.lifecycle.importance import with_drivers
from modeling.lifecycle.ledger import current_championship
from modeling.lifecycle.plan import Options, Situation, history_needed, plan
from modeling.lifecycle.portfolios.valuations import value_portfolios
from modeling.lifecycle.publishing import price_rows
from modeling.lifecycle.refresh_report import RefreshReport
from modeling.lifecycle.registry import TAINTED, is_tainted, load_model
from modeling.lifecycle.state import load_state
from modeling.markets.market import Market, load_dataset
from modeling.outlook.paths import Outlook
from modeling.summaries.outlooks import make_outlooks
from modeling.summaries.update import summarise_changes


def refresh(
    engine: Engine,
    market: Market,
    options: Options,
    mapper: Mapper = map_in_threads,
    step: Step = run_directly,
) -> RefreshReport:
    """Screen, find what changed, summarise, make the outlook, look for missing rows, price with the champion,
    hold a contest if one is due, value the portfolios, and commit.

    A second refresh of the market waits for the first, and then finds the work done.
    """
    rows, as_of = market.observations, options.as_of
    with exclusive(engine, f"refresh {market.name}"):
        screening = step(f"screen new {rows}", screen_pending, engine, market, options)

        situation = step("find what changed", read_situation, engine, market, options)
        span = history_needed(situation)
        dataset = step(f"load {rows}", load_dataset, engine, market, as_of, span, mapper)
        planned = plan(situation, dataset)

        summaries = outlooks = deliveries = valuations = None
        if not planned.only_reports:
            summaries = step("summarise", summarise_changes, engine, market, situation.changes.days, as_of)
            outlooks = step("make the outlook", make_outlooks, engine, market, summaries, as_of)
            deliveries = step("look for missing rows", review_deliveries, engine, market, summaries, as_of)
        outlook = outlooks.current if outlooks else Outlook({})

        prices = []
        if planned.champion_prices:
            prices.append(
                step(f"price new {rows}", price_rows, engine, dataset, situation.champion, situation, outlook)
            )

        decision = decide_without_contest(situation, dataset)
        if planned.contest:
            if span is not None:
                dataset = step(f"load all {rows}", load_dataset, engine, market, as_of, None, mapper)
            decision = decide_by_contest(situation, dataset, planned, mapper, step)
            decision = step("find what drives prices", with_drivers, engine, dataset, decision)
        if winner := decision.new_champion:
            prices.append(step(f"price all {rows}", price_rows, engine, dataset, winner, situation, outlook))

        champion = winner or situation.champion
        if champion and not planned.only_reports and not dataset.evidence.history.empty:
            state = state_after(situation.state, decision, prices, deliveries)
            basis = (dataset, champion, state, outlook, as_of, bool(prices))
            valuations = step("value portfolios", value_portfolios, engine, *basis, mapper)
        dataset.forget_featurizer()
        results = (decision, prices, summaries, deliveries, valuations, outlooks)
        champion_id = step("publish", commit, engine, market, situation.championship, *results)
        analyze_grown_tables(engine)
    report = RefreshReport(
        dataset, screening, situation, planned, decision, prices, champion_id, deliveries, valuations
    )
    report.notes += summaries.notes() if summaries else []
    return report


def read_situation(engine: Engine, market: Market, options: Options) -> Situation:
    """Read the market's state and its changes, and load the champion unless it has to go."""
    with engine.connect() as connection:
        championship, state = (
            current_championship(connection, market.name),
            load_state(connection, market.name),
        )
        situation = Situation(
            state, read_changes(connection, market.name, options.as_of), options, championship
        )
        if championship is None or options.replace_champion:
            return situation
        if is_tainted(connection, championship.model_id):
            return replace(situation, fault=TAINTED)
        champion = load_model(connection, market, championship.model_id)
        if fault := market.fault_in(connection, champion):
            return replace(situation, fault=fault)
    return replace(situation, champion=replace(champion, latest_widths=state.widths))
