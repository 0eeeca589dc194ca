import csv
import io

import pytest

from tests.support.markets import LISTINGS, Rents


def sql(cli, query):
    return list(csv.DictReader(io.StringIO(cli("sql", query).stdout)))


def test_refresh_and_rollback_leave_their_story_in_prefect(engine, tmp_path, run_flows):
    from prefect.client.orchestration import get_client

    from flows.backtest import backtest_market
    from flows.champions import rollback_champion
    from flows.refresh import refresh_market
    from flows.settings import Settings
    from tests.support.markets import QUICK

    Rents(engine, tmp_path).load(LISTINGS)
    with run_flows(Settings(offline=True, rent=QUICK | {"holdout_days": 30, "holdout_max_share": 0.4})):
        assert refresh_market("rent").decision == "promoted"
        assert "suspended" in rollback_champion("rent", "ops", "a trial")
        assert "always promote" in backtest_market("rent", "month")[0]
        with get_client(sync_client=True) as client:
            artifacts = {artifact.key: artifact.data for artifact in client.read_artifacts()}
    assert "the challenger is better" in artifacts["rent-refresh"]
    assert "data:image/png" in artifacts["rent-refresh"] and "median in training" in artifacts["rent-drift"]


@pytest.mark.slow
def test_a_forest_becomes_champion_on_real_bay_area_listings(cli, shared):
    data = shared / "data" / "rent"
    assert "import listings" in cli("refresh", "rent", check=False).stderr.splitlines()[-1]
    for kind in ("walk", "drive"):
        cli(
            "import",
            "network",
            kind,
            *(data / "network" / f"{kind}_{part}.csv.gz" for part in ("nodes", "edges")),
        )
    cli("import", "zones", data / "zones.csv.gz")
    cli("import", "listings", *(data / "listings" / "bay_2019").glob("*.csv"))
    assert "Decision: promoted" in cli("refresh", "rent", "--holdout-from", "2019-09-15").stdout
    errors = sql(
        cli,
        """select m.estimator, value, c.model_id is not null as is_champion
           from analytics.model_metrics m left join analytics.champions c using (model_id)
           where (split, segment, metric) = ('holdout', 'all', 'mdape') order by is_champion""",
    )
    champion, mdape = errors[-1]["estimator"], {row["estimator"]: float(row["value"]) for row in errors}
    assert champion not in ("baseline", "ols") and mdape[champion] <= min(0.11, 0.75 * mdape["ols"])
