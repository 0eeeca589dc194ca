"""What an operator needs to judge a hold: its rows, and a chart of them beside the accepted past."""

from datetime import timedelta

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import PercentFormatter
from sqlalchemy import Connection

from db.frames import read_frame
from modeling.markets.market import Market
from modeling.reports.charts import INK, MUTED, PALETTE, label_log_axis, new_chart, png

PAST_ROWS, PAST_DAYS = 20_000, 365
UI_WIDTH_INCHES = 6
POINTS_DRAWN, BARS = 2500, 12
STYLES = {"Accepted": (MUTED, 0.25), "Held": (PALETTE[1], 0.55)}  # Each has a colour and an opacity.


def read_evidence(connection: Connection, market: Market, hold_id: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the hold's rows in the order of their files, and the latest accepted rows of the same kinds."""
    sql = """select observation_id, origin, source_row, expected_price from analytics.held_rows
             where hold_id = :id"""
    listed = read_frame(connection, sql, id=hold_id)
    rows_view, key, day = market.observations, market.settings.key, market.date_field
    condition = f"{key} in (select observation_id from ({sql}) listed)"
    held = market.read_rows(connection, f"core.current_{rows_view}", condition, id=hold_id)
    held = held.merge(listed, on="observation_id").sort_values(["batch_id", "source_row"], ignore_index=True)
    condition = f"{day} <= :last order by {day} desc limit {PAST_ROWS}"
    last = held["observed_on"].max() + timedelta(31)
    past = market.read_rows(connection, f"core.accepted_{rows_view}", condition, last=last.date())
    past = past[past["observed_on"] > past["observed_on"].max() - timedelta(PAST_DAYS)]
    return held, past


def hold_chart(market: Market, held: pd.DataFrame, past: pd.DataFrame, column: str | None) -> bytes:
    """Show the prices over time, below the column that failed a check or else the expected prices."""
    is_alike = market.kinds_of(past)[0].isin(market.kinds_of(held)[0].dropna())
    groups = {"Accepted": past[is_alike] if is_alike.sum() >= 30 else past, "Held": held}
    whole = groups | {"Accepted": past}
    has_expected = held["expected_price"].notna().any()
    figure, [upper, lower] = new_chart(rows=2, height=5.6)
    figure.set_figwidth(UI_WIDTH_INCHES)
    if column == "place" and "lat" in held:
        _scatter(upper, whole, "lon", "lat", "Places")
        upper.set(xlabel="Longitude", ylabel="Latitude")
        upper.ticklabel_format(useOffset=False)
    elif column in held and column != "price":
        _shares(upper, whole, str(column))
    elif has_expected:
        _against_expected(upper, held)
    else:
        _shares(upper, groups, "price")
    _scatter(lower, groups, "observed_on", "price", "Prices over time")
    for name, rows in groups.items():
        weeks = rows.groupby(rows["observed_on"].dt.to_period("W"))[["observed_on", "price"]].median()
        lower.plot(weeks["observed_on"], weeks["price"], ".-", color=INK if name == "Accepted" else "#7a3400")
    lower.set(yscale="log", xlabel="The lines join weekly medians")
    label_log_axis(lower.yaxis)
    lower.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
    lower.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    legend = figure.legend(
        *lower.get_legend_handles_labels(), loc="outside lower center", ncols=2, markerscale=2
    )
    for handle in filter(None, legend.legend_handles):
        handle.set_alpha(1)
    return png(figure, dpi=130)


def _scatter(axes: Axes, groups: dict[str, pd.DataFrame], x: str, y: str, title: str) -> None:
    for name, rows in groups.items():
        drawn, (colour, alpha) = rows.sample(min(len(rows), POINTS_DRAWN), random_state=0), STYLES[name]
        axes.scatter(drawn[x], drawn[y], 9, colour, alpha=alpha, linewidths=0, label=name)
    axes.set_title(title)


def _against_expected(axes: Axes, held: pd.DataFrame) -> None:
    _scatter(axes, {"Held": held}, "expected_price", "price", "Held prices against expected ones")
    ends = held["expected_price"].agg(["min", "max"])
    axes.plot(ends, ends, "--", color=INK, linewidth=1)
    axes.set(xscale="log", yscale="log", ylabel="Price")
    axes.set_xlabel("Expected price. Sound rows lie around the dashed line.")
    label_log_axis(axes.xaxis)
    label_log_axis(axes.yaxis)


def _shares(axes: Axes, groups: dict[str, pd.DataFrame], column: str) -> None:
    """Draw each group's share of the rows by value, or by band where a number has many values."""
    values = pd.concat({name: rows.reindex(columns=[column])[column] for name, rows in groups.items()})
    if pd.api.types.is_float_dtype(values):
        starts = np.unique(values.dropna())
        prefix = "from " * (len(starts) > BARS)
        if prefix:
            steps = np.arange(BARS // 2) / (BARS // 2)
            starts = np.unique(values.groupby(level=0).quantile(steps, interpolation="lower").dropna())
        values = pd.cut(values, np.r_[starts, np.inf], right=False).cat.rename_categories(
            [f"{prefix}{start:,.10g}" for start in starts]
        )
    else:
        values = values.astype("str").str[:20]
        values = values.where(values.isin(values.value_counts().index[:BARS]) | values.isna(), "(others)")
    shares = values.groupby(level=0).value_counts(normalize=True, dropna=False).unstack(0, fill_value=0)
    for offset, name in zip((-0.2, 0.2), groups, strict=True):
        axes.barh(np.arange(len(shares)) + offset, shares.get(name, 0), 0.4, color=STYLES[name][0])
    axes.set_yticks(range(len(shares)), ["(blank)" if pd.isna(label) else label for label in shares.index])
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set_title(f"Share of rows, by {column}")
