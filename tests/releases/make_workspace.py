"""Makes the small simulated workspace of a release, which every later version must open whole.

Run it at each release, with that release's Python, and commit the folder that it writes:

    .venv/bin/python -P tests/releases/make_workspace.py

The folder is named after the version. It holds the backup, the Prefect deployments (which no backup has),
a file to price for each market, and the prices that the release gave those.
"""

import json
import lzma
import os
import shutil
import sys
import tempfile
from datetime import date
from importlib.metadata import version
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from click.testing import CliRunner

from db.engine import execute, open_engine
from db.retention import expire_payloads
from pricegrove.cli import cli
from pricegrove.demo.agencies import simulated_agencies, stand_in_toml
from pricegrove.demo.city import CENTRE_LAT, CENTRE_LON, simulate_city
from pricegrove.demo.indicators import simulate_indicators
from pricegrove.demo.loopback import serve
from pricegrove.demo.site import ListingSite, site_profile
from pricegrove.demo.trades import simulate_trades
from pricegrove.workspace import Workspace

END = date(2021, 6, 30)
STATES = ["AZ", "CA", "CO", "TX"]
FORESTS = {"rent": "forest_average", "water": "extra_trees", "sales": "boosted_trees"}
PASSWORD = "not-a-secret"
SETTINGS = """# A comment of the operator's, which a restore brings back.
offline = true
simulated = true

[services]
work_pool = "release-{version}"
preload_commands = false

[schedules]
rent_refresh = "15 4 * * *"

[imports]
rent = [200, 25000]

[scrape]
delay_seconds = 0

[scrape.sites.simulated-city]
{site}
[indicators]
states = {states}
sources = ["noaa", "snotel", "fred"]

{agencies}
[trades]
unit = "acre-foot"
currency = "USD"
money = "nominal"

[rent]
trees = 4
candidates = ["{rent}"]
max_training_rows = 600
holdout_days = 21

[water]
trees = 4
candidates = ["{water}"]

[markets.sales]
kind = "home-sales"
currency = "USD"
trees = 4
candidates = ["{sales}"]
max_training_rows = 600
"""


def run(*arguments, fails=False):
    result = CliRunner().invoke(cli, [str(argument) for argument in arguments])
    print("$ pricegrove", *arguments, file=sys.stderr)
    print(result.stdout, result.exception or "", file=sys.stderr)
    assert bool(result.exit_code) == fails
    return result.stdout


def save(frame, name):
    frame.to_csv(name, index=False)
    return name


def query(engine, sql):
    with engine.begin() as connection:
        result = execute(connection, sql)
        return result.all() if result.returns_rows else []


def steep_city():
    """Rents fall steeply from the centre, which lets OLS beat the baseline on so few rows."""
    city = simulate_city(1500, seed=3, months=6, end=END)
    degrees = np.hypot(city.listings["lat"] - CENTRE_LAT, city.listings["lon"] - CENTRE_LON)
    city.listings["rent"] = (
        city.listings["rent"] * np.exp(0.5 - 20 * degrees.clip(upper=0.05).fillna(0))
    ).round()
    return city


def house_sales(city):
    """Two years of sales. Every tenth house is sold again 40 days later, and some rows name people."""
    rng = np.random.default_rng(5)
    houses = city.listings[city.truth["junk"].isna()].drop_duplicates(["lat", "lon", "sqft"]).iloc[:900]
    built = rng.integers(1920, 2020, len(houses))
    sales = houses[["lat", "lon", "sqft", "bedrooms", "bathrooms"]].assign(
        parcel=[f"P{number:09}" for number in range(len(houses))],
        sale_date=pd.Timestamp(END) - pd.to_timedelta(rng.integers(0, 700, len(houses)), "D"),
        price=(houses["rent"] * 200 * np.exp(0.4 * (built > 1990))).round(-3),
        year_built=built,
        buyer_race="asian",
        agent_phone="209-555-0142",
    )
    again = sales.iloc[::10].assign(sale_date=lambda rows: rows["sale_date"] + pd.Timedelta(days=40))
    refused = sales.iloc[:3].assign(parcel=["Q1", "Q2", "Q3"], price=5000)
    return pd.concat([sales, again[again["sale_date"] <= pd.Timestamp(END)], refused])


