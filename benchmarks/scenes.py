"""Real series, cut down to a size at which hundreds of accidents can be tried, under one set of headers."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import pandas as pd

from benchmarks.real_data import WATER
from benchmarks.series import SERIES
from common.listing_fields import SQFT_PER_SQUARE_METRE
from common.read_options import ReadOptions


@dataclass(frozen=True)
class Scene:
    """`rows` end with a whole quarter. They have a `date`, a `price` and a `district`, which no file has."""

    name: str
    kind: str
    rows: pd.DataFrame
    attributes: list[str] = field(default_factory=list)
    constants: dict[str, str] = field(default_factory=dict)
    is_monthly: bool = False
    places: Path | None = None

    @property
    def options(self) -> ReadOptions:
        return ReadOptions(constants=self.constants, attributes=self.attributes * (self.kind != "water"))

    def save(self, rows: pd.DataFrame, path: Path) -> Path:
        dates = rows["date"].dt.strftime("%Y-%m" if self.is_monthly else "%Y-%m-%d")
        rows.assign(date=dates).drop(columns=["district", "source"], errors="ignore").to_csv(
            path, index=False
        )
        return path


def _series(name: str, first: str, last: str, **headers: str) -> pd.DataFrame:
    series = SERIES[name]
    rows = pd.read_csv(series.file)
    rows = rows.assign(date=series.dates(series.read()), price=rows[series.price_column])
    rows = rows[rows["date"].between(first, last)].sort_values("date", kind="stable", ignore_index=True)
    return pd.DataFrame(
        {"date": rows["date"], "price": rows["price"]} | {new: rows[old] for new, old in headers.items()}
    )


@cache
def poland() -> Scene:
    attributes = {"year_built": "buildYear", "floor": "floor", "lift": "hasElevator", "type": "type"}
    fields = {"id": "id", "lat": "latitude", "lon": "longitude", "sqft": "squareMeters", "rooms": "rooms"}
    rows = _series("poland", "2023-11-01", "2024-06-30", district="city", **fields, **attributes)
    rows = rows[rows["district"].isin(["krakow", "lodz"])]
    rows = rows.assign(sqft=(rows["sqft"] * SQFT_PER_SQUARE_METRE).round(), city=rows["district"])
    return Scene("poland", "rentals", rows, list(attributes), {"currency": "PLN"}, is_monthly=True)


@cache
def singapore() -> Scene:
    fields = {"lat": "latitude", "lon": "longitude", "sqft": "floor_area_sqm", "rooms": "flat_type"}
    rows = _series("singapore", "2021-01-01", "2022-12-31", year_built="lease_commence_date", **fields)
    rows = rows[rows["lon"] > 103.88]
    rows = rows.assign(sqft=(rows["sqft"] * SQFT_PER_SQUARE_METRE).round(), district=rows["lat"] // 0.04)
    return Scene("singapore", "rentals", rows, ["year_built"], {"currency": "SGD"}, is_monthly=True)


@cache
def new_york() -> Scene:
    names = (
        "neighborhood",
        "bedrooms",
        "bathrooms",
        "sqft",
        "furnished",
        "no_fee",
        "building_key",
        "unit_key",
    )
    rows = _series(
        "new_york", "2025-01-01", "2025-12-31", district="zip_code", **{name: name for name in names}
    )
    rows = rows[rows["district"].between(11100, 11216)]  # These are western Queens and northern Brooklyn.
    rows = rows.assign(district=rows["district"] // 100, sqft=rows["sqft"].where(rows["sqft"] > 0))
    rows = rows[rows["building_key"] % 2 == 0]
    return Scene(
        "new_york",
        "rentals",
        rows,
        ["furnished", "no_fee"],
        {"currency": "USD"},
        places=SERIES["new_york"].places,
    )


@cache
def seattle() -> Scene:
    fields = {"id": "sale_id", "parcel": "pinx", "lat": "latitude", "lon": "longitude", "sqft": "tot_sf"}
    fields |= {"bedrooms": "beds", "bathrooms": "baths", "grade": "bldg_grade", "year_built": "age"}
    rows = _series("seattle", "2013-01-01", "2015-06-30", **fields)
    rows = rows.assign(year_built=rows["date"].dt.year - rows["year_built"], district=rows["lat"] // 0.07)
    return Scene("seattle", "home-sales", rows, ["grade", "year_built"], {"currency": "USD"})


@cache
def victoria() -> Scene:
    register = pd.concat(map(pd.read_csv, sorted(WATER.glob("victoria_trades_*.csv"))), ignore_index=True)
    register = register[(register["Status"] == "Recorded") & (register["Price Per ML ($)"] > 50)]
    rows = pd.DataFrame(
        {
            "date": pd.to_datetime(register["Approved / Refused Date"], dayfirst=True),
            "price": register["Price Per ML ($)"],
            "region": register["Trading Zone Source"],
            "reliability": register["Reliability"],
            "quantity": register["Volume Traded (ML)"],
            "district": register["Trading Zone Source"],
        }
    )
    rows = rows[rows["date"].between("2014-01-01", "2018-09-30")].sort_values("date", kind="stable")
    terms = {"unit": "ML", "currency": "AUD", "money": "nominal", "price_basis": "per_annual_unit"}
    return Scene("victoria", "water", rows, ["reliability"], terms)


SCENES = (poland, singapore, new_york, seattle, victoria)
