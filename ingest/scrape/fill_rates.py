"""Notices when a field that a site used to give stops coming."""

from collections.abc import Collection, Sequence

from scipy.stats import binom

from common.listing_fields import STORED_FIELDS
from ingest.scrape.errors import LayoutError

FIELDS = (*(field.name for field in STORED_FIELDS if field.kind != "text"), "place")
HISTORY_PAGES = 2000
FEWEST_PAGES = 5
RECENT_PAGES = 10
# Even a site that has always given a field omits it now and then.
HIGHEST_USUAL_RATE = 0.95
CHANCE = 1e-3


def check_fill_rates(new: Sequence[Collection[str]], history: Sequence[Collection[str]]) -> None:
    """Both hold the filled fields of each page, `history` newest first.

    A field has collapsed if it is under half its usual rate and chance does not explain that.
    """
    borrowed = max(0, RECENT_PAGES - len(new))
    # A site that adds a posting or two a run is judged on its latest pages together.
    comparisons = [(new, history), ([*new, *history[:borrowed]], history[borrowed:])]
    collapsed = {}
    for field in FIELDS:
        if all(field in page for page in new):
            continue
        for recent, earlier in comparisons:
            if len(earlier) < FEWEST_PAGES:
                continue
            usual = sum(field in page for page in earlier) / len(earlier)
            filled = sum(field in page for page in recent)
            is_low = filled < len(recent) * usual / 2
            if is_low and binom.cdf(filled, len(recent), min(usual, HIGHEST_USUAL_RATE)) < CHANCE:
                collapsed[field] = f"{field} is filled in {filled} of {len(recent)} (usually {usual:.0%})"
    if collapsed:
        raise LayoutError(f"the layout seems to have changed: {', '.join(collapsed.values())}")


def check_required(new: Sequence[Collection[str]]) -> None:
    """The check that needs no history: no listing can be used without these fields."""
    filled = set().union(*new)
    absent = [f.name for f in STORED_FIELDS if f.required and filled.isdisjoint([f.name, *f.stand_ins])]
    if absent and len(new) >= FEWEST_PAGES:
        raise LayoutError(f"none of {len(new)} postings yields {', '.join(absent)}")
