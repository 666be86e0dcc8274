"""`omp` in one pass over each row: project, code, combine the fine atoms, accumulate."""

import numpy as np

from ..simd.arrays import aligned_zeros, round_up
from ..simd.jit import kernel
from ..simd.linalg import GROUP, clear
from ..sparse.codes import Dictionary, combine_row
from ..sparse.omp import Pursuit, pursue_screened
from ..sparse.screening import QUERIES
from .patches import Assembly, add_row, row_count
from .taps import Differences, Taps, project_row


def reconstruct(
    differences: Differences,
    taps: Taps,
    low: Dictionary,
    high: np.ndarray,
    sparsity: int,
    assembly: Assembly,
) -> None:
    """Add each pixel's patch: its features' code over `low`, times the banded atoms `high`."""
    room, width = round_up(assembly.anchors.shape[1], GROUP * QUERIES), taps.matrix.shape[1]
    _reconstruct(
        differences,
        taps.laid_on(differences),
        (low.quantised, low.rows, low.short_gram),
        high,
        assembly,
        Pursuit.blank(low, sparsity),
        aligned_zeros(room, width),
        aligned_zeros(room, high.shape[1]),
    )


@kernel
def _reconstruct(
    differences: Differences,
    taps: tuple,
    low: tuple,
    high: np.ndarray,
    assembly: Assembly,
    pursuit: Pursuit,
    features: np.ndarray,
    patches: np.ndarray,
) -> None:
    width = assembly.anchors.right - assembly.anchors.left
    for row in range(row_count(assembly)):
        project_row(differences, assembly.anchors, row, taps, features)
        clear(patches)
        for first in range(0, width, QUERIES):
            pursue_screened(features[first : first + QUERIES], low, pursuit)
            for x in range(QUERIES):
                combine_row(pursuit.indices[x], pursuit.values[x], high, patches[first + x])
        add_row(assembly, row, patches)
