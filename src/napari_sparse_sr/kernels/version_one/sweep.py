"""One tree in one pass: project, descend, regress, accumulate."""

import numpy as np

from ...simd.arrays import LANES, aligned_zeros, round_up
from ...simd.jit import kernel, step
from ...simd.linalg import GROUP
from ...simd.vector import peek
from ..patches import PASSES, Assembly, finish_row, row_count
from ..tables import FINER, Tables, add_patch, round_features
from ..taps import Differences, Taps, project_row
from .blending import Blend, list_leaves, weigh_row
from .routing import Choices, Router, choose_row, note

_CLEAN = np.zeros(0, np.float32)


def sweep(
    differences: Differences,
    inverse_noise: np.ndarray | None,
    taps: Taps,
    chooser: Router | Blend,
    tables: Tables,
    assembly: Assembly,
    refined: bool,
) -> None:
    """Add each pixel's patch to the assembly. `inverse_noise` is one over each pixel's sigma.

    A `refined` patch is multiplied a second time, by what the features lost in rounding.
    """
    width, features = assembly.anchors.shape[1], taps.matrix.shape[1]
    room, grouped = width + 2 * LANES, round_up(width, GROUP)
    _sweep(
        differences,
        _CLEAN if inverse_noise is None else inverse_noise.ravel(),
        taps.laid_on(differences),
        tables,
        assembly,
        aligned_zeros(grouped, features),
        np.zeros(grouped, np.int32),
        Choices.blank(room),
        np.empty((room, features * (1 + refined)), np.int16),
        aligned_zeros(GROUP, chooser.roots.shape[1]),
        *(chooser if isinstance(chooser, kind) else None for kind in (Router, Blend)),
    )


@step
def _regress(
    features: np.ndarray,
    choices: Choices,
    count: int,
    tables: Tables,
    factors: np.ndarray,
    assembly: Assembly,
    row: int,
) -> None:
    """Add the listed patches of a row to the bands."""
    pixels, slots, weights = choices
    for at in range(count):
        weights[at] *= round_features(features[pixels[at]], tables.steps[slots[at]], factors[at])
    targets, size = assembly.targets[row % len(assembly.bands)], assembly.scale * assembly.scale
    for at in range(count):
        words = tables.words[slots[at]]
        add_patch(factors[at], weights[at], words, assembly.bands, pixels[at] * size, targets)
        if factors.shape[1] > features.shape[1]:
            left, unit = factors[at, features.shape[1] :], weights[at] * FINER
            add_patch(left, unit, words, assembly.bands, pixels[at] * size, targets)


@kernel
def _sweep(
    differences: Differences,
    inverse_noise: np.ndarray,
    taps: tuple,
    tables: Tables,
    assembly: Assembly,
    features: np.ndarray,
    slots: np.ndarray,
    choices: Choices,
    factors: np.ndarray,
    scores: np.ndarray,
    router: Router | None,
    blend: Blend | None,
) -> None:
    """One of the last two arguments is given, and numba leaves out the other's branch."""
    for row in range(row_count(assembly)):
        width, count = assembly.anchors.right - assembly.anchors.left, 0
        first = project_row(differences, assembly.anchors, row, taps, features)
        noise = inverse_noise[first : first + width]
        if router is not None:
            choose_row(features, noise, router, scores, slots)
        if blend is None:
            for turn in range(PASSES):
                for x in range((assembly.phase + turn) % PASSES, width, PASSES):
                    count = note(choices, count, x, peek(slots, x), 1)
            _regress(features, choices, count, tables, factors, assembly, row)
        else:
            branches = weigh_row(features, noise, assembly.phase, blend)
            for branch in range(branches):
                count = list_leaves(blend, branch, choices, count)
                if count >= width or branch == branches - 1:
                    _regress(features, choices, count, tables, factors, assembly, row)
                    count = 0
        finish_row(assembly, row)
