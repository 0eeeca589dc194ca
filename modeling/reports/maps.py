"""Maps as blocks of a page: inline SVG with a legend, a scale bar and names, and no outside tiles.

`places` are rows of `name, lat, lon`, the most important first. Those that fit are written on the map.
With an `atlas`, a map also shows shores and towns.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
import shapely
from markupsafe import Markup
from matplotlib import colormaps
from matplotlib.colors import to_hex

from common.earth import METRES_PER_DEGREE
from modeling.reports.charts import INK, MUTED, PALETTE
from modeling.reports.map_canvas import SMALL_WIDTH, Canvas, round_down
from modeling.reports.places.atlas import Atlas

CLASSES = 6
NO_VALUE_COLOUR = "#d8d5cf"
CELLS_ACROSS = 60
MAX_HEIGHT = 720
STAR = "\N{BLACK STAR}"
SMALL_MAPS = Markup('<div class="maps">{}</div>')
LOCATOR_M = 24_000  # This is the width of the map that shows where a close-up lies.


@dataclass(frozen=True)
class Legend:
    title: str
    spec: str = ",.0f"  # how a value is written, such as "+.1%"
    diverging: bool = False  # for changes: blue below zero, red above, pale around it
    no_value: str = "No figure"
    breaks: Sequence[float] | None = None  # between the classes; by default chosen from the values


def area_map(
    areas: pd.DataFrame,
    legend: Legend,
    caption: str,
    places: pd.DataFrame | None = None,
    atlas: Atlas | None = None,
    marks: pd.DataFrame | None = None,
) -> Markup:
    """Rows of `geometry` (shapely, in degrees), `value` and perhaps `name`, filled by value.

    Without `places`, named areas carry their own names, the highest and lowest first. `marks` are rows of
    `lat, lon`, each pinned with its `label` of a letter or two (by default a star) and its `name`, if any.
    """
    shapes = areas["geometry"].to_numpy()
    west, south, east, north = shapely.total_bounds(shapes)
    lat, lon = np.array([south, north]), np.array([west, east])
    if marks is not None:
        lat, lon = np.append(lat, marks["lat"]), np.append(lon, marks["lon"])
    canvas = Canvas(lat, lon, MAX_HEIGHT)
    colours, key = _classify(areas["value"].to_numpy(float, na_value=np.nan), legend)
    if "name" in areas:
        # Where areas overlap, the smaller is drawn on top.
        for row in np.argsort(-shapely.area(shapes), kind="stable"):
            name, value = areas["name"].iloc[row], areas["value"].iloc[row]
            shown = legend.no_value if pd.isna(value) else format(value, legend.spec)
            canvas.shape(shapes[row], colours[row], "#fff", f"{name}: {shown}")
        if places is None:
            inside = shapely.point_on_surface(shapes)
            places = extremes_first(areas.assign(lat=shapely.get_y(inside), lon=shapely.get_x(inside)))
    else:
        for colour in dict.fromkeys(colours):
            canvas.shape(shapely.union_all(shapes[colours == colour]), colour, "none")
    # The water lies on top, so that it cuts squares to the shore, and lets a floating home's colour through.
    canvas.water(atlas, 0.94)
    _label(canvas, marks, places, None if "name" in areas else atlas)
    return canvas.figure(caption, legend.title, key)


def dot_map(
    points: pd.DataFrame,
    legend: Legend,
    caption: str,
    places: pd.DataFrame | None = None,
    atlas: Atlas | None = None,
    marks: pd.DataFrame | None = None,
) -> Markup:
    """Rows of `lat, lon, value` and `name`, each as a dot that is filled by value. Later rows lie on top."""
    canvas = Canvas(points["lat"].to_numpy(), points["lon"].to_numpy(), MAX_HEIGHT)
    canvas.water(atlas)
    colours, key = _classify(points["value"].to_numpy(float, na_value=np.nan), legend)
    dot = '<circle cx="{:.1f}" cy="{:.1f}" r="{}" fill="{}" stroke="{}" stroke-width="0.6">{}</circle>'
    spots = canvas.pixels(points[["lon", "lat"]].to_numpy(float))
    radius = 14 if len(points) <= 60 else 8 if len(points) <= 400 else 5
    for (x, y), colour, name, value in zip(spots, colours, points["name"], points["value"], strict=True):
        shown = legend.no_value if pd.isna(value) else format(value, legend.spec)
        canvas.add(dot, x, y, radius, colour, MUTED, Markup("<title>{}: {}</title>").format(name, shown))
    _label(canvas, marks, places, atlas)
    return canvas.figure(caption, legend.title, key)


def extremes_first(rows: pd.DataFrame) -> pd.DataFrame:
    """Order rows from both ends of their `value` toward the middle, with those that have none last."""
    rank = rows["value"].astype(float).rank(method="first")
    return rows.iloc[np.argsort(np.minimum(rank, rank.max() + 0.5 - rank).to_numpy(), kind="stable")]


def _label(
    canvas: Canvas, marks: pd.DataFrame | None, places: pd.DataFrame | None, atlas: Atlas | None
) -> None:
    for mark in [] if marks is None else marks.to_dict("records"):
        canvas.marker(mark["lat"], mark["lon"], mark.get("label", STAR), INK, mark.get("name", ""))
    if places is not None:
        canvas.names(places)
    canvas.towns(atlas)


def cell_size(points: pd.DataFrame) -> float:
    """A round number of metres, so that at least CELLS_ACROSS squares span the points."""
    wide = np.ptp(points["lon"]) * np.cos(np.radians(points["lat"].mean()))
    return round_down(max(METRES_PER_DEGREE * max(wide, np.ptp(points["lat"])) / CELLS_ACROSS, 100))


def square_cells(points: pd.DataFrame, metres: float) -> pd.DataFrame:
    """The points, each with the number (`cell`) and the `geometry` of its square."""
    tall = metres / METRES_PER_DEGREE
    wide = tall / np.cos(np.radians(points["lat"].mean()))
    corners = np.floor(points["lon"].to_numpy(float) / wide) + 1j * np.floor(
        points["lat"].to_numpy(float) / tall
    )
    cell, found = pd.factorize(corners)
    squares = shapely.box(
        found.real * wide, found.imag * tall, (found.real + 1) * wide, (found.imag + 1) * tall
    )
    return points.assign(cell=cell, geometry=squares[cell])


def point_map(
    subject: tuple[float, float],
    others: pd.DataFrame,
    caption: str,
    streets: shapely.Geometry | None = None,
    homes: pd.DataFrame | None = None,
    atlas: Atlas | None = None,
) -> Markup:
    """The subject at (lat, lon), and `others`: rows of `lat, lon` and a `label` of a letter or two.

    `streets` are lines in degrees, drawn beneath. `homes` (`lat, lon`) are drawn faintly, and so show the
    blocks where there are no streets. With an `atlas`, a wider map beside it shows where this one lies.
    """
    spots = np.vstack([subject[::-1], others[["lon", "lat"]].to_numpy(float)])
    canvas = Canvas(spots[:, 1], spots[:, 0], SMALL_WIDTH, SMALL_WIDTH)
    canvas.water(atlas)
    key = [(PALETTE[1], "This home"), *[(PALETTE[0], "Comparables")] * bool(len(others))]
    if streets is not None:
        canvas.shape(streets, "none", "#b8c0c8")
    if homes is not None and len(homes):
        canvas.specks(homes, "#c3c9cf", 6 if canvas.metres_per_pixel < 3 else 3)
        key.append(("#c3c9cf", "Other homes in the data"))
    canvas.marker(*subject, STAR, PALETTE[1])
    for other in others.to_dict("records"):
        canvas.marker(other["lat"], other["lon"], str(other["label"]), PALETTE[0])
    canvas.towns(atlas)
    figures = [canvas.figure(caption, "", key)]
    is_close_up = canvas.metres_per_pixel * SMALL_WIDTH < LOCATOR_M / 2
    if atlas and is_close_up and (where := atlas.describe(*subject)):
        figures.append(_locator(subject, atlas, f"The home is {where}."))
    return SMALL_MAPS.format(Markup().join(figures))


def locator_map(subject: tuple[float, float], atlas: Atlas, caption: str) -> Markup:
    """Show the subject among the towns and shores around it, with no close-up."""
    return SMALL_MAPS.format(_locator(subject, atlas, caption))


def _locator(subject: tuple[float, float], atlas: Atlas, caption: str) -> Markup:
    half = np.array([-0.5, 0.5]) * LOCATOR_M / METRES_PER_DEGREE
    canvas = Canvas(subject[0] + half, np.full(2, subject[1]), SMALL_WIDTH, SMALL_WIDTH)
    canvas.water(atlas)
    canvas.marker(*subject, STAR, PALETTE[1])
    canvas.towns(atlas, 8)
    return canvas.figure(caption, "", [])


def _classify(values: np.ndarray, legend: Legend) -> tuple[np.ndarray, list[tuple[str, str]]]:
    """Each value's colour, and the legend's colours with their meanings."""
    known = np.isfinite(values)
    colours, key = np.full(len(values), NO_VALUE_COLOUR, object), []
    if known.any():
        breaks = _breaks(values[known], legend.spec) if legend.breaks is None else list(legend.breaks)
        scale, low, high = ("RdBu_r", 0.08, 0.92) if legend.diverging else ("YlOrBr", 0.14, 0.85)
        steps = np.linspace(low, high, len(breaks) + 1) if breaks else [0.5]
        shades = np.array([to_hex(colormaps[scale](step)) for step in steps], object)
        if legend.diverging and len(shades) % 2:
            shades[len(shades) // 2] = "#efe9dc"  # the scale's own middle is the paper's white
        colours[known] = shades[np.searchsorted(breaks, values[known], side="right")]
        key = list(zip(shades, _class_names(breaks, values[known], legend.spec), strict=True))
    return colours, key if known.all() else [*key, (NO_VALUE_COLOUR, legend.no_value)]


def _breaks(values: np.ndarray, spec: str) -> list[float]:
    """Choose round limits for classes that have about as many values each."""
    if not np.ptp(values):
        return []
    step = round_down(np.ptp(np.quantile(values, [0.1, 0.9])) / 10 or np.ptp(values) / 10)
    rounded = np.round(np.quantile(values, np.arange(1, CLASSES) / CLASSES) / step) * step
    limits = [limit for limit in rounded if values.min() < limit <= values.max()]
    return list({format(limit, spec): float(limit) for limit in limits}.values())


def _class_names(breaks: list[float], values: np.ndarray, spec: str) -> list[str]:
    if not breaks:
        return [" to ".join(dict.fromkeys(format(end, spec) for end in (values.min(), values.max())))]
    limits = [format(limit, spec) for limit in breaks]
    return [f"Under {limits[0]}", *(f"{a} to {b}" for a, b in pairwise(limits)), f"{limits[-1]} or more"]
