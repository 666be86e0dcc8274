"""Blending the regressors of all anchors that are nearly the nearest.

The weights are continuous in the features, so the result is too. As in `routing`, each step is
done for a whole row, so that pixels overlap in time.
"""

from typing import NamedTuple

import numpy as np

from ...simd.arrays import LANES, aligned_zeros, round_up
from ...simd.jit import step
from ...simd.linalg import GROUP, multiply_group, peak
from ...simd.vector import (
    greater_bits,
    if_greater,
    load,
    lowest_bit,
    magnitude,
    splat,
    store,
    total,
)
from ..patches import PASSES
from .routing import Choices, Router, child_scores, noise_bin, noise_ratio, note

# How far below the best a root's and a child's score can be and have a share, and how far past a
# bin's edge a ratio still has one in the bin below. Narrower, the slopes amplify rounding errors.
_ROOTS, _CHILDREN, _BINS = map(np.float32, (0.08, 0.03, 0.3))


class Blend(NamedTuple):
    """A tree, and a row's weights in it."""

    router: Router
    roots: np.ndarray  # (pixels, roots padded)
    bins: np.ndarray  # (pixels,): the lower bin, plus the share of the one above
    branches: Choices  # each pixel's roots that have a share, in the order of adding
    children: np.ndarray  # (branches, 16)

    @classmethod
    def blank(cls, width: int, router: Router) -> "Blend":
        """Room for a row."""
        roots = aligned_zeros(round_up(width, GROUP), router.roots.shape[1])
        children = np.empty((roots.size, LANES), np.float32)
        return cls(router, roots, np.empty(width), Choices.blank(roots.size), children)


@step
def _share_out(scores: np.ndarray, width: float) -> None:
    """Turn scores into weights that sum to 1, and fall to 0 at `width` below the best."""
    floor, sums = splat(peak(scores) * (np.float32(1) - width)), splat(0)
    for at in range(0, len(scores), LANES):
        size = magnitude(load(scores, at))
        store(scores, at, if_greater(size, floor, size - floor, splat(0)))
        sums = sums + load(scores, at)
    inverse = splat(np.float32(1) / max(total(sums), np.float32(1e-38)))
    for at in range(0, len(scores), LANES):
        store(scores, at, load(scores, at) * inverse)


@step
def weigh_row(features: np.ndarray, inverse_noise: np.ndarray, phase: int, blend: Blend) -> int:
    """Find a row's weights, and return the number of its branches."""
    router = blend.router
    width, clean, count = len(blend.bins), len(router.slots) - 1, 0
    for x in range(0, width, GROUP):
        multiply_group(features, x, router.roots, blend.roots[x:])
    for x in range(width):
        _share_out(blend.roots[x], _ROOTS)
        blend.bins[x] = clean
        if clean and len(inverse_noise):
            ratio = noise_ratio(features[x], inverse_noise[x])
            low = noise_bin(ratio * (np.float32(1) - _BINS), router.edges)
            past = np.float32(1) - router.edges[low] / ratio if ratio > router.edges[low] else 0
            blend.bins[x] = low + past / _BINS
    for turn in range(PASSES):
        for x in range((phase + turn) % PASSES, width, PASSES):
            for block in range(0, blend.roots.shape[1], LANES):
                near = greater_bits(load(blend.roots[x], block), splat(0))
                while near:
                    root, near = block + lowest_bit(near), near & (near - 1)
                    count = note(blend.branches, count, x, root, blend.roots[x, root])
    pixels, roots, _ = blend.branches
    for at in range(count):
        store(blend.children[at], 0, child_scores(features[pixels[at]], router.children, roots[at]))
    for at in range(count):
        _share_out(blend.children[at], _CHILDREN)
    return count


@step
def list_leaves(blend: Blend, branch: int, choices: Choices, count: int) -> int:
    """Add a branch's regressors, 32 at most, to a list of `count`. Returns the new count."""
    router = blend.router
    x, first = blend.branches.pixels[branch], blend.branches.slots[branch] * LANES
    low = min(int(blend.bins[x]), len(router.slots) - 1)
    upper = np.float32(blend.bins[x] - low)
    for above in range(1 + (upper > 0 and low + 1 < len(router.slots))):
        slots = router.slots[low + above, first:]
        share = blend.branches.weights[branch] * (upper if above else np.float32(1) - upper)
        if slots[0] == slots[1]:  # in this bin a root's children have one regressor
            count = note(choices, count, x, slots[0], share)
            continue
        near = greater_bits(load(blend.children[branch], 0), splat(0))
        while near:
            child, near = lowest_bit(near), near & (near - 1)
            count = note(choices, count, x, slots[child], share * blend.children[branch, child])
    return count
