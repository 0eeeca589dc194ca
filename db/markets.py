"""The markets as the database knows them, with the units that their settings or their files have settled."""

from dataclasses import dataclass

from sqlalchemy import Connection

from common.markets.declaration import BUILT_IN, Declaration
from common.markets.kinds import KINDS
from db.engine import execute

SQFT_PER_AREA_UNIT = {"sqft": 1.0, "m2": 1 / 0.3048**2}
AREA_LABELS = {"sqft": "sq ft", "m2": "m²"}
AREA_WORDS = {"sqft": ("square foot", "square feet"), "m2": ("square metre", "square metres")}


@dataclass(frozen=True)
class StoredMarket:
    name: str
    kind: str
    currency: str | None = None  # None until a setting or a file has named it
    area_unit: str = "sqft"
    volume_unit: str | None = None

    @property
    def declared_as(self) -> type[Declaration]:
        return KINDS[self.kind]

    @property
    def rows_view(self) -> str:
        """The view in `analytics` of its listings or trades."""
        observations = self.declared_as.observations
        return observations if self.name in BUILT_IN else f"{self.name}_{observations}"

    def money(self, figure: str) -> str:
        return f"{self.currency} {figure}" if self.currency else figure

    def with_currency(self, label: str) -> str:
        return f"{label}, {self.currency}" if self.currency else label

    @property
    def area_label(self) -> str:
        return AREA_LABELS[self.area_unit]

    @property
    def sqft_per_area_unit(self) -> float:
        return SQFT_PER_AREA_UNIT[self.area_unit]


def stored_markets(connection: Connection) -> dict[str, StoredMarket]:
    """Every market that is declared, or that was once and still has data."""
    sql = "select market, kind, currency, area_unit, volume_unit from core.market_units order by market"
    return {row.market: StoredMarket(*row) for row in execute(connection, sql)}


def stored_market(connection: Connection, name: str) -> StoredMarket:
    return stored_markets(connection)[name]
