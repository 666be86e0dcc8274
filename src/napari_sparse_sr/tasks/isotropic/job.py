"""The job that enlarges z: a model of zx sections runs on those and on zy, and the two agree."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ...core.axes import Axes, arranged, lengths, spans, within
from ...core.box import Box
from ...core.grid import Index
from ...core.work import Work
from ...engine.job import Block
from ...engine.tile import enlarge_tile
from ...imaging.gaps import with_nan
from ...imaging.noise import Noise, variance_map
from ...imaging.raster import cut
from ..model_job import ModelJob

_SLICES, _VOXELS = 64, 2**24  # of the source in a chunk, and of the result, at most
_BATCH = 2**17  # voxels of the result that a thread makes at once
_FAINTEST = 1e-3  # of the usual noise, for a slice that shows none


@dataclass(frozen=True, eq=False, kw_only=True)
class AxialJob(ModelJob):
    """The axis `down` enlarged by the model's first factor."""

    @property
    def chunks(self) -> tuple[int, ...]:
        """Many slices deep, since each part needs a margin of slices around it."""
        shape, factor, chunks = self.shape, self.model.factors[0], [1] * self.ndim
        slices = shape[self.down] // factor
        chunks[self.down] = -(-slices // -(-slices // _SLICES)) * factor
        if self.axes.colour is not None:
            chunks[self.axes.colour] = shape[self.axes.colour]
        side = 256 if math.prod(chunks) * 256**2 <= _VOXELS else 128
        for axis in self.axes[:2]:
            chunks[axis] = min(shape[axis], side)
        return tuple(chunks)

    def _volumes(self, array: np.ndarray) -> np.ndarray:
        """A view (channels, ..., colours, z, y, x)."""
        rows, columns, colour, channel = self.axes
        others = [axis for axis in range(array.ndim) if axis not in (*self.axes, self.down)]
        return arranged(array, [channel, *others, colour, self.down, rows, columns])

    def enlarge(
        self, block: Block, probed: np.ndarray | None, under: Index, out: np.ndarray, work: Work
    ) -> None:
        """Enlarge a volume at a time."""
        (values, window), space = block, (self.down, *self.axes[:2])
        volumes, results = self._volumes(values), self._volumes(out)
        probed = None if probed is None else self._volumes(probed)
        extent, box = ([part[axis] for axis in space] for part in (window, under))
        first = 0 if self.axes.channel is None else under[self.axes.channel].start
        stacks = list(np.ndindex(volumes.shape[:-4]))
        for at, stack in enumerate(stacks):
            floats = with_nan(volumes[stack], self.encoding.nodata, self.settings.floats)
            probe = None if probed is None else probed[stack]
            inverse_noise = self._inverse_noise(floats, probe, first + stack[0], work)
            share = work.part(at / len(stacks), (at + 1) / len(stacks))
            fine = self._enlarge(floats, inverse_noise, extent, box, share)
            self._store(fine, box, results[stack], work)
        values = values[within(under, window)]
        split = out.reshape(*values.shape[: self.down + 1], -1, *values.shape[self.down + 1 :])
        self.encoding.mark_missing(np.moveaxis(split, self.down + 1, -1), values)

    def _inverse_noise(
        self, volume: np.ndarray, probed: np.ndarray | None, channel: int, work: Work
    ) -> np.ndarray | None:
        """One over the noise of each voxel, (colours, z, y, x), from its own slice's level."""
        (colours, slices), nodata = volume.shape[:2], self.encoding.nodata
        usual = self.noise.of(None, nodata, channel, (1, 1, colours))[0, 0]
        if not any(usual):
            return None
        probed = None if probed is None else probed.swapaxes(0, 1)[None]
        noises = self.noise.of(probed, nodata, channel, (1, slices, colours), work)[0]
        faintest = Noise(_FAINTEST * max(noise.sigma for noise in usual))
        inverse_noise = np.empty_like(volume)
        for (z, colour), found in np.ndenumerate(noises):
            noise, plane = found or faintest, volume[colour, z : z + 1]
            if noise.gain:
                plane = np.fmax(plane, noise.level, order="C")
            deviation = np.sqrt(variance_map(plane, noise, noise.sigma)[0], dtype=volume.dtype)
            with np.errstate(over="ignore", divide="ignore"):
                np.divide(1, deviation * noise.sigma, out=inverse_noise[colour, z])
        return inverse_noise

    def _enlarge(
        self,
        volume: np.ndarray,
        inverse_noise: np.ndarray | None,
        extent: list[slice],
        box: list[slice],
        work: Work,
    ) -> np.ndarray:
        """The mean of the zx and zy results for the `box` of a volume that covers `extent`."""
        slices, rows, columns = lengths(tuple(box))
        fine = np.empty((len(volume), slices * self.model.factors[0], rows, columns), volume.dtype)
        inner, ends = Work(1, cancel=work.cancel), self.sources[0].shape

        settings = replace(self.settings, encoding=self.encoding.as_floats(volume.dtype))

        def enlarge(frames: slice, along: int) -> None:
            # Sections are (frames, colours, z, along): frames run along the other lateral axis.
            other = 3 - along
            order, size = (other + 1, 0, 1, along + 1), ends[self.axes[along - 1]]
            part, wanted = within((frames, frames), (extent[other], box[other]))
            out = fine.transpose(order)[wanted]
            made = out if along == 2 else np.empty(out.shape, out.dtype)
            section = Axes(0, along).box(tuple(extent))
            noise = None if inverse_noise is None else inverse_noise.transpose(order)[part]
            enlarge_tile(
                self.model,
                replace(settings, plane=Box(0, 0, ends[self.down], size)),
                partial(_tile_noise, noise, section),
                np.ascontiguousarray(volume.transpose(order)[part]),
                section,
                Axes(0, along).box(tuple(box)),
                made,
                inner,
            )
            if along == 1:  # in this form the mean is exact where the two agree, and stays finite
                made *= 0.5
                made -= 0.5 * out
                out += made

        for at, along in enumerate((2, 1)):
            frames = box[3 - along]
            count = max(_BATCH * (frames.stop - frames.start) // fine.size, 16 if along == 1 else 1)
            parts = spans(frames.start, frames.stop, count)
            for done, _ in enumerate(work.stream(partial(enlarge, along=along), parts), 1):
                work.report((at + done / len(parts)) / 2, "Enlarging")
        return fine

    def _store(self, fine: np.ndarray, box: list[slice], out: np.ndarray, work: Work) -> None:
        """Write float volumes (colours, z, y, x) as the result's type, with 0 in the gaps."""

        def store(part: tuple[int, slice]) -> None:
            for z in range(part[1].start, part[1].stop):
                plane = fine[part[0], z : z + 1]
                plane[np.isnan(plane)] = 0
                # Each slice takes its own rows of the dither, which would otherwise streak along z.
                top = (box[0].start * self.model.factors[0] + z) * height + box[1].start
                out[part[0], z] = self.encoding.encoded(plane, (top, box[2].start))[0]

        count, height = max(_BATCH // fine[0, 0].size, 1), self.shape[self.axes.rows] | 1
        work.map(store, list(itertools.product(range(len(fine)), spans(0, fine.shape[1], count))))

    def describe(self) -> dict[str, Any]:
        """The model under "z", beside what the job that enlarges the planes says, if any."""
        own, optics = self.describe_model(), self.model.optics
        slices = {"axial_sigma": optics.axial_sigma, "sampling": optics.axial_sampling}
        return own | super().describe() | {"z": own | slices}


def _tile_noise(
    inverse_noise: np.ndarray | None,
    extent: Box,
    planes: np.ndarray,
    colour: int,
    frame: Box,
    prescale: float,
) -> Iterator[tuple[slice, np.ndarray | None]]:
    """The `TileNoise` of sections, from one over each voxel's noise in the same layout."""
    if inverse_noise is None:
        yield slice(None), None
        return
    part = cut(inverse_noise[:, colour], *frame.corner_in(extent), np.empty_like(planes))
    if prescale != 1:
        part /= prescale
    yield slice(None), np.minimum(part, 1e37, out=part).astype(np.float32, copy=False)
