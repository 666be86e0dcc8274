"""All that a source's sample shows. Each measurement is made when first asked for, and kept."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from ..core.axes import Axes
from ..core.box import Box
from ..engine.padding import Padding
from ..imaging.noise import Noise
from .blocks import SPARSE, WEIGHT
from .classes import Verdict, find_classes
from .levels import NoiseLevels, describe_planes, shared_levels
from .padding import find_padding
from .probe import side_by_side
from .sample import MOST_WINDOWS, Sample
from .spectrum import Spectrum

_ENOUGH = 48  # usable blocks, under which more windows are read
_TILE, _LARGE_TILE = 64, 192  # the sides of the tiles whose spectrum is read


class Survey:
    """The noise, spectrum, classes and padding of a source. They depend on nothing else."""

    def __init__(self, source: Any, axes: Axes, nodata: float | None) -> None:
        self.sample = Sample(source, axes, nodata)
        self._levels: dict[tuple[bool, bool], NoiseLevels] = {}
        self._tiles: dict[bool, np.ndarray] = {}
        self._spectra: dict[tuple[int, bool], Spectrum] = {}
        self._volumes: dict[tuple[int, int], np.ndarray] = {}

    def noise_levels(self, aliased: bool = False, cautious: bool = False) -> NoiseLevels:
        """Each plane's noise. `aliased` is that of `estimate_noise`.

        Where the level only holds detail back, `cautious` errs high on small planes.
        """
        if (aliased, cautious) not in self._levels:
            sample, (boxes, tables) = self.sample, self._noise_tables
            side = math.sqrt(math.prod(sample.plane)) if cautious else math.inf
            shared = tuple(
                tuple(shared_levels(colour, aliased, side) for colour in channel)
                for channel in tables
            )
            if not sample.is_small:  # the probe has the windows side by side
                height, width = boxes[0].shape
                boxes = [Box(0, n * width, height, (n + 1) * width) for n in range(len(boxes))]
            probed = tuple(boxes) if sample.frame_count > 1 else ()
            self._levels[aliased, cautious] = NoiseLevels(shared, probed, aliased, side)
        return self._levels[aliased, cautious]

    def usual_noise(self, channel: int) -> Noise:
        """A channel's commonest noise, in the colour that its `tiles` show."""
        levels = self.noise_levels()
        return levels.usual(channel, (len(levels.shared[channel]) - 1) // 2)

    @cached_property
    def probe(self) -> Any:
        """The array in which each plane of a stack shows its own noise."""
        if (sample := self.sample).is_small:
            return sample.source
        return side_by_side(sample.source, sample.axes, self._noise_tables[0])

    def tiles(self, channel: int, large: bool = False) -> np.ndarray:
        """A channel's `Sample.tiles`, shape (n, h, w). Only `large` ones show a very wide blur."""
        if large not in self._tiles:
            most = _LARGE_TILE if large else _TILE  # a small plane gets smaller ones
            side = min(max(min(self.sample.plane) // 3, most // 2), most)
            self._tiles[large] = self.sample.tiles(side)
        return self._tiles[large][channel]

    def spectrum(self, channel: int, large: bool = False) -> Spectrum:
        """The spectrum of a channel's `tiles`."""
        if (channel, large) not in self._spectra:
            self._spectra[channel, large] = Spectrum(self.tiles(channel, large))
        return self._spectra[channel, large]

    def volumes(self, depth: int, channel: int) -> np.ndarray:
        """A channel's `Sample.volumes`, scaled to a peak of 1, with NaN at any defect."""
        from .defects import without_defects

        if (depth, channel) not in self._volumes:
            volumes = self.sample.volumes(depth, channel)
            sound = np.array([list(map(without_defects, volume)) for volume in volumes])
            self._volumes = {(depth, channel): sound / (_peak(sound) or 1)}  # only the latest
        return self._volumes[depth, channel]

    @cached_property
    def prescale(self) -> float:
        """A power of two that brings data too minute for float32 up to about 1; usually 1."""
        peak = _peak(self.sample.values)
        return 2.0 ** min(-math.frexp(peak)[1], 1000) if 0 < peak < 2.0**-90 else 1.0

    @cached_property
    def classes(self) -> tuple[Verdict, ...]:
        """For each channel, whether it looks like a mask, labels or bit fields."""
        return find_classes(self.sample)

    @cached_property
    def padding(self) -> Padding:
        """For each channel, the value that looks like padding, or `None`."""
        return find_padding(self.sample)

    @cached_property
    def _noise_tables(self) -> tuple[list[Box], list[list[np.ndarray]]]:
        """The windows that show noise, and their tables (frames, blocks, columns) by colour."""
        sample = self.sample
        boxes, tables = sample.boxes(), _describe(sample.values)
        poor = _usable(tables).sum(axis=-1).max(axis=-1) < _ENOUGH
        wanted = sample.boxes(MOST_WINDOWS // (1 if sample.is_small else len(sample.frames)))
        if not poor.any() or not (more := [box for box in wanted if box not in boxes]):
            return boxes, [list(channel) for channel in tables]
        every = np.concatenate([tables, _describe(sample.windows(more))], axis=3)
        if sample.frame_count == 1:
            return boxes, [
                [new if bad else old for bad, old, new in zip(*channel, strict=True)]
                for channel in zip(poor, tables, every, strict=True)
            ]
        # Every plane of a stack is read, so its windows are moved, and not added to.
        split = every.reshape(*every.shape[:3], len(boxes + more), -1, every.shape[-1])
        worth = np.sqrt(_usable(split).sum(axis=(2, 4))).sum(axis=(0, 1))
        best = np.argsort(-worth, kind="stable")[: len(boxes)]
        moved = split[:, :, :, best].reshape(tables.shape)
        return [(boxes + more)[at] for at in best], [list(channel) for channel in moved]


def _peak(values: np.ndarray) -> float:
    return np.fmax.reduce(np.abs(values), axis=None, initial=0)


def _describe(sample: np.ndarray) -> np.ndarray:
    """Tables of blocks: (channels, colours, frames, blocks, columns)."""
    tables = describe_planes(sample.reshape(-1, *sample.shape[-3:]))
    return tables.reshape(*sample.shape[:3], *tables.shape[1:])


def _usable(tables: np.ndarray) -> np.ndarray:
    return tables[..., WEIGHT] + (tables[..., SPARSE] > 0)
