"""One refresh of one market: screen what is new, price it, hold a contest if one is due, and publish."""

from concurrent.futures import Future, wait
from dataclasses import replace
from importlib.metadata import version

from sqlalchemy import Engine

from common.memory import return_freed_memory
from common.parallel import Mapper, in_background, map_in_threads
from db.engine import exclusive, execute
from db.marks import read_mark, set_mark
from db.statistics import analyze_grown_tables
from modeling.learning.contest import Step, hold_contest, run_directly
from modeling.learning.dataset import Dataset
from modeling.learning.model import Model
from modeling.lifecycle import ledger, publishing
from modeling.lifecycle.commit import commit
from modeling.lifecycle.decide import Decision, decide, decide_to_serve, decide_to_withdraw
from modeling.lifecycle.holds import Screening, screen_pending
from modeling.lifecycle.ledger import Championship
from modeling.lifecycle.plan import Options, Situation, history_needed, plan, plan_contest
from modeling.lifecycle.publishing import Publication
from modeling.lifecycle.refresh_report import RefreshReport
from modeling.lifecycle.registry import LIBRARIES, fault_of, load_or_rebuild
from modeling.lifecycle.stamp import Stamp, read_stamp
from modeling.lifecycle.state import changes_since, load_state
from modeling.markets.market import Market, PricedSpan, load_dataset
from modeling.summaries.draft import Draft, drafting_summaries

LAST_REFRESH = "last refresh of "  # a mark: the digest of all that it left up to date
HUGE_SCREENING_ROWS = 1_000_000  # which leave gigabytes in pieces that later steps cannot use


def refresh(
    engine: Engine,
    market: Market,
    options: Options,
    mapper: Mapper = map_in_threads,
    step: Step = run_directly,
) -> RefreshReport:
    """A second refresh of the market waits for the first, and then finds the work done."""
    with exclusive(engine, f"refresh {market.name}"):
        analyze_grown_tables(engine)
        screening = step(f"screen new {market.observations}", _screen, engine, market, options, mapper)
        if screening.accepted > HUGE_SCREENING_ROWS:
            return_freed_memory()
        with engine.connect() as connection:
            found = read_stamp(connection, market)
            last = read_mark(connection, LAST_REFRESH + market.name)
        sitting, situation = read_situation(engine, market, options)
        report = RefreshReport(market, screening, suspended=situation.state.suspended)
        if sitting and situation.is_routine and last and last.value == _digest(found, market, options):
            step("publish", commit, engine, market, sitting, Decision(()))
            return report.with_no_contest(situation, *_champion_of(engine, sitting))
        with drafting_summaries(engine, market) as summaries:
            _bring_up_to_date(engine, report, sitting, situation, summaries, mapper, step)
        analyze_grown_tables(engine)
        if options.holdout_from is None and not report.only_reports:
            with engine.begin() as connection:
                # Data that came meanwhile is still to be dealt with.
                left = read_stamp(connection, market)._replace(data=found.data)
                set_mark(connection, LAST_REFRESH + market.name, _digest(left, market, options))
        return report


def _screen(engine: Engine, market: Market, options: Options, mapper: Mapper) -> Screening:
    """The screen uses one core, so the others begin to place its rows in the geography."""
    preparing = in_background(market.prepare_to_locate, engine, mapper)
    try:
        return screen_pending(engine, market, options)
    finally:
        wait([preparing])  # any failure will recur in the step that needs the work


def _digest(stamp: Stamp, market: Market, options: Options) -> str:
    """With the day and the program in it, each day's first refresh still loads and checks the champion."""
    return stamp.digest(options.as_of, market.feature_version, *map(version, LIBRARIES))


def _champion_of(engine: Engine, sitting: Championship) -> tuple[int, str]:
    sql = "select estimator from core.models where model_id = :id"
    with engine.connect() as connection:
        return sitting.model_id, execute(connection, sql, id=sitting.model_id).scalar_one()


def _bring_up_to_date(
    engine: Engine,
    report: RefreshReport,
    sitting: Championship | None,
    situation: Situation,
    summaries: Future[Draft] | None,
    mapper: Mapper,
    step: Step,
) -> RefreshReport:
    market, options = report.market, situation.options

    def load(span: PricedSpan | None) -> Dataset:
        return step(f"load {market.observations}", load_dataset, engine, market, options.as_of, span, mapper)

    def price(model: Model, whole: bool) -> Publication:
        name = f"price {'all' if whole else 'new'} {market.observations}"
        return step(name, publishing.prepare, engine, dataset, model, situation, whole)

    if sitting and situation.may_keep_champion and options.as_of >= situation.state.known_through:
        champion = step("load the champion", load_or_rebuild, engine, market, sitting.model_id, mapper)
        situation = replace(situation, champion=replace(champion, latest_widths=situation.state.widths))
    dataset = load(span := history_needed(situation))
    planned = plan(situation, dataset)

    if dataset.evidence.history.empty and not planned.only_reports:
        if sitting is not None:
            commit(engine, market, sitting, decide_to_withdraw(market.observations))
        return report.with_no_rows(situation)

    # The sitting champion prices new rows before any contest, which records its real error.
    if situation.champion and not planned.only_reports:
        decision = decide_to_serve(situation)
        publication = price(situation.champion, situation.reprices_all) if planned.serve else None
        sitting = step("publish", commit, engine, market, sitting, decision, publication, summaries)
        report.add(situation, decision, publication)
    if not planned.contest:
        assert situation.champion is not None
        stays = situation.champion.model_id, situation.champion.estimator
        return report.with_no_contest(situation, *stays, planned.reason)

    dataset = dataset if span is None else load(None)
    rules = step("place them in the geography", plan_contest, situation, dataset, planned)
    contest = hold_contest(dataset, rules.champion, rules.holdout_from, rules.choice, mapper, step)
    decision = decide(situation, dataset, rules, contest)
    succession = price(decision.new_champion, whole=True) if decision.new_champion else None
    sitting = step("record the contest", commit, engine, market, sitting, decision, succession, summaries)
    report.add(situation, decision, succession)
    return report.with_contest(decision, planned, sitting, market.caveats(dataset.evidence, dataset.version))


def read_situation(engine: Engine, market: Market, options: Options) -> tuple[Championship | None, Situation]:
    """The champion itself is not loaded."""
    with engine.connect() as connection:
        sitting, state = (
            ledger.current_championship(connection, market.name),
            load_state(connection, market.name),
        )
        situation = Situation(state, changes_since(connection, market, state, options.as_of), options)
        if sitting is None:
            return None, situation
        fault = None if options.replace_champion else fault_of(connection, market, sitting.model_id)
    return sitting, replace(situation, sitting_id=sitting.model_id, fault=fault)
