"""Each plane's noise: planes that are alike share a level, and planes that differ get their own."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from ..core.axes import Axes, has_alpha, spans
from ..core.box import Box
from ..core.work import SERIAL, Work
from ..imaging.noise import Noise
from .blocks import SIDE, SPAN, SPARSE, WEIGHT, Blocks, cut_blocks
from .noise import Estimate, estimate_each
from .noise_spectrum import estimate_spectrum, own_power
from .sample import windows_of

# Planes are alike while the logarithms of their standard deviations differ by no more than this
# and three standard errors. A plane's own level then takes over gradually.
_ALIKE, _GRADUALLY = 0.15, 0.1
_BATCH = 2**17  # pixels that are measured at once


@dataclass(frozen=True)
class NoiseLevels:
    """The noise of a source's planes. It holds no pixels, and is the same for any part."""

    #: By channel and then by colour, the levels that planes share, the commonest first. A single
    #: channel or colour stands for all.
    shared: tuple[tuple[tuple[Noise, ...], ...], ...]
    windows: tuple[Box, ...] = ()  # of the probe, in which a plane shows its own noise
    aliased: bool = False
    side: float = math.inf  # these two are those of `estimate_each`
    factors: tuple[float, float] = (1, 1)  # every level is told to a model `Noise.times` these

    @classmethod
    def stated(cls, channels: Iterable[Iterable[Noise]]) -> "NoiseLevels":
        """One level for each colour of each channel, which all its planes have."""
        return cls(tuple(tuple((noise,) for noise in colours) for colours in channels))

    def __bool__(self) -> bool:
        found = (noise for channel in self.shared for colour in channel for noise in colour)
        return bool(self.windows) or any(found)

    def _colours(self, channel: int) -> tuple[tuple[Noise, ...], ...]:
        return self.shared[min(channel, len(self.shared) - 1)]

    def usual(self, channel: int, colour: int = 0) -> Noise:
        """The commonest level, as it was stated or measured."""
        colours = self._colours(channel)
        return colours[min(colour, len(colours) - 1)][0]

    def of_channel(self, channel: int) -> "NoiseLevels":
        """The levels for a job that serves one channel alone."""
        return replace(self, shared=(self._colours(channel),))

    def describe(self) -> dict[str, list[list[float]]]:
        """The commonest `Noise` that the model is told for each colour of each channel."""
        usual = [colour[0].times(*self.factors) for channel in self.shared for colour in channel]
        found = {"noise": [list(map(float, noise[:3])) for noise in usual]}
        if any(noise.spectrum for noise in usual):
            found["noise_spectrum"] = [[float(f"{p:.3g}") for p in one.spectrum] for one in usual]
        return found

    def of(
        self,
        probed: np.ndarray | None,
        nodata: float | None,
        first_channel: int,
        shape: tuple[int, ...],
        work: Work = SERIAL,
    ) -> np.ndarray:
        """The `Noise` to tell for each of some planes, shape (channels, ..., frames, colours).

        `probed` is the same planes of `Survey.probe`, if there are `windows` to read in it.
        """
        levels = np.empty(shape, object)
        levels.fill(Noise())
        for channel, colour in np.ndindex(shape[0], shape[-1] - has_alpha(shape[-1])):
            levels[channel, ..., colour].fill(self.usual(first_channel + channel, colour))
        if self.windows and probed is not None:
            batch = max(_BATCH // (len(self.windows) * math.prod(self.windows[0].shape)), 1)

            def measure(part: tuple) -> None:
                stack, frames = part
                shared = self._colours(first_channel + stack[0])
                self._measure(probed[stack][frames], nodata, shared, levels[stack][frames])

            work.map(measure, list(product(np.ndindex(shape[:-2]), spans(0, shape[-2], batch))))
        for place, noise in np.ndenumerate(levels) if self.factors != (1, 1) else ():
            levels[place] = noise.times(*self.factors)
        return levels

    def _measure(
        self, planes: np.ndarray, nodata: float | None, shared: tuple, levels: np.ndarray
    ) -> None:
        """Set the `levels` of those planes, (frames, colours, h, w), that show any noise."""
        windows = windows_of(planes, Axes(2, 3, colour=1), nodata, self.windows)[0]
        for colour, choices in enumerate(shared):
            reading = Reading(windows[:, colour])
            estimates = reading.each(choices[0].spectrum, self.aliased, self.side)
            grid = reading.grid if choices[0].spectrum else None
            for frame in np.flatnonzero(reading.blocks.table[..., SPAN].any(axis=1)).tolist():
                own, alike = estimates[frame], choices
                power = None if grid is None else own_power(grid.plane(frame), own.noise)
                if power is not None:
                    alike = [one.with_power(one.power * power) for one in choices]
                    plane = Reading(windows[frame : frame + 1, colour])
                    (own,) = plane.each(alike[0].spectrum, self.aliased, self.side)
                levels[frame, colour] = _choose(own, alike)


NO_NOISE = NoiseLevels.stated([[Noise()]])


class Reading:
    """The noise in some windows of planes of one colour, shape (planes, windows, h, w)."""

    def __init__(self, windows: np.ndarray) -> None:
        self.windows, rows = windows, cut_blocks(windows)
        self.blocks = Blocks.of(rows.reshape(len(windows), -1, rows.shape[-1]))

    @property
    def usable(self) -> np.ndarray:
        """How many blocks of each window show noise, shape (planes, windows)."""
        table = self.blocks.table
        shown = np.maximum(table[..., WEIGHT], table[..., SPARSE] > 0)
        return shown.reshape(*self.windows.shape[:2], -1).sum(axis=2)

    @property
    def grid(self) -> Blocks:
        """Blocks that do not overlap, in a table of (planes, windows, down, across, ...)."""
        (*stack, rows, columns), blocks = self.windows.shape, self.blocks
        grid = (*stack, max(rows // SIDE, 1), max(columns // SIDE, 1))
        if math.prod(grid) != blocks.table[..., 0].size:
            blocks = Blocks.of(cut_blocks(self.windows, overlap=False))
        return blocks._replace(table=blocks.table.reshape(*grid, -1))

    @cached_property
    def spectrum(self) -> tuple[float, ...]:
        """The `Noise.spectrum` that the planes share."""
        return estimate_spectrum(self.grid)

    def each(
        self, spectrum: tuple[float, ...], aliased: bool = False, side: float = math.inf
    ) -> list[Estimate]:
        """Each plane's own estimate, for noise of a spectrum."""
        return _estimates(self.blocks.described(spectrum), spectrum, aliased, side)

    def pooled(
        self,
        spectrum: tuple[float, ...],
        aliased: bool = False,
        side: float = math.inf,
        planes: list[int] | slice = slice(None),
    ) -> Estimate:
        """One estimate from several planes."""
        tables = self.blocks.described(spectrum)[planes]
        return _estimates(tables.reshape(1, -1, tables.shape[-1]), spectrum, aliased, side)[0]

    def shared(self, spectrum: tuple[float, ...], aliased: bool, side: float) -> tuple[Noise, ...]:
        """A level for each group of planes that are alike, the largest group first."""
        estimates = self.each(spectrum, aliased, side)
        if len(estimates) == 1:
            return (estimates[0].noise,)
        left, levels = [at for at, own in enumerate(estimates) if own.noise], []
        while left:
            groups = (
                [at for at in left if _excess(estimates[at], estimates[seed].noise) <= 0]
                for seed in left
            )
            group = max(groups, key=len)
            levels.append(self.pooled(spectrum, aliased, side, group).noise)
            left = [at for at in left if at not in group]
        return tuple(levels) or (Noise(),)


def _estimates(
    tables: np.ndarray, spectrum: tuple[float, ...], aliased: bool, side: float
) -> list[Estimate]:
    found = estimate_each(tables, aliased, side)
    return [one._replace(noise=one.noise._replace(spectrum=spectrum)) for one in found]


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
    sigma, gain, level = (
        old + share * (new - old) for old, new in zip(nearest[:3], own.noise[:3], strict=True)
    )
    return nearest._replace(sigma=sigma, gain=gain, level=level)
