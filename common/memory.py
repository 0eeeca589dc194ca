"""How freed memory is handled. Only glibc has these controls, and elsewhere they do nothing."""

import ctypes
import gc
from contextlib import suppress

# Of mallopt(3): M_TRIM_THRESHOLD, M_MMAP_THRESHOLD and M_ARENA_MAX.
_REUSING = {-1: 512 << 20, -3: 32 << 20, -8: 1}


def reuse_freed_memory() -> None:
    """For a job's process. Handing each large array back to the system, and faulting in the next, is slow."""
    with suppress(AttributeError):
        for parameter, value in _REUSING.items():
            ctypes.CDLL(None).mallopt(parameter, value)


def return_freed_memory() -> None:
    import pyarrow as pa

    gc.collect()
    pa.default_memory_pool().release_unused()
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
