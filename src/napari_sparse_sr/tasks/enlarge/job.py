"""The job that enlarges planes with a model, in tiles that are shared among threads."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...core.box import Box
from ...core.grid import Index
from ...core.work import Work
from ...engine.cuts import tile_cuts
from ...engine.job import Block
from ...engine.tile import enlarge_tile
from ...imaging.noise import inverse_noise_map
from ..model_job import ModelJob


@dataclass(frozen=True, eq=False, kw_only=True)
class LateralJob(ModelJob):
    """A plane's two axes enlarged by a model."""

    cuts_tiles = True

    def enlarge(
        self, block: Block, probed: np.ndarray | None, under: Index, out: np.ndarray, work: Work
    ) -> None:
        """Enlarge a tile at a time, on the threads."""
        axes, model, settings = self.axes, self.model, self.settings
        planes, out = axes.planes(block.values), axes.planes(out)
        extent, box = axes.box(block.window), axes.box(under)
        first_channel = 0 if axes.channel is None else under[axes.channel].start
        cuts = tile_cuts(planes.shape[:-2], box, model.enlarger.tile, settings.tile, work.threads)
        tiles = list(itertools.product(np.ndindex(planes.shape[:-4]), *cuts))
        probed = None if probed is None else axes.planes(probed)
        levels = self.noise.of(probed, self.encoding.nodata, first_channel, planes.shape[:-2], work)
        inner = Work(1, cancel=work.cancel)

        def enlarge(tile: tuple) -> None:
            stack, frames, rows, columns = tile
            part = Box(rows.start, columns.start, rows.stop, columns.stop)
            noise = partial(_tile_noise, levels[stack][frames])
            target = part.of(out[stack][frames], box, *model.factors)
            enlarge_tile(model, settings, noise, planes[stack][frames], extent, part, target, inner)

        work.each(enlarge, tiles, "Enlarging")

    def describe(self) -> dict[str, Any]:
        """The model and its blur; under "first", the same of the job that feeds this one."""
        own = self.describe_model() | {"psf_sigma": self.model.optics.width}
        first = super().describe()
        return own | ({"first": first} if first else {})


def _tile_noise(
    levels: np.ndarray, planes: np.ndarray, colour: int, _: Box, prescale: float
) -> Iterator[tuple[slice, np.ndarray | None]]:
    """The `TileNoise` of planes that each have a `Noise`, in `levels` (frames, colours)."""
    first = 0
    for noisy, run in itertools.groupby(levels[:, colour], bool):
        noises = [noise.scaled(prescale) for noise in run]
        frames, first = slice(first, first + len(noises)), first + len(noises)
        if not noisy:
            yield frames, None
        elif len(set(noises)) == 1:
            yield frames, inverse_noise_map(planes[frames], noises[0])
        else:
            yield frames, np.concatenate(list(map(inverse_noise_map, planes[frames, None], noises)))
