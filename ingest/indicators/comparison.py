"""A batch beside what is stored: how each series changed, and the revisions that follow."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from ingest.indicators.catalog import KEY, OWN_SOURCE, SERIES, UNSTATED

# Ordinary revisions move an index's whole history by less than this.
REBASING = 0.005
MAX_SHARE_LOST_IN_REBASING = 0.1


@dataclass(frozen=True)
class Comparison:
    # A row for each period that either side has, of the series in the batch. Stored columns end in _stored.
    periods: pd.DataFrame

    @classmethod
    def of(cls, rows: pd.DataFrame, stored: pd.DataFrame) -> "Comparison":
        stored = stored.merge(rows[SERIES].drop_duplicates())
        stored = stored.set_index(KEY).add_suffix("_stored")
        periods = rows.set_index(KEY).join(stored, how="outer").sort_index().reset_index()
        periods["series"] = periods.groupby(SERIES).ngroup()
        by_series = periods.groupby("series")
        periods["is_index"] = by_series["is_index"].transform("first").astype(bool)
        periods["last_unit"] = by_series["unit_stored"].transform("last")
        stated = periods["unit"].mask(periods["unit"] == UNSTATED)
        periods["unit"] = stated.fillna(periods["last_unit"]).fillna(UNSTATED)

        ratios = (periods["value"] / periods["value_stored"]).replace([np.inf, -np.inf], np.nan)
        scale = ratios.groupby(periods["series"]).transform("median")
        is_alone = by_series["value"].transform("count") == 1
        is_correction = is_alone & (by_series["source"].transform("first") == OWN_SOURCE)
        periods["scale"] = scale.where(periods["is_index"] & ~is_correction).fillna(1)
        periods["rebased"] = (periods["scale"] - 1).abs() > REBASING

        dates = periods["period"].where(periods["value"].notna()).groupby(periods["series"])
        periods["lost"] = periods["value"].isna() & periods["value_stored"].notna()
        periods["inside"] = periods["period"].between(dates.transform("min"), dates.transform("max"))
        return cls(periods)

    def summary(self) -> pd.DataFrame:
        """What the fixed rules for a batch read, by indicator and region."""
        p = self.periods
        series, value, old = p["series"], p["value"], p["value_stored"]
        unit, old_unit = p["unit"].str.lower(), p["last_unit"].fillna(p["usual_unit"]).str.lower()
        is_other_unit = (
            value.notna() & ~p["is_index"] & (old_unit.fillna(UNSTATED) != UNSTATED) & (unit != old_unit)
        )
        is_sparse = p["lost"].groupby(series).transform("mean") > MAX_SHARE_LOST_IN_REBASING
        measures = p[SERIES].assign(
            count=value.notna(),
            stored=old.notna(),
            lost=p["lost"],
            left_on_old_base=p["lost"] & p["rebased"] & (~p["inside"] | is_sparse),
            first=p["period"].where(value.notna()),
            newest=p["period"].where(value.notna()),
            newest_stored=p["period"].where(old.notna()),
            scale=p["scale"],
            spacing_days=p["spacing_days"],
            is_listed=p["usual_unit"].notna(),
            other_unit=p["unit"].where(is_other_unit),
        )
        totals = dict.fromkeys(["count", "stored", "lost", "left_on_old_base"], "sum")
        greatest = ["newest", "newest_stored", "scale", "spacing_days", "is_listed"]
        others = {"first": "min", "other_unit": "first"}
        return measures.groupby(SERIES).agg(totals | dict.fromkeys(greatest, "max") | others)

    def revisions(self, today: date, is_whole: bool, last_pulled_on: date | None) -> pd.DataFrame:
        """The rows to append, with the day each became available. Those without a value are withdrawals."""
        p, now = self.periods, pd.Timestamp(today)
        is_new = p["available_on_stored"].isna()
        same = np.isclose(p["value"], p["value_stored"], rtol=1e-9, atol=0) & (
            p["unit"].str.lower() == p["unit_stored"].str.lower()
        )
        intact = ~p["has_refusals"].eq(True).groupby(p["series"]).transform("any")
        withdrawn = p["lost"] & (p["rebased"] | (p["inside"] & intact & is_whole))

        # A value that an earlier pull should have found, and did not, came out late. And a value on a new
        # base must not appear before the rest of its vintage.
        first_stored = p["period"].where(p["part_stored"].notna()).groupby(p["series"]).transform("min")
        late = (p["period"] > first_stored) & (p["released_on"] <= pd.Timestamp(last_pulled_on or pd.NaT))
        available = p["released_on"].clip(upper=now).where(is_new & ~late, now)
        stated = p["available_on"].where(is_new | (p["available_on"] > p["available_on_stored"]))
        available = stated.fillna(available).mask(p["rebased"], now)

        # Nor may a period that comes in a later batch. A rebasing redates every stored value, the oldest too.
        vintage = p[p["is_index"] & p["value_stored"].notna()].groupby("series")
        since = vintage[["period", "available_on_stored"]].min().reindex(p["series"]).set_axis(p.index)
        too_early = (p["period"] > since["period"]) & (available < since["available_on_stored"])
        revisions = p.assign(
            available_on=available.mask(too_early, since["available_on_stored"]), is_new=is_new
        )
        return revisions[(p["value"].notna() & ~same) | withdrawn]
