"""What a refresh did, for the terminal and the Prefect UI."""

from dataclasses import dataclass, field
from typing import Self

import pandas as pd
from tabulate import tabulate

from modeling.learning.contest import BY_LOCATION, Contest
from modeling.lifecycle.decide import Decision, Handover
from modeling.lifecycle.holds import Screening
from modeling.lifecycle.ledger import Championship
from modeling.lifecycle.plan import Plan, Situation
from modeling.lifecycle.publishing import Publication
from modeling.markets.market import Market

SCORE_HEADER = ("role", "model", "estimator", "MdAPE", "mean abs log error", "80% coverage", "MdAPE, seen")


@dataclass
class RefreshReport:
    market: Market
    screening: Screening
    decision: str = "unchanged"  # or promoted, kept, priced, held, empty or withdrawn
    sentence: str = ""
    rows_priced: int = 0
    set_aside: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    holdout: str = ""
    scores: dict[str, tuple[int | None, str, dict[str, float], dict[str, float]]] = field(
        default_factory=dict
    )
    drift: pd.DataFrame | None = None
    crowned_id: int | None = None
    only_reports: bool = False  # its contest was a look into the past, and is not in the ledger
    suspended: str | None = None  # why no challenger may be promoted

    def add(self, situation: Situation, decision: Decision, publication: Publication | None) -> None:
        if publication is not None:
            self.rows_priced, self.drift = len(publication.priced), publication.drift
            self.set_aside = publication.set_aside["reason"].value_counts().to_dict()
        self.suspended = decision.state.get("suspended", self.suspended)
        for entry in decision.entries:
            if entry.handover and entry.model:
                self.crowned_id = entry.model.model_id
                if entry.handover is Handover.REPLACE and situation.sitting_id is not None:
                    self.notes.append(f"Model {self.crowned_id} takes over: {entry.reason}.")

    def with_no_rows(self, situation: Situation) -> Self:
        name, self.decision = self.market.observations, "empty"
        self.sentence = (
            f"There are no {name} as of {situation.options.as_of}; load some with `import {name}`."
        )
        if situation.sitting_id is not None:
            self.decision = "withdrawn"
            self.sentence = f"Model {situation.sitting_id} is withdrawn: no accepted {name} are left."
        elif self.screening.open_holds:
            self.decision, self.sentence = "held", f"All {name} are held, so nothing is published."
        return self

    def with_no_contest(
        self, situation: Situation, model_id: int | None, estimator: str, reason: str = ""
    ) -> Self:
        stays = f"Model {model_id} ({estimator}) stays champion"
        if self.screening.in_groups and not self.screening.accepted:
            self.decision = "held"
            self.sentence = (
                f"All new {self.market.observations} are held, and the last predictions stay. {stays}."
            )
        elif situation.changes.rows:
            self.decision, self.sentence = "priced", f"{stays}; no contest is due: {reason}."
        else:
            self.sentence = f"Nothing new, so nothing was trained. {stays}."
        return self

    def with_contest(
        self, decision: Decision, planned: Plan, sitting: Championship | None, caveats: list[str]
    ) -> Self:
        assert decision.contest is not None
        entry = decision.contest_entry
        if planned.reason and not planned.only_reports:
            self.notes.insert(0, f"A contest is held because {planned.reason}.")
        self.notes += caveats
        self.only_reports = planned.only_reports
        self._add_scores(decision.contest)
        subject = f"model {sitting.model_id}" if sitting else "no model"
        if entry.handover and entry.model:
            subject += f" ({entry.model.estimator})"
        self.decision, self.sentence = (
            entry.decision,
            f"Decision: {entry.decision} {subject}: {entry.reason}.",
        )
        return self

    def _add_scores(self, contest: Contest) -> None:
        held_out = (
            BY_LOCATION if contest.held_out_locations else f"Hold-out from {contest.holdout_from:%Y-%m-%d}"
        )
        self.holdout = (
            f"{held_out}: {contest.verdict.rows:,} unseen "
            f"{self.market.entities}, after {contest.training_rows:,} training {self.market.observations}."
        )
        for role, model in contest.models.items():
            unseen, seen = (
                contest.figures[role][split].get("all", {}) for split in ("holdout", "holdout_seen")
            )
            if unseen:
                self.scores[role] = (model.model_id, model.estimator, unseen, seen)

    def headline(self) -> str:
        """The outcome in a few words."""
        challenger, name = self.scores.get("challenger"), self.market.observations
        outcome = {
            "unchanged": "nothing new",
            "priced": f"{self.rows_priced:,} {name} priced",
            "kept": "contest held, champion kept",
            "promoted": f"promoted model {self.crowned_id}",
            "empty": "no data yet",
        }.get(self.decision, self.decision)
        parts = [outcome]
        if self.decision == "promoted" and challenger and challenger[0] == self.crowned_id:
            parts.append(f"MdAPE {challenger[2]['mdape']:.1%}")
        parts += [f"open holds: {len(self.screening.open_holds)}"] if self.screening.open_holds else []
        return ", ".join([*parts, *(["promotion suspended"] if self.suspended else [])])

    def facts(self) -> list[str]:
        aside = sum(self.set_aside.values())
        reasons = "; ".join(f"{count:,} {reason}" for reason, count in self.set_aside.items())
        rows = (
            f"{self.rows_priced + aside:,} {self.market.observations} in: {self.rows_priced:,} priced, "
            f"{aside:,} set aside{f' ({reasons})' if reasons else ''}."
        )
        screened, name = self.screening, self.market.observations
        total = screened.accepted + screened.wild + screened.in_groups
        standing = (
            f"{total:,} {name} screened: {screened.accepted:,} accepted, {screened.wild:,} held singly, "
            f"{screened.in_groups:,} held in groups."
        )
        facts = (standing if total else "", *screened.open_holds, rows if self.rows_priced + aside else "")
        suspension = self.suspended and (
            f"Promotion is suspended ({self.suspended}) until `pricegrove resume {self.market.name}`."
        )
        return [fact for fact in (*facts, *self.notes, suspension, self.holdout) if fact]

    def score_rows(self) -> list[tuple[object, ...]]:
        def share(figures: dict[str, float], name: str) -> str:
            return f"{figures[name]:.1%}" if name in figures else ""

        return [
            (
                role,
                model_id,
                estimator,
                share(unseen, "mdape"),
                f"{unseen['mean_abs_log_error']:.4f}",
                share(unseen, "coverage"),
                share(seen, "mdape"),
            )
            for role, (model_id, estimator, unseen, seen) in self.scores.items()
        ]

    def summary(self, simulated: bool = False) -> str:
        table = [tabulate(self.score_rows(), SCORE_HEADER, disable_numparse=True)] if self.scores else []
        title = f"== {self.market.name}{' (simulated data)' if simulated else ''} =="
        # Holds name files and places, and outside text must not drive the terminal.
        facts = ["".join(filter(str.isprintable, fact)) for fact in self.facts()]
        return "\n".join([title, *facts, *table, self.sentence])
