"""The windows in which each plane of a large stack shows its own noise, as one small array."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.axes import Axes, whole
from ..core.box import Box
from ..core.windows import is_dask, joined, read_all, with_box

_KEPT = 2**25  # bytes of the windows last read that a probe keeps


def side_by_side(source: Any, axes: Axes, windows: Sequence[Box]) -> Any:
    """A lazy array of the source's frames and channels, whose planes are these windows in a row."""
    if not is_dask(source):
        return _Probe(source, axes, tuple(windows))
    import dask.array as da

    parts = [source[with_box(whole(source.shape), axes, box)] for box in windows]
    return da.concatenate(parts, axes.columns).rechunk(dict.fromkeys(axes[:2], -1))


class _Probe:
    """Reads a few windows of planes, and keeps the latest: all a plane's parts ask for the same."""

    def __init__(self, source: Any, axes: Axes, windows: tuple[Box, ...]) -> None:
        self._source, self._axes, self._windows = source, axes, windows
        height, width = windows[0].shape
        sizes = {axes.rows: height, axes.columns: width * len(windows)}
        self.shape = tuple(sizes.get(axis, size) for axis, size in enumerate(source.shape))
        self.dtype, self.ndim = source.dtype, len(self.shape)
        self._kept: dict[tuple, np.ndarray] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple:
        return _Probe, (self._source, self._axes, self._windows)

    def __getitem__(self, index: tuple[slice, ...]) -> np.ndarray:
        plane = self._axes[:2]
        key = tuple((part.start, part.stop) for part in index)
        with self._lock:
            if (found := self._kept.get(key)) is not None:
                return found
        parts = read_all(self._source, [with_box(index, self._axes, box) for box in self._windows])
        cut = tuple(part if axis in plane else slice(None) for axis, part in enumerate(index))
        found = joined(parts, self._axes.columns)[cut]
        with self._lock:
            while self._kept and (len(self._kept) + 1) * found.nbytes > _KEPT:
                del self._kept[next(iter(self._kept))]
            self._kept[key] = found
        return found
