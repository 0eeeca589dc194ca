"""The water paper's procedure, from a table of trades to its tables."""

import json
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import RepeatedKFold

from common.errors import PricegroveError
from modeling.learning.metrics import MIN_GROUP_ROWS
from modeling.studies.steps import Steps
from modeling.studies.water import forest
from modeling.studies.water.forest import Configuration
from modeling.studies.water.presets import Preset
from modeling.studies.water.pruned_tree import predict_with_pruned_tree
from modeling.studies.water.scores import METRICS, accuracy, bias_tests, performance
from modeling.studies.water.tuning import Round, tune

FULL, BASELINE = "RFR-full", "DT"
REDUCED = {"impurity": "RFR-red-N", "permutation": "RFR-red-P"}
SETTINGS = ["ntree", "mtry", "nodesize"]
MIN_TRAINING_ROWS = 100

Variables = tuple[str, ...]


@dataclass(frozen=True)
class TradeData:
    predictors: pd.DataFrame
    price: np.ndarray
    year: np.ndarray


@dataclass(frozen=True)
class WaterResults:
    final_year_from: int
    tables: dict[str, pd.DataFrame]
    curves: dict[str, dict[tuple[int, int], np.ndarray]]  # by forest, in the round that chose its settings
    observed: np.ndarray  # before the final year
    predicted: dict[str, np.ndarray]  # by model, each row from the first replication's round that left it out


@dataclass(frozen=True)
class Validated:
    """One model in every round."""

    scores: pd.DataFrame
    predicted: np.ndarray

    def best_round(self) -> int:
        return int(self.scores["pcc"].fillna(-1).argmax())

    def configuration(self) -> Configuration:
        return Configuration(*map(int, self.scores[SETTINGS].iloc[self.best_round()]))


def final_year_start(years: np.ndarray) -> int:
    """The last calendar year, or an earlier one if the test would otherwise have too few trades."""
    newest_first = np.sort(years)[::-1]
    if len(years) > MIN_GROUP_ROWS and (years < newest_first[MIN_GROUP_ROWS - 1]).sum() >= MIN_TRAINING_ROWS:
        return int(newest_first[MIN_GROUP_ROWS - 1])
    raise PricegroveError(
        f"the study needs {MIN_GROUP_ROWS} trades to test on and {MIN_TRAINING_ROWS} from earlier calendar "
        f"years to learn from; there are {len(years)} trades in {len(set(years))} years"
    )


def run_study(trades: TradeData, preset: Preset, seed: int, steps: Steps) -> WaterResults:
    final_year_from = final_year_start(trades.year)
    earlier = trades.year < final_year_from
    study = CrossValidation(trades.predictors[earlier], trades.price[earlier], preset, seed, steps)
    everything = tuple(trades.predictors.columns)
    full = study.forests("Tuning the full forest", [everything])[everything]
    importance = study.importance(full.configuration())

    kept = {
        (ranking, count): tuple(importance.index[importance[f"{ranking}_rank"] <= count])
        for ranking in REDUCED
        for count in preset.variable_counts(len(everything))
    }
    validated = study.forests("Backward elimination", [v for v in kept.values() if v != everything])
    validated[everything] = full
    elimination = _elimination(kept, validated)
    optimal = elimination[elimination["optimal"]]
    forests = {FULL: everything} | {
        REDUCED[row.ranking]: kept[row.ranking, row.variable_count] for row in optimal.itertuples()
    }
    models = {name: validated[variables] for name, variables in forests.items()} | {BASELINE: study.tree()}
    chosen = {name: models[name].configuration() for name in forests}
    rounds = pd.concat([model.scores.assign(model=name) for name, model in models.items()], ignore_index=True)
    configurations = [
        {"model": name, **asdict(chosen[name]), "variable_count": len(names), "variables": ", ".join(names)}
        for name, names in forests.items()
    ]
    tables = {
        "configurations": pd.DataFrame(configurations),
        "performance": performance(rounds),
        "bias_tests": bias_tests(rounds),
        "final_year": _final_year(trades, earlier, forests, chosen, seed, steps),
        "rounds": rounds.astype(dict.fromkeys(SETTINGS, "Int64")),
        "elimination": elimination,
        "importance": importance.sort_values("permutation_rank").reset_index(names="variable"),
    }
    curves = study.curves({name: (names, models[name].best_round()) for name, names in forests.items()})
    predicted = {name: model.predicted for name, model in models.items()}
    return WaterResults(final_year_from, tables, curves, study.price, predicted)


