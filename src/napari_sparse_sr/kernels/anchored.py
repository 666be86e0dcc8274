"""Anchored regression in one pass: project, descend, regress, accumulate.

`anr` chooses among its many anchors with a `Screen`, and the trees with a `Router` or a `Blend`.
"""

from typing import NamedTuple

import numpy as np

from ..core.box import Box
from ..simd.arrays import LANES, aligned_zeros, round_up
from ..simd.jit import kernel, step
from ..simd.linalg import GROUP
from ..simd.vector import peek
from .blending import Blend, draw, list_leaves, weigh_row
from .patches import PASSES, Assembly, finish_row
from .routing import Choices, Router, choose_row, note
from .screening import Screen, nearest_anchor
from .tables import FINER, Tables, add_patch, round_features
from .taps import Reading, Taps, project_row

_CLEAN = np.zeros(0, np.float32)


class Trace(NamedTuple):
    """Each row of pixels' features and regressors, kept for training."""

    features: np.ndarray  # (rows, width padded to 8, features)
    slots: np.ndarray  # (rows, width padded to 8)

    @classmethod
    def blank(cls, rows: int, width: int, features: int) -> "Trace":
        """Room for so many rows."""
        width = round_up(width, GROUP)
        return cls(aligned_zeros(rows, width, features), np.zeros((rows, width), np.int32))


def sweep(
    reading: Reading,
    precision: np.ndarray | None,
    anchors: Box,
    taps: Taps,
    chooser: Screen | Router | Blend,
    tables: Tables,
    assembly: Assembly,
    trace: Trace | None = None,
    precise: bool = False,
) -> None:
    """Add to the assembly's canvas the patch of each pixel in `anchors`.

    `precise` multiplies a second time, by what the features lost in rounding.
    """
    width, features = anchors.shape[1], taps.matrix.shape[1]
    room = width + 2 * LANES
    rivals = len(chooser.anchors) if isinstance(chooser, Screen) else chooser.roots.shape[1]
    _sweep(
        reading,
        _CLEAN if precision is None else precision.ravel(),
        anchors,
        taps.laid_on(reading),
        tables,
        assembly,
        trace or Trace.blank(1, width, features),
        Choices.blank(room),
        np.empty((room, features * (1 + precise)), np.int16),
        aligned_zeros(GROUP, rivals),
        *(chooser if isinstance(chooser, kind) else None for kind in (Screen, Router, Blend)),
    )


@step
def _regress(
    features: np.ndarray,
    choices: Choices,
    count: int,
    tables: Tables,
    factors: np.ndarray,
    assembly: Assembly,
    y: int,
) -> None:
    """Add the listed patches of row `y` to the bands."""
    pixels, slots, weights = choices
    for at in range(count):
        weights[at] *= round_features(features[pixels[at]], tables.steps[slots[at]], factors[at])
    targets, size = assembly.targets[y % len(assembly.bands)], assembly.scale * assembly.scale
    for at in range(count):
        words = tables.words[slots[at]]
        add_patch(factors[at], weights[at], words, assembly.bands, pixels[at] * size, targets)
        if factors.shape[1] > features.shape[1]:
            left, unit = factors[at, features.shape[1] :], weights[at] * FINER
            add_patch(left, unit, words, assembly.bands, pixels[at] * size, targets)


@kernel
def _sweep(
    reading: Reading,
    precision: np.ndarray,
    anchors: Box,
    taps: tuple,
    tables: Tables,
    assembly: Assembly,
    trace: Trace,
    choices: Choices,
    factors: np.ndarray,
    scores: np.ndarray,
    screen: Screen | None,
    router: Router | None,
    blend: Blend | None,
) -> None:
    """One of the last three arguments is given, and numba leaves out the others' branches."""
    height, width = anchors.bottom - anchors.top, anchors.right - anchors.left
    for row in range(len(assembly.canvas) * height):
        (n, y), kept, count = divmod(row, height), row % len(trace.slots), 0
        features, slots = trace.features[kept], trace.slots[kept]
        first = project_row(reading, n, anchors.top + y, anchors.left, width, taps, features)
        noise = precision[first : first + width]
        if screen is not None:
            for x in range(width):
                slots[x] = nearest_anchor(features[x], screen, factors[x], scores[0])
        if router is not None:
            choose_row(features, noise, router, scores, slots)
        if blend is None:
            for turn in range(PASSES):
                for x in range((assembly.phase + turn) % PASSES, width, PASSES):
                    count = note(choices, count, x, peek(slots, x), 1)
            _regress(features, choices, count, tables, factors, assembly, y)
        else:
            branches = weigh_row(features, noise, assembly.phase, blend)
            for branch in range(branches):
                count = list_leaves(blend, branch, choices, count)
                if count >= width or branch == branches - 1:
                    draw(choices, count, blend.chances, slots)
                    _regress(features, choices, count, tables, factors, assembly, y)
                    count = 0
        finish_row(assembly, n, y, height)
