"""Units of volume, the bases of a price, and the committed quantity."""

import re

import numpy as np
import pandas as pd

from ingest.files.cells import keyword

CUBIC_METRES = {"acre-foot": 1233.48183754752, "ML": 1000.0, "GL": 1e6, "m3": 1.0}
UNIT_SPELLINGS = {
    "acre-foot": ("acrefoot", "acrefeet", "acreft", "acft", "af", "afy"),
    "ML": ("megalitres", "megalitre", "megaliters", "megaliter", "ml"),
    "GL": ("gigalitres", "gigalitre", "gigaliters", "gigaliter", "gl"),
    "m3": ("cubicmetres", "cubicmetre", "cubicmeters", "cubicmeter", "m3", "kl"),
}
BASES = {
    "total": ("total", "totalprice", "contracttotal"),
    "per_annual_unit": ("perannualunit",),
    "per_committed_unit": ("percommittedunit",),
    "yearly_total": ("yearlytotal", "annualtotal", "yearlypayment", "annualpayment"),
    "yearly_per_unit": ("yearlyperunit", "annualperunit", "perunitperyear"),
}
YEARLY_BASES = ("yearly_total", "yearly_per_unit")


def read_unit(text: str) -> str | None:
    return next((unit for unit, spellings in UNIT_SPELLINGS.items() if keyword(text) in spellings), None)


def read_basis(text: str) -> str | None:
    return next((basis for basis, spellings in BASES.items() if keyword(text) in spellings), None)


def unit_in_header(header: str) -> str | None:
    """The unit named by `Volume (ML)` or `AverageAnnualAcreFeet`. An abbreviation must stand as a word."""
    words = [keyword(word) for word in re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", header)]
    for unit, spellings in UNIT_SPELLINGS.items():
        if any(s in words or (len(s) > 4 and s in keyword(header)) for s in spellings):
            return unit
    return None


def committed_quantity(quantity: pd.Series, duration_years: pd.Series, discount_rate: float) -> pd.Series:
    """Each year counts less than the last: at 5%, a one-year lease commits 1 year's water, a sale 20."""
    years = duration_years.fillna(np.inf).clip(lower=1)
    return quantity * (1 - (1 - discount_rate) ** years) / discount_rate
