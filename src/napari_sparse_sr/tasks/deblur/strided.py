"""Undoing a blur that is wider than a model can see.

Such an image is sampled so finely that binning loses nothing but noise. So it is binned, in each
alignment along the diagonal, and a model for the narrower blur that is left enlarges each back to
the input's pixels. Their mean is smooth enough for bicubic to take it to any scale.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...core.box import Box
from ...imaging.bicubic import REACH, add_cubic
from ...imaging.cells import to_fine
from ...methods.base import Enlarger, Window
from ...methods.model import Model


@dataclass(frozen=True, eq=False, kw_only=True)
class StridedModel(Model):
    """A model that runs on bins of `binned.scale` pixels a side."""

    binned: Model

    def describe(self) -> dict[str, Any]:
        """See `Model`."""
        return super().describe() | {"stride": self.binned.scale}

    @cached_property
    def enlarger(self) -> Enlarger:
        """See `Model`."""
        inner, stride = self.binned.enlarger, self.binned.scale
        halo = REACH + stride - 1 + stride * inner.halo
        tile = inner.tile * stride // max(self.scale // 2, stride // 2, 1) // 2
        return Enlarger(self._detail, halo, max(tile, 2 * halo), inner.knows_noise)

    def _detail(self, window: Window) -> np.ndarray:
        stride, planes, box = self.binned.scale, window.planes, window.wanted.grow(REACH)
        frame = Box(0, 0, *planes.shape[1:])
        bins, inverse_noise = _sliding_means(planes, stride), window.inverse_noise
        if inverse_noise is not None:
            deviation = _sliding_means(1 / inverse_noise, stride)
            inverse_noise = np.float32(stride) / deviation
        own = box.of(planes, frame)
        change = np.zeros_like(own)
        # Alignments are counted from the plane's corner, so that every tile adds them in one order.
        for shift in range(stride):
            top = box.top - (box.top - window.plane.top - shift) % stride
            left = box.left - (box.left - window.plane.left - shift) % stride
            covered = Box(top, left, box.bottom, box.right)
            restored = self._restore(
                window._replace(planes=bins, inverse_noise=inverse_noise), covered
            )
            change += box.of(restored, covered) - own
        change /= stride
        height, width = window.wanted.shape
        cells = np.zeros((len(planes), height, self.scale**2, width), np.float32)
        add_cubic(cells, change.astype(np.float32), self.factors, window.wanted.within(box))
        return cells

    def _restore(self, window: Window, box: Box) -> np.ndarray:
        """The input's pixels from the box's corner on, restored from the bins that start there."""
        stride, inner = self.binned.scale, self.binned.enlarger
        rows, columns = (-(-length // stride) for length in box.shape)
        wanted = Box(inner.halo, inner.halo, inner.halo + rows, inner.halo + columns)
        top, left = box.top - stride * inner.halo, box.left - stride * inner.halo
        taken = np.s_[
            :,
            top : top + stride * (rows + 2 * inner.halo) : stride,
            left : left + stride * (columns + 2 * inner.halo) : stride,
        ]
        planes = window.planes[taken].copy()
        inverse_noise = None if window.inverse_noise is None else window.inverse_noise[taken].copy()
        plane = window.plane.grow(REACH + stride)
        plane = Box(
            *((at - start) // stride for at, start in zip(plane, (top, left) * 2, strict=True))
        )
        cells = inner.detail(Window(planes, inverse_noise, wanted, plane, window.work))
        cells = cells[..., :columns].astype(planes.dtype, order="C")
        add_cubic(cells, planes, (stride, stride), wanted)
        return to_fine(cells, (stride, stride), columns)


def strided(binned: Model, scale: int) -> StridedModel:
    """The model at any scale for a blur `binned.scale` times as wide as `binned`'s own."""
    return StridedModel(
        binned.method,
        scale,
        binned.parameters,
        replace(binned.optics.widened(binned.scale), sampling="area"),
        binned.contrast,
        binned.arrays,
        binned=binned,
    )


def _sliding_means(planes: np.ndarray, side: int) -> np.ndarray:
    """The mean of the square that starts at each pixel. Flat stays exactly flat."""
    for _ in range(2):
        first = planes[:, : planes.shape[1] - side + 1]
        rest = sum(planes[:, at : at + first.shape[1]] - first for at in range(1, side))
        planes = (first + rest / planes.dtype.type(side)).swapaxes(1, 2)
    return planes
