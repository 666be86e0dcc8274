"""How kernels are compiled, and when a compiled one is out of date."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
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
_RELATIVE_IMPORT = re.compile(rb"^from (\.+)([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def _read(source: Path) -> tuple[bytes, tuple[Path, ...]]:
    """A module's text, and the package's modules that it imports at its top level."""
    text, found = source.read_bytes(), []
    for dots, module, names in _RELATIVE_IMPORT.findall(text):
        base = source.parents[len(dots) - 1].joinpath(*module.decode().split("."))
        found += [base.with_suffix(".py"), base / "__init__.py"]
        if base.is_dir():
            found += [base / f"{name}.py" for name in re.findall(r"\w+", names.decode())]
    return text, tuple(path for path in found if path.is_file())


@cache
def source_stamp(source: Path) -> str:
    """A digest of a module and of all that it imports from the package, however indirectly.

    numba compares only a kernel's own file, and would miss a change to a step that it inlines.
    """
    digest, modules = hashlib.sha256(), [source]
    for module in modules:
        text, imported = _read(module)
        digest.update(text)
        modules += [path for path in dict.fromkeys(imported) if path not in modules]
    return digest.hexdigest()


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and cache it on disk where there is a place."""
    compiled: Any = numba.njit(function, **_SHARED)
    with suppress(RuntimeError):  # a read-only install with no home folder
        compiled.enable_caching()
        stamp = source_stamp(Path(function.__code__.co_filename))
        compiled._cache._cache_file._source_stamp = stamp
    return compiled


def step(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return numba.njit(function, **_INLINED)
