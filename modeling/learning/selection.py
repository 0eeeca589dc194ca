"""Model selection chooses one challenger by trying candidates on earlier periods of the training rows."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from common.estimators import AVERAGE, OLS
from common.parallel import Mapper
from modeling.learning.ensemble import FOLDS, NO_FOLD, fit_ensemble, run_fits
from modeling.learning.estimators import EstimatorSpec
from modeling.learning.intervals import SEEN, calibrate
from modeling.learning.model import Choice
from modeling.learning.splits import first_of_unseen, known_before, rolling_origins
from modeling.learning.training import MIN_TRAINING_ENTITIES, TrainingSet

log = logging.getLogger(__name__)

MAX_FOLDS = 3
FITS_PER_FOLD = 12
# Errors on folds are noisy, so a candidate must beat the default by this share. The defaults are the average
# of the estimators and the most local anchor.
MARGIN = 0.01
OPTIONAL_MARGIN = 0.02
# With this many rows, no single estimator has beaten the average on a real series.
AMPLE_ROWS = 25_000
QUICKEST = "extra_trees"


@dataclass(frozen=True)
class Fold:
    train: np.ndarray  # Both arrays hold positions in the training sample.
    check: np.ndarray


class Trials:
    """This fits single estimators on the folds and keeps their residuals, until the budget is spent."""

    def __init__(self, data: TrainingSet, folds: list[Fold], mapper: Mapper) -> None:
        self._data, self._folds, self._mapper = data, folds, mapper
        self._left = data.market.settings.selection_fits // len(folds) if folds else 0
        self._residuals: dict[str, np.ndarray] = {}

    def run(self, choices: list[Choice]) -> None:
        settings = self._data.market.settings
        fresh = [choice for choice in choices if repr(choice) not in self._residuals][: self._left]
        self._left -= len(fresh)
        matrices = [self._data.matrix(choice) for choice in fresh]
        jobs = [
            matrix.job(choice.parts[0], fold.train, -(-settings.trees // FOLDS), settings.seed)
            for choice, matrix in zip(fresh, matrices, strict=True)
            for fold in self._folds
        ]
        fitted = iter(run_fits(jobs, self._mapper))
        for choice, matrix in zip(fresh, matrices, strict=True):
            checks = [matrix.keeping(fold.check) for fold in self._folds]
            self._residuals[repr(choice)] = np.concatenate(
                [check.target - next(fitted).predict(check.features) for check in checks]
            )

    def error(self, choice: Choice) -> float:
        """Return the choice's mean absolute error, or infinity if one of its estimators was not tried."""
        keys = [repr(replace(choice, estimator=part.kind, parts=[part])) for part in choice.parts]
        if not all(key in self._residuals for key in keys):
            return np.inf
        residuals = np.average(
            [self._residuals[key] for key in keys], 0, [part.votes for part in choice.parts]
        )
        return float(np.abs(residuals).mean())

    def best(self, choices: list[Choice], margin: float = MARGIN) -> Choice:
        """Return the first choice, unless another beats it by the margin."""
        leader = min(choices, key=self.error)
        return leader if self.error(leader) < (1 - margin) * self.error(choices[0]) else choices[0]


def ols_choice(data: TrainingSet) -> Choice:
    return Choice(OLS, data.market.linear_anchor, [EstimatorSpec(OLS)])


def choose(data: TrainingSet, mapper: Mapper) -> Choice:
    candidates, origins = _candidates(data), _origins(data)
    trials = Trials(data, _folds(data, origins), mapper)
    averaged = data.market.averaged if AVERAGE in candidates else ()
    kinds = sorted({*candidates, *averaged} - {OLS, AVERAGE})
    linear = [ols_choice(data)] if OLS in candidates else []
    trials.run(linear)
    finalists = (_tree_finalists(data, kinds, trials, len(candidates) > 1) if kinds else []) + linear
    allowed = [choice for choice in finalists if choice.estimator in candidates]
    choice = trials.best(allowed)
    log.info("%s", describe_choice(choice.estimator, {c.estimator: trials.error(c) for c in allowed}))
    return _calibrated(data, choice, origins, mapper)


def _candidates(data: TrainingSet) -> set[str]:
    """Leave out the candidates that would not win, unless the operator has named others than the usual."""
    settings = data.market.settings
    usual = type(settings).model_fields["candidates"].get_default(call_default_factory=True)
    is_ample = len(data.sample) >= AMPLE_ROWS and set(settings.candidates) == set(usual)
    return {AVERAGE} if is_ample else set(settings.candidates)


