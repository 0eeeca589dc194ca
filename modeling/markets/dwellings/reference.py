"""The typical dwelling: of middling size, in a place of middling price, with no attribute stated."""

import json
from functools import cache
from itertools import compress

import numpy as np
import pandas as pd

from common.attribute_table import attribute_table
from common.attributes import attributes_text
from common.errors import PricegroveError
from common.words import plain
from features.prices.terms import ATTRIBUTE_PREFIX
from modeling.learning.market import day_after_newest
from modeling.markets.dwellings.specification import specification_of
from modeling.markets.reference import Pricing, Reference

SIZE, LOCATION, DATE = "size", "location", "date"
SIZE_COLUMNS = ["sqft", "bedrooms", "bathrooms", "rooms"]
DATE_COLUMNS = ["observed_on", "cutoff"]
RECENT_DAYS = 365
PLACES_TRIED = 300
SIZES_TRIED = (0.5, 0.15, 0.85)  # quantiles; the first is the reference's


class TypicalDwelling(Reference):
    def __init__(self, pricing: Pricing) -> None:
        spec = specification_of(pricing.parameters)
        self._terms = {factor_of(t.name): t for t in spec.terms if t.name.startswith(ATTRIBUTE_PREFIX)}
        self.factors = [SIZE, *self._terms, LOCATION, DATE]
        # Evidence always reaches `lookback_days` back, whatever dates it was loaded for.
        day, history = day_after_newest(pricing.evidence), pricing.evidence.history
        recent = history[history["known_on"] >= day - pd.Timedelta(days=min(RECENT_DAYS, spec.lookback_days))]
        recent = recent.drop_duplicates("entity_id", keep="last")

        def places_of(listings: pd.DataFrame) -> pd.DataFrame:
            """Even steps through the prices give a sample that stands for all the listings."""
            step = -(-len(listings) // PLACES_TRIED)
            some = listings.sort_values("price", kind="stable").iloc[step // 2 :: step]
            terms = some[["lat", "lon", "is_coarse", "place", "city"]].reset_index(drop=True)
            located = pricing.locate(terms.assign(observed_on=day))
            return located[located["set_aside"].isna()]

        self.peers = places_of(recent)
        places = places_of(_with_rooms_at(recent, spec.room_count, SIZES_TRIED[0]))
        if places.empty:
            raise PricegroveError(
                "no recent listing can be priced, so there is no base price to explain from"
            )
        trials = [places.assign(**_size_at(recent, spec.room_count, share)) for share in SIZES_TRIED]
        if self._terms:
            # An unstated attribute is taken to be as usual in the place. One trial states the same attributes
            # everywhere, so that a cheap place does not pass for a middling one because of its fine homes.
            trials.append(trials[0].assign(attributes=max(recent["attributes"], key=len)))
        prices = pricing.log_prices(pd.concat(trials, ignore_index=True)).reshape(len(trials), -1)
        # Middling for small and large dwellings too, so that the quirks of one spot stay out of the factors.
        oddness = np.abs(prices - np.median(prices, axis=1, keepdims=True)).sum(axis=0)
        self.row = trials[0].iloc[[oddness.argmin()]]

    def mixed(self, rows: pd.DataFrame, own: pd.DataFrame) -> pd.DataFrame:
        # The place brings the building, the unit's own past prices and all that the geography adds.
        place_columns = list(rows.columns.difference([*SIZE_COLUMNS, *DATE_COLUMNS, "attributes"]))
        swapped = self._swapped(rows, own, {SIZE: SIZE_COLUMNS, LOCATION: place_columns, DATE: DATE_COLUMNS})
        names = [term.label for term in self._terms.values()]

        @cache
        def keeping(attributes: str, wanted: bytes) -> str:
            stated = json.loads(attributes)
            return attributes_text({name: stated[name] for name in compress(names, wanted) if name in stated})

        masks = (mask.tobytes() for mask in own[list(self._terms)].to_numpy(bool))
        return swapped.assign(attributes=list(map(keeping, rows["attributes"], masks)))

    def labels(self, rows: pd.DataFrame) -> dict[str, str]:
        sizes = ", ".join(name for name in SIZE_COLUMNS if rows[name].nunique() > 1)
        size = f"Size ({sizes.replace('sqft', 'floor area')})" if sizes else "Size"
        attributes = {factor: plain(term.label) for factor, term in self._terms.items()}
        return super().labels(rows) | attributes | {SIZE: size}

    def rough_effects(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Those of the additive model that underlies the features."""
        labels = [term.label for term in self._terms.values()]
        stated = attribute_table(rows["attributes"], labels).reindex(columns=labels)
        effects = {}
        for factor, term in self._terms.items():
            values = pd.Series([*stated[term.label], None], dtype=object)
            effect = term.basis(values) @ np.array(term.effects)
            effects[factor] = np.where(stated[term.label].notna(), effect[:-1] - effect[-1], np.nan)
        return pd.DataFrame(effects, rows.index)


def factor_of(attribute: str) -> str:
    name = attribute.removeprefix(ATTRIBUTE_PREFIX)
    return f"attribute_{name}" if name in (SIZE, LOCATION, DATE) else name


def _with_rooms_at(listings: pd.DataFrame, room_count: str, share: float) -> pd.DataFrame:
    """The listings that have that quantile of rooms, or all of them if most do not count their rooms."""
    rooms = listings[room_count]
    return listings[rooms == rooms.quantile(share, "lower")] if rooms.notna().mean() >= 0.5 else listings


def _size_at(listings: pd.DataFrame, room_count: str, share: float) -> dict[str, float]:
    """That quantile of rooms, with what is usual for so many. What most listings leave out is left out."""
    if listings[room_count].notna().mean() >= 0.5:
        listings, share = _with_rooms_at(listings, room_count, share), 0.5
    sizes = listings[SIZE_COLUMNS].astype(float)
    usual = sizes.apply(lambda values: values.quantile(share, "lower"))
    return usual.where(sizes.notna().mean() >= 0.5).to_dict()
