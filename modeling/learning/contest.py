"""A contest: one challenger, trained before the hold-out, against the champion on the same rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from common.parallel import Mapper
from modeling.learning.dataset import Dataset, price_observations
from modeling.learning.gate import Verdict, judge
from modeling.learning.metrics import abs_log_errors, figures_by_segment
from modeling.learning.model import BASELINE, Choice, Model
from modeling.learning.selection import choose, ols_choice
from modeling.learning.splits import first_of_unseen
from modeling.learning.training import BASELINE_CHOICE, TrainingSet, train, training_set

# Runs a named piece of work: `step(name, function, *arguments)`. Flows make each one a task.
Step = Callable[..., Any]
Figures = dict[str, dict[str, dict[str, float]]]  # by split, segment and metric


def run_directly(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


@dataclass(frozen=True)
class Contest:
    """`models` and `figures` go by role: champion, baseline, ols and challenger, as far as there are any."""

    holdout_from: pd.Timestamp
    training_rows: int
    models: dict[str, Model]
    figures: dict[str, Figures]
    verdict: Verdict
    champion_loses_to_baseline: bool


def hold_contest(
    dataset: Dataset,
    champion: Model | None,
    holdout_from: pd.Timestamp,
    choice: Choice | None,
    mapper: Mapper,
    step: Step = run_directly,
) -> Contest:
    """With no champion, the baseline is the incumbent. With no choice, one is made."""
    data: TrainingSet = step("build training features", training_set, dataset, holdout_from)
    models = {} if champion is None else {"champion": champion}
    models["baseline"] = train(data, BASELINE_CHOICE, mapper)
    if data.supports_a_challenger:
        models["ols"] = step("fit OLS", train, data, ols_choice(data), mapper)
        choice = choice or step("choose the challenger", choose, data, mapper)
        models["challenger"] = step(f"train {choice.estimator}", train, data, choice, mapper)
    scored = step("score the hold-out", _score, dataset, models, holdout_from)
    incumbent = "baseline" if champion is None else "champion"
    rows = scored["baseline"]
    seen = rows["seen"] | scored[incumbent]["seen"]
    deciding = first_of_unseen(rows, seen)
    segments, seed = dataset.market.segments(rows), dataset.market.settings.seed

    def compare(holder: str, rival: str) -> Verdict:
        errors = (
            abs_log_errors(rows["price"], scored[role]["predicted"])[deciding] for role in (holder, rival)
        )
        return judge(next(errors), next(errors), rows["cluster"][deciding], segments[deciding], seed)

    too_few = Verdict(False, f"not enough evidence: {len(data.rows)} rows are too few to train a challenger")
    figures = {
        role: {
            "holdout": figures_by_segment(priced[deciding], segments[deciding]),
            "holdout_seen": figures_by_segment(priced[seen], segments[seen]),
        }
        for role, priced in scored.items()
    }
    return Contest(
        holdout_from,
        len(data.rows),
        models,
        figures,
        verdict=compare(incumbent, "challenger") if "challenger" in models else too_few,
        champion_loses_to_baseline=(
            champion is not None
            and champion.estimator != BASELINE
            and compare("champion", "baseline").promote
        ),
    )


def _score(dataset: Dataset, models: dict[str, Model], holdout_from: pd.Timestamp) -> dict[str, pd.DataFrame]:
    """Each model's predictions, made with its own features, on the hold-out rows that all can price."""
    shared = dataset.featurizer(models["baseline"])
    scored = {}
    for role, model in models.items():
        rows = dataset.to_price(model.metadata.geography_version, holdout_from)
        scored[role] = price_observations(
            model, dataset.featurizer(model) if role == "champion" else shared, rows
        )
    priced_by_all = pd.concat([rows["predicted"] for rows in scored.values()], axis=1).notna().all(axis=1)
    return {role: rows[priced_by_all] for role, rows in scored.items()}
