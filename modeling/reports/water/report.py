"""A water market as its quarterly report shows it."""

from dataclasses import replace
from functools import cached_property

import pandas as pd

from common.errors import PricegroveError
from common.words import capitalized, plain
from features.indicators.joins import EVERY_REGION, OWN_SOURCE
from features.indicators.names import indicator_name
from modeling.markets.water.features import ATTRIBUTE_PREFIX
from modeling.markets.water.quarters import product_names
from modeling.reports.quarterly import monthly
from modeling.reports.quarterly.parts import (
    MIN_SAMPLE,
    SMALL,
    Headline,
    Panel,
    Part,
    ReportTable,
    Sections,
    amount,
    count,
)
from modeling.reports.quarterly.report import ALL, DOUBTS, NO_TREND, QUARTER, YEAR, MarketReport
from modeling.reports.water.products import TERMS, most_traded, product_movement, product_words, region_words

DROUGHT_AND_SNOW = {
    "drought_d2": "Severe drought or worse",
    "pdsi": "Palmer drought index (below 0 is dry)",
    "swe": "Water held in snow",
}
BESIDE_PRICES = ["drought_d2", "swe"]
REGIONS_CHARTED = 3
INDICATORS_CHARTED = 5
INDICATORS_SHOWN = 8

SERIES = """
    select i.*, region as name, i.trades as sample, s.median_price as median, s.total_quantity,
           to_jsonb(s) ->> 'in_doubt_because' as median_in_doubt_because
    from {market}_index i left join {market}_summary s using (region, duration_class, quarter)"""
# A region's own series comes before one for all regions, and of two sources the fuller.
CONDITIONS = """
    select distinct on (r.name, indicator, quarter)
           r.name as region, indicator, quarter, value, readings, unit, source
    from (select source, indicator, region, date_trunc(:step, period::timestamp)::date as quarter,
                 avg(value) as value, count(*) as readings, max(unit) as unit
          from {views}.indicators
          where (indicator = any (:named) or source = :own) and period >= :first and period < :end
          group by 1, 2, 3, 4) i
    join unnest(cast(:regions as text[])) r (name) on i.region in (upper(r.name), :every)
    order by r.name, indicator, quarter, i.region = :every, readings desc, source"""


