"""What a family must say for a market's quarterly report, and the rule for what may be published."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import shapely
from markupsafe import Markup
from sqlalchemy import Connection

from common.errors import PricegroveError
from common.remedies import Command
from db.frames import read_frame
from db.markets import StoredMarket
from modeling.reports import maps
from modeling.reports.places.atlas import Atlas
from modeling.reports.quarterly.parts import (
    MIN_SAMPLE,
    SMALL,
    Headline,
    Panel,
    ReportTable,
    Sections,
    change,
    change_range,
    day_name,
    omissions,
)
from modeling.reports.quarterly.trend_charts import trend_chart

ALL = "(all)"
YEAR, QUARTER = pd.DateOffset(years=1), pd.DateOffset(months=3)
CHANGE_COLUMNS = ["mix_adjusted_change", "change_low", "change_high"]
AWAITING = "the data have changed since the figures were computed"
UNFINISHED = "the data cover only part of the quarter"
NO_TREND = "There is no trend to show: it takes two linked quarters that are fit to publish."
MISMATCHES = {
    "different sources": "the quarter and the one before have different sources",
    "different price ranges": "a source covers only part of the range of prices",
    "sources disagree": "the sources disagree",
    "few matches": "too little is alike between the quarter and the one before",
    "few days": "the quarter or the one before rests on a few days of data",
}
DOUBTS = {
    "held rows": "records that are held for checking could move the figures by over 2%",
    "missing rows": "records that are missing from a source could move the figures by over 2%",
    "failed check": "the figures rest on records that failed a check of their delivery",
    "unusual mix": "the mix of records is so unusual that some may be missing",
}


@dataclass(frozen=True)
class ReportOptions:
    quarter: pd.Timestamp | None = None  # its first day; by default the latest that is finished
    level: str | None = None  # of area; by default the main one
    provisional: bool = False  # show the figures of an unfinished quarter
    title: str | None = None


@dataclass(frozen=True)
class MarketReport(ABC):
    """Reads only the public views, live or as a snapshot froze them, so that analysts can check it."""

    connection: Connection
    schema: str
    units: StoredMarket
    options: ReportOptions
    atlas: Atlas

    quarters_shown: ClassVar[int]  # in trends

    @abstractmethod
    def whole_market(self) -> pd.DataFrame:
        """The index view's rows for all areas together, with their size as `sample`."""

    @abstractmethod
    def headline(self) -> Headline: ...

    @abstractmethod
    def sections(self) -> Sections: ...

    @abstractmethod
    def method(self) -> list[str]: ...

    def read(self, sql: str, **parameters: Any) -> pd.DataFrame:
        """In `sql`, {views} stands for the schema, {market} for its views' prefix and {rows} for its rows."""
        names = {
            "market": f"{self.schema}.{self.units.name}",
            "rows": f"{self.schema}.{self.units.rows_view}",
        }
        return read_frame(self.connection, sql.format(views=self.schema, **names), **parameters)

    def has_view(self, name: str) -> bool:
        """A snapshot has only the views of the version that took it."""
        return bool(
            self.read("select to_regclass(:name) is not null", name=f"{self.schema}.{name}").squeeze()
        )

    def read_months(self, condition: str = "true") -> pd.DataFrame:
        """Rows of the monthly index, or none from a snapshot that has no such view."""
        if not self.has_view(f"{self.units.name}_monthly_index"):
            return pd.DataFrame()
        return self.read(f"select * from {{market}}_monthly_index where {condition} order by month")

    def read_quarters(self, sql: str, **parameters: Any) -> pd.DataFrame:
        """Rows of a summary or index, up to the report's quarter. `left_out` is why one is not shown."""
        rows = self.read(
            f"select * from ({sql}) q where quarter between :first and :last order by quarter",
            first=self.trend_quarters[0].date(),
            last=self.quarter.date(),
            **parameters,
        )
        waived = (rows["quarter"] == self.quarter) & self.is_provisional
        mismatch = rows["poorly_matched_because"]
        # A snapshot keeps the columns of the version that took it.
        doubt = rows.reindex(columns=["in_doubt_because", "median_in_doubt_because"]).astype("str")
        doubt = doubt["in_doubt_because"].fillna(doubt["median_in_doubt_because"])
        too_short = waived & (mismatch == "few days")  # which spoils the change, and not the level
        rows.loc[too_short, rows.columns.intersection([*CHANGE_COLUMNS, "index_value"])] = np.nan
        reasons = [
            (rows["awaiting_refresh"], AWAITING),
            (rows["unfinished"] & ~waived, UNFINISHED),
            (rows["small_sample"], SMALL),
            (doubt.notna(), doubt.replace(DOUBTS)),
            (mismatch.notna() & ~too_short, mismatch.replace(MISMATCHES)),
        ]
        return rows.assign(left_out=pd.Series(None, rows.index, object).case_when(reasons))

    @cached_property
    def coverage(self) -> pd.DataFrame:
        """By quarter: the market's `sample`, its first and last dates, and whether it is settled."""
        rows = self.whole_market()
        if rows.empty:
            if self.schema != "analytics":
                raise PricegroveError(f"the snapshot holds no figures of {self.units.name}")
            raise PricegroveError(
                "there are no figures yet; import data and run ", Command("refresh", self.units.name)
            )
        return rows.groupby("quarter").agg(
            sample=("sample", "sum"),
            first_on=("first_on", "min"),
            last_on=("last_on", "max"),
            unfinished=("unfinished", "all"),
            awaiting_refresh=("awaiting_refresh", "any"),
        )

    @cached_property
    def quarter(self) -> pd.Timestamp:
        known, asked = self.coverage, self.options.quarter
        if asked is None:
            finished = known.index[self.options.provisional | ~known["unfinished"]]
            solid = known.index[known["sample"] >= MIN_SAMPLE]
            # A few stray early rows make a finished quarter too, which must not hide the real one.
            return (
                finished[-1]
                if len(finished) and not (len(solid) and solid[0] > finished[-1])
                else known.index[-1]
            )
        if asked not in known.index:
            raise PricegroveError(
                f"{self.units.name} has no figures for {self.period(asked)}; its data run from "
                f"{self.period(known.index[0])} to {self.period(known.index[-1])}"
            )
        return asked

    @cached_property
    def trend_quarters(self) -> pd.DatetimeIndex:
        """From the first with enough rows: a few strays may be dated years earlier."""
        solid = self.coverage.index[self.coverage["sample"] >= MIN_SAMPLE]
        first = min([*solid, self.quarter])
        return pd.date_range(first, self.quarter, freq=self.step)[-self.quarters_shown :]

    @cached_property
    def is_yearly(self) -> bool:
        """Rows dated only by year are all in the views' first quarters, which then stand for years."""
        known = self.coverage
        on_new_year = (known["last_on"].dt.day_of_year == 1).all()
        return bool(on_new_year and not known["unfinished"].any())

    @property
    def step(self) -> pd.DateOffset:
        return YEAR if self.is_yearly else QUARTER

    def period(self, start: pd.Timestamp) -> str:
        return str(start.year) if self.is_yearly else f"Q{start.quarter} {start.year}"

    def cautions(self) -> list[str]:
        """What a reader must know before any figure."""
        if self.is_yearly:
            return ["The records are dated only by year. Wherever this page says quarter, read year."]
        if not self.is_unfinished:
            return []
        days = self.coverage.loc[self.quarter, ["first_on", "last_on"]]
        by_month = all(day.day == 1 for day in days)  # such dates may stand for whole months
        span = " to ".join(dict.fromkeys(f"{day:%B %Y}" if by_month else day_name(day) for day in days))
        if self.is_provisional:
            return [f"Provisional. The figures rest on records of {span}, only part of the quarter."]
        return [f"The records are of {span}, and cover too little of the quarter to speak for it."]

    @property
    def is_unfinished(self) -> bool:
        return bool(self.coverage.loc[self.quarter, "unfinished"])

    @property
    def is_provisional(self) -> bool:
        return self.options.provisional and self.is_unfinished

    @property
    def withheld(self) -> str | None:
        """Why none of the quarter's figures may be shown, if so."""
        if self.coverage.loc[self.quarter, "awaiting_refresh"]:
            return AWAITING
        return UNFINISHED if self.is_unfinished and not self.is_provisional else None

    def accepted(self, since: pd.Timestamp) -> str:
        """The SQL condition for rows that count, from that day to the end of the quarter."""
        day = self.units.declared_as.date_field
        end = self.quarter + QUARTER
        return f"standing = 'accepted' and {day} >= '{since:%Y-%m-%d}' and {day} < '{end:%Y-%m-%d}'"

    def current(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows[rows["quarter"] == self.quarter]

    def yearly_change(self, series: pd.DataFrame) -> float:
        """From one series' index values. Null unless every quarter on the way is fit to publish."""
        year = series[series["quarter"] >= self.quarter - YEAR]
        index = year.set_index("quarter")["index_value"].reindex([self.quarter - YEAR, self.quarter])
        is_sound = year["left_out"].isna().all() and len(year) > 2  # in one step, it is the change itself
        return index.iloc[1] / index.iloc[0] - 1 if is_sound else np.nan

    def no_headline(self, sample: dict[str, str], reason: str) -> Headline:
        what = "prices, changes and tables" if self.withheld else "headline figures"
        return Headline(sample, [f"The {what} of {self.period(self.quarter)} are left out because {reason}."])

    def movement(self, series: pd.DataFrame, subject: str) -> Headline:
        """The change of one series of the index view that is fit to publish. `subject` is a plural."""
        now = self.current(series).iloc[0]
        if pd.isna(now["mix_adjusted_change"]):
            return Headline({}, ["No change is given, because no earlier quarter has enough like data."])
        since, span = self.period(now["compared_with"]), change_range(now["change_low"], now["change_high"])
        size = f"{abs(now['mix_adjusted_change']):.1%}"
        moved = f"rose by {size}" if now["change_low"] > 0 else f"fell by {size}"
        if now["change_low"] <= 0 <= now["change_high"]:
            moved = "showed no clear change"
        figures = {
            f"Like-for-like change since {since}": change(now["mix_adjusted_change"]),
            "95% range of that change": span,
        }
        if pd.notna(yearly := self.yearly_change(series)):
            figures[f"Like-for-like change since {self.period(self.quarter - YEAR)}"] = change(yearly)
        return Headline(figures, [f"Like for like, {subject} {moved} from {since} (95% range {span})."])

    def table(
        self, rows: pd.DataFrame, labels: pd.DataFrame, figures: pd.DataFrame, caption: str
    ) -> ReportTable:
        """The rows that are fit to publish, with their changes after the figures, and notes on the rest."""
        fit = rows["left_out"].isna()
        cells = labels.join(figures)
        changed = rows[fit].dropna(subset="mix_adjusted_change")
        if len(changed):
            earlier = changed.get("compared_with", pd.Series([self.quarter - QUARTER])).iloc[0]
            cells[f"Change since {self.period(earlier)}"] = rows["mix_adjusted_change"].map(change)
            cells["95% range"] = list(map(change_range, rows["change_low"], rows["change_high"]))
            caption += " Changes are like for like."
            if len(changed) < fit.sum():
                caption += " A dash means that too little is alike to measure one."
        if "yearly_change" in rows and rows.loc[fit, "yearly_change"].notna().any():
            cells["Change over a year"] = rows["yearly_change"].map(change)
            caption += " The change over a year is less certain than the quarter's, and has no range."
        names = pd.Series([", ".join(parts) for parts in labels.to_numpy()], rows.index, object)
        return ReportTable(cells[fit], caption, labels.shape[1], omissions(names, rows["left_out"]))

    def lines(self, rows: pd.DataFrame, names: pd.Series, column: str) -> pd.DataFrame:
        """A line of a chart for each name, with gaps where figures are left out."""
        fit = rows.assign(name=names)[rows["left_out"].isna()]
        lines = fit.pivot(index="quarter", columns="name", values=column)
        return lines.reindex(index=self.trend_quarters, columns=names.unique()).dropna(axis=1, how="all")

    def index_panels(self, series: pd.DataFrame, title: str) -> list[Panel]:
        """One series' index and its changes."""
        fit = series[series["left_out"].isna()].set_index("quarter").reindex(self.trend_quarters)
        if fit["index_value"].count() < 2:
            return []
        base = self.period(series["base_quarter"].dropna().iloc[0])
        ranges = fit[["change_low", "change_high"]].set_axis(["low", "high"], axis=1)
        return [
            Panel(f"{title} ({base} = 100)", fit[["index_value"]]),
            Panel(
                "Change from the period before, with its 95% range",
                fit[["mix_adjusted_change"]],
                "+z.1%",
                ranges,
            ),
        ]

    def chart(self, panels: list[Panel], *sentences: str) -> Markup:
        return trend_chart(panels, [self.period(start) for start in self.trend_quarters], " ".join(sentences))

    def gaps(self, series: pd.DataFrame) -> list[str]:
        """Why quarters are missing from a series' chart."""
        reasons = series["left_out"].mask(
            series["left_out"].isna() & series["index_value"].isna(), "the index cannot be linked to it"
        )
        return omissions(series["quarter"].map(self.period), reasons)

    def area_map(self, rows: pd.DataFrame, boundaries: pd.DataFrame, legend: str, caption: str) -> Markup:
        """`boundaries` (`name`, `boundary`) filled by the medians of `rows` (`name`, `median`)."""
        medians = self.current(rows[rows["left_out"].isna()]).set_index("name")["median"]
        shapes = shapely.from_geojson(boundaries["boundary"].to_numpy())
        areas = boundaries.assign(value=boundaries["name"].map(medians), geometry=shapes)
        return maps.area_map(areas, maps.Legend(legend, no_value="Left out"), caption, atlas=self.atlas)
