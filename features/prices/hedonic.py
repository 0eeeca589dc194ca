"""The hedonic model explains log price as a sum of effects of the unit, its place and the month.

Its effects adjust the market's level for the mix of listings, and make unlike neighbours' prices comparable.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from features.grid import cells
from features.prices.sites import UNKNOWN, building_keys, site_keys
from features.prices.terms import Term, attribute_columns, learn_term
from features.timeline import month_numbers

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


@dataclass(frozen=True)
class Units:
    """These are listings' sizes and hedonic effects. A missing area is imputed from rooms, and vice versa."""

    sqft: np.ndarray
    rooms: np.ndarray  # These are bedrooms or rooms, as `room_count` says.
    offset: np.ndarray  # Adding this to the model's target gives the log price.
    effect: np.ndarray  # This is the effect on the target of everything stated about the unit.
    quality: np.ndarray  # This is the part of `effect` that is not due to size.
    features: dict[str, np.ndarray]


@dataclass(frozen=True)
class Hedonic:
    spec: HedonicSpec
    fit: Mapping[str, np.ndarray]

    def units(self, listings: pd.DataFrame, with_features: bool = False) -> Units:
        sqft, rooms = self._sizes(listings)
        size, quality = _size_terms(sqft, rooms) @ self.fit["unit"], np.zeros(len(listings))
        features: dict[str, np.ndarray] = {}
        if self.spec.terms:
            kind, described = self._distinct_terms(listings, rooms)
            described = described.reindex(columns=[term.name for term in self.spec.terms])
        for term in self.spec.terms:
            basis = term.basis(described[term.name])
            if term.name == LAYOUT:
                size += (basis @ np.array(term.effects))[kind]
                continue
            quality += (basis @ np.array(term.effects))[kind]
            if with_features:
                features |= {name: v[kind] for name, v in term.features(described[term.name], basis).items()}
        offset = self.spec.area_exponent * np.log(sqft)
        return Units(sqft, rooms, offset, size + quality, quality, features)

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

    def _distinct_terms(self, listings: pd.DataFrame, rooms: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
        """Return each listing's position in a table of the distinct values of the terms, and that table.

        The layout's hundreds and thousands say whether area and rooms are stated, since that bears on price.
        """
        stated = listings[["sqft", self.spec.room_count]].notna().to_numpy() @ [100, 1000]
        layout = stated + rooms.clip(max=MAX_ROOMS + 3).round().astype(int)
        other_count = "rooms" if self.spec.room_count == "bedrooms" else "bedrooms"
        own = listings[["bathrooms", other_count, "attributes"]].assign(**{LAYOUT: layout})
        kind = own.groupby(list(own), sort=False, dropna=False).ngroup().to_numpy()
        own = own[~pd.Index(kind).duplicated()].astype({LAYOUT: str})
        attributes = attribute_columns(own.pop("attributes"))
        return kind, pd.concat([own, attributes], axis=1)

    def _places(self, listings: pd.DataFrame) -> dict[str, np.ndarray]:
        places = {f"{degrees}": cells(listings, degrees) for degrees in self.spec.cell_degrees}
        return places | ({"building": building_keys(listings)} if self.spec.by_building else {})

    def _look_up(self, name: str, keys: np.ndarray) -> np.ndarray:
        position = pd.Index(self.fit[f"keys_{name}"]).get_indexer(keys)
        return np.where(position >= 0, self.fit[f"effects_{name}"][position], np.nan)


def fit_hedonic(listings: pd.DataFrame) -> Hedonic:
    """Fit by backfitting, with outliers clipped. A month has one row for a dwelling and a few for a site."""
    listings = listings.assign(month=month_numbers(listings["observed_on"]), site=site_keys(listings))
    listings = listings.drop_duplicates(["entity_id", "month"])
    crowded = listings.groupby(["site", "month"]).cumcount() >= MAX_SITE_ROWS
    listings = listings[~crowded | (listings["site"] == UNKNOWN)]
    model = _unfitted(listings)
    fit, (sqft, rooms) = dict(model.fit), model._sizes(listings)
    kind, described = model._distinct_terms(listings, rooms)
    terms = [term for name, values in described.items() if (term := learn_term(name, values.iloc[kind]))]
    bases = [term.basis(described[term.name])[kind] for term in terms]
    sizes = _size_terms(sqft, rooms)
    design = sparse.hstack([sparse.csr_array(sizes), *bases], "csr")
    penalty = np.where(np.arange(design.shape[1]) < sizes.shape[1], 0.1, TERM_SHRINKAGE_ROWS)
    # The columns are centred, so that the month effects carry the overall level.
    means = design.mean(axis=0)
    gram = (design.T @ design).toarray() - len(listings) * np.outer(means, means)
    ridge = linalg.cho_factor(gram + np.diag(penalty))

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
                coefficients = linalg.cho_solve(ridge, design.T @ (residual - residual.mean()))
                parts[name] = design @ coefficients - means @ coefficients
            else:
                counts = np.bincount(codes[name]) + (0 if name == "month" else PLACE_SHRINKAGE_ROWS)
                effects = np.bincount(codes[name], residual) / counts
                if name == "building":
                    effects[fit["keys_building"] == UNKNOWN] = 0
                fit[f"effects_{name}"], parts[name] = effects, effects[codes[name]]
            residual -= parts[name]

    fit["unit"], *by_term = np.split(coefficients, np.cumsum([b.shape[1] for b in [sizes, *bases]])[:-1])
    terms = [
        _centred(term, basis, effects) for term, basis, effects in zip(terms, bases, by_term, strict=True)
    ]
    model = Hedonic(replace(model.spec, terms=terms), fit)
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