def describe_choice(chosen: str, errors: dict[str, float]) -> str:
    if len(errors) == 1:
        return f"Chose {chosen}, the only candidate"
    tried = {name: error for name, error in errors.items() if np.isfinite(error)}
    if chosen not in tried:
        return f"Chose {chosen}, the default, as there was no earlier period or no budget to try it on"
    scores = ", ".join(f"{name} {error:.4f}" for name, error in tried.items())
    leader = min(tried, key=tried.__getitem__)
    if tried[leader] == tried[chosen]:
        return f"Chose {chosen}, which had the lowest error on earlier periods ({scores})"
    return (
        f"Chose {chosen}, the default: on earlier periods the error of {leader} was only "
        f"{1 - tried[leader] / tried[chosen]:.2%} lower, and under {MARGIN:.0%} may be chance ({scores})"
    )


def _tree_finalists(data: TrainingSet, kinds: list[str], trials: Trials, has_rivals: bool) -> list[Choice]:
    """Choose the anchor, then the optional columns, and then each estimator's parameters.

    Nothing is tried that has no alternative to be compared with.
    """
    offered = {kind: data.market.variants_of(kind) for kind in kinds}
    trial_kind = QUICKEST if QUICKEST in kinds else kinds[0]
    by_anchor = [
        Choice(trial_kind, anchor, [EstimatorSpec(trial_kind, offered[trial_kind][0])])
        for anchor in data.market.anchors
    ]
    trials.run(by_anchor if len(by_anchor) > 1 else [])
    setup = trials.best(by_anchor)
    for group in (group for group, columns in data.feature_set.optional_columns.items() if columns):
        wider = replace(setup, optional=[*setup.optional, group])
        trials.run([setup, wider])
        setup = trials.best([setup, wider], OPTIONAL_MARGIN)
    variants = [
        [
            replace(setup, estimator=kind, parts=[EstimatorSpec(kind, parameters)])
            for parameters in offered[kind]
        ]
        for kind in kinds
    ]
    firsts = [of_kind[0] for of_kind in variants if has_rivals or len(of_kind) > 1]
    trials.run(firsts + [variant for of_kind in variants for variant in of_kind[1:]])
    singles = [trials.best(of_kind, margin=0) for of_kind in variants]
    averaged = [single.parts[0] for single in singles if single.estimator in data.market.averaged]
    is_whole = len(averaged) == len(data.market.averaged)
    return [replace(setup, estimator=AVERAGE, parts=averaged), *singles] if is_whole else singles


def _origins(data: TrainingSet) -> list[pd.Timestamp]:
    settings, sample = data.market.settings, data.sample
    if data.held_out_ids:  # Data that had no later period to hold out has no earlier periods either.
        return []
    count = int(np.clip(settings.selection_fits // FITS_PER_FOLD, 1, MAX_FOLDS))
    return [
        origin
        for origin in rolling_origins(data.rows, settings, count)
        if sample.loc[known_before(sample, origin), "entity_id"].nunique() >= MIN_TRAINING_ENTITIES
    ]


def _seen_before(data: TrainingSet, origin: pd.Timestamp) -> pd.Series:
    return data.sample["entity_id"].isin(data.rows.loc[known_before(data.rows, origin), "entity_id"])


def _folds(data: TrainingSet, origins: list[pd.Timestamp]) -> list[Fold]:
    settings, dates = data.market.settings, data.sample["observed_on"]
    random = np.random.default_rng(settings.seed)
    folds = []
    for origin, end in zip(origins, [data.holdout_from, *origins], strict=False):
        check = np.flatnonzero(first_of_unseen(data.sample, _seen_before(data, origin)) & (dates < end))
        known = np.flatnonzero(known_before(data.sample, origin))
        train = np.sort(random.permutation(known)[: settings.selection_rows])
        if len(check):
            folds.append(Fold(train, check))
    return folds


def _calibrated(data: TrainingSet, choice: Choice, origins: list[pd.Timestamp], mapper: Mapper) -> Choice:
    """Set the choice's interval widths, by training it up to an earlier date and measuring later errors."""
    if not origins:
        return choice
    settings, origin = data.market.settings, origins[:2][-1]
    matrix, before = data.matrix(choice), known_before(data.sample, origin).to_numpy()
    later = matrix.keeping(~before)
    if len(later.target) == 0:
        return choice
    # A sample and one estimator are enough, as these widths are replaced once the model's errors on its
    # hold-out are known.
    parts = [part for part in choice.parts if part.kind == QUICKEST] or choice.parts
    some = np.random.default_rng(settings.seed).permutation(np.flatnonzero(before))[: settings.selection_rows]
    earlier = matrix.keeping(np.sort(some))
    ensemble = fit_ensemble(earlier, parts, settings.trees // 2, settings.seed, mapper)
    errors = later.target - ensemble.predict(later.features, np.full(len(later.target), NO_FOLD))
    kinds = data.feature_set.kinds | {SEEN: _seen_before(data, origin).to_numpy()}
    kinds = {name: flags[~before] for name, flags in kinds.items()}
    return replace(choice, widths=calibrate(errors / ensemble.spread(later.features), kinds))