def drought_driven_trades(indicators):
    """Drought moves these prices enough for the champion to learn from the indicators."""
    truth = simulate_trades(indicators, 1000).truth.query("region in @STATES")
    trades = truth[["traded_on", "region", "direction", "duration_years", "quantity"]].assign(
        known_on=(truth["traded_on"] + pd.offsets.YearEnd()).clip(upper=pd.Timestamp(END)),
        price=(truth["price"] * np.exp(-0.1 * truth["PDSI"])).round(2),
        price_basis="per_annual_unit",
        reliability="high",
    )
    return pd.concat([trades, trades.iloc[::200].assign(price=0)])


def load_geography(city):
    files = city.write(Path("city"))
    for kind in ("walk", "drive"):
        run("import", "network", kind, files[f"{kind}_nodes"], files[f"{kind}_edges"])
    run("import", "zones", files["zones"])
    halves = [
        {
            "type": "Feature",
            "properties": {"name": name},
            "geometry": {
                "type": "Polygon",
                "coordinates": [[[west, 37.9], [east, 37.9], [east, 38.1], [west, 38.1], [west, 37.9]]],
            },
        }
        for name, west, east in (("West", -121.1, -121.0), ("East", -121.0, -120.9))
    ]
    Path("areas.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": halves}))
    run("import", "areas", "areas.geojson")


def make_history(engine, city, trades, sales, site, configure):
    """Each market's champions are the baseline, OLS and a forest. The last rents wait behind a hold."""

    def posted(first, last):
        return city.listings[city.listings["posted_on"].between(first, last)]

    load_geography(city)
    run("pull")
    run("import", "listings", save(posted("2021-01-01", "2021-05-05"), "spring.csv"))
    run("import", "trades", save(trades[trades["traded_on"] < "2020"], "trades.csv"))
    early = sales["sale_date"] < "2021-03-01"
    run("import", "listings", save(sales[early], "sales.csv"), "--market", "sales")
    run("refresh")
    configure(**FORESTS)
    run("import", "listings", save(posted("2021-05-01", "2021-06-10"), "may.csv"))
    run("import", "trades", save(trades[trades["traded_on"] >= "2020"], "later-trades.csv"))
    run("import", "listings", save(sales[~early], "later-sales.csv"), "--market", "sales")
    for market in FORESTS:
        run("refresh", market, "--accept-move")
    run("snapshot", "first", "--note", "Before the corrections")

    sheet = posted("2021-06-11", "2021-06-13")
    run("import", "listings", save(sheet, "sheet.csv"), "--source", "agent")
    corrected = sheet.iloc[1:].assign(rent=sheet["rent"] + 50 * (sheet["id"] % 5 == 0))
    run("import", "listings", save(corrected, "sheet-corrected.csv"), "--replace", "agent")
    run("import", "listings", save(posted("2021-06-14", "2021-06-14"), "mistake.csv"))
    run("retract", "batch", *query(engine, "select max(batch_id) from analytics.batches")[0])
    run("retract", "listing", *query(engine, "select max(listing_id) from analytics.listings")[0])
    site.publish(posted("2021-06-15", "2021-06-16"))
    run("scrape")
    make_analyst(engine)
    run("refresh")

    weekly = posted("2021-06-17", "2021-06-30")
    run("import", "listings", save(weekly.assign(rent=(weekly["rent"] * 12 / 52).round()), "weekly.csv"))
    run("refresh", "rent", fails=True)
    features = "select record -> 'features' from analytics.models join analytics.champions using (model_id)"
    assert any("SWE" in learnt for (learnt,) in query(engine, features))


def make_analyst(engine):
    """A login with a request in each market, and a view of its own on every view of the release."""
    with patch("db.analysts.logins.secrets.token_urlsafe", return_value=PASSWORD):
        run("login", "add", "analyst")
    run("login", "add", "departed")
    run("login", "revoke", "departed")
    analyst = open_engine(engine.url.set(username="pricegrove_analyst", password=PASSWORD))
    for (view,) in query(analyst, "select viewname from pg_views where schemaname = 'analytics'"):
        query(analyst, f"create view sandbox.my_{view} as select * from analytics.{view}")
    query(
        analyst,
        """create view sandbox.my_snapshot as select * from snapshot_first.rent_summary;
           insert into analytics.requests (market, priced_on, lat, lon, sqft, bedrooms)
           values ('rent', '2021-06-20', 38.0, -121.0, 800, 2);
           insert into analytics.requests (market, priced_on, region, direction, quantity)
           values ('water', '2021-06-20', 'CA', 'ag_to_urban', 100)""",
    )
    analyst.dispose()


