"""The job that enlarges planes with a model, in tiles that are shared among threads."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from ..core.axes import grown, lengths, spans, whole, within
from ..core.box import Box
from ..core.grid import Index
from ..core.work import SERIAL, Work
from ..imaging.noise import Noise
from ..methods.model import Model
from .job import Block, Job, Read
from .levels import NoiseLevels
from .tile import Recipe, enlarge_tile

_SMALLEST_SHARE = 48 * 48  # input pixels that are worth a thread


@dataclass(frozen=True, eq=False, kw_only=True)
class Planes(Job):
    """Two axes enlarged by the model's whole factors.

    A second source, if there is one, is the `Survey.probe` in which planes show their own noise.
    """

    model: Model
    recipe: Recipe

    @property
    def _factors(self) -> tuple[int, ...]:
        """Against this job's own source, which may be another job."""
        return self.axes.factors(self.ndim, self.model.factors)

    def _under(self, index: Index) -> Index:
        """The source pixels that a part of the result comes from."""
        return tuple(
            slice(part.start // factor, -(-part.stop // factor))
            for part, factor in zip(index, self._factors, strict=True)
        )

    def reads(self, index: Index) -> list[Read]:
        """The pixels under the part, with the model's context around them."""
        source, context = self.sources[0], self.recipe.context(self.model)
        window = list(grown(self._under(index), self.axes[:2], context, source.shape))
        reads = [Read(source, tuple(window))]
        for probe in self.sources[1:]:
            for axis in self.axes[:2]:
                window[axis] = slice(0, probe.shape[axis])
            if probe.shape != source.shape or tuple(window) != reads[0].window:
                reads.append(Read(probe, tuple(window)))
        return reads

    def compute(self, work: Work = SERIAL, index: Index | None = None) -> np.ndarray:
        """The part under `index`. Tiles of an array in memory are written straight into it."""
        if isinstance(self.sources[0], np.ndarray):
            return self.compute_at_once(index or whole(self.shape), work)
        return super().compute(work, index)

    def run(self, index: Index, blocks: Sequence[Block], work: Work) -> np.ndarray:
        """Enlarge whole input pixels, a tile at a time, and cut the part from them."""
        (values, window), axes, under = blocks[0], self.axes, self._under(index)
        model, recipe = self.model, self.recipe
        made = tuple(
            slice(part.start * factor, part.stop * factor)
            for part, factor in zip(under, self._factors, strict=True)
        )
        result = np.empty(lengths(made), self.dtype)
        planes, out = axes.planes(values), axes.planes(result)
        held, box = axes.box(window), axes.box(under)
        first_channel = 0 if axes.channel is None else under[axes.channel].start
        cuts = _cuts(planes.shape[:-2], box, model.enlarger.tile, recipe.tile, work.threads)
        tiles = list(itertools.product(np.ndindex(planes.shape[:-4]), *cuts))
        probed = blocks[-1].values if self.sources[1:] else None
        noises = recipe.noise.of(
            probed, axes, self.encoding.nodata, first_channel, planes.shape[:-2], work
        )
        inner = Work(1, cancel=work.cancel)

        def enlarge(tile: tuple) -> None:
            stack, frames, rows, columns = tile
            part = Box(rows.start, columns.start, rows.stop, columns.stop)
            noise, target = noises[stack][frames], part.of(out[stack][frames], box, *model.factors)
            enlarge_tile(model, recipe, noise, planes[stack][frames], held, part, target, inner)

        work.each(enlarge, tiles, "Enlarging")
        if isinstance(values, np.ma.MaskedArray):
            mask = np.ma.getmaskarray(values)[within(under, window)]
            for axis, factor in zip(axes[:2], model.factors, strict=True):
                mask = mask.repeat(factor, axis)
            result = np.ma.MaskedArray(result, mask)
        return result if made == index else result[within(index, made)]

    def bicubic(self) -> Job:
        """The same without the model's detail."""
        none = NoiseLevels.stated([Noise()])
        plain = replace(self.recipe, noise=none, learned=False, conserve=False)
        return replace(self, sources=super().bicubic().sources[:1], recipe=plain)

    def describe(self) -> dict[str, Any]:
        """The model and the noise; under "first", the same of the job that feeds this one."""
        first = super().describe()
        return {
            "method": self.model.method,
            "model_sha256": self.model.hash,
            "parameters": asdict(self.model.parameters),
            "psf_sigma": self.model.optics.width,
            "noise": [
                list(map(float, noise))
                for noise in self.recipe.noise.given
                or (channel[0][0] for channel in self.recipe.noise.shared)
            ],
            "denoise": self.recipe.denoise,
            "conserve": self.recipe.conserve,
        } | ({"first": first} if first else {})


def _even_spans(start: int, stop: int, count: int) -> list[slice]:
    """`count` consecutive slices, or as many as there are pixels, of all but equal length."""
    count = min(count, stop - start)
    edges = [start + (stop - start) * at // count for at in range(count + 1)]
    return list(map(slice, edges, edges[1:]))


def _cuts(
    shape: tuple[int, ...], box: Box, side: int, asked: int | None, threads: int
) -> list[list[slice]]:
    """Spans of frames, rows and columns, for planes of the given (..., frames, colours) shape."""
    (height, width), frames = box.shape, shape[-2]
    if asked:
        return [
            spans(0, frames, 1),
            spans(box.top, box.bottom, asked),
            spans(box.left, box.right, asked),
        ]
    stacks = math.prod(shape[:-2])
    across = -(-width // side)
    down = -(-height * width // (across * side * side))
    batches = -(-frames // max(side * side // ((height + 16) * (width + 16)), 1))
    # Equal tiles, as many as divide among the threads, so that none is left to finish alone.
    for _ in range(threads):
        count = stacks * batches * down * across
        if count % threads == 0 or count > 16 * threads:
            break
        if batches < frames:
            batches += 1
        elif height * width >= _SMALLEST_SHARE * across * (down + 1):
            down += 1
    return [
        _even_spans(0, frames, batches),
        _even_spans(box.top, box.bottom, down),
        _even_spans(box.left, box.right, across),
    ]
