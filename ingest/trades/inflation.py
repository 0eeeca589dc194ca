"""Turning prices that a file has adjusted for inflation back into the money of their date."""

import pandas as pd
from sqlalchemy import Connection

from common.errors import PricegroveError
from db.frames import read_frame

PERIODS_A_YEAR = {"month": 12, "quarter": 4, "year": 1}


def nominal_factors(
    connection: Connection, base_years: pd.Series, periods: pd.DataFrame, series: str, currency: str | None
) -> pd.Series:
    """The CPI of each trade's period over that of its base year: 1 with no base year, NaN with no CPI."""
    factors = pd.Series(1.0, base_years.index)
    adjusted = base_years.notna()
    if not adjusted.any():
        return factors
    cpi = _stored_cpi(connection, series, currency)
    frequency = cpi["frequency"].iloc[0]
    by_year = cpi.groupby(cpi["period"].dt.year)["value"]
    yearly = by_year.mean()
    whole_years = yearly[by_year.size() == PERIODS_A_YEAR[frequency]]
    if lacking := sorted(set(base_years[adjusted]) - set(whole_years.index)):
        raise PricegroveError(
            f"prices are in the money of {lacking[0]:.0f}, but the stored CPI does not cover that year"
        )
    code = frequency[0].upper()
    own = periods["first_day"].dt.to_period(code).map(cpi["value"].set_axis(cpi["period"].dt.to_period(code)))
    own = own.astype(float).mask(periods["precision"] == "year", periods["first_day"].dt.year.map(yearly))
    return factors.mask(adjusted, own / base_years.map(whole_years))


def _stored_cpi(connection: Connection, series: str, currency: str | None) -> pd.DataFrame:
    cpi = read_frame(
        connection,
        """select distinct on (region, period) region, period, value, frequency from analytics.indicators
           where indicator = :series and (region = 'US') = :in_us_dollars and frequency = any (:frequencies)
           order by region, period, batch_id desc""",
        series=series,
        in_us_dollars=currency == "USD",
        frequencies=list(PERIODS_A_YEAR),
    )
    if cpi["region"].nunique() != 1:
        raise PricegroveError(
            f"prices are adjusted for inflation, and undoing that takes one CPI {series!r} for {currency}; "
            "load it with `pull` or `import indicators`, or name it in trades.cpi_series"
        )
    return cpi
