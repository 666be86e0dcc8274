"""Step 1 of Lu et al.'s Algorithm 2: learning the coupled dictionaries."""

import numpy as np
from scipy.sparse import csr_array

from ..core.work import Work
from ..methods import gradients
from ..methods.base import Arrays
from ..methods.gcsc import SPAN, Coder
from ..methods.parameters import GcscParameters
from ..sparse.codes import unit_rows
from ..sparse.geometric import cluster_centres, learn, make_objective
from ..sparse.lagrange_dual import bounded_atoms
from .examples import Examples
from .patches import high_atoms, principal_filters, sample_pairs

_ZOOM = 2  # features are taken from a 3x3 patch enlarged to 6x6


def _learn_low(
    signals: np.ndarray, parameters: GcscParameters, seed: int, work: Work
) -> tuple[Arrays, csr_array]:
    """Step 1, Eq. 8. Returns the arrays that coding needs, and the training codes."""
    centres = cluster_centres(signals, parameters.atoms, seed, work)
    weights = parameters.penalty, parameters.alpha, parameters.beta
    objective = make_objective(
        signals, centres, weights, parameters.neighbours, parameters.bandwidth, work
    )
    low, codes = learn(objective, centres, parameters.iterations, work)
    arrays = {
        "low_atoms": low,
        "features": signals.astype(np.float16),
        "code_lengths": np.diff(codes.indptr).astype(np.uint16),
        "code_indices": codes.indices.astype(np.uint16),
        "code_values": codes.data.astype(np.float16),
    }
    return arrays, codes


def train(
    examples: Examples, parameters: GcscParameters, work: Work, start: Arrays | None
) -> Arrays:
    """Step 1: the coupled dictionaries. Adapting keeps the low-resolution one."""
    pairs = sample_pairs(examples, parameters.patches, SPAN, work)
    if start is None:
        shapes = unit_rows(pairs.windows)[0]
        filters = principal_filters(shapes, gradients.gradient_operator(SPAN, _ZOOM))
        signals, lengths = unit_rows(pairs.features(filters))
        arrays, codes = _learn_low(signals, parameters, examples.seed, work)
    else:
        arrays, filters = start, start["filters"]
        signals, lengths = unit_rows(pairs.features(filters))
        found = Coder(start, parameters)(signals, work)
        shape = len(signals), parameters.atoms
        codes = csr_array((found.values, found.indices, found.starts), shape)
    targets = pairs.details
    if parameters.target == "mean-removed":
        targets = targets + pairs.windows @ gradients.mean_removed_bicubic(SPAN, examples.scale)
    targets = targets / lengths[:, None]
    if parameters.bounded:
        high = bounded_atoms((codes.T @ codes).toarray(), codes.T @ targets, 1.0, work=work)[0]
    else:
        # Least squares in the image's units: unit features make faint patches as heavy as edges.
        weights = lengths[:, None] / lengths.mean()
        high = high_atoms(
            codes.multiply(weights).tocsr(), targets * weights, arrays.get("high_atoms")
        )
    return {**arrays, "filters": filters, "high_atoms": high.astype(np.float32)}
