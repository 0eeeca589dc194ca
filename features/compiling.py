"""Compile loops to machine code with numba."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

# For helpers that only compiled code calls. Without wrappers for Python, they compile sooner.
INLINING: dict[str, Any] = {
    "error_model": "numpy",
    "forceinline": True,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
inlined = njit(**INLINING)


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """A decorator. The code is cached on disk, or compiled by each process where no folder can be written."""
    try:
        return njit(function, cache=True, nogil=True, **options)
    except RuntimeError:  # numba has found no folder for its cache
        return njit(function, nogil=True, **options)


@inlined
def first_from(ascending: np.ndarray, start: int, stop: int, value: float) -> int:
    """`np.searchsorted` in a stretch, with no branch to guess wrongly, and far quicker to compile."""
    size = stop - start
    while size > 1:
        half = size // 2
        start += half * (ascending[np.uint64(start + half - 1)] < value)
        size -= half
    return start + (size > 0 and ascending[start] < value)
