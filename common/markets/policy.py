"""Settings of training, contests and screening, which every kind of market has."""

from typing import Annotated, ClassVar

from pydantic import AfterValidator, Field

from common.estimators import candidate_names
from common.markets.expectations import Expectation
from common.settings import Range, Section


def _is_candidate(name: str) -> str:
    if name not in candidate_names():
        raise ValueError(f"{name!r} is not one of {', '.join(candidate_names())}")
    return name


Candidate = Annotated[str, AfterValidator(_is_candidate)]


class TrainingSettings(Section):
    seed: int = Field(0, ge=0, lt=2**31)
    candidates: tuple[Candidate, ...] = Field(
        default_factory=lambda: candidate_names("neural_network"), min_length=1
    )
    trees: int = Field(96, ge=4)
    max_training_rows: int = Field(60_000, ge=100)
    selection_fits: int = Field(36, ge=4)
    selection_rows: int = Field(12_000, ge=100)
    reuse_choice_days: int = Field(90, ge=0)
    half_life_days: int = Field(365, ge=1)
    holdout_days: int = Field(14, ge=1)
    holdout_max_share: float = Field(0.2, gt=0, lt=1)
    holdout_share_of_days: int = Field(90, ge=1)
    holdout_min_rows: int = Field(0, ge=0)
    holdout_min_clusters: int = Field(0, ge=0)


class MarketSettings(TrainingSettings):
    # A change to any other setting calls for a new contest.
    PUBLISHING_ONLY: ClassVar = (
        "name",
        "kind",
        "display_name",
        "schedule",
        "inbox",
        "expectations",
        "area_levels",
        "trades",
        "currency",
        "area_unit",
        "limits",
        "identity_lapse_days",
        "id_reuse_days",
        "signed_contracts",
        "max_move",
        "max_move_per_year",
        "usual_move",
        "max_group_move",
        "wild_ratio",
        "level_rows",
        "stretch_days",
        "drift_days",
        "coverage_band",
        "max_bias",
        "borrow_index",
        "borrow_region",
        "zone_reprice_days",
        "quote_min_trades",
        "quote_max_age_days",
        "quote_max_distance_km",
    )

    display_name: str | None = Field(None, min_length=1, max_length=120)  # This heads the market's pages.

    # With neither limit set, both are learnt from the market's past. With one, the other has its default.
    DEFAULT_MOVE: ClassVar = 0.08
    DEFAULT_MOVE_PER_YEAR: ClassVar = 0.35
    DEFAULT_GROUP_MOVE: ClassVar = 0.20
    LEAST_MOVE: ClassVar = 0.04  # No learnt limit is tighter than this.
    max_move: float | None = Field(None, gt=0)
    max_move_per_year: float | None = Field(None, ge=0)
    usual_move: float = Field(0.025, gt=0)  # A month is assumed to move prices this much until more is known.
    max_group_move: float | None = Field(None, gt=0)
    wild_ratio: float = Field(1.5, gt=1)
    level_rows: int = Field(40, ge=5)
    stretch_days: int = Field(7, ge=1)
    drift_days: int = Field(365, ge=1)
    coverage_band: Range = (0.70, 0.90)
    max_bias: float = Field(0.05, gt=0)
    # A row that follows a gap in the data gets a wider range, as if prices wander this much in a year.
    GAP_DRIFT: ClassVar = 0.05
    # Until its errors are known, an outlook assumes a year's log change to have this standard deviation.
    YEARLY_MOVE: ClassVar = 0.08
    borrow_index: str | None = None  # The outlook also learns from this loaded indicator,
    borrow_region: str | None = None  # in this region, if it has several.
    expectations: tuple[Expectation, ...] = ()
    # The summaries and indices are also given by these attributes, as if they named areas.
    area_levels: Annotated[tuple[str, ...], AfterValidator(lambda names: tuple(dict.fromkeys(names)))] = ()