def deployments(context):
    """As `up` registers them, after an operator has paused one schedule and one deployment."""
    from prefect import get_client

    from flows.server.deployments import register

    register(context)
    with get_client(sync_client=True) as client:
        for deployment in client.read_deployments():
            if deployment.name.startswith("rent refresh"):
                client.update_deployment_schedule(deployment.id, deployment.schedules[0].id, active=False)
            if deployment.name.startswith("scrape"):
                client.pause_deployment(deployment.id)
        kept = ["name", "entrypoint", "description", "parameters", "parameter_openapi_schema"]
        kept += ["tags", "work_pool_name", "job_variables", "paused"]
        return [
            {
                "flow": client.read_flow(deployment.flow_id).name,
                **{key: getattr(deployment, key) for key in kept},
                "schedules": [
                    {"schedule": entry.schedule.model_dump(), "active": entry.active}
                    for entry in deployment.schedules
                ],
            }
            for deployment in sorted(client.read_deployments(), key=lambda deployment: deployment.name)
        ]


def record_prices(engine, city, trades, sales, folder):
    """From the snapshot, then each champion and what lies behind it. Rolling back spends the workspace."""
    dwellings = city.listings[city.truth["junk"].isna()].iloc[::60]
    days = pd.Series(["2021-03-15", "2021-06-05", "2021-06-25", "2022-02-01"] * 20)
    dwellings = dwellings[["lat", "lon", "sqft", "bedrooms", "bathrooms"]].reset_index(drop=True)
    dwellings.loc[::5, ["bedrooms", "bathrooms"]] = None
    proposed = (
        trades[["region", "direction", "duration_years", "quantity", "reliability"]]
        .iloc[::25]
        .reset_index(drop=True)
    )
    recent = sales.sort_values("sale_date", kind="stable").iloc[-150::6]
    houses = recent[["lat", "lon", "sqft", "bedrooms", "parcel", "year_built"]].reset_index(drop=True)
    files = {
        "rent": save(dwellings.assign(posted_on=days), folder / "rent.csv"),
        "water": save(proposed.assign(traded_on=days), folder / "water.csv"),
        "sales": save(houses.assign(sale_date=days), folder / "sales.csv"),
    }
    for market, file in files.items():
        (folder / f"{market}-snapshot.csv").write_text(run("predict", market, file, "--snapshot", "first"))
        for rollbacks, expected in enumerate([FORESTS[market], "ols", "baseline"]):
            if rollbacks:
                run("rollback", market)
            champion = f"select estimator from analytics.champions where market = '{market}'"
            assert query(engine, champion) == [(expected,)]
            (folder / f"{market}-{rollbacks}-rollbacks.csv").write_text(run("predict", market, file))


def main(home):
    release = version("pricegrove")
    folder = Path(__file__).resolve().parent / release
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    os.chdir(home)
    os.environ.update(PRICEGROVE_HOME=str(home), LOGNAME="operator")
    city, site = steep_city(), ListingSite()
    indicators = simulate_indicators(years=7, end=END)
    trades, sales = drought_driven_trades(indicators), house_sales(city)
    with serve(site) as site_url, serve(simulated_agencies(indicators)) as agencies_url:

        def configure(**candidates):
            text = SETTINGS.format(
                version=release.replace(".", "-"),
                site=site_profile(site_url),
                states=json.dumps(STATES),
                agencies=stand_in_toml(agencies_url),
                **candidates,
            )
            (home / "pricegrove.toml").write_text(text)

        configure(**dict.fromkeys(FORESTS, "ols"))
        with Workspace(home).session(prefect=True) as context:
            engine = context.engine
            make_history(engine, city, trades, sales, site, configure)
            with engine.begin() as connection:  # as housekeeping would, a month later
                expire_payloads(connection, list(FORESTS), 0, 180)
            (folder / "deployments.json").write_text(json.dumps(deployments(context)) + "\n")
            query(engine, f"update core.analyst_access set reader_password = '{PASSWORD}'")
            # Cards are large and are written again on demand, so one will do.
            query(
                engine,
                "delete from core.model_cards where model_id < (select max(model_id) from core.model_cards)",
            )
            backup = Path(run("backup").strip())
            (folder / "workspace.dump.xz").write_bytes(lzma.compress(backup.read_bytes()))
            record_prices(engine, city, trades, sales, folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
