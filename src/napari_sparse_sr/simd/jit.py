"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba

# Kernels allocate nothing, so reference counting is off: its atomic updates to shared
# tables would make threads fight over a cache line.
_SHARED: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
_INLINED: dict[str, Any] = {**_SHARED, "no_cpython_wrapper": True, "forceinline": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and cache it on disk where there is a place."""
    try:
        return numba.njit(function, cache=True, **_SHARED)
    except RuntimeError:  # a read-only install with no home folder
        return numba.njit(function, **_SHARED)


def step(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return numba.njit(function, **_INLINED)
