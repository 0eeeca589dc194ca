"""What all maps share: the projection, names that keep clear of each other, the scale bar and the legend."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import shapely
from markupsafe import Markup

from common.earth import METRES_PER_DEGREE
from common.words import shortened
from modeling.reports.charts import INK

WIDTH = 900
MIN_HEIGHT = 320
MARGIN = 45
MIN_SPAN_M = 400
LETTER_WIDTH, LINE_HEIGHT = 7.2, 15  # of a name, roughly, in pixels
MAX_NAMES = 30
MAX_NAME_LENGTH = 28
METRES_PER_MILE = 1609.344


class Canvas:
    """A north-up picture that holds the given points, with one scale in both directions."""

    def __init__(self, lat: np.ndarray, lon: np.ndarray, max_height: int) -> None:
        self._centre = np.array([lon.min() + lon.max(), lat.min() + lat.max()]) / 2
        metres = METRES_PER_DEGREE * np.array([np.cos(np.radians(self._centre[1])), 1])
        wide, tall = np.maximum(metres * [np.ptp(lon), np.ptp(lat)], MIN_SPAN_M)
        self.metres_per_pixel = max(wide / (WIDTH - 2 * MARGIN), tall / (max_height - 2 * MARGIN))
        self.height = max(MIN_HEIGHT, round(tall / self.metres_per_pixel) + 2 * MARGIN)
        self._pixels_per_degree = metres * [1, -1] / self.metres_per_pixel
        self._frame = shapely.box(0, 0, WIDTH, self.height)
        self._taken = [shapely.box(0, self.height - 50, 200, self.height)]  # the scale bar's corner
        self._parts: list[Markup] = []

    def pixels(self, lon_lat: np.ndarray) -> np.ndarray:
        return (lon_lat - self._centre) * self._pixels_per_degree + [WIDTH / 2, self.height / 2]

    def shape(self, geometry: shapely.Geometry, fill: str, stroke: str, title: str = "") -> None:
        """Polygons or lines in longitude and latitude, without detail that is finer than a pixel."""
        drawn = shapely.clip_by_rect(shapely.transform(geometry, self.pixels), *self._frame.bounds)
        parts = shapely.get_parts(shapely.simplify(drawn, 0.4))
        lines = [*shapely.get_rings(parts), *parts[shapely.get_dimensions(parts) == 1]]
        outline = "".join(
            "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in shapely.get_coordinates(line)) for line in lines
        )
        self.add(
            '<path d="{}" fill="{}" fill-rule="evenodd" stroke="{}" stroke-width="0.7">{}</path>',
            outline,
            fill,
            stroke,
            Markup("<title>{}</title>").format(title) if title else "",
        )

    def add(self, template: str, *values: object) -> None:
        self._parts.append(Markup(template).format(*values))

    def reserve(self, x: float, y: float, half_width: float, half_height: float) -> bool:
        """Take that space if it is free and within the picture."""
        box = shapely.box(x - half_width, y - half_height, x + half_width, y + half_height)
        free = self._frame.covers(box) and not shapely.intersects(box, self._taken).any()
        if free:
            self._taken.append(box)
        return free

    def names(self, places: pd.DataFrame) -> None:
        """Write each `name` at its `lat, lon`, earlier rows first, leaving out those with no room.

        Where `has_dot`, a dot shows the spot and the name stands on any free side of it.
        """
        written = 0
        spots = self.pixels(places[["lon", "lat"]].to_numpy(float))
        dots = places.get("has_dot", [False] * len(places))
        for name, (x, y), has_dot in zip(places["name"].astype(str), spots, dots, strict=True):
            if written < MAX_NAMES and np.isfinite(x + y):
                written += self._name(name, x, y, has_dot)

    def _name(self, name: str, x: float, y: float, has_dot: bool) -> bool:
        name = shortened(name, MAX_NAME_LENGTH)
        half = len(name) * LETTER_WIDTH / 2 + 3
        if has_dot and shapely.intersects(shapely.Point(x, y), self._taken).any():
            return False
        west, east = (-half - 5, 0.0), (half + 5, 0.0)
        sides = [*([west, east] if x < WIDTH / 2 else [east, west]), (0, -12), (0, 12)]
        for right, down in sides if has_dot else [(0, 0)]:
            if self.reserve(x + right, y + down, half, LINE_HEIGHT * 0.7):
                self.add('<text class="name" x="{:.0f}" y="{:.0f}">{}</text>', x + right, y + down + 4, name)
                if has_dot:
                    self._taken.append(shapely.box(x - 4, y - 4, x + 4, y + 4))
                    self.add('<circle cx="{:.0f}" cy="{:.0f}" r="2.8" fill="{}" stroke="#fff"/>', x, y, INK)
                return True
        return False

    def figure(self, caption: str, legend_title: str, legend: Iterable[tuple[str, str]]) -> Markup:
        """The finished block of a page. `legend` holds colours and what they mean."""
        key = Markup('<span><i style="background:{}"></i>{}</span>')
        return Markup(
            '<figure class="map"><svg viewBox="0 0 {0} {1}" role="img" aria-label="{2}">{3}{4}</svg>'
            '<div class="legend"><strong>{5}</strong>{6}</div><figcaption>{2}</figcaption></figure>'
        ).format(
            WIDTH,
            self.height,
            caption,
            Markup().join(self._parts),
            self._scale_bar(),
            legend_title,
            Markup().join(key.format(colour, meaning) for colour, meaning in legend),
        )

    def _scale_bar(self) -> Markup:
        metres = round_down(150 * self.metres_per_pixel)
        length = f"{metres / 1000:,g} km" if metres >= 1000 else f"{metres:g} m"
        return Markup(
            '<path class="scale" d="M16,{0}v6h{1:.1f}v-6" fill="none" stroke="{2}" stroke-width="1.5"/>'
            '<text x="16" y="{3}">{4} ({5:,.{6}f} miles)</text>'
        ).format(
            self.height - 20,
            metres / self.metres_per_pixel,
            INK,
            self.height - 27,
            length,
            metres / METRES_PER_MILE,
            2 if metres < 1000 else 1,
        )


def round_down(value: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = 10.0 ** np.floor(np.log10(value))
    return float(max(step for step in (1, 2, 5) if step * power <= value * (1 + 1e-9)) * power)
