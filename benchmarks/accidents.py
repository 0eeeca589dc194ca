"""A sound champion, then one bad file: how far published numbers move.

    python -m benchmarks.accidents [city] [bay] [singapore] [victoria]

Each accident runs in its own copy of the database, through the real import and refresh, with no operator.
Prices are the zone rents or standard quotes, and the prices of 1,000 dwellings or trades on the day after
the data. Summaries are the medians and index values of cells with at least 30 rows. Each figure is the
smallest of the gaps to a run with no accident, to one without the bad rows, and to no update.
"""

import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
from sqlalchemy import Engine

from benchmarks import real_data
from benchmarks.series import SERIES, load_series
from common.errors import PricegroveError
from db.frames import read_frame
from ingest.geography.network_files import import_network
from ingest.geography.zone_files import import_zones
from ingest.imports import import_file
from modeling.lifecycle.plan import Options
from modeling.lifecycle.refresh import refresh
from modeling.products.serving import champion_pricer
from operations.context import Context
from operations.settings import Settings
from pricegrove.demo.city import simulate_city

SMALL_MODELS = {"trees": 48, "selection_fits": 8}
SETTINGS = Settings.model_validate(
    {
        "rent": SMALL_MODELS,
        "water": SMALL_MODELS,
        "trades": {"unit": "ML", "currency": "AUD", "money": "nominal"},
    }
)
WEEKLY = 12 / 52
FIVE_KM_DEGREES = 0.045
NUMBERS = {
    "rent": {
        "prices": "select zone_unit_id::text as key, predicted_rent as value from analytics.rent_by_zone",
        "summaries": """select area || quarter || coalesce(bedrooms, -1) as key, median_rent as value
                        from (table analytics.rent_summary union all table analytics.rent_totals) cells
                        where not small_sample
                        union all select area || quarter, index_value from analytics.rent_index
                        where not small_sample""",
    },
    "water": {
        "prices": "select region || attributes as key, predicted_price as value from analytics.water_quotes",
        "summaries": """select region || quarter as key, index_value as value from analytics.water_index
                        where not small_sample""",
    },
}
ROWS = {
    "rent": """select source_id as id, repost_of, posted_on, lat, lon, rent, sqft, bedrooms, bathrooms
               from analytics.listings order by posted_on, listing_id""",
    "water": """select traded_on, known_on, region, quantity, committed_quantity, price,
                       attributes ->> 'zone' as zone, attributes ->> 'reliability' as reliability,
                       'per_annual_unit' as price_basis
                from analytics.trades order by known_on, trade_id""",
}

Files = list[pd.DataFrame]
Published = dict[str, pd.Series]


@dataclass(frozen=True)
class Scene:
    """A market's sound history, and the period that follows it."""

    market: str
    history: pd.DataFrame
    following: pd.DataFrame
    load_geography: Callable[[Engine], None] = lambda engine: None


