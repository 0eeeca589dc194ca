"""The summaries and indices on real data: python -m benchmarks.indices [CASE]...

A case is bay, accidents, victoria, day, or the name of a series.

Every row is accepted unscreened, so this shows what the summaries withstand by themselves.
"""

import statistics
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from benchmarks import monthly_index
from benchmarks.measure import measure
from benchmarks.real_data import RENT, load_victoria, scratch_workspace
from benchmarks.series import SERIES, load_series
from common.positions import in_space
from db.engine import execute
from db.frames import read_frame
from db.standing import record_screened
from ingest.geography.zone_files import import_zones
from ingest.imports import import_file
from modeling.lifecycle.changes import read_changes
from modeling.summaries.update import update_summaries
from operations.context import Context, store_settings
from operations.settings import Settings

BAY_FILES = sorted((RENT / "listings" / "bay_2019").glob("*.csv"))
CITY, CAP = "San Francisco", 4000
# By market: a day of posting, and the highest rent of its file.
EXTRACTS = {
    "friday": ("2019-09-13", np.inf),
    "friday_capped": ("2019-09-13", CAP),
    "monday": ("2019-09-16", np.inf),
    "monday_capped": ("2019-09-16", CAP),
}
ACCIDENTS = ("none", "one_site", "one_source")
LOOK_UPS = 50
# These markets are published at the end of each month between two dates, to measure their revisions.
REPLAYED = {"seattle": ("2013-01-01", "2016-12-31"), "new_york": ("2025-04-01", "2026-02-28")}
PUBLISHED = {"seattle": monthly_index.against_case_shiller, "new_york": monthly_index.against_streeteasy}


def main(names: list[str]) -> None:
    kinds = {name: series.kind for name, series in SERIES.items()} | dict.fromkeys(
        [*EXTRACTS, *ACCIDENTS, monthly_index.LARGE_MARKET], "rentals"
    )
    settings = Settings.model_validate(
        {"offline": True, "markets": {n: {"kind": k} for n, k in kinds.items()}}
    )
    with scratch_workspace() as (workspace, folder):
        store_settings(workspace.engine, settings)
        context = Context(workspace.engine, settings)
        import_zones(context.engine, [RENT / "zones.csv.gz"])
        for name in names:
            if name == "bay":
                _one_bedroom_median(context)
                _capped_files(context, folder)
            elif name == "accidents":
                _accidents(context, folder)
            elif name == "victoria":
                load_victoria(context.engine)
                _summarised(context, "water", "index", "true")
                monthly_index.print_products(context, "water")
            elif name == "day":
                monthly_index.time_days(context)
            else:
                _series(context, name)


def _summarised(context: Context, market: str, view: str, condition: str) -> pd.DataFrame:
    with context.engine.begin() as connection:
        record_screened(connection, market)
        changed_days = read_changes(connection, market).days
    update_summaries(context.engine, context.market(market), changed_days)
    with context.engine.connect() as connection:
        return read_frame(
            connection, f"select * from analytics.{market}_{view} where {condition} order by quarter"
        )


def _located_posts(files: list[Path]) -> pd.DataFrame:
    posts = pd.concat([pd.read_csv(path, dtype="str", keep_default_na=False) for path in files])
    return posts[posts["Post has Geotag"].str.startswith("(")].drop_duplicates("Post ID")


def _rents(posts: pd.DataFrame) -> pd.Series:
    return pd.to_numeric(posts["Price"].str.removeprefix("$"), errors="coerce")


def _one_bedroom_median(context: Context) -> None:
    for path in BAY_FILES:
        import_file(context.engine, context.observations("rent"), path)
    [ours] = _summarised(context, "rent", "summary", f"area = '{CITY}' and bedrooms = 1").itertuples()
    posts, zones = _located_posts(BAY_FILES), pd.read_csv(RENT / "zones.csv.gz")
    place = posts["Post has Geotag"].str.strip("()").str.split(",", expand=True).astype(float)
    metres, zone = KDTree(in_space(zones["lat"], zones["lon"])).query(in_space(place[0], place[1]))
    in_city = (zones["county"].to_numpy()[zone] == CITY) & (metres < 10_000)
    posts = posts[in_city & (posts["Bedrooms"] == "1") & _rents(posts).between(150, 30_000)]
    original = posts["Repost of (Post ID)"].mask(lambda parent: parent == "None", posts["Post ID"])
    originals = posts[~original.duplicated()]
    distinct = originals.drop_duplicates(["Post has Geotag", "Area", "Price"])
    print(f"{CITY}, one bedroom: {ours.median_rent:,.0f} from {ours.dwellings:,} dwellings")
    for label, counted in {"posts": posts, "without reposts": originals, "without copies": distinct}.items():
        print(f"  counted from the files, {label}: {_rents(counted).median():,.0f} from {len(counted):,}")


