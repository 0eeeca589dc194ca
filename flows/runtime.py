"""What every flow shares: how it is declared, how its steps become tasks, and where work is mapped."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar

from prefect import Flow, flow, task
from prefect.cache_policies import NO_CACHE

from db.parallel import Mapper, map_in_threads

P = ParamSpec("P")
R = TypeVar("R")


def operation(name: str, run_name: str) -> Callable[[Callable[P, R]], Flow[P, R]]:
    """Declare a flow. `run_name` may use the flow's parameters, as in "refresh {market}"."""
    return flow(name=name, flow_run_name=run_name, persist_result=False)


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
    yield map_in_threads
