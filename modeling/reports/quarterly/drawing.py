"""The parts of a market's report, turned into blocks of a page."""

import pandas as pd
import shapely
from markupsafe import Markup

from modeling.reports import maps, page
from modeling.reports.charts import png
from modeling.reports.quarterly import towns
from modeling.reports.quarterly.parts import (
    AreaMap,
    CellMap,
    Chart,
    Part,
    ReportTable,
    TownTable,
    amount,
    count,
    listed,
)
from modeling.reports.quarterly.report import SMALL
from modeling.reports.quarterly.trend_charts import trend_chart

CELL_METRES = (250, 500, 1000, 2000, 3000, 5000, 10_000, 20_000, 50_000)
MIN_MAPPED_SHARE = 0.75  # of the values, which must lie in filled squares for the squares to be large enough
MAP_MARGIN = 0.1  # of the filled squares' span; what lies further out would shrink the map


class Drawing:
    def __init__(self, simulated: bool) -> None:
        self._simulated = simulated
        self.credits: set[str] = set()  # that the blocks so far owe

    def blocks(self, part: Part) -> list[Markup]:
        match part:
            case str():
                return [page.paragraph(part)]
            case list():
                return [page.bullets(part)]
            case Chart():
                return [page.figure(png(trend_chart(part)), part.caption)]
            case ReportTable() if part.cells.empty:
                return list(map(page.paragraph, part.notes))
            case ReportTable():
                table = page.table(part.cells, part.caption, labels=part.labels)
                return [table, *map(page.footnote, part.notes)]
            case TownTable():
                return self.blocks(self._by_town(part))
            case AreaMap():
                areas = part.areas.assign(geometry=shapely.from_geojson(part.areas["boundary"].to_numpy()))
                return [maps.area_map(areas, maps.Legend(part.legend, no_value="Left out"), part.caption)]
            case CellMap():
                return [self._cell_map(part)]

    def _towns(self, points: pd.DataFrame, metres: float) -> pd.DataFrame:
        """A simulated city lies somewhere real, and must not take that place's names."""
        found = towns.towns_near(points.iloc[:0] if self._simulated else points, metres)
        if len(found):
            self.credits.add(towns.CREDIT)
        return found

    def _by_town(self, part: TownTable) -> Part:
        centres = self._towns(part.points, towns.SPACING_M)
        if centres.empty:
            return "The data name no areas, so there is no table by area."
        by_town = part.points.groupby(towns.nearest_town(part.points, centres))["value"].agg(
            ["size", "median"]
        )
        fit = by_town["size"] >= part.min_values
        cells = {
            "Nearest town": by_town.index,
            part.headers[0]: by_town["size"].map(count),
            part.headers[1]: by_town["median"].map(amount),
        }
        return ReportTable(
            pd.DataFrame(cells)[fit],
            "The data name no areas, so each home counts with the nearest of these towns or districts. "
            "They are not official boundaries.",
            notes=[] if fit.all() else [f"Left out because {SMALL}: {listed(list(by_town.index[~fit]))}."],
        )

    def _cell_map(self, part: CellMap) -> Markup:
        cells, metres = squares(part)
        filled = cells.dropna(subset="value")
        if filled.empty:
            return page.paragraph(f"The map is left out because no place has a sample of {part.min_values}.")
        near = self._towns(filled, 1.5 * metres)
        return maps.area_map(
            cells,
            maps.Legend(part.legend, no_value=part.no_value),
            f"{part.caption} Squares are {metres / 1000:g} km across.",
            near.assign(has_dot=True) if len(near) else part.places,
        )


def squares(part: CellMap) -> tuple[pd.DataFrame, int]:
    """The smallest squares that hold enough values, each with its median if so, and their size in metres."""
    values = part.points.dropna(subset="value")
    core = values[["lat", "lon"]].quantile([0.01, 0.99])
    finest = min(maps.cell_size(core), CELL_METRES[-1])
    for metres in (size for size in CELL_METRES if size >= finest):
        by_cell = maps.square_cells(part.points, metres).groupby("cell")
        cells = by_cell.agg({"geometry": "first", "lat": "mean", "lon": "mean", "value": "median"})
        sample = by_cell["value"].count()
        if sample[sample >= part.min_values].sum() >= MIN_MAPPED_SHARE * len(values):
            break
    cells["value"] = cells["value"].where(sample >= part.min_values)
    wanted = pd.concat([cells.dropna(subset="value"), core])
    for axis in ("lat", "lon"):
        low, high = wanted[axis].min(), wanted[axis].max()
        cells = cells[cells[axis].between(low - MAP_MARGIN * (high - low), high + MAP_MARGIN * (high - low))]
    return cells, metres
