"""Say how a dwelling's comparables differ from it, and whether they come from too few spots."""

from collections import Counter
from typing import Any

import pandas as pd

from common.home_types import is_home_type
from common.words import spelt_out
from modeling.markets.dwellings.reference import factor_of
from modeling.reports.dwellings.words import value_words
from modeling.reports.places.names import joined

Attributes = dict[str, Any]
SPOTS_PER_DEGREE = 2000  # This is the grid of the SQL function that finds comparables.


def types_compared(subject: Attributes, comparables: pd.DataFrame) -> list[str]:
    """Name the attributes that give the type of home: those that the subject states, or else the first."""
    theirs = [name for own in comparables["attributes"] for name in own if is_home_type(name)]
    return list(filter(is_home_type, subject)) or theirs[:1]


def differences(subject: Attributes, other: Attributes) -> dict[str, str]:
    """Describe, by factor, the other home's value of each attribute in which it differs from the subject."""
    return {
        factor_of(name): f"{spelt_out(name)} {value_words(other[name]) if name in other else 'not stated'}"
        for name, value in subject.items()
        if other.get(name) != value and not is_home_type(name)
    }


def remarks(subject: Attributes, comparables: pd.DataFrame) -> list[str]:
    """Warn of comparables that are of another type of home, or that share their spots."""
    found, count = [], len(comparables)
    for name in types_compared(subject, comparables):
        values = Counter(value_words(own[name]) for own in comparables["attributes"] if name in own)
        if name in subject:
            values.pop(own := value_words(subject[name]), None)
            if values:
                found.append(
                    f"This home's {spelt_out(name)} is {own}, but {values.total()} of the {count} "
                    f"comparables {'is' if values.total() == 1 else 'are'} {' or '.join(values)}."
                )
        else:
            tally = ", ".join(f"{value} ({number})" for value, number in values.most_common())
            found.append(f"This home's {spelt_out(name)} was not given. The comparables have {tally}.")
    if (spots := _spots(comparables)) < min(count, 4):
        where = "one spot" if spots == 1 else f"only {spots} spots"
        found.append(f"The comparables come from {where}, so they may all reflect one building or owner.")
    return found


def not_drawn(is_coarse: bool, comparables: pd.DataFrame) -> str | None:
    """Say why a map lacks some or all of the comparables. `is_coarse` is said of the subject."""
    only_by_name = "placed only by a postcode or the name of a neighbourhood"
    ranks = comparables.loc[comparables["is_coarse"].astype(bool), "rank"].astype(str).tolist()
    if ranks and len(ranks) == len(comparables):
        return f"No map shows the comparables, since they are {only_by_name}."
    if is_coarse and len(comparables):
        return f"No map shows the comparables beside this home, since it is {only_by_name}."
    if len(ranks) == 1:
        return f"Comparable {ranks[0]} is not on the map, since it is {only_by_name}."
    return (
        f"Comparables {joined(ranks)} are not on the map, since they are {only_by_name}." if ranks else None
    )


def _spots(rows: pd.DataFrame) -> int:
    is_coarse = rows["is_coarse"].astype(bool)
    squares = rows.loc[~is_coarse, ["lat", "lon"]] * SPOTS_PER_DEGREE // 1
    buildings = rows.loc[is_coarse, "building_id"]
    return len(squares.drop_duplicates()) + buildings.nunique() + int(buildings.isna().sum())
