"""The chart of a market's live error and coverage over time."""

from collections.abc import Sequence
from datetime import date

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import PercentFormatter

from modeling.reports.charts import MUTED, PALETTE, new_chart, png


def live_chart(days: Sequence[date], errors: Sequence[float], coverages: Sequence[float | None]) -> bytes:
    figure, [error_axes, coverage_axes] = new_chart(columns=2, height=2.2)
    for axes, shares, title in (
        (error_axes, errors, "Live error (MdAPE)"),
        (coverage_axes, coverages, "Coverage"),
    ):
        axes.plot(
            np.array(days, "datetime64[D]"), np.array(shares, float), "o-", color=PALETTE[0], markersize=4
        )
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=6))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_title(title)
    error_axes.set_ylim(0, 1.2 * max(*errors, 0.01))
    coverage_axes.set_ylim(0, 1.05)
    coverage_axes.axhline(0.8, color=MUTED, linestyle="--", linewidth=1)
    return png(figure)