def _capped_files(context: Context, folder: Path) -> None:
    """One day's posts, whole or up to the cap, dated a quarter earlier. No dwelling's rent has changed."""
    city_file = next(path for path in BAY_FILES if "sfc" in path.name)
    posts = _located_posts([city_file])
    for market, (day, cap) in EXTRACTS.items():
        capped = posts[(posts["Date Posted"] == day) & (_rents(posts) <= cap)]
        capped = capped.drop(columns=["Post ID", "Repost of (Post ID)"]).assign(
            **{"Date Posted": "2019-06-14"}
        )
        capped.to_csv(folder / "capped.csv", index=False)
        for path in (city_file, folder / "capped.csv"):
            import_file(context.engine, context.observations(market), path)
        later = _summarised(context, market, "index", f"area = '{CITY}'").iloc[-1]
        print(
            f"{market}: change {later['mix_adjusted_change']:+.1%} "
            f"({later['change_low']:+.1%} to {later['change_high']:+.1%}); {later['poorly_matched_because']}"
        )


def _accidents(context: Context, folder: Path) -> None:
    """Two quarters of Singapore, with rows that are in both and fall by a fifth in the second."""
    series = SERIES["singapore"]
    rows = series.read()
    rows = rows[series.dates(rows).between("2022-01-01", "2022-06-30")]
    site = pd.concat([rows.iloc[[0] * 300].assign(month=month) for month in ("2", "5")])
    source = rows.sample(frac=0.3, random_state=0)
    files = {"none": [rows], "one_site": [rows, site], "one_source": [rows.drop(source.index), source]}
    for market in ACCIDENTS:
        for number, part in enumerate(files[market]):
            falls = (number > 0) & (part["month"].astype(int) > 3)
            part = part.assign(monthly_rent=part["monthly_rent"].astype(float) * np.where(falls, 0.8, 1))
            part.assign(unit_id=[f"flat-{number}-{n}" for n in range(len(part))]).to_csv(
                folder / "part.csv", index=False
            )
            name = f"source {number}" if market == "one_source" else "files"
            import_file(
                context.engine, context.observations(market), folder / "part.csv", series.options, source=name
            )
        later = _summarised(context, market, "index", "area = '(all)'").iloc[-1]
        print(f"Accident {market}: {later['mix_adjusted_change']:+.1%}; {later['poorly_matched_because']}")


def _series(context: Context, name: str) -> None:
    load_series(context.engine, context.settings.declaration(name), SERIES[name])
    with context.engine.begin() as connection:
        execute(connection, "analyze core.listings")
    if name in REPLAYED:
        monthly_index.replay(context, name, *REPLAYED[name])
    with measure(f"{name}: summarise"):
        index = _summarised(context, name, "index", "area = '(all)'")
    shown = ["quarter", "index_value", "mix_adjusted_change", "change_low", "change_high"]
    print(index[[*shown, "poorly_matched_because"]].join(index.filter(like="median_")).to_string(index=False))
    if len(years := index.groupby(index["quarter"].dt.year)["index_value"].mean()) > 3:
        print(
            f"Mean of {years.index[-1]} against {years.index[0]}: {years.iloc[-1] / years.iloc[0] - 1:+.1%}"
        )
    monthly_index.print_agreement(context, name)
    if name in REPLAYED:
        monthly_index.print_revisions(context, name)
    if name in PUBLISHED:
        PUBLISHED[name](context, name)
    _time_comparables(context, name)


def _time_comparables(context: Context, market: str) -> None:
    with context.engine.connect() as connection:
        ids = execute(
            connection, "select listing_id from core.listings where market = :m", m=market
        ).scalars()
        times = []
        for listing in np.random.default_rng(0).choice(sorted(ids), LOOK_UPS).tolist():
            started = time.perf_counter()
            execute(connection, f"select * from analytics.{market}_comparables(:id)", id=listing).all()
            times.append(1000 * (time.perf_counter() - started))
    print(f"{market}: comparables take {statistics.median(times):.0f} ms, at most {max(times):.0f}")


if __name__ == "__main__":
    main(sys.argv[1:] or ["bay", "accidents", "victoria", *SERIES])
