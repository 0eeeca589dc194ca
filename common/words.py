"""Small helpers for writing names and counts in sentences."""

from collections.abc import Sequence

# Registers shorten these words in their headers, and each has one meaning there.
ABBREVIATIONS = {
    "apt": "apartment",
    "avg": "average",
    "bldg": "building",
    "bsmt": "basement",
    "eff": "effective",
    "flr": "floor",
    "nbhd": "neighbourhood",
    "nbr": "number",
    "num": "number",
    "pct": "percent",
    "qual": "quality",
    "sqft": "sq ft",
    "tot": "total",
    "wfnt": "waterfront",
    "yr": "year",
    "yrs": "years",
}


def spelt_out(name: str) -> str:
    """Write a column's name for a sentence: `bldg_grade` as "building grade"."""
    return " ".join(ABBREVIATIONS.get(word, word) for word in name.split("_"))


def plain(name: str) -> str:
    """`year_built` as "Year built"."""
    return capitalized(spelt_out(name))


def capitalized(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the other letters alone."""
    return text[:1].upper() + text[1:]


def counted(number: float, thing: str) -> str:
    return f"{number:,g} {thing}{'' if number == 1 else 's'}"


def shortened(label: str, limit: int) -> str:
    return label if len(label) <= limit else label[: limit - 1] + "\N{HORIZONTAL ELLIPSIS}"


def first_few(names: Sequence[str], limit: int) -> str:
    """List the names as in "a, b and 3 more"."""
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")