def rent_accidents(sound: pd.DataFrame) -> dict[str, tuple[Files, Files]]:
    """The files that arrive, and the same without their bad rows."""
    random = np.random.default_rng(0)
    middle = sound[["lat", "lon"]].median()
    in_county = (sound["lat"] < middle["lat"]) & (sound["lon"] > middle["lon"])

    def others(rows: pd.DataFrame, count: int) -> pd.DataFrame:
        """As many more listings like these, of other dwellings."""
        more = rows.sample(count, replace=len(rows) < count, random_state=0)
        sqft = (more["sqft"] * random.uniform(0.95, 1.05, count)).round()
        return more.assign(id=9_000_000_000 + np.arange(count), repost_of=None, sqft=sqft)

    def at(rows: pd.DataFrame, factor: float | pd.Series | np.ndarray) -> pd.DataFrame:
        return rows.assign(rent=(rows["rent"] * factor).round())

    is_weekly, rest = random.random(len(sound)) < 0.3, sound[~in_county]
    address = sound.iloc[len(sound) // 2][["lat", "lon"]].to_dict()
    moved = sound[in_county].assign(lat=sound["lat"] + FIVE_KM_DEGREES)
    in_metres = sound.head(353).assign(sqft=(sound["sqft"] / 10.764).round())
    accidents = {
        "weekly rents": ([at(sound, WEEKLY)], []),
        "30% weekly": ([at(sound, np.where(is_weekly, WEEKLY, 1))], [sound[~is_weekly]]),
        "200 at 60% in one county": ([sound, at(others(sound[in_county], 200), 0.6)], [sound]),
        "300 at half in one address": ([sound, at(others(sound, 300), 0.5).assign(**address)], [sound]),
        "square metres as square feet": ([in_metres], []),
        "one county 5 km off": ([rest, moved], [rest]),
        "the same within a sound file": ([pd.concat([rest, moved])], [rest]),
    }
    if sound["bedrooms"].notna().any():
        bedrooms = sound["bedrooms"].fillna(1).clip(lower=1)
        accidents["rents per bedroom"] = ([at(sound, 1 / bedrooms)], [sound[bedrooms == 1]])
    return accidents


def water_accidents(sound: pd.DataFrame) -> dict[str, tuple[Files, Files]]:
    totals = sound.assign(price=sound["price"] * sound["quantity"])
    kinds = sound.groupby(["zone", "reliability"])
    thin = kinds.get_group(kinds.size().loc[lambda size: size >= 21].idxmin()).tail(21).index
    rest = sound.drop(index=thin)
    return {
        "totals": ([totals], []),
        "21 of a thin kind as totals": ([pd.concat([rest, totals.loc[thin]])], [rest]),
    }


class Trial:
    """Copies of a database in which the scene's history is published."""

    def __init__(self, engine: Engine, folder: Path, scene: Scene) -> None:
        self.engine, self._folder, self._scene, self._files = engine, folder, scene, 0
        self._market = Context(engine, SETTINGS).market(scene.market)
        scene.load_geography(engine)
        self.deliver(engine, [scene.history])
        day = scene.following[self._market.date_field].max() + pd.Timedelta(days=1)
        self._panel = (
            scene.history.tail(5000).sample(1000, random_state=0).assign(**{self._market.date_field: day})
        )
        if "zone" in self._panel:
            self._panel["attributes"] = self._panel[["reliability", "zone"]].to_dict("records")

    def deliver(self, engine: Engine, files: Files) -> None:
        for rows in files:
            self._files += 1
            rows.to_csv(path := self._folder / f"file-{self._files}.csv", index=False)
            with suppress(PricegroveError):  # a file refused whole has done no harm either
                import_file(engine, Context(engine, SETTINGS).observations(self._scene.market), path)
        refresh(engine, self._market, Options())

    def published(self, engine: Engine) -> Published:
        with engine.connect() as connection:
            found = {
                name: read_frame(connection, sql).set_index("key")["value"]
                for name, sql in NUMBERS[self._scene.market].items()
            }
        panel = champion_pricer(engine, self._market).price(self._panel)["predicted"]
        return found | {"prices": pd.concat([found["prices"], panel.rename(index=str)])}

    def after(self, files: Files) -> tuple[Published, str]:
        with real_data.database_copy(self.engine) as engine:
            self.deliver(engine, files)
            return self.published(engine), holds(engine)


def holds(engine: Engine) -> str:
    sql = """select concat(rows, ' by ', grouping, ' (', coalesce(likely_cause, reason), ')') as hold
             from analytics.holds where grouping <> 'row'
             union all select 'refused at import' from analytics.batches where status = 'failed'"""
    with engine.connect() as connection:
        return "; ".join(read_frame(connection, sql)["hold"]) or "no hold"


def gaps(found: Published, references: list[Published]) -> str:
    def gap(name: str, reference: Published) -> pd.Series:
        return (found[name] / reference[name] - 1).abs().dropna()

    prices = min((gap("prices", reference) > 0.1).mean() for reference in references)
    summaries = min(gap("summaries", reference).max() for reference in references)
    return f"{prices:.1%} of prices over 10% off, summaries within {summaries:.1%}"


def inflate(trial: Trial, scene: Scene, before: Published, daily: float) -> str:
    with real_data.database_copy(trial.engine) as engine:
        days = scene.following.groupby("posted_on")
        for number, (_, rows) in zip(range(1, 16), days, strict=False):
            trial.deliver(engine, [rows.assign(rent=(rows["rent"] * (1 + daily) ** number).round())])
            if holds(engine) != "no hold":
                break
        moved = (trial.published(engine)["prices"] / before["prices"]).median() - 1
        return f"prices moved {moved:+.1%} by day {number}; {holds(engine)}"


def run(name: str, scene: Scene) -> None:
    with real_data.scratch_workspace() as (context, folder):
        trial = Trial(context.engine, folder, scene)
        before = trial.published(context.engine)
        clean = {0: before, len(scene.following): trial.after([scene.following])[0]}
        accidents = {"rent": rent_accidents, "water": water_accidents}[scene.market](scene.following)
        for accident, (files, sound) in accidents.items():
            if (size := sum(map(len, sound))) not in clean:
                clean[size] = trial.after(sound)[0]
            found, held = trial.after(files)
            references = [clean[len(scene.following)], clean[size], before]
            print(f"{name}, {accident}: {gaps(found, references)}; {held}", flush=True)
        if scene.market == "rent" and scene.following["posted_on"].nunique() >= 15:
            for daily in (0.015, 0.03):
                print(f"{name}, {daily:.1%} a day: {inflate(trial, scene, before, daily)}", flush=True)


def stored(market: str, load: Callable[[Engine], object], first_day: str, last_day: str) -> Scene:
    """Real files as the product reads them, cut at `first_day`."""
    with real_data.scratch_workspace() as (context, _):
        load(context.engine)
        with context.engine.connect() as connection:
            rows = read_frame(connection, ROWS[market])
    days = rows.get("known_on", rows.get("posted_on"))
    return Scene(market, rows[days < first_day], rows[days.between(first_day, last_day)])


def city() -> Scene:
    simulated = simulate_city(20_000, end=date(2024, 12, 31))
    rows = simulated.listings[simulated.truth["junk"].isna()]

    def load_geography(engine: Engine) -> None:
        with tempfile.TemporaryDirectory() as folder:
            paths = simulated.write(Path(folder))
            for kind in ("walk", "drive"):
                import_network(engine, kind, paths[f"{kind}_nodes"], paths[f"{kind}_edges"])
            import_zones(engine, [paths["zones"]])

    is_history = rows["posted_on"] < "2024-12-01"
    return Scene("rent", rows[is_history], rows[~is_history], load_geography)


def bay() -> Scene:
    files = list((real_data.RENT / "listings" / "bay_2019").glob("*.csv"))
    return stored("rent", lambda engine: real_data.load_listings(engine, files), "2019-09-15", "2019-09-16")


def singapore() -> Scene:
    series = SERIES["singapore"]
    rows = series.read().query("year == '2022'")
    declaration = SETTINGS.declaration("rent")
    return stored(
        "rent", lambda engine: load_series(engine, declaration, series, rows), "2022-09", "2022-09-30"
    )


def victoria() -> Scene:
    return stored("water", real_data.load_victoria, "2019-01-01", "2019-03-31")


if __name__ == "__main__":
    scenes = {"city": city, "bay": bay, "singapore": singapore, "victoria": victoria}
    for wanted in sys.argv[1:] or scenes:
        run(wanted, scenes[wanted]())
