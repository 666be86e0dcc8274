"""The end of every method: adding overlapping patches onto a canvas of fine pixels.

A *cell* is the scale x scale block that one input pixel becomes. A *patch* covers span x span
cells, and is stored cell by cell: [dy, dx, row, column]. A *band* is one row of cells.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..core.box import Box
from ..simd.arrays import LANES, aligned_zeros, padded, round_up
from ..simd.jit import kernel, step
from ..simd.linalg import clear
from ..simd.vector import copy_four, load, peek, poke, store

# Neighbours' patches overlap in memory, and a load that straddles a recent store must wait for
# it. So a row's patches are added in passes over every fourth pixel.
PASSES = 4


def to_cells(image: np.ndarray, scale: int) -> np.ndarray:
    """Regroup (..., h * scale, w * scale) as (..., h, w, scale**2)."""
    *others, height, width = image.shape
    split = image.reshape(*others, height // scale, scale, width // scale, scale)
    return split.swapaxes(-3, -2).reshape(*others, height // scale, width // scale, scale**2)


def from_cells(cells: np.ndarray, scale: int) -> np.ndarray:
    """The inverse of `to_cells`."""
    *others, height, width, _ = cells.shape
    split = cells.reshape(*others, height, width, scale, scale).swapaxes(-3, -2)
    return split.reshape(*others, height * scale, width * scale)


def banded(patches: np.ndarray, span: int) -> np.ndarray:
    """Patches along the last axis, with each band padded to whole vectors."""
    others = patches.shape[:-1]
    return padded(patches.reshape(*others, span, -1), LANES).reshape(*others, -1)


def unbanded(patches: np.ndarray, span: int, scale: int) -> np.ndarray:
    """The inverse of `banded`."""
    others = patches.shape[:-1]
    return patches.reshape(*others, span, -1)[..., : span * scale**2].reshape(*others, -1)


def vector_offsets(bands: np.ndarray, scale: int) -> np.ndarray:
    """Where each vector of a banded patch starts, given where its bands do along the last axis."""
    within = np.arange(0, bands.shape[-1] * scale**2, LANES)
    return np.add.outer(bands, within).reshape(*bands.shape[:-1], -1)


class Assembly(NamedTuple):
    """Patches of a grid of pixels on their way onto a canvas.

    They are added up in `span` bands that take turns. Each sum has a fixed order, counted from the
    plane's edge, so a tile's size cannot change it.
    """

    bands: np.ndarray  # (span, cells * scale**2, padded)
    targets: np.ndarray  # (span, vectors): by row of pixels, where in `bands` a patch's vectors go
    line: np.ndarray  # one fine row
    phase: int  # the first pixel of the first pass
    canvas: np.ndarray
    start: int  # the flat index of the first patch's corner
    scale: int

    @classmethod
    def on(cls, canvas: np.ndarray, scale: int, span: int, anchors: Box, plane: Box) -> "Assembly":
        """For the pixels in `anchors`."""
        cells = anchors.shape[1] + span - 1
        bands = aligned_zeros(span, round_up(cells * scale**2 + LANES))
        start = ((anchors.top - span // 2) * canvas.shape[2] + anchors.left - span // 2) * scale
        line = np.empty(cells * scale + 4, np.float32)
        phase = (plane.left - anchors.left) % PASSES
        return cls(bands, _targets(span, scale, bands.shape[1]), line, phase, canvas, start, scale)


@lru_cache(256)
def _targets(span: int, scale: int, pitch: int) -> np.ndarray:
    """Padded with zeros to whole chunks of three vectors."""
    offsets = vector_offsets(np.add.outer(range(span), range(span)) % span * pitch, scale)
    return np.pad(offsets, [(0, 0), (0, -offsets.shape[1] % 3)])


@step
def finish_row(assembly: Assembly, n: int, y: int, height: int) -> None:
    """Move to the canvas the bands that row `y` of plane `n`'s patches has completed."""
    bands, _, line, _, canvas, start, scale = assembly
    span, length, width = len(bands), len(line) - 4, canvas.shape[2]
    for done in range(y, y + (span if y == height - 1 else 1)):
        band = bands[done % span]
        for row in range(scale):
            # Right to left within a cell, so that what a copy overruns is written again.
            for column in range((scale - 1) // 4 * 4, -1, -4):
                for x in range(length // scale):
                    copy_four(band, (x * scale + row) * scale + column, line, x * scale + column)
            at = start + (n * canvas.shape[1] + done * scale + row) * width
            for x in range(length):
                poke(canvas, at + x, peek(canvas, at + x) + peek(line, x))
        clear(band)


@kernel
def overlap_add(patches: np.ndarray, assembly: Assembly) -> None:
    """Add banded patches, shape (n, h, w, values), onto the canvas."""
    count, height, width, size = patches.shape
    bands = assembly.bands
    for n in range(count):
        for y in range(height):
            targets = assembly.targets[y % len(bands)]
            for turn in range(PASSES):
                for x in range((assembly.phase + turn) % PASSES, width, PASSES):
                    for vector in range(size // LANES):
                        at = x * assembly.scale**2 + targets[vector]
                        store(bands, at, load(bands, at) + load(patches[n, y, x], vector * LANES))
            finish_row(assembly, n, y, height)


def fold(canvas: np.ndarray, plane: Box, scale: int, spill: int) -> np.ndarray:
    """Move what patches spilled past the plane's edges to its mirror image, so no flux is lost."""
    _reflect_edges(canvas, plane, scale, spill, True)
    return canvas


def with_mirrored_edges(canvas: np.ndarray, plane: Box, scale: int, reach: int) -> np.ndarray:
    """A copy of a canvas that continues `reach` cells past the plane's edges."""
    copy = canvas.copy()
    _reflect_edges(copy, plane, scale, reach, False)
    return copy


@step
def _mirror(at: int, start: int, stop: int) -> int:
    folded = (at - start) % (2 * (stop - start))
    return start + min(folded, 2 * (stop - start) - 1 - folded)


@step
def _reflect(view: np.ndarray, start: int, stop: int, reach: int, inward: bool) -> None:
    for first in (start - reach, stop):
        for at in range(max(first, 0), min(first + reach, len(view))):
            outside, inside = view[at], view[_mirror(at, start, stop)]
            for x in range(len(outside)):
                if inward:
                    inside[x], outside[x] = inside[x] + outside[x], 0
                else:
                    outside[x] = inside[x]


@kernel
def _reflect_edges(canvas: np.ndarray, plane: Box, scale: int, cells: int, inward: bool) -> None:
    for n in range(len(canvas)):
        _reflect(canvas[n], plane.top * scale, plane.bottom * scale, cells * scale, inward)
        _reflect(canvas[n].T, plane.left * scale, plane.right * scale, cells * scale, inward)
