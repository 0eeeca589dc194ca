"""These settings say which accessibility variables are computed."""

from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from common.settings import Section

Name = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]{0,62}$")]
NetworkName = Literal["walk", "drive"]
NETWORKS = ("walk", "drive")

# No variable may take these names, which analytics.rent_features or a model's inputs already use.
RESERVED_NAMES = frozenset(
    """listing_id lat lon county zone_id off_network geography_version rent sqft bedrooms bathrooms
    posted_on known_on dwelling_id source""".split()  # noqa: SIM905
)


class Variable(Section):
    """A variable is a zone column's sum or mean within a network distance, or the ratio of two such sums."""

    column: str
    network: NetworkName
    radius_m: float = Field(gt=0, le=200_000)
    statistic: Literal["sum", "mean"] = "sum"
    per: str | None = None

    @model_validator(mode="after")
    def _ratio_of_sums(self) -> Self:
        if self.per is not None and self.statistic != "sum":
            raise ValueError("`per` divides one sum by another, so it takes no statistic")
        return self

    @property
    def columns(self) -> list[str]:
        return [self.column] if self.per is None else [self.column, self.per]

    def describe(self) -> str:
        what = f"{self.column} per {self.per}" if self.per else f"{self.statistic} of {self.column}"
        return f"The zones' {what} within {self.radius_m:,.0f} m on the {self.network} network."


def _sums(network: NetworkName, radius_m: int, *columns: str) -> dict[str, Variable]:
    suffix = f"{radius_m}_walk" if network == "walk" else str(radius_m)
    return {f"{c}_{suffix}": Variable(column=c, network=network, radius_m=radius_m) for c in columns}


PAPER_DEFINITIONS = {
    **_sums("walk", 500, "units"),
    "sqft_unit_500_walk": Variable(column="residential_sqft", per="units", network="walk", radius_m=500),
    **_sums("walk", 500, "rich", "singles"),
    "elderly_hh_500_walk": Variable(column="elderly", network="walk", radius_m=500),
    **_sums("walk", 500, "children", "jobs"),
    **_sums("walk", 1500, "jobs"),
    **_sums("drive", 10_000, "jobs"),
    **_sums("drive", 25_000, "jobs"),
    **_sums("drive", 10_000, "pop", "pop_black", "pop_hisp", "pop_asian"),
}
DEFAULT_DEFINITIONS = {
    **PAPER_DEFINITIONS,
    **_sums("walk", 500, "households", "pop"),
    **_sums("walk", 1500, "units", "households", "rich", "singles", "children", "pop"),
    **_sums("drive", 3000, "jobs", "households", "rich"),
    **_sums("drive", 10_000, "households", "rich"),
}


class AccessibilitySettings(Section):
    default_variables: bool = True
    variables: dict[Name, Variable] = Field(default_factory=dict)
    study_only_columns: tuple[str, ...] = ()
    walk_snap_m: float = Field(default=1000, gt=0)
    drive_snap_m: float = Field(default=5000, gt=0)
    max_unknown_share: float = Field(default=0.1, ge=0, le=1)

    @field_validator("variables")
    @classmethod
    def _names_are_free(cls, variables: dict[str, Variable]) -> dict[str, Variable]:
        if taken := sorted(RESERVED_NAMES & set(variables)):
            raise ValueError(f"{taken[0]} is a column of the listings, so it cannot name a variable")
        return variables

    @property
    def definitions(self) -> dict[str, Variable]:
        return (DEFAULT_DEFINITIONS if self.default_variables else {}) | self.variables

    @property
    def largest_radii_m(self) -> dict[str, float]:
        """Return the largest radius that any variable uses on each network."""
        ascending = sorted(self.definitions.values(), key=lambda variable: variable.radius_m)
        return {variable.network: variable.radius_m for variable in ascending}
