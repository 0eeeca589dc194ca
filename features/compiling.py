"""Compile loops to machine code with numba."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

from features.source_digest import source_digest

# These options suit helpers that only compiled code calls, which compile sooner without Python wrappers.
INLINING: dict[str, Any] = {
    "error_model": "numpy",
    "forceinline": True,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
inlined = njit(**INLINING)


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """Compile the function, and cache its code on disk if some folder can be written."""
    try:
        dispatcher: Any = njit(function, cache=True, nogil=True, **options)
        # numba builds imported constants and helpers into the code, but checks only the function's own file
        # for changes. It has no public way to widen that check, so this adds to its private version stamp.
        # numba reads that stamp before the rest of the cache, which may name classes that no longer exist.
        dispatcher._cache._cache_file._version += source_digest(function.__module__)
    except (RuntimeError, AttributeError):  # numba has no folder for its cache, or has no such stamp.
        return njit(function, nogil=True, **options)
    return dispatcher


@inlined
def first_from(ascending: np.ndarray, start: int, stop: int, value: float) -> int:
    """Do what `np.searchsorted` does, in `ascending[start:stop]`. This version is far quicker to compile."""
    size = stop - start
    while size > 1:
        half = size // 2
        start += half * (ascending[np.uint64(start + half - 1)] < value)
        size -= half
    return start + (size > 0 and ascending[start] < value)
