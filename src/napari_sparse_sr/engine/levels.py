"""Each plane's noise: planes that are alike share a level, and planes that differ get their own."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from ..core.axes import Axes, spans
from ..core.box import Box
from ..core.work import SERIAL, Work
from ..imaging.noise import Estimate, Noise, estimate_each
from ..imaging.spectra import SPAN, cut_blocks, describe_blocks
from .windows import float_planes, is_dask

# Planes are alike while the logarithms of their standard deviations differ by no more than this
# and three standard errors. A plane's own level then takes over gradually.
_ALIKE, _GRADUALLY = 0.15, 0.1
_BATCH = 2**17  # pixels that are measured at once
_KEPT = 2**25  # bytes of the windows last read that a probe keeps


@dataclass(frozen=True)
class NoiseLevels:
    """The noise of a source's planes. It holds no pixels, and is the same for any part."""

    given: tuple[Noise, ...] = ()  # stated: one for all, or one for each channel or colour
    shared: tuple[tuple[tuple[Noise, ...], ...], ...] = ()  # by channel and colour; commonest first
    windows: tuple[Box, ...] = ()  # of the probe, in which a plane shows its own noise
    aliased: bool = False
    side: float = math.inf  # these two are those of `estimate_each`
    excess: float = 1.0  # how much stronger the noise is than its highest frequencies show

    @classmethod
    def stated(cls, noises: Sequence[Noise]) -> "NoiseLevels":
        """One level for all planes, or one for each channel, or else for each colour."""
        return cls(given=tuple(noises))

    def __bool__(self) -> bool:
        found = (noise for channel in self.shared for colour in channel for noise in colour)
        return bool(self.windows) or any(self.given) or any(found)

    def of(
        self,
        probed: np.ndarray | None,
        axes: Axes,
        nodata: float | None,
        first_channel: int,
        shape: tuple[int, ...],
        work: Work = SERIAL,
    ) -> np.ndarray:
        """A `Noise` for each of a block's planes, shape (channels, ..., frames, colours).

        `probed` is the same frames and channels of `Survey.probe`, if there is one.
        """
        levels = np.empty(shape, object)
        levels.fill(Noise())
        for channel, colour in np.ndindex(shape[0], shape[-1] - (shape[-1] in (2, 4))):
            at = colour if axes.channel is None else first_channel + channel
            levels[channel, ..., colour].fill(
                self.given[at if len(self.given) > 1 else 0]
                if self.given
                else self.shared[first_channel + channel][colour][0]
            )
        if self.windows and probed is not None:
            planes = axes.planes(probed)
            batch = max(_BATCH // (len(self.windows) * math.prod(self.windows[0].shape)), 1)

            def measure(part: tuple) -> None:
                stack, frames = part
                shared = self.shared[first_channel + stack[0]]
                self._measure(planes[stack][frames], nodata, shared, levels[stack][frames])

            work.map(measure, list(product(np.ndindex(shape[:-2]), spans(0, shape[-2], batch))))
        for place, (sigma, gain, level) in np.ndenumerate(levels) if self.excess != 1 else ():
            levels[place] = Noise(sigma * self.excess, gain * self.excess**2, level)
        return levels

    def _measure(
        self, planes: np.ndarray, nodata: float | None, shared: tuple, levels: np.ndarray
    ) -> None:
        """Set the `levels` of those planes, (frames, colours, h, w), that show any noise."""
        windows = windows_of(planes, Axes(2, 3, colour=1), nodata, self.windows)[0]
        for colour, choices in enumerate(shared):
            tables = describe_planes(windows[:, colour])
            estimates = estimate_each(tables, self.aliased, self.side)
            for frame in np.flatnonzero(tables[..., SPAN].any(axis=1)):
                levels[frame, colour] = _choose(estimates[frame], choices)


def windows_of(
    block: np.ndarray, axes: Axes, nodata: float | None, windows: Sequence[Box]
) -> np.ndarray:
    """The same windows of each plane, as floats: (channels, frames, colours, windows, h, w)."""
    cuts = [float_planes(block[_index(block.ndim, axes, box)], axes, nodata) for box in windows]
    planes = np.stack(cuts, axis=-3)
    return planes.reshape(len(planes), -1, *planes.shape[-4:])


def describe_planes(planes: np.ndarray) -> np.ndarray:
    """The table of blocks of each plane's windows, shape (planes, windows, h, w)."""
    blocks = cut_blocks(planes)
    return describe_blocks(blocks.reshape(len(planes), -1, blocks.shape[-1]))


def shared_levels(tables: np.ndarray, aliased: bool, side: float) -> tuple[Noise, ...]:
    """A level for each group of sampled planes that are alike, the largest group first."""
    estimates = estimate_each(tables, aliased, side)
    if len(estimates) == 1:
        return (estimates[0].noise,)
    left, levels = [at for at, own in enumerate(estimates) if own.noise], []
    while left:
        groups = (
            [at for at in left if _excess(estimates[at], estimates[seed].noise) <= 0]
            for seed in left
        )
        group = max(groups, key=len)
        pooled = tables[group].reshape(1, -1, tables.shape[-1])
        levels.append(estimate_each(pooled, aliased, side)[0].noise)
        left = [at for at in left if at not in group]
    return tuple(levels) or (Noise(),)


def _excess(own: Estimate, other: Noise) -> float:
    """How much more a plane's estimate differs from a level than it would if they were alike."""
    if not (own.noise.sigma and other.sigma):
        return math.inf
    quiet, mean = (
        abs(math.log(own.noise.at(level)) - math.log(other.at(level)))
        for level in (own.quiet, own.mean)
    )
    # The slope that leads up to the mean is less certain than the floor.
    return max(quiet, mean / 2) - _ALIKE - 3 / math.sqrt(12 * own.blocks)


def _choose(own: Estimate, shared: Sequence[Noise]) -> Noise:
    """The commonest shared level that a plane is like; or the nearest, giving way to its own."""
    excesses = [max(_excess(own, level), 0) for level in shared]
    nearest, share = shared[excesses.index(min(excesses))], min(excesses) / _GRADUALLY
    if share >= 1:
        return own.noise
    return Noise(*(old + share * (new - old) for old, new in zip(nearest, own.noise, strict=True)))


def _index(ndim: int, axes: Axes, box: Box) -> tuple[slice, ...]:
    parts = {axes.rows: slice(box.top, box.bottom), axes.columns: slice(box.left, box.right)}
    return tuple(parts.get(axis, slice(None)) for axis in range(ndim))


def side_by_side(source: Any, axes: Axes, windows: Sequence[Box]) -> Any:
    """A lazy array of the source's frames and channels, whose planes are these windows in a row."""
    if not is_dask(source):
        return _Probe(source, axes, tuple(windows))
    import dask.array as da

    parts = [source[_index(source.ndim, axes, box)] for box in windows]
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
        parts = []
        for box in self._windows:
            window = _index(self.ndim, self._axes, box)
            wanted = tuple((window if axis in plane else index)[axis] for axis in range(self.ndim))
            parts.append(np.asanyarray(self._source[wanted]))
        join: Any = np.ma.concatenate if any(map(np.ma.isMaskedArray, parts)) else np.concatenate
        cut = tuple(part if axis in plane else slice(None) for axis, part in enumerate(index))
        found = join(parts, self._axes.columns)[cut]
        with self._lock:
            while self._kept and (len(self._kept) + 1) * found.nbytes > _KEPT:
                del self._kept[next(iter(self._kept))]
            self._kept[key] = found
        return found
