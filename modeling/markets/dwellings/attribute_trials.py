"""Choose a model's attributes by how well they predict later periods of its training rows from earlier ones.

The trials use an additive model of the unit, its place and the month, which is quick to fit without any one
attribute. The attribute that helps least is dropped, until each that is left lowers the error.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import splu

from common.attribute_table import attribute_table
from common.leakage import bands_give_away, number_gives_away
from common.protected_traits import protected_trait
from features.grid import cells
from features.prices.hedonic import (
    CELL_DEGREES,
    OUTLIER_DEVIATIONS,
    PLACE_SHRINKAGE_ROWS,
    Design,
    hedonic_design,
)
from features.prices.sites import UNKNOWN, site_keys
from features.prices.terms import MAX_LEVELS
from features.prices.unknown_attributes import MISSED_STATEMENTS
from features.timeline import month_numbers
from modeling.learning.splits import export_day, known_before
from modeling.markets.dwellings.specification import AttributeTrial

MAX_ROWS = 24_000
MAX_CATEGORY_COLUMNS = 800
COLUMNS_AT_ONCE = 100
# The periods that are predicted begin at these shares of the rows. The last is short, so that a column which
# the files have only lately gained is soon tried.
ORIGINS = (0.6, 0.85, 0.95)
LOCATION_FOLDS = 3
GONE_SHARE = 0.1
MIN_FITTED_ROWS, MIN_CHECKED_ROWS = 50, 150
# A gain must exceed this many of its standard errors, which under one useless attribute in ten does.
LEAST_STANDARD_ERRORS = 1.28
LEAST_GAIN = 0.0002

HELPS = "it lowered the error on earlier periods"
HELPS_ELSEWHERE = "it lowered the error at other locations"
NO_GAIN = "it did not clearly lower the error"
UNTRIED = "there were too few rows to try it on"
TOO_NEW = "too few earlier rows state it"
GONE = "the latest rows lack it"
HARDLY_VARIES = "it hardly varies, or too few rows state it"
GIVES_AWAY = "it gives the price away"
PROTECTED = "it is a protected trait"
HEADINGS = {
    HELPS: "with the share by which each lowered the error on earlier periods",
    HELPS_ELSEWHERE: "with the share by which each lowered the error at other locations",
    UNTRIED: "though there were too few rows to try them on",
}


def try_attributes(training: pd.DataFrame, later: pd.DataFrame | None = None) -> list[AttributeTrial]:
    """Return a trial for each attribute that the latest rows state, the most useful first.

    An attribute is not used if the `later` rows show that its column no longer arrives.
    """
    rows = training.tail(4 * MAX_ROWS).drop_duplicates("entity_id", keep="last").tail(MAX_ROWS)
    stated = attribute_table(rows["attributes"])
    if stated.columns.empty:
        return []
    barred = {name: reason for name, values in stated.items() if (reason := _objection(name, values, rows))}
    barred = dict.fromkeys(_gone(stated, rows[:0] if later is None else later), GONE) | barred
    candidates = stated.columns.difference(list(barred))
    found = []
    if len(candidates):
        categories = sum(isinstance(stated[name].dropna().iloc[0], str | list) for name in candidates)
        design = hedonic_design(
            rows, set(candidates), min(MAX_LEVELS, MAX_CATEGORY_COLUMNS // max(categories, 1))
        )
        found = _trials(rows, design, stated) if design.model.spec.attributes else []
    untried = stated.columns.difference([trial.attribute for trial in found])
    found += [AttributeTrial(name, False, None, barred.get(name, HARDLY_VARIES)) for name in untried]
    return sorted(found, key=lambda trial: (not trial.used, -(trial.gain or 0), trial.attribute))


def describe_trials(trials: list[AttributeTrial]) -> list[str]:
    """Return a sentence on the attributes that are used, and one on the others."""
    used: dict[str, list[str]] = defaultdict(list)
    unused: dict[str, list[str]] = defaultdict(list)
    for trial in trials:
        gain = f" {trial.gain:.2%}" if trial.used and trial.gain is not None else ""
        (used if trial.used else unused)[trial.reason].append(trial.attribute + gain)
    sentences = [
        f"Attributes used, {HEADINGS[reason]}: {', '.join(names)}." for reason, names in used.items()
    ]
    if unused:
        groups = (f"{', '.join(names)} ({reason})" for reason, names in unused.items())
        sentences.append(f"Attributes not used: {'; '.join(groups)}.")
    return sentences


def _gone(stated: pd.DataFrame, later: pd.DataFrame) -> list[str]:
    """List the attributes that the newer half of the later rows has all but stopped stating."""
    newest = later["attributes"].tail(min(len(later) - len(later) // 2, MAX_ROWS))
    counts = attribute_table(newest).count().reindex(stated.columns, fill_value=0)
    expected = stated.notna().mean() * len(newest)
    return list(stated.columns[(expected >= MISSED_STATEMENTS) & (counts.to_numpy() < GONE_SHARE * expected)])


def _objection(name: str, values: pd.Series, rows: pd.DataFrame) -> str | None:
    """An import judges one file at a time, and a small file may not show that a column follows the price."""
    values = values.dropna()
    rows, first = rows.loc[values.index], values.iloc[0]
    if protected_trait(name):
        return PROTECTED
    if isinstance(first, str):
        return GIVES_AWAY if bands_give_away(values.astype(str), rows["price"]) else None
    if isinstance(first, bool | list):
        return None
    return GIVES_AWAY if number_gives_away(pd.to_numeric(values, errors="coerce"), rows) else None


@dataclass
class _Fold:
    """This is a ridge regression, with the effects of place and month taken out, and its later errors."""

    inverse: np.ndarray  # This is the inverse of the penalised Gram matrix.
    coefficients: np.ndarray
    checked: np.ndarray
    errors: np.ndarray

    def errors_without(self, columns: np.ndarray) -> np.ndarray:
        return self.errors + self.checked @ self._shift(columns).astype(np.float32)

    def drop(self, columns: np.ndarray) -> None:
        self.errors, self.coefficients = (
            self.errors_without(columns),
            self.coefficients - self._shift(columns),
        )
        across = self.inverse[:, columns]
        self.inverse = self.inverse - across @ np.linalg.solve(across[columns], across.T)

    def _shift(self, columns: np.ndarray) -> np.ndarray:
        """Return what all the coefficients lose when these are held at zero."""
        across = self.inverse[:, columns]
        return across @ np.linalg.solve(across[columns], self.coefficients[columns])


def _trials(rows: pd.DataFrame, design: Design, stated: pd.DataFrame) -> list[AttributeTrial]:
    left = {term.label: design.columns[term.name] for term in design.model.spec.attributes}
    splits = _periods(rows)
    helps = HELPS if splits else HELPS_ELSEWHERE
    splits = splits or _locations(rows)
    if not splits:
        return [AttributeTrial(name, True, None, UNTRIED) for name in left]
    places, penalty = _places(rows)
    folds = [_fit(rows, design, places, penalty, fitted, checked) for fitted, checked in splits]
    trials: list[AttributeTrial] = []
    while True:
        errors = np.abs(np.concatenate([fold.errors for fold in folds]))
        gains, scores = {}, {}
        for name, columns in left.items():
            without = np.abs(np.concatenate([fold.errors_without(columns) for fold in folds]))
            gains[name] = float((without - errors).mean() / max(without.mean(), 1e-9))
            scores[name] = (
                (without - errors).mean() * np.sqrt(len(errors)) / ((without - errors).std() + 1e-6)
            )
        failing = sorted(
            (name for name in left if scores[name] < LEAST_STANDARD_ERRORS or gains[name] < LEAST_GAIN),
            key=scores.__getitem__,
        )
        if not failing:
            return trials + [AttributeTrial(name, True, round(gains[name], 5), helps) for name in left]
        # Two attributes may each make up for the other, so only a few go at a time.
        for name in failing[: 1 + len(left) // 20]:
            columns, is_stated = left.pop(name), stated[name].notna().to_numpy()
            for fold in folds:
                fold.drop(columns)
            if not any(is_stated[fitted].any() for fitted, _ in splits):
                trials.append(AttributeTrial(name, False, None, TOO_NEW))
            else:
                reason = NO_GAIN if is_stated[splits[-1][1]].any() else GONE
                trials.append(AttributeTrial(name, False, round(gains[name], 5), reason))


Split = tuple[np.ndarray, np.ndarray]  # These flag the rows to fit on, and the rows to predict.


def _periods(rows: pd.DataFrame) -> list[Split]:
    dates = rows["observed_on"]
    origins = sorted({dates.iloc[int(share * len(rows))] for share in ORIGINS})
    splits = [
        (known_before(rows, origin).to_numpy(), dates.between(origin, end, "left").to_numpy())
        for origin, end in zip(origins, [*origins[1:], dates.max() + pd.Timedelta(days=1)], strict=True)
    ]
    return [] if export_day(rows) else _with_enough_rows(splits)


def _locations(rows: pd.DataFrame) -> list[Split]:
    """A single export has no earlier periods, so each third of its sites is predicted from the others."""
    sites = site_keys(rows)
    fold = pd.factorize(np.where(sites == UNKNOWN, -1 - np.arange(len(rows)), sites))[0] % LOCATION_FOLDS
    return _with_enough_rows([(fold != number, fold == number) for number in range(LOCATION_FOLDS)])


def _with_enough_rows(splits: list[Split]) -> list[Split]:
    splits = [
        (fitted, checked) for fitted, checked in splits if fitted.sum() >= MIN_FITTED_ROWS and checked.any()
    ]
    return splits if sum(checked.sum() for _, checked in splits) >= MIN_CHECKED_ROWS else []


def _places(rows: pd.DataFrame) -> tuple[sparse.csr_array, np.ndarray]:
    """Make a column for each site, cell and month, and its penalty. In this order they factorise sparsely."""
    keys = [site_keys(rows), *(cells(rows, degrees) for degrees in reversed(CELL_DEGREES))]
    blocks = []
    for key in (*keys, month_numbers(rows["observed_on"])):
        codes = pd.factorize(key)[0]
        blocks.append(sparse.csr_array(((key != UNKNOWN) * 1.0, (np.arange(len(rows)), codes))))
    places = sparse.hstack(blocks, "csr")
    is_month = np.arange(places.shape[1]) >= places.shape[1] - blocks[-1].shape[1]
    return places, np.where(is_month, 1e-3, PLACE_SHRINKAGE_ROWS)


def _fit(
    rows: pd.DataFrame,
    design: Design,
    places: sparse.csr_array,
    penalty: np.ndarray,
    fitted: np.ndarray,
    checked: np.ndarray,
) -> _Fold:
    prices = np.log(rows["price"].to_numpy())
    prices -= np.median(prices)
    units, where, target, centring = design.matrix[fitted], places[fitted], prices[fitted], design.centring
    normal = (where.T @ where + sparse.diags_array(penalty)).tocsc()
    place_effects = splu(normal, "NATURAL", diag_pivot_thresh=0).solve
    across, gram = (where.T @ units).tocsc(), (units.T @ units).toarray()
    later, later_places = design.matrix[checked].toarray(), places[checked]
    for start in range(0, len(gram), COLUMNS_AT_ONCE):
        block = slice(start, start + COLUMNS_AT_ONCE)
        effects = place_effects(across[:, block].toarray())
        gram[:, block] -= across.T @ effects
        later[:, block] -= later_places @ effects
    inverse = np.linalg.inv(centring.T @ gram @ centring + np.diag(design.penalty))
    for _ in range(2):  # The second fit has its outliers clipped.
        of_places = place_effects(where.T @ target)
        coefficients = inverse @ (centring.T @ (units.T @ (target - where @ of_places)))
        of_units = units @ (centring @ coefficients)
        residuals = target - of_units - where @ place_effects(where.T @ (target - of_units))
        limit = OUTLIER_DEVIATIONS * 1.4826 * np.median(np.abs(residuals))
        target = target - residuals + residuals.clip(-limit, limit)
    # The level of a later month is not the attributes' to predict, so each month is centred.
    months = month_numbers(rows["observed_on"])[checked]
    columns = pd.DataFrame(later @ centring)
    columns = (columns - columns.groupby(months).transform("mean")).to_numpy(np.float32)
    errors = pd.Series(prices[checked] - later_places @ of_places - columns @ coefficients)
    return _Fold(
        inverse, coefficients, columns, (errors - errors.groupby(months).transform("median")).to_numpy()
    )
