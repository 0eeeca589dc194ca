"""Compile loops to machine code with numba."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """A decorator. The code is cached on disk, or compiled by each process where no folder can be written."""
    try:
        return njit(function, cache=True, nogil=True, **options)
    except RuntimeError:  # numba has found no folder for its cache
        return njit(function, nogil=True, **options)
