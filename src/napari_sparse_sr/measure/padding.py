"""Telling padding that nobody declared from data that happens to have the same value.

Padding fills whole regions, and the data beside it lies far above it for the noise. A clipped
background and sparse counts rise from their zeros by no more than they vary.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from ..core.axes import Axes
from ..core.box import Box
from ..core.windows import spread_windows
from ..engine.padding import Padding
from .sample import Sample

_RUN = 8  # pixels of one value along a row or a column that make part of a region
_FEWEST_EDGES = 4
_PIXELS, _SPARSEST = 8192, 16  # of a larger sample only some lines are read, up to one in 16
_FAR = 3  # times the usual change between neighbours; clipped backgrounds rise by about 1
_STEPS, _SCATTERED = 16, 8  # windows on a large plane's diagonal, and elsewhere
_SIDE, _OVERLAP = 64, 4  # of a window, and of one on the diagonal with the next
_SOUGHT = 3  # edges that are sought between blank windows and others


def find_padding(sample: Sample) -> Padding:
    """For each channel, the value that looks like padding in the sampled frames, or `None`."""
    boxes = [Box(0, 0, *sample.plane)] if sample.is_small else _boxes(*sample.plane)
    places = list(itertools.product(range(len(sample.frames)), boxes))
    windows = [_brightest(block, sample.axes) for block in sample.read(places)]
    found: list[np.generic | None] = [None] * len(windows[0])
    for value in _padding_values(np.dtype(sample.source.dtype)):
        shown = np.any([(window == value).any(axis=(1, 2)) for window in windows], axis=0)
        if channels := [at for at, one in enumerate(found) if one is None and shown[at]]:
            more = _seek_edges(sample, places, windows, channels, value)
            for at in channels:
                if is_padding([window[at] for window in (*windows, *more)], value):
                    found[at] = value
    return tuple(found)


def _boxes(rows: int, columns: int) -> list[Box]:
    """Where a large plane is read: in its corners, and along a diagonal, which gaps must cross."""
    sizes = np.array([rows, columns])
    steps = -(-sizes // _STEPS)  # windows meet, unless that would make them large
    sides = np.minimum(np.where(steps > 2 * _SIDE, _SIDE, steps) + _OVERLAP, sizes)
    places = [(at, at) for at in np.linspace(0, 1, _STEPS)] + [(0, 1), (1, 0)]
    corners = np.rint(np.array(places) * (sizes - sides)).astype(int)
    scattered = spread_windows((rows, columns), Axes(0, 1), (_SIDE, _SIDE), _SCATTERED)
    return [*map(Box._make, np.hstack([corners, corners + sides]).tolist())] + [
        Axes(0, 1).box(window) for window in scattered
    ]


def _brightest(block: np.ndarray, axes: Axes) -> np.ndarray:
    """One frame's planes (channels, h, w), with the brightest of each pixel's colours."""
    planes = axes.planes(np.asarray(block))
    colours = planes.reshape(len(planes), *planes.shape[-3:])
    return colours[:, 0] if axes.colour is None else colours.max(axis=1)


def _seek_edges(
    sample: Sample,
    places: Sequence[tuple[int, Box]],
    windows: Sequence[np.ndarray],
    channels: list[int],
    value: np.generic,
) -> list[np.ndarray]:
    """Find windows on the padding's edge, by bisection between blank windows and others."""

    def blank_share(window: np.ndarray) -> float:
        return float((window[channels] == value).mean(axis=(1, 2)).max())

    found: list[np.ndarray] = []
    shares = zip(places, map(blank_share, windows), strict=True)
    for frame, own in itertools.groupby(shares, lambda one: one[0][0]):
        boxes = [(box, share) for (_, box), share in own]
        full, least = min(boxes, key=lambda one: one[1])
        for blank in [box for box, share in boxes if share == 1 > least][: _SOUGHT - len(found)]:
            ends = np.array([blank, full], float)
            while np.abs(ends[0] - ends[1]).max() > 1:
                box = Box(*np.rint(middle := ends.mean(axis=0)).astype(int).tolist())
                window = _brightest(sample.read([(frame, box)])[0], sample.axes)
                if 0.1 < (share := blank_share(window)) < 0.9:
                    found.append(window)
                    break
                ends[int(share < 0.5)] = middle
    return found


def _padding_values(dtype: np.dtype) -> list[np.generic]:
    """The values that programs pad this type with: its least, and 0."""
    if dtype.kind == "b":
        return []
    least = (np.finfo if dtype.kind == "f" else np.iinfo)(dtype).min
    return list(dict.fromkeys([dtype.type(least), dtype.type(0)]))


def is_padding(windows: Sequence[np.ndarray], value: np.generic) -> bool:
    """Whether `value` is padding in a sample of windows (h, w)."""
    extent = [window for window in windows if (window == value).any()]
    step = min(max(sum(window.size for window in extent) // _PIXELS, 1), _SPARSEST)
    lines = [part[step // 2 :: step] for window in extent for part in (window, window.T)]
    edges = np.concatenate([np.empty((2, 0)), *(_edges(part, value) for part in lines)], axis=1)
    if (edges := edges[:, np.isfinite(edges).all(axis=0)]).shape[1] < _FEWEST_EDGES:
        return False
    first, second = edges / 4  # at which the largest floats' differences still fit
    changes = np.abs(second - first)
    noise = np.median(changes) or changes.mean()
    rounding = 0.25 * (edges == np.rint(edges)).all()
    rise = np.quantile(first - float(value) / 4, 0.5, method="lower")
    # Objects that are flat at the highest value are saturated, or drawn.
    plateau = 2 * np.count_nonzero(edges[0] >= max(map(np.nanmax, extent))) > len(first)
    if plateau or rise <= _FAR * max(noise, rounding):
        return False
    blanks = [window == value for window in extent]
    return 2 * sum(map(_count_in_regions, blanks)) > sum(int(blank.sum()) for blank in blanks)


def _count_in_regions(blank: np.ndarray) -> int:
    """Count the blank pixels that lie in a long run of them, along a row or a column."""
    from scipy.ndimage import grey_opening

    return int((grey_opening(blank, (1, _RUN)) | grey_opening(blank, (_RUN, 1))).sum())


def _edges(lines: np.ndarray, value: np.generic) -> np.ndarray:
    """The first two pixels, (2, n), wherever lines (n, length) leave the value, either way."""
    found = []
    for values in (lines, lines[:, ::-1]):
        blank = values == value
        rows, columns = np.nonzero(blank[:, :-2] & ~blank[:, 1:-1])
        found.append(values[rows, columns + np.arange(1, 3)[:, None]])
    return np.concatenate(found, axis=1, dtype=np.float64)
