"""What every flow shares: how it is declared, how its steps become tasks, and where work is mapped."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from prefect import Flow, flow, task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext
from prefect.logging.handlers import APILogHandler

from common.parallel import Mapper, map_in_threads
from db.runs import Run, recorded
from flows.context import current
from flows.jobs import scheduled_job
from flows.recovery import is_superseded, superseded
from flows.webhook import deliver

P = ParamSpec("P")
R = TypeVar("R")


def operation(name: str, run_name: str) -> Callable[[Callable[P, R]], Flow[P, R]]:
    """Declare a flow. `run_name` may use the flow's parameters, as in "refresh {market}".

    Its runs are recorded, open and close incidents, and send the notifications that they queued.
    """

    def declare(function: Callable[P, R]) -> Flow[P, R]:
        @wraps(function)
        def run(*args: P.args, **kwargs: P.kwargs) -> Any:
            running = FlowRunContext.get()
            assert running and running.flow_run, "a flow is called through Prefect"
            if is_superseded(running.flow_run):
                return superseded()
            context = current()
            job = scheduled_job(
                context.settings, f"{function.__module__}.{function.__name__}", running.parameters or {}
            )
            record = Run(running.flow_run.id, name, running.flow_run.name, job.name if job else None)
            try:
                with recorded(context.engine, record):
                    return function(*args, **kwargs)
            finally:
                deliver(context.engine, context.settings.simulated)

        return flow(name=name, flow_run_name=run_name, persist_result=False)(run)

    return declare


def step(name: str, function: Callable[..., R], *args: Any, **kwargs: Any) -> R:
    """Run a plain function as a named task."""
    results: list[R] = []

    # Arguments and result travel in the closure, so that Prefect never walks or stores large frames.
    @task(name=name, task_run_name=name.replace("{", "{{").replace("}", "}}"), cache_policy=NO_CACHE)
    def run() -> None:
        results.append(function(*args, **kwargs))

    run()
    return results.pop()


@contextmanager
def work_mapper() -> Iterator[Mapper]:
    """Threads on this machine, or the Dask cluster that the settings name."""
    address = current().settings.compute.dask_address
    if address is None:
        yield map_in_threads
        return
    from flows.dask_mapper import cluster_mapper

    with cluster_mapper(address) as mapper:
        yield mapper


def _show_progress_in_ui() -> None:
    handler = APILogHandler()
    handler.addFilter(lambda _: FlowRunContext.get() is not None)
    for package in ("flows", "ingest", "features", "modeling", "db", "common"):
        logging.getLogger(package).addHandler(handler)
        logging.getLogger(package).setLevel(logging.INFO)


_show_progress_in_ui()
