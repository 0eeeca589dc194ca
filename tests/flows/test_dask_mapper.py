import os
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from benchmarks.dask_cluster import local_cluster
from common.errors import PricegroveError
from common.parallel import cores
from flows.dask_mapper import cluster_mapper
from operations.context import Context
from operations.settings import Settings
from pricegrove.services.state import free_port
from tests.support.operations import QUICK, eventually, load, refresh_rent, rows
from tests.support.portfolios import Estate, listings, published_markets

pytest.importorskip("prefect_dask")

PRICES = """select listing_id, predicted_rent, predicted_low, predicted_high
            from analytics.rent_predictions order by 1"""


@pytest.fixture(scope="module")
def dask_cluster(tmp_path_factory):
    with local_cluster(tmp_path_factory.mktemp("dask")) as cluster:
        yield cluster


@pytest.fixture
def doomed_cluster(tmp_path_factory):
    with local_cluster(tmp_path_factory.mktemp("dask")) as cluster:
        yield cluster


def test_work_runs_on_the_workers_on_one_core_each(dask_cluster):
    address, workers = dask_cluster

    def look_around(item):
        import numpy  # noqa: F401
        from threadpoolctl import threadpool_info

        time.sleep(0.1)
        return item, os.getpid(), cores(), max(pool["num_threads"] for pool in threadpool_info())

    items = [(len, "not a task"), *range(7)]
    with cluster_mapper(address) as mapper:
        returned, pids, *threads = zip(*mapper(look_around, items), strict=True)
        with pytest.raises(ZeroDivisionError):
            mapper(lambda item: 1 / item, [1, 0])
    assert list(returned) == items
    assert set(pids) == {worker.pid for worker in workers}
    assert set(threads[0]) == set(threads[1]) == {1}


def test_flows_use_the_cluster_that_the_settings_name(dask_cluster, run_flows):
    from flows.runtime import operation, step, work_mapper

    address, workers = dask_cluster

    @operation("spread", "spread")
    def spread():
        with work_mapper() as mapper:
            return step("map", mapper, lambda _: os.getpid(), [1])

    with run_flows(Settings(compute={"dask_address": address})):
        assert spread()[0] in {worker.pid for worker in workers}


@pytest.mark.slow
def test_a_large_portfolio_is_valued_on_the_workers_as_it_is_locally(
    dask_cluster, new_database, tmp_path, monkeypatch
):
    from modeling.lifecycle.plan import Options
    from modeling.lifecycle.refresh import refresh

    address, workers = dask_cluster
    monkeypatch.setattr("modeling.lifecycle.portfolios.valuing.PIECE_ROWS", 25)
    flats = listings(200, 9, 0).drop(columns=["posted_on", "rent"]).assign(reference=range(200))
    used = set()

    def with_process(function, item):
        time.sleep(0.2)  # Otherwise one worker might do all the pieces before the other has begun.
        return os.getpid(), function(item)

    with published_markets(new_database, tmp_path) as local, cluster_mapper(address) as mapper:

        def noting_workers(function, items):
            pids, results = zip(*mapper(partial(with_process, function), items), strict=True)
            used.update(pids)
            return list(results)

        Estate(local, tmp_path).keep(flats, market="rent")
        with new_database(copy_of=local) as spread:
            refresh(spread, Estate(spread, tmp_path).context.market("rent"), Options(), noting_workers)
            Estate(local, tmp_path).refresh()
            values = (
                "select reference, predicted, predicted_low, predicted_high from analytics.portfolio_values"
            )
            assert sorted(rows(spread, values)) == sorted(rows(local, values))
            assert len(rows(spread, f"{values} where predicted > 0")) == 200
    assert used == {worker.pid for worker in workers}


@pytest.mark.slow
def test_a_refresh_gives_the_local_result_though_a_worker_is_killed(
    doomed_cluster, new_database, weekly_files, tmp_path
):
    from ingest.geography.network_files import import_network
    from ingest.geography.zone_files import import_zones
    from modeling.lifecycle.plan import Options
    from modeling.lifecycle.refresh import refresh
    from pricegrove.demo.city import simulate_city

    address, workers = doomed_cluster
    city = simulate_city(3000, seed=1, months=6).write(tmp_path)
    caught = tmp_path / "caught"

    def stall_once(function, item):
        """The first fit stalls, so that its worker is certain to be killed in the midst of it."""
        if "modeling" in repr(getattr(function, "func", function).__module__):
            try:
                caught.symlink_to(str(os.getpid()))
                time.sleep(300)
            except FileExistsError:
                pass
        return function(item)

    def kill_the_stalled_worker():
        eventually(caught.is_symlink)
        next(worker for worker in workers if worker.pid == int(caught.readlink().name)).kill()

    with new_database() as local, new_database() as spread:
        for engine in (local, spread):
            for kind in ("walk", "drive"):
                import_network(engine, kind, city[f"{kind}_nodes"], city[f"{kind}_edges"])
            import_zones(engine, [city["zones"]])
            load(engine, weekly_files[0])
        refresh_rent(local)
        with cluster_mapper(address) as mapper, ThreadPoolExecutor() as pool:
            killing = pool.submit(kill_the_stalled_worker)
            market = Context(spread, QUICK).market("rent")
            refresh(
                spread,
                market,
                Options(),
                lambda function, items: mapper(partial(stall_once, function), items),
            )
            killing.result()
        features = "select * from analytics.rent_features order by listing_id"
        assert rows(spread, features) == rows(local, features) != []
        assert rows(spread, PRICES) == rows(local, PRICES) != []


def test_a_cluster_is_needed_only_when_there_is_work(monkeypatch):
    monkeypatch.setattr("flows.dask_mapper.CONNECT_SECONDS", 1)
    with cluster_mapper(f"tcp://127.0.0.1:{free_port()}") as mapper:
        assert mapper(abs, []) == []
        with pytest.raises(PricegroveError, match="no Dask scheduler answers"):
            mapper(abs, [1])
