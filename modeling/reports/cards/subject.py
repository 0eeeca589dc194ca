"""What a family tells the model card about one of its markets."""

from dataclasses import dataclass

import pandas as pd

# A card plots a sample of the hold-out's first rows, which limits the time that it takes.
ROWS_SCANNED, ROWS_PLOTTED = 20_000, 4_000


@dataclass(frozen=True)
class CardSubject:
    price_words: str  # with currency and unit, as in "sale price in USD"
    limits: list[str]  # what any model of this market cannot know
    # Of the sample, row for row:
    prices: pd.DataFrame  # observed and predicted
    terms: pd.DataFrame  # numbers and flags, under the names that a reader sees
    places: pd.DataFrame | None = None  # lat and lon, for a map
