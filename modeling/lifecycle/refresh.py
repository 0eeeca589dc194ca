"""One refresh of one market: price what is new, hold a contest if one is due, and publish."""

from dataclasses import dataclass, field, replace
from datetime import date

import pandas as pd
from sqlalchemy import Connection, Engine

from common.errors import PricegroveError
from common.parallel import Mapper, map_in_threads
from db.engine import exclusive, execute
from db.events import close_incident, open_incident
from db.standing import mark_screened
from modeling.learning.contest import Contest, Step, hold_contest, run_directly
from modeling.learning.dataset import Dataset
from modeling.learning.metrics import error_figures
from modeling.learning.model import BASELINE, Model
from modeling.lifecycle import ledger, publishing, timing
from modeling.lifecycle.publishing import Publication
from modeling.lifecycle.refresh_report import RefreshReport
from modeling.lifecycle.registry import load_or_rebuild
from modeling.lifecycle.scorebook import review_incidents, store_contest, store_figures
from modeling.lifecycle.state import SWEEPING_SHARE, MarketState, changes_since, load_state, save_state
from modeling.markets.market import Market, load_dataset


@dataclass(frozen=True)
class Options:
    as_of: date = field(default_factory=date.today)
    holdout_from: date | None = None
    retrain: bool = False
    accept_move: bool = False
    replace_champion: bool = False


def refresh(
    engine: Engine,
    market: Market,
    options: Options,
    mapper: Mapper = map_in_threads,
    step: Step = run_directly,
) -> RefreshReport:
    """A second refresh of the market waits for the first, and then finds the work done."""
    with exclusive(engine, f"refresh {market.name}"):
        with engine.begin() as connection:
            mark_screened(connection, market.name, options.as_of)
        run = _Refresh(engine, market, options, mapper, step)
        run.carry_out()
    return run.report


