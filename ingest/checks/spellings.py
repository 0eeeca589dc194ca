"""A source may spell a category anew, as when "family homes" become "family dwellings". That is no fault."""

import re
from difflib import get_close_matches

import pandas as pd

MIN_ROWS = 5
OVERLAP_DAYS = 31  # Both spellings may be in use for this long.


def new_spellings(labels: pd.Series, days: pd.Series) -> dict[str, str]:
    """Map each label that took over from a like one to that one. Their digits must be the same."""
    spans = days.groupby(labels).agg(["min", "max", "size"]).sort_values("size", ascending=False)
    earlier = spans[spans["size"] >= MIN_ROWS]
    found: dict[str, str] = {}
    for label, first, last, _ in spans[spans["min"] > earlier["min"].min()].itertuples():
        has_ended = (earlier["min"] < first) & (earlier["max"] < min(last, first + OVERLAP_DAYS))
        free = [old for old in earlier.index[has_ended] if old not in found.values()]
        for old in get_close_matches(label, [old for old in free if _digits(old) == _digits(label)], 1):
            found[label] = old
    return found


def _digits(label: str) -> str:
    return re.sub(r"\D", "", label).lstrip("0")
