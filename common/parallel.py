"""How lower layers spread work without knowing where it runs."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from joblib import cpu_count

# Results come in the order of the items. Functions and items must pickle, as they may run on a cluster.
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]


def cores() -> int:
    """The cores this process may use, within its affinity and container limits."""
    return int(cpu_count())


def map_in_threads(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(function, items))
