"""One tile from start to finish: find the noise, take it off, limit and store."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...core.axes import has_alpha
from ...core.box import Box
from ...core.work import Work
from ...engine import limits
from ...engine.encoding import Encoding
from ...engine.holdback import roughness_gains
from ...engine.tile import safe_prescale
from ...imaging.gaps import fill, with_nan
from ...imaging.noise import Noise
from .denoiser import Denoiser
from .neighbours import Along
from .pyramid import Layout, Pyramid

_AROUND = 3  # pixels that show whether the image is flat, and what its bounds are
# Taking texture for noise does more harm than leaving noise. This is best on the training images.
_WARY = 0.96


@dataclass(frozen=True)
class Tiles:
    """All that denoising a tile needs beside its pixels and their noise."""

    denoiser: Denoiser
    plane: Box  # the whole source plane
    encoding: Encoding
    floats: np.dtype  # the type to work in
    prescale: float

    def layout(self, box: Box) -> Layout:
        """What a box depends on, with the margin in which it is kept within bounds."""
        return Layout.of(box.grow(2 * limits.RADIUS, self.plane), self.plane, self.denoiser.halo)

    def denoise(
        self,
        source: np.ndarray,
        along: Sequence[Along],
        spans: Sequence[slice],
        first: tuple[int, int],
        levels: np.ndarray,
        box: Box,
        out: np.ndarray,
        work: Work,
    ) -> None:
        """Write a box of some planes into `out`, shape (outer, inner, colours, h, w).

        The source has that layout too. It covers the box's context and the `spans` of the planes'
        neighbours, and its own planes start at `first`. `levels` has each one's `Noise`.
        """
        layout, colours = self.layout(box), source.shape[2]
        for colour in range(colours):
            planes = with_nan(source[:, :, colour], self.encoding.nodata, self.floats)
            if has_alpha(colours) and colour < colours - 1:
                planes[np.asarray(source[:, :, -1]) <= 0] = np.nan  # such colours mean nothing
            prescale = safe_prescale(planes, source.dtype, self.prescale)
            if prescale != 1:
                planes *= prescale
            pyramid = Pyramid(planes.reshape(-1, *planes.shape[2:]), layout, along, spans)
            del planes
            for outer, run, noise in _runs(levels[..., colour], together=not along):
                work.check()
                start = (first[0] + outer) * source.shape[1] + first[1]
                own = slice(start + run.start, start + run.stop)
                cells = self._result(pyramid, own, noise.scaled(prescale), prescale)
                self.encoding.store(
                    cells, (1, 1), box.within(layout.box), box[:2], out[outer, run, colour]
                )

    def _result(self, pyramid: Pyramid, own: slice, noise: Noise, prescale: float) -> np.ndarray:
        """The layout's box of some planes, as cells of one pixel."""
        box, frame = pyramid.layout.box, pyramid.layout.frames[0]
        planes, inner = pyramid.values[0][own], box.within(frame)
        gaps = missing if (missing := np.isnan(planes)).any() else None
        if gaps is not None:
            fill(planes := planes.copy(), gaps, _AROUND)
        values = box.of(planes, frame)
        if noise:
            # What is exactly flat holds no noise, unless it is the ground between single photons.
            gains = roughness_gains(planes, inner)
            darkest = np.float64(noise.level - 2 * noise.sigma)
            gains[(values <= noise.level) & (values >= darkest)] = 1
            values = values - gains * pyramid.removed(self.denoiser, own, noise.times(_WARY, _WARY))
        cells = values[:, :, None].copy()
        gaps = None if gaps is None else box.of(gaps, frame)
        limits.keep_within_bounds(
            cells, planes, inner, self.encoding, gaps, prescale=prescale, zeros_rise=True
        )
        return cells if prescale == 1 else cells / prescale


def _runs(levels: np.ndarray, together: bool) -> Iterator[tuple[int, slice, Noise]]:
    """Each row of levels, as single planes or as runs that have one level."""
    for outer, row in enumerate(levels):
        start = 0
        for noise, run in itertools.groupby(row) if together else ((one, [one]) for one in row):
            stop = start + len(list(run))
            yield outer, slice(start, stop), noise
            start = stop
