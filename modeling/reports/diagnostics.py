"""The rent paper's six figures, for studies and model cards alike.

`Panels` maps a title to rows with `observed` and `predicted` prices, and for maps `lat` and `lon`.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.tree import DecisionTreeRegressor

from common.words import shortened
from modeling.reports.charts import INK, MUTED, PALETTE, label_log_axis, new_chart
from modeling.reports.moran import place_means
from modeling.reports.words import significant

Panels = Mapping[str, pd.DataFrame]

RESIDUAL = "Residual: log of observed over predicted"
MAP_CAPTION = "The mean residual at each place: blue where the model is too low, red where it is too high."
MAX_POINTS = 20_000
TREE_LEVELS = 3


def residuals(rows: pd.DataFrame) -> pd.Series:
    return np.log(rows["observed"] / rows["predicted"])


def scatter(axes: Axes, x: pd.Series | np.ndarray, y: pd.Series | np.ndarray, colour: str) -> None:
    """Points that grow fainter as they grow many, and are thinned evenly beyond what a page can show."""
    every = len(x) // MAX_POINTS + 1
    alpha = float(np.clip(12 / np.sqrt(len(x)), 0.12, 0.7))
    axes.plot(np.asarray(x)[::every], np.asarray(y)[::every], ".", ms=5, mew=0, color=colour, alpha=alpha)


def importance_bars(axes: Axes, importance: pd.Series, label: str, colour: str = PALETTE[0]) -> None:
    ranked = importance.sort_values()
    axes.barh(range(len(ranked)), ranked, color=colour, tick_label=[shortened(n, 60) for n in ranked.index])
    axes.set(xlabel=label, ylim=(-0.7, len(ranked) - 0.3))
    axes.xaxis.set_major_locator(MaxNLocator(6))
    axes.grid(axis="y", visible=False)


def importance_chart(importance: pd.Series, label: str) -> Figure:
    figure, [axes] = new_chart(height=0.8 + 0.2 * len(importance))
    importance_bars(axes, importance, label)
    return figure


def tree_chart(tree: DecisionTreeRegressor, columns: pd.DataFrame) -> Figure:
    """The top of a tree of log prices on `columns`, with each node's typical price and share of rows."""
    figure, [axes] = new_chart(height=3.5)
    axes.set(xlim=(0, 1), ylim=(-TREE_LEVELS - 0.3, 0.35))
    axes.set_axis_off()
    nodes = tree.tree_

    def draw(node: int, x: float, level: int) -> None:
        share = nodes.weighted_n_node_samples[node] / nodes.weighted_n_node_samples[0]
        lines = [f"{significant(np.exp(nodes.value[node, 0, 0])):,.10g}", f"{share:.0%} of rows"]
        splits = nodes.children_left[node] >= 0 and level < TREE_LEVELS
        if splits:
            name = columns.columns[nodes.feature[node]]
            is_flag = columns[name].dtype == bool
            limit = "" if is_flag else f" ≤ {significant(nodes.threshold[node], 5):,.10g}"
            lines = [", ".join(lines), f"{shortened(name, 32 - len(limit))}{limit}?"]
            answers = ("no", "yes") if is_flag else ("yes", "no")
            for side, answer, child in zip(
                (-1, 1), answers, (nodes.children_left, nodes.children_right), strict=True
            ):
                below = x + side / 2 ** (level + 2)
                axes.plot([x, below], [-level, -level - 1], color=MUTED, lw=0.8)
                axes.text(
                    (x + below) / 2,
                    -level - 0.5,
                    answer,
                    ha="center",
                    va="center",
                    size=7,
                    backgroundcolor="w",
                )
                draw(child[node], below, level + 1)
        box = {"boxstyle": "round,pad=0.45", "fc": "#e3f0f8" if splits else "#f5f7f9", "ec": MUTED, "lw": 0.6}
        axes.text(x, -level, "\n".join(lines), ha="center", va="center", size=7.5, bbox=box, in_layout=False)

    draw(0, 0.5, 0)
    return figure


