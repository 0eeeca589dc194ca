"""The hedonic model explains log price as a sum of effects of the unit, its place and the month.

Its effects adjust the market's level for the mix of listings, and make unlike neighbours' prices comparable.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from common.attribute_table import attribute_table
from features.grid import cells
from features.prices.imputation import Setting, fit_imputation
from features.prices.sites import UNKNOWN, building_keys, site_keys, twin_keys
from features.prices.terms import (
    ATTRIBUTE_PREFIX,
    MAX_LEVELS,
    Term,
    learn_term,
)
from features.prices.unknown_attributes import (
    Absences,
    Estimates,
    Statements,
    estimate,
    fewest_stated,
    known_values,
    learn_attribute,
    read_statements,
    with_estimates,
)
from features.timeline import day_numbers, month_numbers

CELL_DEGREES = [0.1, 0.02, 0.004]
PLACE_SHRINKAGE_ROWS = 3
TERM_SHRINKAGE_ROWS = 5
MAX_ROOMS = 4  # Homes with this many rooms or more form one class.
REFERENCE_SQFT = 900
# Backfitting makes this many passes over the effects.
SWEEPS = 12
OUTLIER_DEVIATIONS = 2.5
MAX_SITE_ROWS = 10  # One site gives at most this many rows a month, so that it cannot pass for the market.
CLOSE_MONTHS = 3
# This term combines the number of rooms with whether the rooms and floor area are stated.
LAYOUT = "layout"


@dataclass(frozen=True, kw_only=True)
class HedonicSpec:
    area_exponent: float  # The model's target is log(price / area ** area_exponent).
    room_count: Literal["bedrooms", "rooms"]  # This is whichever of the two more listings state.
    usual_sqft: float
    cell_degrees: list[float]  # These are the sizes of the grid cells, from the widest to the finest.
    by_building: bool = False
    terms: list[Term] = field(default_factory=list)
    imputes: bool = False  # An unknown attribute is estimated. Otherwise it has the average effect.
    fewest_stated: int = 0  # Nearly all the training rows stated at least this many of the attributes.

    @property
    def attributes(self) -> list[Term]:
        return [term for term in self.terms if term.is_attribute]


@dataclass(frozen=True)
class Units:
    """These are listings' sizes and hedonic effects. A missing area is imputed from rooms, and vice versa."""

    sqft: np.ndarray
    rooms: np.ndarray  # These are bedrooms or rooms, as `room_count` says.
    offset: np.ndarray  # Adding this to the model's target gives the log price.
    effect: np.ndarray  # This is the effect on the target of everything stated about the unit.
    quality: np.ndarray  # This is the part of `effect` that is not due to size.
    features: dict[str, np.ndarray]
    estimates: Estimates | None = None  # Only a model that imputes unknown attributes has these.


