"""The job that enlarges z: a model of zx sections runs on those and on zy, and the two agree."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..core.axes import Axes, grown, lengths, put, spans, within
from ..core.box import Box
from ..core.grid import Index
from ..core.work import Work
from ..imaging.gaps import find_missing, with_nan
from ..imaging.noise import Noise, variance_map
from ..methods.model import Model
from .job import Block, Job, Read
from .levels import NoiseLevels
from .tile import Recipe, enlarge_tile

_SLICES, _VOXELS = 64, 2**24  # of the source in a chunk, and of the result, at most
_BATCH = 2**17  # voxels of the result that a thread makes at once
_FAINTEST = 1e-3  # of the usual noise, for a slice that shows none


@dataclass(frozen=True, eq=False, kw_only=True)
class Depth(Job):
    """The axis `depth` enlarged by the model's first factor.

    A second source, if there is one, is the `Survey.probe` in which slices show their own noise.
    """

    depth: int
    model: Model
    recipe: Recipe  # its plane is set for each direction
    noise_shares: tuple[float, float] = (1, 1)  # of the measured noise that is in the source

    @property
    def chunks(self) -> tuple[int, ...]:
        """Many slices deep, since each part needs a margin of slices around it."""
        shape, factor, chunks = self.shape, self.model.factors[0], [1] * self.ndim
        slices = shape[self.depth] // factor
        chunks[self.depth] = -(-slices // -(-slices // _SLICES)) * factor
        if self.axes.colour is not None:
            chunks[self.axes.colour] = shape[self.axes.colour]
        side = 256 if math.prod(chunks) * 256**2 <= _VOXELS else 128
        for axis in self.axes[:2]:
            chunks[axis] = min(shape[axis], side)
        return tuple(chunks)

    def _under(self, index: Index) -> Index:
        """The source voxels that a part of the result comes from."""
        part, factor = index[self.depth], self.model.factors[0]
        return put(index, self.depth, slice(part.start // factor, -(-part.stop // factor)))

    def reads(self, index: Index) -> list[Read]:
        """The voxels under the part, with the model's context around them."""
        source, context = self.sources[0], self.recipe.context(self.model)
        window = list(
            grown(self._under(index), (self.depth, *self.axes[:2]), context, source.shape)
        )
        reads = [Read(source, tuple(window))]
        for probe in self.sources[1:]:
            for axis in self.axes[:2]:
                window[axis] = slice(0, probe.shape[axis])
            reads.append(Read(probe, tuple(window)))
        return reads

    def _volumes(self, array: np.ndarray) -> np.ndarray:
        """A view (channels, ..., colours, z, y, x)."""
        rows, columns, colour, channel = self.axes
        others = [axis for axis in range(array.ndim) if axis not in (*self.axes, self.depth)]
        order = [channel, *others, colour, self.depth, rows, columns]
        view = array.transpose([axis for axis in order if axis is not None])
        return view[tuple(None if axis is None else slice(None) for axis in order)]

    def run(self, index: Index, blocks: Sequence[Block], work: Work) -> np.ndarray:
        """Enlarge whole slices, a volume at a time, and cut the part from them."""
        (values, window), under, factor = blocks[0], self._under(index), self.model.factors[0]
        slices = under[self.depth]
        made = put(under, self.depth, slice(slices.start * factor, slices.stop * factor))
        result = np.empty(lengths(made), self.dtype)
        volumes, out = self._volumes(values), self._volumes(result)
        probed = self._volumes(blocks[1].values) if blocks[1:] else None
        held, box = (
            [part[axis] for axis in (self.depth, *self.axes[:2])] for part in (window, under)
        )
        first = 0 if self.axes.channel is None else under[self.axes.channel].start
        stacks = list(np.ndindex(volumes.shape[:-4]))
        for at, stack in enumerate(stacks):
            floats = with_nan(volumes[stack], self.encoding.nodata, self.recipe.encoding.dtype)
            probe = None if probed is None else probed[stack]
            precision = self._precision(floats, probe, first + stack[0], work)
            share = work.part(at / len(stacks), (at + 1) / len(stacks))
            self._store(self._enlarge(floats, precision, held, box, share), box, out[stack], work)
        values = values[within(under, window)]
        if (missing := find_missing(values, self.encoding.nodata)) is not None:
            markers = np.zeros(values.shape, self.dtype)
            markers[missing] = self.encoding.markers(values[missing])
            fine = (array.repeat(factor, self.depth) for array in (markers, missing))
            np.copyto(result, next(fine), where=next(fine))
        if isinstance(values, np.ma.MaskedArray):
            mask = np.ma.getmaskarray(values).repeat(factor, self.depth)
            fill = values.fill_value if values.dtype == result.dtype else None
            result = np.ma.MaskedArray(result, mask, fill_value=fill)
        return result if made == index else result[within(index, made)]

    def _precision(
        self, volume: np.ndarray, probed: np.ndarray | None, channel: int, work: Work
    ) -> np.ndarray | None:
        """One over the noise of each voxel, (colours, z, y, x), from its own slice's level."""
        if not (levels := self.recipe.noise):
            return None
        colours, slices = volume.shape[:2]
        axes, nodata = Axes(3, 4, 1, None if self.axes.channel is None else 0), self.encoding.nodata
        if probed is not None:  # only measured levels have a probe, and those are by channel
            probed, axes = probed[None], axes._replace(channel=0)
        noises = levels.of(probed, axes, nodata, channel, (1, slices, colours), work)[0]
        usual = levels.of(None, axes, nodata, channel, (1, 1, colours))[0, 0]
        if not any(usual):
            return None
        faintest = Noise(_FAINTEST * max(noise.sigma for noise in usual))
        precision = np.empty_like(volume)
        for (z, colour), found in np.ndenumerate(noises):
            noise, plane = (
                (found or faintest).reduced(*self.noise_shares),
                volume[colour, z : z + 1],
            )
            if noise.gain:
                plane = np.fmax(plane, noise.level, order="C")
            deviation = np.sqrt(variance_map(plane, noise, noise.sigma)[0], dtype=volume.dtype)
            with np.errstate(over="ignore", divide="ignore"):
                np.divide(1, deviation * noise.sigma, out=precision[colour, z])
        return precision

    def _enlarge(
        self,
        volume: np.ndarray,
        precision: np.ndarray | None,
        held: list[slice],
        box: list[slice],
        work: Work,
    ) -> np.ndarray:
        """The mean of the two directions' results for the `box` of a volume that holds `held`."""
        slices, rows, columns = lengths(tuple(box))
        fine = np.empty((len(volume), slices * self.model.factors[0], rows, columns), volume.dtype)
        inner, ends = Work(1, cancel=work.cancel), self.sources[0].shape

        def enlarge(frames: slice, along: int) -> None:
            # Sections are (frames, colours, z, along): frames run along the other lateral axis.
            other = 3 - along
            order, size = (other + 1, 0, 1, along + 1), ends[self.axes[along - 1]]
            part, wanted = within((frames, frames), (held[other], box[other]))
            out = fine.transpose(order)[wanted]
            made = out if along == 2 else np.empty(out.shape, out.dtype)
            enlarge_tile(
                self.model,
                replace(self.recipe, plane=Box(0, 0, ends[self.depth], size)),
                None if precision is None else precision.transpose(order)[part],
                np.ascontiguousarray(volume.transpose(order)[part]),
                Axes(0, along).box(tuple(held)),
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

    def bicubic(self) -> Job:
        """The same without the model's detail."""
        none = NoiseLevels.stated([Noise()])
        plain = replace(self.recipe, noise=none, learned=False, conserve=False)
        return replace(self, sources=super().bicubic().sources[:1], recipe=plain)

    def describe(self) -> dict[str, Any]:
        """The model under "z", beside what the job that enlarges the planes says, if any."""
        model, optics = self.model, self.model.optics
        made = {
            "method": model.method,
            "model_sha256": model.hash,
            "parameters": asdict(model.parameters),
            "denoise": self.recipe.denoise,
            "conserve": self.recipe.conserve,
        }
        slices = {"axial_sigma": optics.axial_sigma, "sampling": optics.axial_sampling}
        return made | super().describe() | {"z": made | slices}
