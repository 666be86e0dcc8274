"""The fixed, bounded sample of a source that every measurement reads."""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from ..core.axes import Axes, put, spans, whole
from ..core.box import Box
from ..core.grid import Index
from ..core.windows import read_all, spread_windows, with_box
from ..imaging.planes import float_planes, stacked_planes

_SIDE = 64  # of a window
_USUAL, _LARGE = 8, 16  # windows read of a plane, and of a large one that is not in a stack
MOST_WINDOWS = 96  # read where gaps, padding or saturation spoil the usual ones
_ONE_READ = 512**2  # pixels of a plane that is read whole, since its windows would share a chunk
_TILES = 16  # whose spectrum is read
_VOLUMES, _VOLUME_SLICES, _VOLUME_SIDE = 6, 12, 96
_SEARCHES, _SEARCH_SIDE = 48, 2048  # reads of a lazy source that seems blank, and their size


class Sample:
    """Windows in a few frames of a source. They depend only on its shape, and each is read once."""

    def __init__(self, source: Any, axes: Axes, nodata: float | None, more: int = 1) -> None:
        """It has `more` times the usual number of frames, or of windows if there is one frame."""
        self.source, self.axes, self.nodata, self._more = source, axes, nodata, more
        self.plane = source.shape[axes.rows], source.shape[axes.columns]
        self.frame_count = math.prod(n for axis, n in enumerate(source.shape) if axis not in axes)
        self.is_small = math.prod(self.plane) <= _ONE_READ
        self._kept: dict[tuple[int, Box], np.ndarray] = {}

    @cached_property
    def frames(self) -> list[Index]:
        """The index of each sampled frame, with all its channels and colours."""
        if self.frame_count == 1:
            return [whole(tuple(self.source.shape))]
        count = 16 if math.prod(self.plane) <= _SIDE**2 else 8 if self.is_small else 4
        return spread_windows(self.source.shape, self.axes, self.plane, count * self._more)

    def boxes(self, count: int | None = None) -> list[Box]:
        """The places in a plane of `count` windows, or of the usual number."""
        usual = _USUAL if self.is_small or self.frame_count > 1 else _LARGE
        usual = min(usual * self._more, 2 * _LARGE) if self.frame_count == 1 else usual
        return list(_boxes(*self.plane, count or usual))

    def read(self, places: Sequence[tuple[int, Box]]) -> list[np.ndarray]:
        """The source's own pixels at some places, each a number among `frames` and a box."""
        plane, everything = Box(0, 0, *self.plane), (slice(None),) * len(self.source.shape)
        parts = [(frame, plane if self.is_small else box) for frame, box in places]
        if new := [part for part in dict.fromkeys(parts) if part not in self._kept]:
            indices = [with_box(self.frames[frame], self.axes, box) for frame, box in new]
            self._kept.update(zip(new, read_all(self.source, indices), strict=True))
        return [
            self._kept[part][with_box(everything, self.axes, box.within(part[1]))]
            for part, (_, box) in zip(parts, places, strict=True)
        ]

    def windows(self, boxes: Sequence[Box]) -> np.ndarray:
        """Boxes of each frame as `float_planes`: (channels, colours, frames, boxes, h, w)."""
        places = list(itertools.product(range(len(self.frames)), boxes))
        planes = stacked_planes(self.read(places), self.axes, self.nodata)
        return planes.reshape(*planes.shape[:2], -1, len(boxes), *planes.shape[-2:])

    @cached_property
    def values(self) -> np.ndarray:
        """The `windows` at the usual `boxes`."""
        return self.windows(self.boxes())

    def tiles(self, side: int) -> np.ndarray:
        """Squares of at most `side` pixels, (channels, n, h, w), of green or the only colour."""
        side, axes = min(side, *self.plane), Axes(1, 2)
        order = sorted(range(len(self.frames)), key=lambda at: [p.start for p in self.frames[at]])
        found = spread_windows((len(order), *self.plane), axes, (side, side), _TILES)
        parts = self.read([(order[index[0].start], axes.box(index)) for index in found])
        colours = stacked_planes(parts, self.axes, self.nodata)
        return colours[:, (colours.shape[1] - 1) // 2]

    def volumes(self, depth: int, channel: int) -> list[np.ndarray]:
        """The source's own pixels in small runs of adjacent planes of one channel."""
        shape, axes, sides = tuple(self.source.shape), self.axes, (_VOLUME_SIDE,) * 2
        slices, windows = min(shape[depth], _VOLUME_SLICES), []
        for window in spread_windows(
            put(shape, depth, shape[depth] // slices), axes, sides, _VOLUMES
        ):
            first = window[depth].start * slices + shape[depth] % slices // 2
            window = put(window, depth, slice(first, first + slices))
            channels = slice(channel, channel + 1)
            windows.append(window if axes.channel is None else put(window, axes.channel, channels))
        return read_all(self.source, windows)

    def search(self, channels: list[int]) -> dict[int, np.ndarray]:
        """Search beyond the sample for windows (colours, n, h, w) where some channels vary."""
        found: dict[int, list[np.ndarray]] = {at: [] for at in channels}
        for index in self._searched_parts():
            block = read_all(self.source, [index])[0]
            planes = self.axes.planes(np.ma.getdata(block))
            for at in [at for at in channels if len(found[at]) < MOST_WINDOWS]:
                if planes[at].min() != planes[at].max():
                    found[at] += self._varied_windows(block, at, MOST_WINDOWS - len(found[at]))
            if all(len(windows) >= MOST_WINDOWS for windows in found.values()):
                break
        return {at: np.stack(windows, axis=1) for at, windows in found.items() if windows}

    def _searched_parts(self) -> Iterator[tuple]:
        """All of an array in memory, and a bounded, evenly spread part of any other."""
        sides = tuple(-(-size // -(-size // _SEARCH_SIDE)) for size in self.plane)
        counts = [-(-size // side) for size, side in zip(self.plane, sides, strict=True)]
        count = self.frame_count * math.prod(counts)
        if not isinstance(self.source, np.ndarray) or isinstance(self.source, np.memmap):
            count = min(count, _SEARCHES)
        rounded = list(self.source.shape)
        for axis, side, along in zip(self.axes[:2], sides, counts, strict=True):
            rounded[axis] = side * along
        yield from spread_windows(rounded, self.axes, (sides[0], sides[1]), count)

    def _varied_windows(self, block: np.ndarray, channel: int, most: int) -> list[np.ndarray]:
        """Up to `most` windows, (colours, h, w), that are not flat in a channel of one frame."""
        axes, (height, width) = self.axes, (min(size, _SIDE + 1) for size in self.plane)
        planes = axes.planes(np.ma.getdata(block))[channel]
        colours = planes.reshape(planes.shape[-3:])
        boxes = []
        for rows in spans(0, colours.shape[1], _SIDE):
            top = max(min(rows.start, colours.shape[1] - height), 0)
            band = colours[:, top : top + height]
            low, high = np.fmin.reduce(band, axis=1), np.fmax.reduce(band, axis=1)
            varied = (high > low).any(axis=0)
            varied[1:] |= ((low[:, 1:] > low[:, :-1]) | (low[:, 1:] < low[:, :-1])).any(axis=0)
            for column in np.unique(np.flatnonzero(varied) // _SIDE) * _SIDE:
                left = max(min(column - 1, colours.shape[2] - width), 0)
                boxes.append(Box(top, left, top + height, left + width))
        if not boxes:
            return []
        chosen = list(dict.fromkeys(boxes))[:: -(-len(boxes) // most)]
        cuts = windows_of(block, axes, self.nodata, chosen)[channel, 0].swapaxes(0, 1)
        return [cut for cut in cuts if np.fmax.reduce(cut, None) > np.fmin.reduce(cut, None)]


@lru_cache(32)
def _boxes(rows: int, columns: int, count: int) -> tuple[Box, ...]:
    """Where a plane is sampled: all of it, if it is small."""
    if rows * columns <= _USUAL * _SIDE**2:
        return (Box(0, 0, rows, columns),)
    axes, sides = Axes(0, 1), (max(_SIDE, _SIDE**2 // columns), max(_SIDE, _SIDE**2 // rows))
    return tuple(map(axes.box, spread_windows((rows, columns), axes, sides, count)))


def windows_of(
    block: np.ndarray, axes: Axes, nodata: float | None, windows: Sequence[Box]
) -> np.ndarray:
    """The same windows of each plane, as floats: (channels, frames, colours, windows, h, w)."""
    everything = (slice(None),) * block.ndim
    cuts = [float_planes(block[with_box(everything, axes, box)], axes, nodata) for box in windows]
    planes = np.stack(cuts, axis=-3)
    return planes.reshape(len(planes), -1, *planes.shape[-4:])