class WaterReport(MarketReport):
    quarters_shown = 40

    def whole_market(self) -> pd.DataFrame:
        if self.options.level not in (None, "region"):
            raise PricegroveError(
                f"{self.units.name} has no level of area {self.options.level}; it has: region"
            )
        return self.read(f"select *, trades as sample from {{market}}_index where region = '{ALL}'")

    def headline(self) -> Headline:
        """Terms and kinds of right are never pooled, so it is of the one with the most trades in a region."""
        now = self._leader
        sample = {"Trades counted": count(self.coverage.loc[self.quarter, "sample"])}
        if pd.notna(now["left_out"]):
            return self._pooled_headline(sample)
        region, kinds = now["region"], self._kinds_of(now["duration_class"], now["region"])
        kind = kinds.loc[kinds["in_quarter"].idxmax()]
        if kind["in_quarter"] < MIN_SAMPLE:
            return self.no_headline(sample, f"{SMALL} for each kind of right")
        if len(kinds) == 1:
            movement = self.movement(self._series_of(region, now["duration_class"]), "their prices")
        elif len(months := self._months):
            is_own = (months["area_level"] == "region") & (months["region"] == region)
            movement = product_movement(self, months[is_own & (months["product"] == kind["product"])])
        else:
            movement = Headline({}, ["Only a monthly index can give the change for one kind of right."])
        what = product_words(kind["product"], region, self.units)
        what, level = what[0].lower() + what[1:], self.units.money(amount(kind["quarter_median"]))
        sentences = [
            f"In {self.period(self.quarter)} the median price of the {count(kind['in_quarter'])} {what} was "
            f"{level} per {self._unit}.",
            *movement.sentences,
            *["The other kinds of right are priced below."] * (len(kinds) > 1),
        ]
        figures = {f"Median price per {self._unit}, {what}": level, **movement.figures}
        return Headline(figures | {"Trades counted": count(kind["in_quarter"])}, sentences)

    def _kinds_of(self, term: str, region: str | None = None) -> pd.DataFrame:
        """The kinds of right that were traded on a term in the quarter, in one region or in each."""
        kinds = self._kinds[(self._kinds["duration_class"] == term) & (self._kinds["in_quarter"] > 0)]
        return kinds if region is None else kinds[kinds["region"] == region]

    def _pooled_headline(self, sample: dict[str, str]) -> Headline:
        """Where no region has enough trades, all together may still show a change."""
        reason, now = self._leader["left_out"], self.current(self._series)
        fit = now[now["left_out"].isna() & now["mix_adjusted_change"].notna()]
        if fit.empty:
            return self.no_headline(sample, reason)
        term = fit.loc[fit["sample"].idxmax(), "duration_class"]
        if self._kinds_of(term)["product"].nunique() > 1:
            return self.no_headline(sample, reason)
        movement = self.movement(
            self._series_of(ALL, term), f"the prices of {TERMS[term].lower()} in all regions"
        )
        no_level = f"No region's own price is given for the quarter, because {reason}."
        return Headline(movement.figures | sample, [*movement.sentences, no_level])

    def sections(self) -> Sections:
        statistics = {
            "By kind of trade, and over 12 months": self._by_kind,
            "By region and term": self._by_region,
            "Map": self._map,
        }
        products = most_traded(self._months, self.quarter, self.units) if len(self._months) else []
        return {
            **({} if self.withheld else {title: parts() for title, parts in statistics.items()}),
            monthly.HEADING: monthly.monthly_section(self, products),
            "Drought, snow and other conditions": self._conditions_table(),
            "Trend": self._trend(),
        }

    def cautions(self) -> list[str]:
        sql = f"select from {{rows}} where date_precision = 'year' and {self.accepted(self.quarter)}"
        yearless = self.read(f"select count(*) from ({sql}) t").squeeze()
        mixed = (
            f"Trades that are dated only by year count in its first quarter. This quarter has {yearless:,}, "
            "which may be from any time of the year."
        )
        return [*super().cautions(), *([mixed] if yearless and not self.is_yearly else [])]

    def method(self) -> list[str]:
        return [
            f"A price is that of the whole contract for each {self._unit} a year, in the money of its "
            "date. For a lease of several years it is not the cost each year. Sales and leases are never "
            "pooled.",
            "The median is the middle price of the quarter's trades, whatever their size. It moves with the "
            "mix of rights traded, so the difference between two medians is not the like-for-like change.",
            "The like-for-like change compares trades of the same region, term, use and kind of right, "
            "allowing for their volume and the length of a lease.",
            "Conditions are shown beside prices for context. That does not show that they moved prices.",
        ]

    @property
    def _unit(self) -> str:
        return self.units.volume_unit or "unit"

    @property
    def _price_label(self) -> str:
        return f"Median price, {self.units.currency} per {self._unit}"

    def _region_label(self, region: str) -> str:
        return capitalized(region_words(region, self.units))

    @cached_property
    def _series(self) -> pd.DataFrame:
        return self.read_quarters(SERIES)

    @cached_property
    def _months(self) -> pd.DataFrame:
        return self.read_months()

    def _series_of(self, region: str, term: str) -> pd.DataFrame:
        return self._series[(self._series["region"] == region) & (self._series["duration_class"] == term)]

    @cached_property
    def _regional(self) -> pd.DataFrame:
        """The quarter's rows by region and term: those fit to publish first, and then the largest."""
        now = self.current(self._series[self._series["region"] != ALL])
        now = now.assign(is_fit=now["left_out"].isna())
        return now.sort_values(
            ["is_fit", "sample", "region", "duration_class"], ascending=[False, False, True, True]
        )

    @property
    def _leader(self) -> pd.Series:
        return self._regional.iloc[0]

    @cached_property
    def _conditions(self) -> pd.DataFrame:
        """Each region's indicators, averaged over each quarter."""
        rows = self.read(
            CONDITIONS,
            step="year" if self.is_yearly else "quarter",
            named=list(DROUGHT_AND_SNOW),
            own=OWN_SOURCE,
            every=EVERY_REGION,
            regions=list(self._regional["region"].unique()),
            first=min(self.trend_quarters[0], self.quarter - YEAR).date(),
            end=(self.quarter + self.step).date(),
        )
        names = rows["indicator"].map(indicator_name)
        units = (", " + rows["unit"]).mask(rows["unit"].isin(["unstated", "index"]), "")
        rows["label"] = rows["indicator"].map(DROUGHT_AND_SNOW).fillna(names).astype("str") + units
        rows["is_other"] = ~rows["indicator"].isin(list(DROUGHT_AND_SNOW))
        return rows.sort_values(["is_other", "indicator"], kind="stable")

    def _by_region(self) -> list[Part]:
        now = self.current(self._series)
        return [
            self._by_region_on(term, rows)
            for term in TERMS
            if len(rows := now[now["duration_class"] == term])
        ]

    def _by_region_on(self, term: str, rows: pd.DataFrame) -> ReportTable:
        regions = rows[rows["region"] != ALL].sort_values("region")
        # The whole market's row says more only where several regions trade on that term.
        now = pd.concat([regions, rows[(rows["region"] == ALL) & (len(regions) > 1)]])
        now["yearly_change"] = [self.yearly_change(self._series_of(region, term)) for region in now["region"]]
        labels = pd.DataFrame({"Region": now["region"].map(self._region_label)})
        figures = {
            "Trades": now["sample"].map(count),
            f"Volume, {self._unit}": now["total_quantity"].map(count),
            self._price_label: now["median"].map(amount),
        }
        caption = f"{TERMS[term]}, {self.period(self.quarter)}."
        if self._kinds_of(term)["product"].nunique() > 1:
            caption += " These figures mix the kinds of right that are priced apart above."
        table = self.table(now, labels, pd.DataFrame(figures), caption)
        if table.cells.empty:
            return replace(table, notes=[" ".join([f"{TERMS[term]}.", *table.notes])])
        conditions = self.current(self._conditions)
        for label, readings in conditions[conditions["indicator"].isin(BESIDE_PRICES)].groupby(
            "label", sort=False
        ):
            table.cells[label] = now["region"].map(readings.set_index("region")["value"]).map(amount)
        return table

    @cached_property
    def _kinds(self) -> pd.DataFrame:
        """The quarter's and the year's trades by region, term and attributes."""
        median = "percentile_cont(0.5) within group (order by price)"
        rows = self.read(
            f"""select region, analytics.duration_class(duration_years) as duration_class,
                       attributes - cast(:levels as text[]) as attributes,
                       count(*) filter (where traded_on >= :quarter) as in_quarter,
                       {median} filter (where traded_on >= :quarter) as quarter_median,
                       count(*) as in_year, {median} as year_median
                from {{rows}} where {self.accepted(self.quarter + QUARTER - YEAR)}
                group by 1, 2, 3 order by 1, 2 desc, (attributes - cast(:levels as text[]))::text""",
            quarter=self.quarter.date(),
            # An attribute that is a level of area says where a right is, and not what it is.
            levels=list(set(self._months.get("area_level", [])) - {"region", ALL}),
        )
        stated = pd.DataFrame(rows["attributes"].tolist(), rows.index, dtype=object).add_prefix(
            ATTRIBUTE_PREFIX
        )
        return rows.assign(
            key=rows["region"] + " " + rows["duration_class"],
            product=product_names(stated.assign(duration_class=rows["duration_class"])),
        )

    def _by_kind(self) -> list[Part]:
        """A year's trades also give a thin market the prices that one quarter cannot."""
        kinds = self._kinds
        if self.is_yearly and not kinds["attributes"].map(len).any():
            return []  # it would repeat the tables above
        solid = kinds[kinds["in_year"] >= MIN_SAMPLE]
        # What keeps a region's figure for the quarter out keeps out the figures of its parts.
        fit = self._regional[self._regional["is_fit"]]
        shown = (solid["in_quarter"] >= MIN_SAMPLE) & solid["key"].isin(
            fit["region"] + " " + fit["duration_class"]
        )
        year = self._series[self._series["quarter"] > self.quarter - YEAR]
        doubted = year[year["left_out"].isin(DOUBTS.values())]
        is_doubted = solid["key"].isin(doubted["region"] + " " + doubted["duration_class"])
        attributes = pd.DataFrame(solid["attributes"].tolist(), solid.index, dtype="str").fillna("Not stated")
        attributes = attributes.sort_index(axis=1).rename(columns=plain)
        labels = pd.DataFrame(
            {"Region": solid["region"].map(self._region_label), "Term": solid["duration_class"].map(TERMS)}
        )
        labels = pd.concat([labels, attributes], axis=1)
        quarter = self.period(self.quarter)
        figures = {
            f"Trades, {quarter}": solid["in_quarter"].map(count),
            f"Median, {quarter}": solid["quarter_median"].where(shown).map(amount),
            "Trades, 12 months": solid["in_year"].map(count),
            "Median, 12 months": solid["year_median"].mask(is_doubted).map(amount),
        }
        notes = []
        if not shown.all():
            notes.append(f"A dash is a median left out because {SMALL}, or as in the table below.")
        if is_doubted.any():
            notes.append(f"A median of 12 months is left out where {doubted['left_out'].iloc[0]}.")
        if thin := len(kinds) - len(solid):
            notes.append(f"Left out because {SMALL} even over 12 months: {thin:,} of {len(kinds):,} kinds.")
        caption = f"{self._price_label}, in the quarter and in the 12 months to its end."
        if len(attributes.columns) and kinds["key"].nunique() == 1:  # the headline names the region and term
            labels = labels.iloc[:, 2:]
        return [ReportTable(labels.assign(**figures), caption, labels.shape[1], notes)]

    def _map(self) -> list[Part]:
        """Trades have no coordinates, so it takes loaded boundaries that are named as the regions are."""
        term = self._leader["duration_class"]
        boundaries = self.read(
            """select distinct on (region) region as name, boundary::text
               from {views}.areas
               join (select distinct region from {market}_summary) r on upper(area) = upper(region)
               order by region, area_level"""
        )
        if boundaries.empty or not self._leader["is_fit"]:
            return []
        rows = self._series[self._series["duration_class"] == term]
        return [
            self.area_map(rows, boundaries, self._price_label, f"{TERMS[term]}, {self.period(self.quarter)}.")
        ]

    def _conditions_table(self) -> list[Part]:
        known = self._conditions
        now = (
            self.current(known).groupby("region").head(INDICATORS_SHOWN).sort_values("region", kind="stable")
        )
        parts: list[Part] = []
        if len(now):
            before = known[known["quarter"] == self.quarter - YEAR]
            now = now.merge(before, "left", ["region", "label"], suffixes=("", "_before"))
            cells = {
                "Region": now["region"].map(self._region_label),
                "Indicator": now["label"],
                self.period(self.quarter): now["value"].map(amount),
                "Readings": now["readings"].map(count),
                self.period(self.quarter - YEAR): now["value_before"].map(amount),
                "Readings then": now["readings_before"].map(count),
            }
            sources = ", ".join(
                sorted(set(now["source"].str.upper().replace(OWN_SOURCE.upper(), "own files")))
            )
            caption = f"The average of each quarter's readings. Sources: {sources}."
            parts.append(ReportTable(pd.DataFrame(cells), caption, labels=2))
        if now["is_other"].all():
            parts.append("No drought index or snow readings are loaded for these regions in this quarter.")
        return parts

    def _trend(self) -> list[Part]:
        charts: list[Part] = []
        leaders = self._regional.drop_duplicates("region")[["region", "duration_class"]].to_numpy().tolist()
        pooled = [[ALL, term] for term in self._regional["duration_class"].unique()[:1] if len(leaders) > 1]
        for region, term in [*pooled, *leaders]:
            series = self._series_of(region, term)
            panels = self.index_panels(
                series, f"{TERMS[term]} in {region_words(region, self.units)}: like-for-like index"
            )
            if panels and len(charts) < REGIONS_CHARTED:
                readings = self._conditions[self._conditions["region"] == region]
                for label, rows in list(readings.groupby("label", sort=False))[:INDICATORS_CHARTED]:
                    panels.append(
                        Panel(label, rows.set_index("quarter")[["value"]].reindex(self.trend_quarters))
                    )
                about = ["Beneath the prices are each period's average conditions."] * bool(len(readings))
                is_mixed = self._kinds_of(term)["product"].nunique() > 1
                what = f"Like-for-like prices{', of all kinds of right together' * is_mixed}."
                charts.append(self.chart(panels, what, *about, *self.gaps(series)))
        return charts or [NO_TREND]
