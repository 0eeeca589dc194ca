"""Map work over a Dask cluster, through prefect-dask."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

import cloudpickle
from threadpoolctl import threadpool_limits

from common.errors import ClusterUnavailable
from common.parallel import Mapper

CONNECT_SECONDS = 20
# Work waits this long for a worker to appear, rather than for ever.
NO_WORKERS_SECONDS = 120


@contextmanager
def cluster_mapper(address: str) -> Iterator[Mapper]:
    """Connects at the first piece of work, so that a run with nothing to spread needs no cluster."""
    with ExitStack() as stack:

        @cache
        def client() -> Any:
            try:
                from prefect_dask import DaskTaskRunner
            except ImportError:
                raise ClusterUnavailable(
                    "compute.dask_address needs pricegrove's `dask` extra installed"
                ) from None
            options = {"timeout": CONNECT_SECONDS, "set_as_default": False}
            try:
                return stack.enter_context(DaskTaskRunner(address=address, client_kwargs=options)).client
            except OSError:
                raise ClusterUnavailable(f"no Dask scheduler answers at {address}") from None

        yield lambda function, items: _map(client(), function, items) if len(items) else []


def _map(client: Any, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    from distributed import wait

    # The function may carry a large matrix. As a task of its own it travels once and, unlike
    # scattered data, is made again when the worker that held it dies.
    shared = client.submit(cloudpickle.loads, cloudpickle.dumps(function), pure=False)
    # Wrapped in bytes, items are never mistaken for Dask's own task syntax.
    futures = [client.submit(_on_one_core, shared, cloudpickle.dumps(item), pure=False) for item in items]
    last_seen_workers = time.monotonic()
    while not all(future.done() for future in futures):
        with suppress(TimeoutError), client.as_current():
            wait(futures, timeout=2)
        if client.nthreads():
            last_seen_workers = time.monotonic()
        elif time.monotonic() - last_seen_workers > NO_WORKERS_SECONDS:
            raise ClusterUnavailable(f"the Dask cluster has had no workers for {NO_WORKERS_SECONDS} seconds")
    return list(client.gather(futures))


def _on_one_core(function: Callable[[Any], Any], pickled_item: bytes) -> Any:
    """Dask runs one piece of work a thread, so a piece that spread further would oversubscribe the cores."""
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # joblib and scikit-learn count the cores by it
    item = cloudpickle.loads(pickled_item)
    threadpool_limits(1)  # never lifted: other threads of this worker rely on it
    return function(item)
