"""Returning freed memory to the system, so that a process which runs for weeks stays small."""

import ctypes
import gc
from contextlib import suppress


def return_freed_memory() -> None:
    import pyarrow as pa

    gc.collect()
    pa.default_memory_pool().release_unused()
    with suppress(AttributeError):  # Only glibc has this function.
        ctypes.CDLL(None).malloc_trim(0)
