"""The forward test: load all that came before a month, refresh, and price the month without its prices.

python -m benchmarks.forward [SERIES...] [--old | --months 2024-02 2024-05] [--no-attributes] [--no-autogluon]

pricegrove gets each file as it was saved, with no option but its market. Each month is also priced with its
attributes blanked, to compare with a run that has --no-attributes.

There are two sets of test months, and the old set has been scored many times. Try ideas with --months, and
keep both sets for the end.
"""

import argparse
import io
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from sqlalchemy import Engine

from benchmarks.forward_peer import autogluon_predictions, building_residuals, peer_predictions
from benchmarks.measure import measure
from benchmarks.real_data import scratch_workspace
from benchmarks.series import SERIES, Series
from common.confidence import MARGINS
from db.frames import read_frame

ENVIRONMENT = dict(os.environ)


@dataclass(frozen=True)
class ForwardTest:
    months: str
    old_months: str
    columns: str  # The peers get these, and the date.
    plausible: tuple[float, float]
    fields: str  # These are the file's columns that are no attributes.
    categories: str = ""  # numbers that are only labels
    telling: list[str] = field(default_factory=list)  # columns that would give the price away
    repeated_id: str | None = None  # only the first month of each counts
    building: str | None = None
    # The peers get these columns as numbers: a date in days from the row's own, and an id by its digits.
    other_date: str | None = None
    parcel: str | None = None
    dwelling: str = ""  # columns on which a new id may be a repost, which `predict` cannot know
    place: str = "neighborhood"  # This column names the place of rows that have no coordinates.
    # Of a register, this finds the rows that an expert would keep. The peer gets no others.
    cleaned: Callable[[pd.DataFrame], pd.Series] | None = None
    autogluon_families: str = "GBM CAT XGB XT"  # These are LightGBM, CatBoost, XGBoost and extra trees.


def houses_sold_singly(rows: pd.DataFrame) -> pd.Series:
    """A deed's total stands on each of its lots, so no other lot of the block may share date and price."""
    is_house = rows["BUILDING CLASS CATEGORY"].str.match(r"\s*0[123] ")
    is_alone = ~rows.duplicated(["BLOCK", "SALE DATE", "SALE PRICE"], keep=False)
    return is_house & is_alone & (pd.to_numeric(rows["GROSS SQUARE FEET"], errors="coerce") > 0)


DISTANCES = (
    "schoolDistance clinicDistance postOfficeDistance kindergartenDistance restaurantDistance "
    "collegeDistance pharmacyDistance"
)
TESTS = {
    "poland": ForwardTest(
        "2024-01 2024-04",
        "2024-03 2024-06",
        "latitude longitude city type squareMeters rooms floor floorCount buildYear centreDistance poiCount "
        "buildingMaterial condition hasParkingSpace hasBalcony hasElevator hasSecurity hasStorageRoom "
        + DISTANCES,
        (300, 50_000),
        "id city squareMeters rooms latitude longitude price file_month",
        repeated_id="id",
        dwelling="latitude longitude squareMeters rooms",
    ),
    "singapore": ForwardTest(
        "2022-01 2022-07 2023-07",
        "2022-03 2022-10 2023-05",
        "latitude longitude flat_type floor_area_sqm lease_commence_date",
        (200, 20_000),
        "floor_area_sqm latitude longitude monthly_rent year month",
    ),
    "new_york": ForwardTest(
        "2025-08 2026-01",
        "2025-10 2026-02",
        "lat lng zip_code bedrooms bathrooms half_baths building_type sqft furnished no_fee lease_months "
        "months_free neighborhood",
        (500, 30_000),
        "neighborhood bedrooms bathrooms half_baths price sqft date_listed building_key unit_key",
        categories="zip_code",
        telling=["net_effective_price"],
        building="building_key",
        other_date="available_date",
        autogluon_families="GBM XGB XT",  # CatBoost would take many hours on so many rows.
    ),
    "seattle": ForwardTest(
        "2012-10 2014-09 2016-10",
        "2013-05 2015-05 2016-05",
        "latitude longitude use_type area lot_sf wfnt bldg_grade tot_sf beds baths age eff_age",
        (20_000, 30_000_000),
        "pinx sale_id sale_price sale_date tot_sf beds baths longitude latitude",
        parcel="pinx",
    ),
    "bronx": ForwardTest(
        "2008-10 2010-11 2013-10 2014-06 2020-10 2022-05",
        "2009-02 2010-06 2011-09 2015-06 2017-09 2019-05",
        "lat lon NEIGHBORHOOD BUILDING_CLASS_CATEGORY BLOCK LOT ZIP_CODE RESIDENTIAL_UNITS COMMERCIAL_UNITS "
        "LAND_SQUARE_FEET GROSS_SQUARE_FEET YEAR_BUILT BUILDING_CLASS_AT_TIME_OF_SALE",
        (50_000, 5_000_000),
        "ZIP_CODE GROSS_SQUARE_FEET SALE_PRICE SALE_DATE",
        categories="ZIP_CODE",
        place="ZIP CODE",
        cleaned=houses_sold_singly,
    ),
}


