"""All that a source's sample shows. Each measurement is made when first asked for, and kept."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from ..core.axes import Axes
from ..core.box import Box
from ..engine.padding import Padding
from ..imaging.noise import Noise
from ..imaging.planes import grey_planes
from .classes import Verdict, find_classes
from .levels import NoiseLevels, Reading
from .padding import find_padding
from .probe import side_by_side
from .sample import MOST_WINDOWS, Sample
from .spectrum import Spectrum

_ENOUGH = 48  # usable blocks, under which more windows are read
_TILE, _LARGE_TILE = 64, 192  # the sides of the tiles whose spectrum is read


class Survey:
    """The noise, spectrum, classes and padding of a source. They depend on nothing else."""

    def __init__(self, source: Any, axes: Axes, nodata: float | None, more: int = 1) -> None:
        self.sample = Sample(source, axes, nodata, more)
        self._shared: dict[tuple, tuple[tuple[Noise, ...], ...]] = {}
        self._tiles: dict[bool, np.ndarray] = {}
        self._spectra: dict[tuple[int, bool], Spectrum] = {}
        self._volumes: dict[tuple[int, int], np.ndarray] = {}

    @cached_property
    def thorough(self) -> "Survey":
        """A survey of a larger sample, for noise that is to be removed and not just allowed for."""
        return Survey(self.sample.source, self.sample.axes, self.sample.nodata, 4)

    def noise_levels(
        self,
        aliased: bool = False,
        cautious: bool = False,
        spectra: tuple[tuple[float, ...] | None, ...] = (),
    ) -> NoiseLevels:
        """Each plane's noise. `aliased` is that of `estimate_noise`.

        Where the level only holds detail back, `cautious` errs high on small planes. `spectra`
        has each channel's, where it is already known.
        """
        sample, (boxes, readings) = self.sample, self._readings
        side = math.sqrt(math.prod(sample.plane)) if cautious else math.inf
        keys = [
            (at, aliased, side, spectra[at] if spectra else None) for at in range(len(readings))
        ]
        for key in keys:
            if key not in self._shared:
                channel, *_, known = key
                self._shared[key] = tuple(
                    one.shared(one.spectrum if known is None else known, aliased, side)
                    for one in readings[channel]
                )
        if not sample.is_small:  # the probe has the windows side by side
            height, width = boxes[0].shape
            boxes = [Box(0, n * width, height, (n + 1) * width) for n in range(len(boxes))]
        probed = tuple(boxes) if sample.frame_count > 1 else ()
        return NoiseLevels(tuple(self._shared[key] for key in keys), probed, aliased, side)

    def usual_noise(self, channel: int) -> Noise:
        """A channel's commonest noise, in the colour that its `tiles` show."""
        levels = self.noise_levels()
        return levels.usual(channel, (len(levels.shared[channel]) - 1) // 2)

    @cached_property
    def probe(self) -> Any:
        """The array in which each plane of a stack shows its own noise."""
        if (sample := self.sample).is_small:
            return sample.source
        return side_by_side(sample.source, sample.axes, self._readings[0])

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
            parts = self.sample.volumes(depth, channel)
            volumes = [grey_planes(part, self.sample.axes, self.sample.nodata)[0] for part in parts]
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
    def _readings(self) -> tuple[list[Box], list[list[Reading]]]:
        """The windows that show noise, and their reading for each colour of each channel."""
        sample, boxes = self.sample, self.sample.boxes()
        readings = _read(sample.values)
        poor = _usable(readings).sum(axis=-1).max(axis=-1) < _ENOUGH
        wanted = sample.boxes(MOST_WINDOWS // (1 if sample.is_small else len(sample.frames)))
        if not poor.any() or not (more := [box for box in wanted if box not in boxes]):
            return boxes, readings
        every = np.concatenate([sample.values, sample.windows(more)], axis=3)
        if sample.frame_count == 1:
            for channel, colour in np.argwhere(poor):
                readings[channel][colour] = Reading(every[channel, colour])
            return boxes, readings
        # Every plane of a stack is read, so its windows are moved, and not added to.
        worth = np.sqrt(_usable(_read(every)).sum(axis=2)).sum(axis=(0, 1))
        best = np.argsort(-worth, kind="stable")[: len(boxes)]
        return [(boxes + more)[at] for at in best], _read(every[:, :, :, best])


def _read(windows: np.ndarray) -> list[list[Reading]]:
    return [list(map(Reading, channel)) for channel in windows]


def _usable(readings: list[list[Reading]]) -> np.ndarray:
    """The usable blocks of each window, shape (channels, colours, frames, windows)."""
    return np.array([[one.usable for one in channel] for channel in readings])


def _peak(values: np.ndarray) -> float:
    return np.fmax.reduce(np.abs(values), axis=None, initial=0)
