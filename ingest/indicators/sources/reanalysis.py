"""NCEP/NCAR Reanalysis 1, from NOAA PSL: precipitable water. It ended in March 2026."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from common.errors import PricegroveError
from common.us_states import CENTRES
from ingest.files.cells import keyword
from ingest.files.limits import MEGABYTE, check_content, check_limit, open_bytes
from ingest.indicators.catalog import Indicator, month_starts
from ingest.indicators.documents import glimpse, opening
from ingest.indicators.source import AgencyServer, Part, ReadContext, Source

FILE = "/Datasets/ncep.reanalysis.derived/surface/pr_wtr.eatm.mon.mean.nc"
INDICATORS = {"precipitable_water": Indicator("mm", "month", 10, 0, 80, has_ended=True)}
SIGNATURES = (b"CDF", b"\x89HDF")
MILLIMETRES = ("kgm2", "mm")


def parts(site: AgencyServer) -> list[Part]:
    fetch = partial(site.file, FILE.rpartition("/")[2], site.base + FILE)
    return [Part("precipitable water", fetch, ["precipitable_water"], site.settings.states)]


def check(site: AgencyServer) -> str:
    _require_netcdf(site.http.peek(site.base + FILE))
    return "the start of a NetCDF file; the series has ended"


def _require_netcdf(start: bytes) -> None:
    if not start.startswith(SIGNATURES):
        raise PricegroveError(f"expected a NetCDF file, but got {glimpse(start)}")


def read(path: Path, reading: ReadContext) -> pd.DataFrame:
    """The grid is coarser than many states, so each takes the value interpolated at its centre."""
    from netCDF4 import Dataset, num2date
    from scipy.interpolate import RegularGridInterpolator

    _require_netcdf(opening(path))
    check_content(path, reading.limits, "max_in_memory_mb")
    centres = np.array([(CENTRES[code][0], CENTRES[code][1] % 360) for code in reading.settings.states])
    try:
        with open_bytes(path) as stream, Dataset(path.name, memory=stream.read()) as file:
            water, time = file["pr_wtr"], file["time"]
            if water.dimensions != ("time", "lat", "lon") or keyword(water.units) not in MILLIMETRES:
                raise PricegroveError(f"pr_wtr is in {water.units} by {water.dimensions}, not as expected")
            megabytes = 8 * max(water.size, time.size, file["lat"].size, file["lon"].size) / MEGABYTE
            check_limit(megabytes, "MB in a file that is read whole", reading.limits, "max_in_memory_mb")
            days = pd.DataFrame(day.timetuple()[:2] for day in np.asarray(num2date(time[:], time.units)))
            lats, lons = np.asarray(file["lat"][:], float), np.asarray(file["lon"][:], float) % 360
            rows, columns = _around(lats, centres[:, 0]), _around(lons, centres[:, 1])
            grid = np.ma.filled(water[:, rows, columns].astype(float), np.nan)
        values = RegularGridInterpolator((lats[rows], lons[columns]), grid.transpose(1, 2, 0))(centres).round(
            2
        )
    except (OSError, RuntimeError, IndexError, AttributeError, ValueError) as error:
        raise PricegroveError(f"the file is cut short or is not the monthly pr_wtr file ({error})") from None
    periods = pd.Index(month_starts(days[0], days[1]), name="period")
    if not periods.is_unique:
        raise PricegroveError("the file has several values a month; use the monthly means")
    by_state = pd.DataFrame(values.T, periods, list(reading.settings.states))
    return (
        by_state.melt(var_name="region", ignore_index=False)
        .reset_index()
        .assign(indicator="precipitable_water")
    )


def _around(axis: np.ndarray, points: np.ndarray) -> np.ndarray:
    step = abs(axis[1] - axis[0])
    return (axis >= points.min() - step) & (axis <= points.max() + step)


SOURCE = Source("reanalysis", "https://downloads.psl.noaa.gov", INDICATORS, parts, read, check)
