"""Small helpers for writing names and counts in sentences."""

from collections.abc import Sequence


def plain(name: str) -> str:
    """`year_built` as "Year built"."""
    return capitalized(name.replace("_", " "))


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
