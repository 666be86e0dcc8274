"""`anr` in one pass over each row: project, find the nearest anchor, regress, accumulate."""

import numpy as np

from ..simd.arrays import aligned_zeros, round_up
from ..simd.jit import kernel
from ..simd.linalg import GROUP
from ..sparse.codes import Dictionary
from ..sparse.screening import QUERIES, Estimates, QuantisedRows, estimate
from ..sparse.shortlists import Shortlist, most_correlated
from .patches import PASSES, Assembly, finish_row, row_count
from .tables import Tables, add_patch, round_features
from .taps import Differences, Taps, project_row


def regress(
    differences: Differences,
    taps: Taps,
    anchors: Dictionary,
    tables: Tables,
    assembly: Assembly,
) -> None:
    """Add each pixel's patch, from the regressor of the anchor that correlates most with it."""
    room, width = round_up(assembly.anchors.shape[1], GROUP * QUERIES), taps.matrix.shape[1]
    _regress(
        differences,
        taps.laid_on(differences),
        anchors.rows[: anchors.size],
        anchors.quantised,
        tables,
        assembly,
        Estimates.blank(anchors.quantised, width),
        Shortlist.blank(anchors.quantised),
        (aligned_zeros(room, width), np.zeros(room, np.uint32)),
        (np.zeros((room, width), np.int16), np.zeros(room, np.float32)),
    )


@kernel
def _regress(
    differences: Differences,
    taps: tuple,
    anchors: np.ndarray,
    quantised: QuantisedRows,
    tables: Tables,
    assembly: Assembly,
    estimates: Estimates,
    shortlist: Shortlist,
    found: tuple,
    rounded: tuple,
) -> None:
    (features, nearest), (factors, units) = found, rounded
    width, size = assembly.anchors.right - assembly.anchors.left, assembly.scale * assembly.scale
    for row in range(row_count(assembly)):
        project_row(differences, assembly.anchors, row, taps, features)
        for first in range(0, width, QUERIES):
            estimate(features[first : first + QUERIES], quantised, estimates)
            most_correlated(features[first : first + QUERIES], anchors, estimates, shortlist)
            for member in range(QUERIES):
                nearest[first + member] = shortlist.best[member]
        for x in range(width):
            units[x] = round_features(features[x], tables.steps[nearest[x]], factors[x])
        targets = assembly.targets[row % len(assembly.bands)]
        for turn in range(PASSES):
            for x in range((assembly.phase + turn) % PASSES, width, PASSES):
                words = tables.words[nearest[x]]
                add_patch(factors[x], units[x], words, assembly.bands, x * size, targets)
        finish_row(assembly, row)
