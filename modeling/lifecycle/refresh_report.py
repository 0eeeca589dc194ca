"""What a refresh did, for the terminal and the Prefect UI."""

from dataclasses import dataclass, field

import pandas as pd
from tabulate import tabulate

from modeling.learning.contest import Contest
from modeling.markets.market import Market

SCORE_HEADER = ("role", "model", "estimator", "MdAPE", "mean abs log error", "80% coverage", "MdAPE, seen")


@dataclass
class RefreshReport:
    market: Market
    decision: str = "unchanged"  # or promoted, kept, priced, held or empty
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

    def add_contest(self, contest: Contest) -> None:
        self.holdout = (
            f"Hold-out from {contest.holdout_from:%Y-%m-%d}: {contest.verdict.rows:,} unseen "
            f"{self.market.entities}, after {contest.training_rows:,} training {self.market.observations}."
        )
        for role, model in contest.models.items():
            unseen, seen = (
                contest.figures[role][split].get("all", {}) for split in ("holdout", "holdout_seen")
            )
            if unseen:
                self.scores[role] = (model.model_id, model.estimator, unseen, seen)

    def facts(self) -> list[str]:
        aside = sum(self.set_aside.values())
        reasons = "; ".join(f"{count:,} {reason}" for reason, count in self.set_aside.items())
        rows = (
            f"{self.rows_priced + aside:,} {self.market.observations} in: {self.rows_priced:,} priced, "
            f"{aside:,} set aside{f' ({reasons})' if reasons else ''}."
        )
        return [
            fact for fact in (rows if self.rows_priced + aside else "", *self.notes, self.holdout) if fact
        ]

    def score_rows(self) -> list[tuple[object, ...]]:
        def share(figures: dict[str, float], name: str) -> str:
            return f"{figures[name]:.1%}" if name in figures else ""

        return [
            (
                role,
                model_id,
                estimator,
                share(unseen, "mdape"),
                f"{unseen['male']:.4f}",
                share(unseen, "coverage"),
                share(seen, "mdape"),
            )
            for role, (model_id, estimator, unseen, seen) in self.scores.items()
        ]

    def summary(self, simulated: bool = False) -> str:
        table = [tabulate(self.score_rows(), SCORE_HEADER, disable_numparse=True)] if self.scores else []
        title = f"== {self.market.name}{' (simulated data)' if simulated else ''} =="
        return "\n".join([title, *self.facts(), *table, self.sentence])
