"""The end of the papers' methods: adding up overlapping patches.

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
from ..simd.vector import load, peek, poke, store

# Neighbours' patches overlap in memory, and a load that straddles a recent store must wait for
# it. So a row's patches are added in passes over every fourth pixel.
PASSES = 4


def banded(patches: np.ndarray, span: int) -> np.ndarray:
    """Patches along the last axis, with each band padded to whole vectors."""
    others = patches.shape[:-1]
    return padded(patches.reshape(*others, span, -1), LANES).reshape(*others, -1)


class Assembly(NamedTuple):
    """The patches of a box of pixels, on their way into the cells of a smaller box.

    They are added up in `span` bands that take turns. Each sum has a fixed order, counted from the
    plane's edge, so a tile's size cannot change it.
    """

    cells: np.ndarray  # the result, laid out as in `imaging.cells`
    wanted: Box  # whose cells those are
    anchors: Box  # the pixels whose patches reach them
    mirror: Box  # what spills out of it goes to its mirror image, so that no flux is lost
    bands: np.ndarray  # (span, cells * scale**2, padded)
    targets: np.ndarray  # (span, vectors): by row of pixels, where in `bands` a patch's vectors go
    phase: int  # the first pixel of the first pass
    scale: int

    @classmethod
    def of(
        cls, count: int, wanted: Box, plane: Box, scale: int, span: int, folded: bool = True
    ) -> "Assembly":
        """An empty assembly. Unless it is `folded`, pixels past the plane's edge have patches."""
        mirror = plane if folded else plane.grow(span)
        anchors = wanted.grow(span // 2, mirror)
        cells = np.zeros((count, wanted.shape[0], scale**2, wanted.shape[1]), np.float32)
        bands = aligned_zeros(span, round_up((anchors.shape[1] + span - 1) * scale**2 + LANES))
        targets, phase = _targets(span, scale, bands.shape[1]), (plane.left - anchors.left) % PASSES
        return cls(cells, wanted, anchors, mirror, bands, targets, phase, scale)


@lru_cache(256)
def _targets(span: int, scale: int, pitch: int) -> np.ndarray:
    """Padded with zeros to whole chunks of three vectors."""
    bands = np.add.outer(range(span), range(span)) % span * pitch
    offsets = np.add.outer(bands, np.arange(0, span * scale**2, LANES)).reshape(span, -1)
    return np.pad(offsets, [(0, 0), (0, -offsets.shape[1] % 3)])


@step
def row_count(assembly: Assembly) -> int:
    """The rows of anchors in all planes."""
    return len(assembly.cells) * (assembly.anchors.bottom - assembly.anchors.top)


@step
def _reflect(at: int, start: int, stop: int) -> int:
    """The place from `start` to `stop` of which `at` is a mirror image."""
    folded = (at - start) % (2 * (stop - start))
    return start + min(folded, 2 * (stop - start) - 1 - folded)


@step
def _fold_ends(assembly: Assembly, band: np.ndarray) -> None:
    """Add the fine columns that a band has past the mirror's edges to their mirror images."""
    _, wanted, anchors, mirror, bands, _, _, scale = assembly
    first, last = anchors.left - len(bands) // 2, anchors.right + len(bands) // 2
    for start, stop in ((first, mirror.left), (mirror.right, last)):
        for column in range(start * scale, stop * scale):
            image = _reflect(column, mirror.left * scale, mirror.right * scale)
            if wanted.left <= image // scale < wanted.right:
                source = (column // scale - first) * scale * scale + column % scale
                target = (image // scale - first) * scale * scale + image % scale
                for at in range(0, scale * scale, scale):
                    band[target + at] += band[source + at]


@step
def finish_row(assembly: Assembly, row: int) -> None:
    """Move into the cells the bands that a row's patches have completed."""
    cells, wanted, anchors, mirror, bands, _, _, scale = assembly
    span, size, height = len(bands), scale * scale, anchors.bottom - anchors.top
    (n, y), skipped = divmod(row, height), (wanted.left - anchors.left + span // 2) * size
    for dy in range(span if y == height - 1 else 1):
        band, top = bands[(row + dy) % span], (anchors.top - span // 2 + y + dy) * scale
        _fold_ends(assembly, band)
        for phase in range(size):
            image = _reflect(top + phase // scale, mirror.top * scale, mirror.bottom * scale)
            if wanted.top <= image // scale < wanted.bottom:
                out = cells[n, image // scale - wanted.top, image % scale * scale + phase % scale]
                for x in range(len(out)):
                    poke(out, x, peek(out, x) + peek(band, skipped + x * size + phase))
        clear(band)


@step
def add_row(assembly: Assembly, row: int, patches: np.ndarray) -> None:
    """Add a row's banded patches, and finish it."""
    bands, targets = assembly.bands, assembly.targets[row % len(assembly.bands)]
    width, size = assembly.anchors.right - assembly.anchors.left, patches.shape[1]
    for turn in range(PASSES):
        for x in range((assembly.phase + turn) % PASSES, width, PASSES):
            for vector in range(size // LANES):
                at = x * assembly.scale * assembly.scale + peek(targets, vector)
                store(bands, at, load(bands, at) + load(patches, x * size + vector * LANES))
    finish_row(assembly, row)


@kernel
def overlap_add(patches: np.ndarray, assembly: Assembly) -> None:
    """Add up all anchors' banded patches, shape (rows, columns, values)."""
    for row in range(len(patches)):
        add_row(assembly, row, patches[row])
