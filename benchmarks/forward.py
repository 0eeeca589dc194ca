"""The forward test: load all that came before a month, refresh, and price the month without its prices.

python -m benchmarks.forward [SERIES...] [--months 2024-02 2024-05]

Try ideas with --months, and keep the test months for the end.
"""

import argparse
import io
import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.forward_peer import building_residuals, peer_predictions
from benchmarks.measure import measure
from benchmarks.real_data import scratch_workspace
from benchmarks.series import SERIES, Series

ENVIRONMENT = dict(os.environ)


@dataclass(frozen=True)
class ForwardTest:
    months: str
    columns: str  # the peer's, beside the date
    plausible: tuple[float, float]
    # Those of the peer's columns that the series' own options do not keep, so that both sides get the same.
    attributes: str = ""
    categories: str = ""  # numbers that are only labels
    telling: list[str] = field(default_factory=list)  # columns that would give the price away
    repeated_id: str | None = None  # only the first month of each counts
    building: str | None = None
    dwelling: str = ""  # columns on which a new id may be a repost, which `predict` cannot know


DISTANCES = (
    "schoolDistance clinicDistance postOfficeDistance kindergartenDistance restaurantDistance "
    "collegeDistance pharmacyDistance"
)
TESTS = {
    "poland": ForwardTest(
        "2024-03 2024-06",
        "latitude longitude city type squareMeters rooms floor floorCount buildYear centreDistance poiCount "
        "buildingMaterial condition hasParkingSpace hasBalcony hasElevator hasSecurity hasStorageRoom "
        + DISTANCES,
        (300, 50_000),
        attributes=DISTANCES,
        repeated_id="id",
        dwelling="latitude longitude squareMeters rooms",
    ),
    "singapore": ForwardTest(
        "2022-03 2022-10 2023-05",
        "latitude longitude flat_type floor_area_sqm lease_commence_date",
        (200, 20_000),
    ),
    "new_york": ForwardTest(
        "2025-10 2026-02",
        "lat lng zip_code bedrooms bathrooms half_baths building_type sqft furnished no_fee lease_months "
        "months_free",
        (500, 30_000),
        categories="zip_code",
        telling=["net_effective_price"],
        building="building_key",
    ),
    "seattle": ForwardTest(
        "2013-05 2015-05 2016-05",
        "latitude longitude use_type area lot_sf wfnt bldg_grade tot_sf beds baths age eff_age",
        (20_000, 30_000_000),
    ),
}


def pricegrove(home: Path, *arguments: object) -> str:
    command = [sys.executable, "-P", "-m", "pricegrove", *map(str, arguments)]
    return subprocess.run(
        command, cwd=home, env=ENVIRONMENT, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def peer_features(series: Series, test: ForwardTest, rows: pd.DataFrame) -> pd.DataFrame:
    if series.places:
        rows = rows.join(pd.read_csv(series.places, dtype="str", index_col=0), on="neighborhood")
    typed = pd.read_csv(io.StringIO(rows[test.columns.split()].to_csv(index=False))).set_axis(rows.index)
    labels = [*typed.select_dtypes(exclude="number"), *test.categories.split()]
    days = series.dates(rows).to_numpy("datetime64[D]").astype(int)
    return typed.astype(dict.fromkeys(labels, "category")).assign(day=days)


def run(name: str, months: list[str]) -> pd.DataFrame:
    """Each scored row's price and month, with every model's prediction."""
    series, test = SERIES[name], TESTS[name]
    rows = series.read()
    month_of, prices = series.dates(rows).dt.to_period("M"), pd.to_numeric(rows[series.price_column])
    features = peer_features(series, test, rows)
    counts = prices.between(*test.plausible) & features.iloc[:, 0].notna()  # a price and a place
    if test.repeated_id:
        counts &= month_of == month_of.groupby(rows[test.repeated_id]).transform("min")
    options = [f"--set={key}={value}" for key, value in series.options.constants.items()]
    options += [f"--attribute={header}" for header in [*series.options.attributes, *test.attributes.split()]]
    scored, loaded = [], pd.Series(False, rows.index)
    with scratch_workspace(prefect=True) as (_, home):
        pricegrove(home, "market", "add", name, "--kind", series.kind)
        if series.places:
            pricegrove(home, "import", "places", series.places)
        for month in map(pd.Period, months):
            earlier, wanted = month_of < month, counts & (month_of == month)
            rows[earlier & ~loaded].to_csv(home / f"before-{month}.csv", index=False)
            loaded = earlier
            with measure(f"{name}: import and refresh before {month}", children_only=True):
                print(
                    pricegrove(home, "import", "listings", f"before-{month}.csv", "--market", name, *options)
                )
                print(pricegrove(home, "refresh", name))
            rows[wanted].drop(columns=[series.price_column, *test.telling]).to_csv(
                home / "ask.csv", index=False
            )
            answer = pd.read_csv(io.StringIO(pricegrove(home, "predict", name, "ask.csv")))
            answer = answer.set_axis(rows.index[wanted]).rename(columns={"predicted_rent": "predicted_price"})
            known = prices[earlier & counts]
            models = {
                "pricegrove": answer["predicted_price"],
                "peer": peer_predictions(features, known, wanted),
            }
            if test.building:
                aware = features.assign(building=building_residuals(features, known, rows[test.building]))
                models["peer with buildings"] = peer_predictions(aware, known, wanted)
            covered = prices[wanted].between(answer["predicted_low"], answer["predicted_high"])
            scored.append(pd.DataFrame(models).assign(price=prices, month=str(month), covered=covered))
            if test.dwelling:
                dwellings = rows.groupby(test.dwelling.split()).ngroup()
                scored[-1]["repost"] = dwellings.isin(dwellings[earlier & (month_of >= month - 2)])
            print(answer.loc[answer["predicted_price"].isna(), "prediction_note"].value_counts().to_string())
            print(figures(scored[-1]).round(4).to_string(), flush=True)
    return pd.concat(scored)


def figures(scored: pd.DataFrame) -> pd.Series:
    """Errors are mean absolute log errors, on the rows that pricegrove priced."""
    priced = scored[scored["pricegrove"].notna()]
    logs = np.log(priced.filter(regex="^(pricegrove|peer)").div(priced["price"], axis=0))
    errors = logs.abs().mean()
    ratios = (errors["pricegrove"] / errors.drop("pricegrove")).add_prefix("over ")
    if "repost" in priced:
        new = logs[~priced["repost"]].abs().mean()
        ratios["over peer, with no likely reposts"] = new["pricegrove"] / new["peer"]
    counts = pd.Series({"rows": len(scored), "unpriced": len(scored) - len(priced)})
    others = pd.Series({"median bias": logs["pricegrove"].median(), "80% coverage": priced["covered"].mean()})
    return pd.concat([counts, errors, ratios, others])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("series", nargs="*", default=list(TESTS))
    parser.add_argument("--months", nargs="+")
    arguments = parser.parse_args()
    table = {
        name: figures(run(name, arguments.months or TESTS[name].months.split())) for name in arguments.series
    }
    print(pd.DataFrame(table).T.round(4).to_string())


if __name__ == "__main__":
    main()