class CrossValidation:
    """All that is learnt from the years before the final one. Every model meets the same rounds."""

    def __init__(
        self, frame: pd.DataFrame, price: np.ndarray, preset: Preset, seed: int, steps: Steps
    ) -> None:
        if np.ptp(price) == 0:
            raise PricegroveError(
                "all trades before the final year have one price, so there is nothing to study"
            )
        self.frame, self.price, self.preset, self.steps = frame, price, preset, steps
        splits = RepeatedKFold(n_splits=preset.folds, n_repeats=preset.replications, random_state=seed)
        seeds = np.random.SeedSequence(seed).generate_state(splits.get_n_splits())
        self.rounds = [
            Round(number // preset.folds + 1, number % preset.folds + 1, train, test, int(seeds[number]))
            for number, (train, test) in enumerate(splits.split(price))
        ]

    def forests(self, stage: str, variable_sets: list[Variables]) -> dict[Variables, Validated]:
        distinct = list(dict.fromkeys(variable_sets))
        # Round by round, so that large and small sets alternate and the time left can be estimated.
        jobs = {
            json.dumps(["forest", number, variables]): partial(self._tuned, self.frame[list(variables)], part)
            for number, part in enumerate(self.rounds)
            for variables in distinct
        }
        results = self.steps.run(stage, jobs)
        return {v: self._validated(results[at :: len(distinct)]) for at, v in enumerate(distinct)}

    def tree(self) -> Validated:
        jobs = {f"tree {number}": partial(self._pruned, part) for number, part in enumerate(self.rounds)}
        return self._validated(self.steps.run("Pruning the decision tree", jobs))

    def importance(self, chosen: Configuration) -> pd.DataFrame:
        """Rankings settle later than predictions do, so these forests have the preset's most trees."""
        grown = replace(chosen, ntree=self.preset.max_trees)

        def measure(seed: int) -> list:
            return forest.importance(self.frame, self.price, grown, seed).to_numpy().tolist()

        jobs = {f"importance {p.replication}": partial(measure, p.seed) for p in self.rounds if p.fold == 1}
        means = np.mean(self.steps.run("Ranking the variables", jobs), axis=0)
        table = pd.DataFrame(means, self.frame.columns, ["permutation", "impurity"])
        return table.join(table.rank(method="first", ascending=False).astype(int).add_suffix("_rank"))

    def curves(
        self, forests: dict[str, tuple[Variables, int]]
    ) -> dict[str, dict[tuple[int, int], np.ndarray]]:
        """Each forest's search in the given round, grown again since only winners were saved."""

        def trace(variables: Variables, number: int) -> list:
            tuned = tune(
                self.frame[list(variables)],
                self.price,
                self.rounds[number],
                self.preset,
                self.steps.abandoned,
            )
            return [
                [*key, [None if np.isnan(e) else e for e in curve]] for key, curve in tuned.curves.items()
            ]

        jobs = {f"curves {name}": partial(trace, *where) for name, where in forests.items()}
        return {
            name: {(mtry, nodesize): np.array(errors, float) for mtry, nodesize, errors in traced}
            for name, traced in zip(forests, self.steps.run("Tracing the error curves", jobs), strict=True)
        }

    def _tuned(self, frame: pd.DataFrame, part: Round) -> dict[str, Any]:
        tuned = tune(frame, self.price, part, self.preset, self.steps.abandoned)
        return {"settings": asdict(tuned.chosen), "predicted": tuned.predictions.tolist()}

    def _pruned(self, part: Round) -> dict[str, Any]:
        predicted = predict_with_pruned_tree(self.frame, self.price, part.train, part.test, part.seed)
        return {"settings": {}, "predicted": predicted.tolist()}

    def _validated(self, results: list[dict[str, Any]]) -> Validated:
        rows, left_out = [], np.empty(len(self.price))
        for part, result in zip(self.rounds, results, strict=True):
            predicted = np.array(result["predicted"], float)
            scores = accuracy(self.price[part.test], predicted)
            rows.append({"replication": part.replication, "fold": part.fold} | scores | result["settings"])
            if part.replication == 1:
                left_out[part.test] = predicted
        return Validated(pd.DataFrame(rows), left_out)


def _elimination(
    kept: dict[tuple[str, int], Variables], validated: dict[Variables, Validated]
) -> pd.DataFrame:
    table = pd.DataFrame(
        {"ranking": ranking, "variable_count": count, **validated[variables].scores[METRICS].mean()}
        | {"variables": ", ".join(variables)}
        for (ranking, count), variables in kept.items()
    )
    best_first = table.sort_values(["pcc", "variable_count"], ascending=[False, True])
    return table.assign(optimal=~best_first["ranking"].duplicated())


def _final_year(
    trades: TradeData,
    earlier: np.ndarray,
    forests: dict[str, Variables],
    chosen: dict[str, Configuration],
    seed: int,
    steps: Steps,
) -> pd.DataFrame:
    train, test = np.flatnonzero(earlier), np.flatnonzero(~earlier)

    def predict(model: str) -> list[float]:
        if model == BASELINE:
            return predict_with_pruned_tree(trades.predictors, trades.price, train, test, seed).tolist()
        frame = trades.predictors[list(forests[model])]
        return forest.predict(frame, trades.price, train, test, chosen[model], seed).tolist()

    models = [*forests, BASELINE]
    results = steps.run("Testing on the final year", {f"final {m}": partial(predict, m) for m in models})
    scores = pd.DataFrame(accuracy(trades.price[test], np.array(predicted, float)) for predicted in results)
    return scores[METRICS].assign(model=models, trades=len(test))