@dataclass(frozen=True)
class Hedonic:
    spec: HedonicSpec
    fit: Mapping[str, np.ndarray]

    def units(
        self, listings: pd.DataFrame, with_features: bool = False, absences: Absences | None = None
    ) -> Units:
        """Give rows to be priced the `absences` of their history. With none, the listings are a history."""
        sqft, rooms = self._sizes(listings)
        size, quality = _size_terms(sqft, rooms) @ self.fit["unit"], np.zeros(len(listings))
        features: dict[str, np.ndarray] = {}
        if self.spec.terms:
            kind, described = self._distinct_terms(listings, rooms, [t.label for t in self.spec.attributes])
            described = described.reindex(columns=[term.name for term in self.spec.terms])
        effects = {}
        for term in self.spec.terms:
            basis = term.basis(described[term.name])
            effects[term.name] = basis @ np.array(term.effects)
            if term.name == LAYOUT:
                size += effects[term.name][kind]
                continue
            quality += effects[term.name][kind]
            if with_features:
                features |= {name: v[kind] for name, v in term.features(described[term.name], basis).items()}
        estimates = None
        if self.spec.imputes:
            statements = read_statements(
                self.spec.attributes, self.spec.fewest_stated, listings, kind, described, absences
            )
            setting = self._setting(listings, sqft, rooms, kind, effects)
            estimates = estimate(self.spec.attributes, self.fit, statements, effects, setting)
            quality += estimates.added_effect
            if with_features:
                features = with_estimates(features, self.spec.attributes, estimates)
        offset = self.spec.area_exponent * np.log(sqft)
        return Units(sqft, rooms, offset, size + quality, quality, features, estimates)

    def place_effect(self, listings: pd.DataFrame) -> np.ndarray:
        """Sum the place effects. They are NaN outside the fitted cells, so a new region moves no level."""
        district, *finer = (self._look_up(name, keys) for name, keys in self._places(listings).items())
        return district + np.nansum(finer, axis=0)

    def month_level(self, listings: pd.DataFrame) -> np.ndarray:
        """Return the effect of the nearest fitted month, or NaN if none is close."""
        months = month_numbers(listings["observed_on"])
        nearest = pd.Index(self.fit["keys_month"]).get_indexer(months, "nearest", tolerance=CLOSE_MONTHS)
        return np.where(nearest >= 0, self.fit["effects_month"][nearest], np.nan)

    def is_later(self, listings: pd.DataFrame) -> np.ndarray:
        return month_numbers(listings["observed_on"]) > self.fit["keys_month"][-1]

    def _sizes(self, listings: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        classes, typical = self.fit["typical_bedrooms"], self.fit["typical_sqft"]
        sqft, rooms = (listings[name].to_numpy(float, copy=True) for name in ("sqft", self.spec.room_count))
        if len(classes):
            sqft = np.where(np.isnan(sqft), np.interp(rooms, classes, typical), sqft)
            sqft[np.isnan(rooms) & listings["sqft"].isna()] = np.nan
        sqft[np.isnan(sqft)] = self.spec.usual_sqft
        unstated = np.isnan(rooms)
        if len(classes):
            rooms[unstated] = classes[np.abs(np.log(sqft[unstated, None] / typical)).argmin(axis=1)]
        else:
            rooms[unstated] = 1
        return sqft, rooms

    def _distinct_terms(
        self, listings: pd.DataFrame, rooms: np.ndarray, attributes: Collection[str] | None
    ) -> tuple[np.ndarray, pd.DataFrame]:
        """Return each listing's position in a table of the distinct values of the terms, and that table.

        The layout's hundreds and thousands say whether area and rooms are stated, since that bears on price.
        """
        layout = listings[["sqft", self.spec.room_count]].notna().to_numpy() @ [100, 1000]
        layout += rooms.clip(max=MAX_ROOMS + 3).round().astype(int)
        other_count = "rooms" if self.spec.room_count == "bedrooms" else "bedrooms"
        own = listings[["bathrooms", other_count, "attributes"]].assign(**{LAYOUT: layout})
        kind = own.groupby(list(own), sort=False, dropna=False).ngroup().to_numpy()
        own = own[~pd.Index(kind).duplicated()].astype({LAYOUT: str})
        stated = attribute_table(own.pop("attributes"), attributes).add_prefix(ATTRIBUTE_PREFIX)
        return kind, pd.concat([own, stated], axis=1)

    def _setting(
        self,
        listings: pd.DataFrame,
        sqft: np.ndarray,
        rooms: np.ndarray,
        kind: np.ndarray,
        effects: Mapping[str, np.ndarray],
    ) -> Setting:
        """Collect what unknown attributes are estimated from. `effects` are those of each kind of row."""
        of_fields = [effects[term.name][kind] for term in self.spec.terms if not term.is_attribute]
        places = {f"{degrees}": cells(listings, degrees) for degrees in self.spec.cell_degrees}
        sites = site_keys(listings)
        return Setting(
            np.column_stack([_size_terms(sqft, rooms), *of_fields]),
            places | {"site": sites, "twins": twin_keys(listings, sites)},
        )

    def _places(self, listings: pd.DataFrame) -> dict[str, np.ndarray]:
        places = {f"{degrees}": cells(listings, degrees) for degrees in self.spec.cell_degrees}
        return places | ({"building": building_keys(listings)} if self.spec.by_building else {})

    def _look_up(self, name: str, keys: np.ndarray) -> np.ndarray:
        position = pd.Index(self.fit[f"keys_{name}"]).get_indexer(keys)
        return np.where(position >= 0, self.fit[f"effects_{name}"][position], np.nan)


@dataclass(frozen=True)
class Design:
    """This is the regression of log price on the unit. `matrix @ centring` has a column for each effect.

    The centring makes each attribute's effects average zero over the rows that know it. An unknown one then
    adds nothing, and files that lack a column do not seem cheaper or dearer than the others.
    """

    model: Hedonic  # Its terms have no effects yet.
    statements: Statements
    matrix: sparse.csr_array
    centring: np.ndarray
    penalty: np.ndarray
    columns: dict[str, np.ndarray]  # These are the positions of each term's effects.


def hedonic_design(
    listings: pd.DataFrame, attributes: Collection[str] | None = None, max_levels: int = MAX_LEVELS
) -> Design:
    """Learn the terms of these attributes, or of all, and lay the listings out for a regression on them."""
    model = _unfitted(listings)
    (sqft, rooms), days = model._sizes(listings), day_numbers(listings["known_on"])
    kind, described = model._distinct_terms(listings, rooms, attributes)
    learnt = []
    for name, values in described.items():
        if not name.startswith(ATTRIBUTE_PREFIX):
            learnt.append(learn_term(name, values.iloc[kind]))
        else:
            learnt.append(learn_attribute(name, values.iloc[kind], days, max_levels))
    spec = replace(model.spec, terms=list(filter(None, learnt)))
    statements = read_statements(spec.attributes, 0, listings, kind, described)
    spec = replace(
        spec, imputes=bool(spec.attributes), fewest_stated=fewest_stated(spec.attributes, statements, days)
    )
    statements = read_statements(spec.attributes, spec.fewest_stated, listings, kind, described)
    sizes = _size_terms(sqft, rooms)
    knowing = dict(zip((term.name for term in spec.attributes), ~statements.is_unknown.T, strict=True))
    bases, blocks, columns = [sparse.csr_array(sizes)], [np.eye(sizes.shape[1])], {}
    for term in spec.terms:
        basis, start = term.basis(described[term.name])[kind], sum(block.shape[1] for block in blocks)
        columns[term.name], block = start + np.arange(basis.shape[1]), np.eye(basis.shape[1])
        if (knows := knowing.get(term.name)) is not None:
            basis = sparse.csr_array(basis.multiply(knows[:, None]))
            block = np.vstack([block, -basis.sum(axis=0) / knows.sum()])
            basis = sparse.hstack([basis, sparse.csr_array(knows[:, None].astype(float))])
        bases.append(basis)
        blocks.append(block)
    centring = linalg.block_diag(*blocks)
    penalty = np.where(np.arange(centring.shape[1]) < sizes.shape[1], 0.1, TERM_SHRINKAGE_ROWS)
    return Design(
        Hedonic(spec, model.fit), statements, sparse.hstack(bases, "csr"), centring, penalty, columns
    )


def fit_hedonic(listings: pd.DataFrame, attributes: Collection[str] | None = None) -> Hedonic:
    """Fit by backfitting, with outliers clipped. A month has one row for a dwelling and a few for a site."""
    listings = listings.assign(month=month_numbers(listings["observed_on"]), site=site_keys(listings))
    listings = listings.drop_duplicates(["entity_id", "month"])
    crowded = listings.groupby(["site", "month"]).cumcount() >= MAX_SITE_ROWS
    listings = listings[~crowded | (listings["site"] == UNKNOWN)]
    design = hedonic_design(listings, attributes)
    model, matrix, centring = design.model, design.matrix, design.centring
    fit = dict(model.fit)
    # The columns are centred, so that the month effects carry the overall level.
    means = matrix.mean(axis=0) @ centring
    gram = centring.T @ (matrix.T @ matrix @ centring) - len(listings) * np.outer(means, means)
    ridge = linalg.cho_factor(gram + np.diag(design.penalty))

    codes = {}
    for name, key in ({"month": listings["month"].to_numpy()} | model._places(listings)).items():
        fit[f"keys_{name}"], codes[name] = np.unique(key, return_inverse=True)
    target = np.log(listings["price"].to_numpy())
    residual = target.copy()
    parts = dict.fromkeys(["month", "unit", *codes], np.zeros(len(residual)))
    for sweep in range(SWEEPS):
        if sweep >= 2:
            residual = target - sum(parts.values())
            limit = OUTLIER_DEVIATIONS * 1.4826 * np.median(np.abs(residual))
            residual = residual.clip(-limit, limit)
        for name in parts:
            residual += parts[name]
            if name == "unit":
                coefficients = linalg.cho_solve(ridge, centring.T @ (matrix.T @ (residual - residual.mean())))
                parts[name] = matrix @ (centring @ coefficients) - means @ coefficients
            else:
                counts = np.bincount(codes[name]) + (0 if name == "month" else PLACE_SHRINKAGE_ROWS)
                effects = np.bincount(codes[name], residual) / counts
                if name == "building":
                    effects[fit["keys_building"] == UNKNOWN] = 0
                fit[f"effects_{name}"], parts[name] = effects, effects[codes[name]]
            residual -= parts[name]

    (sqft, rooms), statements = model._sizes(listings), design.statements
    fit["unit"], terms, effects_of = coefficients[: _size_terms(sqft, rooms).shape[1]], [], {}
    has_effect = dict(zip((t.name for t in model.spec.attributes), ~statements.is_estimated.T, strict=True))
    for term in model.spec.terms:
        basis = term.basis(statements.described[term.name])
        rows = statements.kind[has_effect[term.name]] if term.is_attribute else statements.kind
        terms.append(_centred(term, basis[rows], coefficients[design.columns[term.name]]))
        effects_of[term.name] = basis @ np.array(terms[-1].effects)
    model = Hedonic(replace(model.spec, terms=terms), fit)
    if model.spec.imputes:
        values = known_values(model.spec.attributes, statements, effects_of)
        values[listings["entity_id"].duplicated("last").to_numpy()] = np.nan  # A dwelling counts once.
        fit |= fit_imputation(values, model._setting(listings, sqft, rooms, statements.kind, effects_of))
    fit["effects_month"] -= model.units(listings).effect.mean()
    return model


def _unfitted(listings: pd.DataFrame) -> Hedonic:
    by_rooms = listings["rooms"].count() > listings["bedrooms"].count()
    spec = HedonicSpec(
        area_exponent=0,
        room_count="rooms" if by_rooms else "bedrooms",
        usual_sqft=listings["sqft"].median() if listings["sqft"].count() else REFERENCE_SQFT,
        cell_degrees=CELL_DEGREES,
        by_building=bool(listings["building_id"].count()),
    )
    classes = listings[spec.room_count].clip(upper=MAX_ROOMS + 2)
    typical = listings.groupby(classes)["sqft"].median().dropna()
    return Hedonic(
        spec, {"typical_bedrooms": typical.index.to_numpy(float), "typical_sqft": typical.to_numpy(float)}
    )


def _centred(term: Term, basis: sparse.csr_array, effects: np.ndarray) -> Term:
    """Make the effects average zero, except a list's, which are relative to each item's absence."""
    average = 0 if term.kind == "list" else (basis @ effects).sum() / basis.sum()
    return replace(term, effects=(effects - average).tolist())


def _size_terms(sqft: np.ndarray, rooms: np.ndarray) -> np.ndarray:
    size, rooms = np.log(sqft / REFERENCE_SQFT), np.minimum(rooms, MAX_ROOMS)
    return np.column_stack([size, size**2, rooms - 2, rooms == 0])
