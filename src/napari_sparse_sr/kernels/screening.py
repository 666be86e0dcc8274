"""The anchor of largest absolute correlation among very many.

Correlations from an 8-bit table take half the time, and their error has a known bound. Only the
anchors within that bound of the best are then scored in float32, so the answer is the exact one.
"""

from typing import NamedTuple

import numpy as np

from ..simd.arrays import LANES, padded
from ..simd.integers import LIMIT
from ..simd.jit import step
from ..simd.linalg import clear, dot, peak
from ..simd.vector import greater_bits, load, lowest_bit, magnitude, splat
from .tables import CHUNK, Tables, add_patch, round_features


class Screen(NamedTuple):
    """Anchors, rough and exact."""

    table: Tables  # of one regressor, whose values are the correlations
    targets: np.ndarray  # where each vector of those goes
    anchors: np.ndarray  # (anchors, dimensions), both padded

    @classmethod
    def of(cls, anchors: np.ndarray) -> "Screen":
        """For anchors in rows."""
        rows = padded(anchors, CHUNK, LANES)
        return cls(Tables.of(anchors.T[None]), np.arange(0, len(rows), LANES), rows)


@step
def nearest_anchor(
    features: np.ndarray, screen: Screen, factors: np.ndarray, scores: np.ndarray
) -> int:
    """The anchor's index. `factors` and `scores` are workspace."""
    # A weight is off by at most 128 and a factor by a half; the best and its rival can both be.
    slack = np.float32((2 * 129 + len(features)) * LIMIT)
    round_features(features, screen.table.steps[0], factors)
    clear(scores)
    add_patch(factors, np.float32(1), screen.table.words[0], scores, 0, screen.targets)
    floor, best, top = splat(max(peak(scores) - slack, np.float32(0))), 0, np.float32(0)
    for block in range(0, len(screen.anchors), LANES):
        near = greater_bits(magnitude(load(scores, block)), floor)
        while near:
            anchor, near = block + lowest_bit(near), near & (near - 1)
            size = abs(dot(features, screen.anchors[anchor]))
            best, top = (anchor, size) if size > top else (best, top)
    return best