class _Refresh:
    def __init__(self, engine: Engine, market: Market, options: Options, mapper: Mapper, step: Step) -> None:
        self.engine, self.market, self.options, self.mapper, self.step = engine, market, options, mapper, step
        self.report = RefreshReport(market)
        with engine.connect() as connection:
            self.championship = ledger.current_championship(connection, market.name)
            self.state = load_state(connection, market.name)
            self.changes = changes_since(connection, market, self.state, options.as_of)

    def carry_out(self) -> None:
        options, championship = self.options, self.championship
        if options.as_of < self.state.known_through:
            return self._report_only(f"what is published already draws on data after {options.as_of}")
        if championship is None or championship.tainted or options.replace_champion:
            return self._contest(self._load(since=None), None)
        champion: Model = self.step(
            "load the champion", load_or_rebuild, self.engine, self.market, championship.model_id, self.mapper
        )
        overlap = (
            f"the champion was trained through {champion.metadata.trained_through}, inside this hold-out"
        )
        if options.holdout_from and options.holdout_from <= champion.metadata.trained_through:
            return self._report_only(overlap)
        sweeping = self.changes.revised >= SWEEPING_SHARE * len(champion.training)
        retraction = self.changes.retracted_batches != self.state.retracted_batches
        whole = champion.model_id != championship.model_id or sweeping or retraction
        if sweeping:
            self.state.contest = None
        dataset = self._load(None if whole or options.retrain else self.changes.earliest or options.as_of)
        self._serve(dataset, champion, whole)
        if self.report.decision == "held":
            return None
        last = self.state.contest
        due, why = timing.reason_for_contest(dataset, champion, last, options.holdout_from)
        if not due and (options.retrain or (options.accept_move and last and last.winner_held)):
            due, why = True, "an operator asked"
        if not due:
            return self._say_no_contest(champion, why)
        self.report.notes.append(f"A contest is held because {why}.")
        return self._contest(dataset if whole or options.retrain else self._load(since=None), champion)

    def _load(self, since: date | None) -> Dataset:
        name = f"load {self.market.observations}"
        return self.step(name, load_dataset, self.engine, self.market, self.options.as_of, since, self.mapper)

    def _say_no_contest(self, champion: Model, why: str) -> None:
        stays = f"Model {champion.model_id} ({champion.estimator}) stays champion"
        if self.changes.rows:
            self.report.decision, self.report.sentence = "priced", f"{stays}; no contest is due: {why}."
        else:
            self.report.sentence = f"Nothing new, so nothing was trained. {stays}."

    def _serve(self, dataset: Dataset, champion: Model, whole: bool) -> None:
        """New rows are priced by the sitting champion before any contest, which records its real error."""
        if dataset.evidence.history.empty:
            raise PricegroveError(f"every one of the {self.market.observations} has been retracted")
        today = self.market.quote_day(dataset.evidence, self.options.as_of)
        quotes_due = self.options.as_of >= self.state.as_of and self.market.quotes_due(
            self.state.quoted_on, today
        )
        due = whole or self.changes.rows or quotes_due or self.options.accept_move
        publication = self._prepare(dataset, champion, whole) if due else None
        with self.engine.begin() as connection:
            if publication and publication.objection:
                return self._hold(connection, "publication", publication.objection)
            if self.championship and champion.model_id != self.championship.model_id:
                reason = f"model {self.championship.model_id} could not be loaded, and was rebuilt to match"
                self._succeed(connection, champion, reason)
            if publication:
                self._write(connection, publication)
            close_incident(connection, f"{self.market.name} publication held")

    def _contest(self, dataset: Dataset, champion: Model | None) -> None:
        if dataset.evidence.history.empty:
            return self._stand_down()
        start = self._start(dataset, champion)
        if champion is not None and start.date() <= champion.metadata.trained_through:
            return self._report_only("no row is later than the champion's training")
        last = None if self.championship and self.championship.tainted else self.state.contest
        choice = timing.reusable_choice(dataset, last, start)
        contest = hold_contest(dataset, champion, start, choice, self.mapper, self.step)
        challenger, verdict = contest.models.get("challenger"), contest.verdict
        remembered = timing.remember_contest(dataset, start, challenger, last if choice else None)
        if verdict.promote and self.state.suspended:
            reason = f"promotion is suspended ({self.state.suspended}), though {verdict.reason}"
            verdict = replace(verdict, promote=False, reason=reason)
        succession = self._why_the_baseline_takes_over(contest)
        winner = challenger if verdict.promote else contest.models["baseline"] if succession else None
        publication = None if winner is None else self._prepare(dataset, winner, whole=True)
        if publication is not None and publication.objection:
            verdict = replace(verdict, promote=False, reason=f"promotion held: {publication.objection}")
            remembered.winner_held, succession = True, None
        with self.engine.begin() as connection:
            self.step("record the contest", store_contest, connection, self.market, contest)
            self._decide(connection, replace(contest, verdict=verdict), succession, publication)
            save_state(connection, self.market.name, self.state.model_copy(update={"contest": remembered}))
        return None

    def _why_the_baseline_takes_over(self, contest: Contest) -> str | None:
        champion = contest.models.get("champion")
        if self.championship is None:
            return "the baseline is the first incumbent"
        if champion is None:
            cause = "it trained on a retracted batch" if self.championship.tainted else "an operator asked"
            return f"the baseline replaces model {self.championship.model_id}, because {cause}"
        outgrown = champion.estimator == BASELINE and contest.training_rows >= 2 * len(champion.training)
        if outgrown and not (contest.verdict.promote or self.state.suspended):
            return "the baseline's intervals and limits are refitted, since its training rows have doubled"
        return None

    def _decide(
        self,
        connection: Connection,
        contest: Contest,
        succession: str | None,
        publication: Publication | None,
    ) -> None:
        name, challenger, promote = (
            self.market.name,
            contest.models.get("challenger"),
            contest.verdict.promote,
        )
        if succession and "champion" not in contest.models:
            self._succeed(connection, contest.models["baseline"], succession)
        self._record(connection, "promoted" if promote else "kept", contest)
        if promote and self.championship and challenger and challenger.model_id:
            self.championship = ledger.crown(
                connection, name, challenger.model_id, self.championship, self.championship.championship_id
            )
            self.report.crowned_id = challenger.model_id
        elif succession and "champion" in contest.models:
            self._succeed(connection, contest.models["baseline"], succession)
        review_incidents(connection, self.market, contest, replaced=promote)
        if publication and publication.objection:
            return self._hold(connection, "promotion", publication.objection)
        close_incident(connection, f"{name} promotion held")
        if publication:
            self._write(connection, publication)
            close_incident(connection, f"{name} publication held")
            trained_on = error_figures(publication.priced[publication.priced["split"] == "train"])
            store_figures(connection, publication.model.model_id, {"train": {"all": trained_on}})
        return None

    def _report_only(self, why: str) -> None:
        dataset = self._load(since=None)
        start = self._start(dataset, None)
        contest = hold_contest(dataset, None, start, None, self.mapper, self.step)
        verdict = replace(contest.verdict, promote=False, reason=f"report only, nothing published: {why}")
        with self.engine.begin() as connection:
            store_contest(connection, self.market, contest)
            # The verdict's errors are the baseline's, and the ledger would show them as the champion's.
            unjudged = replace(verdict, champion_error=None, gain_lower_bound=None)
            self._record(connection, "kept", replace(contest, verdict=unjudged))

    def _start(self, dataset: Dataset, champion: Model | None) -> pd.Timestamp:
        market = self.market
        if dataset.evidence.history.empty:
            raise PricegroveError(f"no {market.observations} were known on {self.options.as_of}")
        usable = self.step("place them in the geography", dataset.usable)
        if usable.empty:
            reasons = ", ".join(dataset.rows(dataset.version)["set_aside"].unique())
            raise PricegroveError(f"all {market.observations} are set aside: {reasons}")
        self.report.notes += market.caveats(dataset.evidence, dataset.version)
        return timing.contest_start(usable, market.settings, champion, self.options.holdout_from)

    def _stand_down(self) -> None:
        """With no rows there is nothing to publish, and a champion whose rows were all retracted goes."""
        name = self.market.observations
        self.report.decision = "empty"
        self.report.sentence = (
            f"There are no {name} as of {self.options.as_of}; load some with `import {name}`."
        )
        if self.championship is None:
            return
        with self.engine.begin() as connection:
            ledger.end_championship(connection, self.market.name, self.championship)
            publishing.withdraw(connection, self.market)
            execute(connection, f"delete from {self.market.quotes_table}")
            save_state(connection, self.market.name, MarketState())
            reason = f"withdrawn: all {name} were retracted"
            ledger.record_decision(
                connection, self.market.name, "rolled_back", reason, self.championship.model_id, None
            )
        self.report.decision, self.report.sentence = (
            "withdrawn",
            f"Model {self.championship.model_id} is {reason}.",
        )

    def _prepare(self, dataset: Dataset, model: Model, whole: bool) -> Publication:
        arguments = (self.state, self.changes, self.options.as_of, whole, self.options.accept_move)
        name = f"price {'all' if whole else 'new'} {self.market.observations}"
        return self.step(name, publishing.prepare, self.engine, dataset, model, *arguments)

    def _write(self, connection: Connection, publication: Publication) -> None:
        self.state = self.step("publish", publishing.write, connection, self.market, publication)
        self.report.rows_priced = len(publication.priced)
        self.report.set_aside = publication.set_aside["reason"].value_counts().to_dict()
        self.report.drift = publication.drift

    def _hold(self, connection: Connection, what: str, objection: str) -> None:
        self.report.decision = "held"
        self.report.sentence = (
            f"{self.market.name} {what} held: {objection}. The last predictions stay. "
            f"Retract the bad batch, or if the move is real run `refresh {self.market.name} --accept-move`."
        )
        open_incident(connection, f"{self.market.name} {what} held", objection)

    def _succeed(self, connection: Connection, model: Model, reason: str) -> None:
        """The model takes the champion's place with no contest, and inherits its rollback target."""
        assert model.model_id is not None
        name, outgoing = self.market.name, self.championship
        self.championship = ledger.crown(
            connection, name, model.model_id, outgoing, outgoing.restores_to if outgoing else None
        )
        outgoing_id = outgoing.model_id if outgoing else None
        ledger.record_decision(connection, name, "promoted", reason, outgoing_id, model.model_id)
        self.report.crowned_id = model.model_id
        if outgoing:
            self.report.notes.append(f"Model {model.model_id} takes over: {reason}.")

    def _record(self, connection: Connection, decision: str, contest: Contest) -> None:
        challenger, reason = contest.models.get("challenger"), contest.verdict.reason
        ids = (
            self.championship.model_id if self.championship else None,
            challenger.model_id if challenger else None,
        )
        start = contest.holdout_from.date()
        ledger.record_decision(connection, self.market.name, decision, reason, *ids, contest.verdict, start)
        self.report.add_contest(contest)
        self.report.decision = decision
        subject = (
            f"model {ids[1]} ({challenger.estimator})"
            if challenger and decision == "promoted"
            else f"model {ids[0]}"
        )
        self.report.sentence = f"Decision: {decision} {subject}: {reason}."
