"""The job that removes noise, in tiles of a few planes that are shared among threads."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.axes import Axes, arranged, grown, lengths, spans, whole, within
from ...core.grid import Index
from ...core.windows import with_box
from ...core.work import Work
from ...engine.cuts import tile_cuts
from ...engine.encoding import with_mask
from ...engine.job import Block, Job, Read
from ...engine.remap import unchanged
from ...measure.levels import NoiseLevels
from ...methods import DEFAULT_METHOD
from .neighbours import Along, reach
from .tile import Tiles

_SIDES = 512, 512, 256  # of a tile, with no axis of neighbours, one or two, for its memory
_DEPTHS = {1: 16, 2: 4}  # planes of a tile along each of one axis or two, to pay for its margin
_BATCH = 2**17  # pixels of a tile of small planes that do not help each other


@dataclass(frozen=True, eq=False, kw_only=True)
class DenoiseJob(Job):
    """The source without its noise.

    A second source, if there is one, is the `Survey.probe` in which planes show their own noise.
    """

    cuts_tiles = True

    noise: NoiseLevels
    along: tuple[Along, ...]  # the axes whose planes help
    tiles: Tiles
    tile: int | None  # a side that the user asked for

    @property
    def _across(self) -> list[int]:
        return [one.axis for one in self.along]

    @property
    def depths(self) -> dict[int, int]:
        """Many planes where neighbours help, since each part needs a margin of them."""
        return {one.axis: min(_DEPTHS[len(self.along)], one.size) for one in self.along}

    def _window(self, index: Index) -> Index:
        """A part with its context and its neighbours."""
        window = grown(index, self._across, reach(len(self.along)), self.shape)
        return with_box(window, self.axes, self.tiles.layout(self.axes.box(index)).context)

    def _probed(self, index: Index) -> Index:
        return with_box(index, self.axes, self.axes.box(whole(self.sources[1].shape)))

    def reads(self, index: Index) -> list[Read]:
        """The part's window, and its own planes of the probe."""
        probes = (Read(probe, self._probed(index)) for probe in self.sources[1:])
        return [Read(self.sources[0], self._window(index)), *probes]

    def run(self, index: Index, blocks: Sequence[Block], work: Work) -> np.ndarray:
        """Remove the noise a tile at a time, on the threads."""
        (values, window), out = blocks[0], np.empty(lengths(index), self.dtype)
        work.each(
            lambda tile: self._denoise(tile, blocks, out[within(tile, index)], work),
            list(self._cut(index, work.threads)),
            "Removing noise",
        )
        source = values[within(index, window)]
        self.encoding.mark_missing(out, source)
        return with_mask(out, source, np.copy)

    @property
    def _stacks(self) -> list[int]:
        """The axes along which a tile has several planes."""
        others = [axis for axis in range(self.ndim) if axis not in self.axes]
        return self._across or sorted(others, key=self.shape.__getitem__)[-1:]

    def _cut(self, index: Index, threads: int) -> Iterator[Index]:
        """Tiles of one channel each."""
        axes, box = self.axes, self.axes.box(index)
        depth = _DEPTHS.get(len(self.along), max(_BATCH // math.prod(box.shape), 1))
        cuts = [
            [part]
            if axis in axes[:3]
            else spans(part.start, part.stop, depth if axis in self._stacks else 1)
            for axis, part in enumerate(index)
        ]
        shape = math.prod(map(len, cuts)), 1, 1
        cuts[axes.rows], cuts[axes.columns] = tile_cuts(
            shape, box, _SIDES[len(self.along)], self.tile, threads
        )[1:]
        return itertools.product(*cuts)

    def _denoise(self, tile: Index, blocks: Sequence[Block], out: np.ndarray, work: Work) -> None:
        """One tile, from blocks that cover all that it reads."""
        axes, window, stacks = self.axes, self._window(tile), self._stacks
        channel = 0 if axes.channel is None else tile[axes.channel].start
        out, probed = _planes(out, axes, stacks), None
        if self.sources[1:]:
            probed = blocks[1].values[within(self._probed(tile), blocks[1].window)]
            probed = _planes(probed, axes, stacks)[None]
        levels = self.noise.of(probed, self.encoding.nodata, channel, (1, *out.shape[:3]))[0]
        first = [0, 0, *(tile[axis].start - window[axis].start for axis in stacks)]
        self.tiles.denoise(
            _planes(blocks[0].values[within(window, blocks[0].window)], axes, stacks),
            self.along,
            [window[axis] for axis in self._across],
            (first[-2], first[-1]),
            levels,
            axes.box(tile),
            out,
            work,
        )

    def bicubic(self) -> Job:
        """The source as it is."""
        plain = unchanged(self.sources[0], self.axes, self.encoding._replace(denoised=False))
        return replace(plain, calibration=self.calibration)

    def describe(self) -> dict[str, Any]:
        """The denoiser, the noise that it is told, and the axes whose planes help."""
        return {
            "method": DEFAULT_METHOD,
            "model_sha256": self.tiles.denoiser.hash,
            **self.noise.describe(),
            "denoise": True,
            "conserve": False,
            "across": self._across,
        }


def _planes(array: np.ndarray, axes: Axes, stacks: Sequence[int]) -> np.ndarray:
    """A view (outer, inner, colours, rows, columns) of an array whose other axes have one entry."""
    order = [None, None, *stacks, axes.colour, axes.rows, axes.columns][-5:]
    rest = [axis for axis in range(array.ndim) if axis not in order]
    return arranged(array, [*rest, *order])[(0,) * len(rest)]
