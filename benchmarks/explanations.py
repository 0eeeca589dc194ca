"""The time and the truth of `predict --explain`, on the simulated city.

    python -m benchmarks.explanations

The city's dwellings are given 20 attributes, six of which move the rent. The rows to explain are new: each
has the building of one listing, the size of another, and a date in the last year.
"""

import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.forward import pricegrove
from benchmarks.measure import measure
from common.read_options import ReadOptions
from ingest.geography.network_files import import_network
from ingest.geography.zone_files import import_zones
from ingest.imports import import_file
from modeling.lifecycle.plan import Options
from modeling.lifecycle.refresh import refresh
from modeling.products.serving import champion_pricer
from operations.context import Context
from pricegrove.demo.city import City, simulate_city
from pricegrove.settings_file import FILE_NAME
from pricegrove.workspace import session

LISTINGS, ROWS = 12_000, 1000
# What each adds to the log rent. Half of the dwellings have it.
EFFECTS = {
    f"extra_{n}": effect for n, effect in enumerate([0.15, 0.1, -0.08, 0.06, 0.04, 0.02] + [0] * 14, 1)
}
SIZE = ["sqft", "bedrooms", "bathrooms"]


def true_size_effect(rows: pd.DataFrame) -> pd.Series:
    """As in `pricegrove.demo.rentals`."""
    return 0.55 * np.log(rows["sqft"]) + 0.05 * rows["bedrooms"] + 0.04 * rows["bathrooms"]


def draw_attributes(count: int, random: np.random.Generator) -> pd.DataFrame:
    return pd.DataFrame(random.random((count, len(EFFECTS))) < 0.5, columns=list(EFFECTS))


def publish(context: Context, city: City, home: Path, random: np.random.Generator) -> None:
    dwellings = city.truth["dwelling"]
    has = draw_attributes(dwellings.max() + 1, random).take(dwellings).set_axis(city.listings.index)
    rents = (city.listings["rent"] * np.exp((has - 0.5) @ pd.Series(EFFECTS))).round()
    files = city.write(home)
    city.listings.assign(rent=rents).join(has).to_csv(files["listings"], index=False)
    for kind in ("walk", "drive"):
        import_network(context.engine, kind, files[f"{kind}_nodes"], files[f"{kind}_edges"])
    import_zones(context.engine, [files["zones"]])
    options = ReadOptions(attributes=list(EFFECTS))
    import_file(context.engine, context.observations("rent"), files["listings"], options)
    refresh(context.engine, context.market("rent"), Options())


def true_factors(city: City, rows: pd.DataFrame, reference: pd.DataFrame) -> pd.DataFrame:
    """In logs, against the same reference. An attribute counts against the average dwelling's."""
    listings = city.listings
    of_date = np.log(city.trend)
    premiums = (
        np.log(city.truth["fair_rent"]) - true_size_effect(listings) - listings["posted_on"].map(of_date)
    )
    of_place = premiums.groupby([listings["lat"], listings["lon"]]).mean()
    own_place, base_place = (
        of_place.reindex(pd.MultiIndex.from_frame(some[["lat", "lon"]])).to_numpy()
        for some in (rows, reference)
    )
    return pd.DataFrame(
        {
            "size": true_size_effect(rows) - true_size_effect(reference).item(),
            "location": own_place - base_place,
            "date": rows["posted_on"].map(of_date) - of_date.iloc[-1],
            **{name: (rows[name] - 0.5) * effect for name, effect in EFFECTS.items()},
        }
    )


def main() -> None:
    random, city = np.random.default_rng(0), simulate_city(LISTINGS)
    clean = city.listings[city.truth["junk"].isna()].dropna(subset=SIZE)
    rows = pd.concat(
        [
            *(
                clean[part].sample(ROWS, random_state=random, ignore_index=True)
                for part in (["lat", "lon"], SIZE)
            ),
            pd.Series(random.choice(city.trend.index[-365:], ROWS), name="posted_on"),
            draw_attributes(ROWS, random),
        ],
        axis=1,
    )
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        (home / FILE_NAME).write_text("offline = true\nsimulated = true\n")
        with session(home=home) as context:
            publish(context, city, home, random)
            rows.to_csv(home / "rows.csv", index=False)
            with measure(f"predict, {ROWS:,} rows", children_only=True):
                pricegrove(home, "predict", "rent", "rows.csv")
            with measure(
                f"predict --explain, {ROWS:,} rows with {len(EFFECTS)} attributes", children_only=True
            ):
                printed = pricegrove(home, "predict", "rent", "rows.csv", "--explain")
            reference = champion_pricer(context.engine, context.market("rent")).reference.row

    priced = pd.read_csv(io.StringIO(printed))
    factors = priced.filter(regex="^effect_").rename(columns=lambda name: name.removeprefix("effect_"))
    gaps = (priced["base_price"] * factors.prod(axis=1, skipna=False) - priced["predicted_rent"]).abs()
    print(f"Largest gap between product and price, as printed: {gaps.max():.5f} in {gaps.count():,} rows")
    found, truth = np.log(factors), true_factors(city, rows, reference)
    errors = found - truth
    table = {
        "true spread": truth.std(),
        "mean abs error": errors.abs().mean(),
        "shared by all rows": errors.median(),  # such as the error in the reference's own price
        "the rest": (errors - errors.median()).abs().mean(),
        "slope on truth": (found - found.mean()).mul(truth).mean() / truth.var(ddof=0).replace(0, np.nan),
    }
    print("Factors in logs, on simulated data:")
    print(pd.DataFrame(table).loc[truth.columns].round(4).to_string(na_rep=""))


if __name__ == "__main__":
    main()
