"""What a market's report is made of, and the wording that all families share."""

from dataclasses import dataclass, field

import pandas as pd
from markupsafe import Markup

from modeling.reports.page import MISSING, cell

NAMES_LISTED = 30
MIN_SAMPLE = 30  # The views' column small_sample uses the same limit.
SMALL = f"the sample is under {MIN_SAMPLE}"


@dataclass(frozen=True)
class Headline:
    figures: dict[str, str]  # by label
    sentences: list[str]


@dataclass(frozen=True)
class ReportTable:
    cells: pd.DataFrame  # as they are to be written, under their headers
    caption: str
    labels: int = 1  # the first columns, which hold words and not figures
    notes: list[str] = field(default_factory=list)  # what is left out of it, and why


@dataclass(frozen=True)
class Panel:
    title: str
    lines: pd.DataFrame  # a row for each quarter and a column for each line; null where left out
    spec: str = ",.10g"
    ranges: pd.DataFrame | None = None  # `low` and `high`, with which the one line is drawn as bars


# Markup is a finished block of the page, and any other text is a paragraph.
Part = Markup | str | ReportTable
Sections = dict[str, list[Part]]  # by heading


def day_name(day: pd.Timestamp) -> str:
    return f"{day.day} {day:%B %Y}"


def amount(value: float) -> str:
    return cell(value, ",.0f" if abs(value) >= 100 else ",.2f" if abs(value) >= 0.1 else ".2g")


def count(value: float) -> str:
    return cell(value, ",.0f")


def change(value: float) -> str:
    return cell(value, "+z.1%")


def change_range(low: float, high: float) -> str:
    return MISSING if pd.isna(low) else f"{change(low)} to {change(high)}"


def listed(names: list[str]) -> str:
    more = [f"and {len(names) - NAMES_LISTED:,} more"] if len(names) > NAMES_LISTED else []
    return "; ".join([*names[:NAMES_LISTED], *more])


def omissions(names: pd.Series, reasons: pd.Series) -> list[str]:
    """For each reason, a sentence that names what it leaves out."""
    return [
        f"Left out because {reason}: {listed(list(dict.fromkeys(found)))}."
        for reason, found in names.groupby(reasons)
    ]