def pricegrove(home: Path, *arguments: object) -> str:
    command = [sys.executable, "-P", "-m", "pricegrove", *map(str, arguments)]
    return subprocess.run(
        command, cwd=home, env=ENVIRONMENT, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def underscored(header: str) -> str:
    return header.replace(" ", "_")


def peer_features(series: Series, test: ForwardTest, rows: pd.DataFrame) -> pd.DataFrame:
    days = series.dates(rows).to_numpy("datetime64[D]").astype(int)
    if series.places:
        rows = rows.join(pd.read_csv(series.places, dtype="str", index_col=0), on=test.place)
    if test.cleaned:  # The register pads its cells, and renamed its categories along the way.
        rows = rows.apply(lambda cells: cells.str.strip()).rename(columns=underscored)
        rows["BUILDING_CLASS_CATEGORY"] = rows["BUILDING_CLASS_CATEGORY"].str.slice(0, 2)
    typed = pd.read_csv(io.StringIO(rows[test.columns.split()].to_csv(index=False))).set_axis(rows.index)
    labels = [*typed.select_dtypes(exclude="number"), *test.categories.split()]
    if test.other_date:
        other = pd.to_datetime(rows[test.other_date], format="ISO8601", errors="coerce")
        typed[test.other_date] = (other - series.dates(rows)).dt.days
    if test.parcel:
        typed[test.parcel] = pd.to_numeric(rows[test.parcel].str.replace(r"\D", "", regex=True))
    return typed.astype(dict.fromkeys(labels, "category")).assign(day=days)


class Trial:
    """One series, cut at each of some months."""

    def __init__(self, name: str, months: list[str] | None = None) -> None:
        self.name, self.series, self.test = name, SERIES[name], TESTS[name]
        self.months = [pd.Period(month) for month in months or self.test.months.split()]
        rows = self.rows = self.series.read()
        self.month_of = self.series.dates(rows).dt.to_period("M")
        self.prices = pd.to_numeric(rows[self.series.price_column])
        self.features = peer_features(self.series, self.test, rows)
        has_place = self.features.iloc[:, 0].notna()
        self.counts = self.prices.between(*self.test.plausible) & has_place
        self.attributes = [header for header in rows if underscored(header) not in self.test.fields.split()]
        if self.test.cleaned:
            self.counts &= self.test.cleaned(rows)
        if self.test.repeated_id:
            self.counts &= self.month_of == self.month_of.groupby(rows[self.test.repeated_id]).transform(
                "min"
            )

    def by_pricegrove(self, with_attributes: bool = True) -> pd.DataFrame:
        """In one workspace, which carries its champion from month to month."""
        name, series, answers = self.name, self.series, []
        rows = self.rows if with_attributes else self.rows.drop(columns=self.attributes)
        loaded = pd.Series(False, self.rows.index)
        with scratch_workspace(prefect=True) as (context, home):
            pricegrove(home, "market", "add", name, "--kind", series.kind)
            if series.places:
                pricegrove(home, "import", "places", series.places)
            for month in self.months:
                earlier, file = self.month_of < month, f"before-{month}.csv"
                rows[earlier & ~loaded].to_csv(home / file, index=False)
                loaded = earlier
                with measure(f"{name}: import and refresh before {month}", children_only=True) as cost:
                    print(pricegrove(home, "import", "listings", file, "--market", name))
                    print(pricegrove(home, "refresh", name))
                with measure(f"{name}: predict {month}", children_only=True) as predicting:
                    answer = self._predict(home, month, rows)
                answer["cpu pricegrove"] = (cost.cpu_seconds + predicting.cpu_seconds) / len(answer)
                if with_attributes:
                    blanked = self._predict(home, month, rows.assign(**dict.fromkeys(self.attributes, "")))
                    answer = answer.assign(blanked=blanked["pricegrove"], covered_blanked=blanked["covered"])
                answers.append(answer)
            if self.test.cleaned:
                rows[~loaded].to_csv(home / "rest.csv", index=False)
                print(pricegrove(home, "import", "listings", "rest.csv", "--market", name))
                print(pricegrove(home, "refresh", name))
                self._print_index(context.engine)
        return pd.concat(answers)

    def by_peers(self, with_autogluon: bool = True) -> pd.DataFrame:
        """Both are refitted for each month, and know the earlier errors in a row's building."""
        answers, test = [], self.test
        for month in self.months:
            known, wanted = self.prices[self.counts & (self.month_of < month)], self._scored_in(month)
            features, labels = self.features, {}
            if test.building:
                features = features.assign(
                    building=building_residuals(features, known, self.rows[test.building])
                )
                labels = {test.building: self.rows[test.building].astype("category")}
            answer = pd.DataFrame({"lightgbm": peer_predictions(features, known, wanted)})
            if with_autogluon:
                labelled = features.assign(**labels)
                answer = answer.join(autogluon_predictions(labelled, known, wanted, test.autogluon_families))
            if test.dwelling:
                dwellings = self.rows.groupby(test.dwelling.split()).ngroup()
                answer["repost"] = dwellings.isin(dwellings[self.month_of.between(month - 2, month - 1)])
            answers.append(answer)
        return pd.concat(answers)

    def _print_index(self, engine: Engine) -> None:
        """Set the market's index beside the cleaned rows' median price a square foot, by year."""
        with engine.connect() as connection:
            holds = read_frame(connection, "select grouping, label, rows, reason from analytics.holds")
            index = read_frame(
                connection,
                f"""select extract(year from quarter)::integer as year, avg(index_value) as index
                    from analytics.{self.name}_index where area = '(all)' group by 1""",
            ).set_index("year")
        per_sqft = (self.prices / self.features["GROSS_SQUARE_FEET"])[self.counts]
        both = index.assign(houses=per_sqft.groupby(self.month_of.dt.year).median()).sort_index()
        print(holds.to_string(), (100 * both / both.iloc[0]).round().T.to_string(), sep="\n")

    def _scored_in(self, month: pd.Period) -> pd.Series:
        return self.counts & (self.month_of == month)

    def _predict(self, home: Path, month: pd.Period, rows: pd.DataFrame) -> pd.DataFrame:
        answers = [self.series.price_column, *self.test.telling]
        asked = rows[self._scored_in(month)].drop(columns=answers, errors="ignore")
        asked.to_csv(home / "asked.csv", index=False)
        answer = pd.read_csv(
            io.StringIO(pricegrove(home, "predict", self.name, "asked.csv")), low_memory=False
        )
        answer = answer.set_axis(asked.index).rename(columns={"predicted_rent": "predicted_price"})
        predicted, actual = answer["predicted_price"], self.prices[asked.index]
        for note, count in answer.loc[predicted.isna(), "prediction_note"].value_counts().items():
            print(f"{count} rows have no price: {note}")
        print(f"{self.name} {month}: error {np.log(predicted / actual).abs().mean():.4f}", flush=True)
        covered = actual.between(answer["predicted_low"], answer["predicted_high"])
        return answer[["confidence"]].assign(price=actual, pricegrove=predicted, covered=covered)


def over_peers(log_errors: pd.DataFrame) -> pd.Series:
    errors = log_errors.abs().mean()
    return (errors["pricegrove"] / errors.drop("pricegrove")).add_prefix("over ")


def figures(scored: pd.DataFrame) -> pd.Series:
    """Errors are mean absolute log errors, on the rows that pricegrove priced."""
    priced = scored[scored["pricegrove"].notna()]
    logs = np.log(priced.filter(regex="^(pricegrove|lightgbm|autogluon)").div(priced["price"], axis=0))
    errors, ratios = logs.abs().mean(), over_peers(logs)
    if "repost" in priced:
        new = over_peers(logs[~priced["repost"]]).add_suffix(", with no likely reposts")
        ratios = pd.concat([ratios, new, pd.Series({"likely reposts": priced["repost"].mean()})])
    counts = pd.Series({"rows": len(scored), "unpriced": len(scored) - len(priced)})
    others = pd.Series({"median bias": logs["pricegrove"].median(), "80% coverage": priced["covered"].mean()})
    if "blanked" in priced:
        others["blanked"] = np.log(priced["blanked"] / priced["price"]).abs().mean()
        others["80% coverage, blanked"] = priced["covered_blanked"].mean()
    return pd.concat([counts, errors, ratios, others, scored.filter(regex="^cpu").sum()])


def by_grade(scored: pd.DataFrame) -> pd.DataFrame:
    """Show whether confidence grades rank the errors, and how many prices lie within each grade's margin."""
    margin, ratio = scored["confidence"].map(MARGINS), scored["price"] / scored["pricegrove"]
    within_margin = ((ratio - 1).abs() <= margin).astype(float).where(margin.notna())
    rows = pd.DataFrame({"error": np.log(ratio).abs(), "within margin": within_margin})
    grades = rows.groupby(scored["confidence"])
    return grades.mean().assign(rows=grades.size())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("series", nargs="*", default=list(TESTS))
    parser.add_argument("--months", nargs="+")
    parser.add_argument("--old", action="store_true")
    parser.add_argument("--no-autogluon", dest="with_autogluon", action="store_false")
    parser.add_argument("--no-attributes", dest="with_attributes", action="store_false")
    arguments = parser.parse_args()
    table = {}
    for name in arguments.series:
        trial = Trial(name, TESTS[name].old_months.split() if arguments.old else arguments.months)
        ours = trial.by_pricegrove(arguments.with_attributes)
        print(by_grade(ours).round(3).to_string(), flush=True)
        table[name] = figures(ours.join(trial.by_peers(arguments.with_autogluon)))
    print(pd.DataFrame(table).T.round(4).to_string())


if __name__ == "__main__":
    main()