def residual_histograms(panels: Panels) -> Figure:
    figure, drawn = _side_by_side(panels, 2.8)
    for axes, rows, colour in drawn:
        _histogram(axes, rows, colour, _reach(panels, 0.998))
    return figure


def predicted_against_observed(panels: Panels, unit: str) -> Figure:
    figure, drawn = _side_by_side(panels, 4.0)
    for axes, rows, colour in drawn:
        _agreement(axes, rows, colour, unit)
    return figure


def residuals_against_predicted(panels: Panels, unit: str) -> Figure:
    figure, drawn = _side_by_side(panels, 3.2)
    for axes, rows, colour in drawn:
        _drift(axes, rows, colour, unit)
    return figure


def error_triptych(rows: pd.DataFrame, unit: str) -> Figure:
    """The three figures above, for a single model."""
    figure, (left, middle, right) = new_chart(3, height=3.0)
    _histogram(left, rows, PALETTE[0], _reach({"": rows}, 0.998))
    _agreement(middle, rows, PALETTE[0], unit)
    _drift(right, rows, PALETTE[0], unit)
    return figure


def residual_maps(panels: Panels) -> Figure:
    """The mean residual at each place."""
    figure, drawn = _side_by_side(panels, 5.2)
    reach = _reach(panels, 0.95)
    for axes, rows, _ in drawn:
        places = place_means(rows, residuals(rows))
        shown = places.sample(min(len(places), MAX_POINTS), random_state=0)
        size = np.clip(700 / np.sqrt(len(shown)), 4, 30)
        dots = axes.scatter(
            shown["lon"], shown["lat"], size, shown["value"], cmap="RdBu", vmin=-reach, vmax=reach, lw=0
        )
        axes.set(xlabel="Longitude", ylabel="Latitude", facecolor="#d9dee3")
        axes.set_aspect(1 / np.cos(np.radians(places["lat"].mean())))
        axes.ticklabel_format(useOffset=False)
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.grid(visible=False)
    figure.colorbar(dots, ax=figure.axes, shrink=0.7, extend="both", label=RESIDUAL)
    figure.set_layout_engine("compressed")
    return figure


def _histogram(axes: Axes, rows: pd.DataFrame, colour: str, reach: float) -> None:
    counts, edges = np.histogram(residuals(rows).clip(-reach, reach), np.linspace(-reach, reach, 62))
    axes.stairs(counts, edges, fill=True, color=colour)
    axes.axvline(0, color=INK, lw=0.8)
    axes.set(xlabel=RESIDUAL, ylabel="Rows")


def _agreement(axes: Axes, rows: pd.DataFrame, colour: str, unit: str) -> None:
    axes.set(xscale="log", yscale="log", xlabel=f"Observed {unit}", ylabel="Predicted")
    scatter(axes, rows["observed"], rows["predicted"], colour)
    ends = rows["observed"].agg(["min", "max"])
    axes.plot(ends, ends, color=INK, lw=0.8)
    label_log_axis(axes.xaxis)
    label_log_axis(axes.yaxis)


def _drift(axes: Axes, rows: pd.DataFrame, colour: str, unit: str) -> None:
    axes.set(xscale="log", xlabel=f"Predicted {unit}", ylabel="Residual")
    scatter(axes, rows["predicted"], residuals(rows), colour)
    axes.axhline(0, color=INK, lw=0.8)
    label_log_axis(axes.xaxis)


def _side_by_side(panels: Panels, height: float) -> tuple[Figure, Iterator[tuple[Axes, pd.DataFrame, str]]]:
    figure, all_axes = new_chart(len(panels), height=height, share=True)
    for axes, title in zip(all_axes, panels, strict=True):
        axes.set_title(title)
    return figure, zip(all_axes, panels.values(), PALETTE, strict=False)


def _reach(panels: Panels, share: float) -> float:
    """The size of residual that `share` of the rows stay within, in the worst panel."""
    return max(0.01, *(residuals(rows).abs().quantile(share) for rows in panels.values()))
