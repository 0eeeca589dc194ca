"""What a family tells the model card about one of its markets."""

from dataclasses import dataclass
from datetime import date

import pandas as pd


@dataclass(frozen=True)
class HoldoutSample:
    """Asks for at most `rows` of the hold-out's first `scanned`, which bounds the time."""

    model_id: int
    start: date
    scanned: int
    rows: int


@dataclass(frozen=True)
class CardSubject:
    price_words: str  # with currency and unit, as in "sale price in USD"
    limits: list[str]  # what any model of this market cannot know
    # Of the sample, row for row:
    prices: pd.DataFrame  # observed and predicted
    terms: pd.DataFrame  # numbers and flags, under the names that a reader sees
    places: pd.DataFrame | None = None  # lat and lon, for a map
