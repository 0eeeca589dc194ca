"""When garbage is collected, and freed memory is returned to the system."""

import ctypes
import gc
from collections.abc import Iterator
from contextlib import contextmanager, suppress


def return_freed_memory(collect_garbage: bool = True) -> None:
    import pyarrow as pa

    if collect_garbage:
        gc.collect()
    pa.default_memory_pool().release_unused()
    with suppress(AttributeError):  # Only glibc has this function.
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def lasting_imports() -> Iterator[None]:
    """Large libraries make objects that all stay. Looking for garbage among them costs half a second."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
