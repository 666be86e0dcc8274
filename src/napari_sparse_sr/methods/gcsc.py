"""Geometry-constrained sparse coding: Algorithm 2 of Lu et al."""

import numpy as np

from ..core.work import SERIAL, Work
from ..kernels.patches import Assembly, banded, fold, overlap_add
from ..kernels.taps import Reading, Taps, project
from ..simd.arrays import aligned_zeros
from ..simd.jit import kernel
from ..sparse.codes import Dictionary, combine_dense, unit_rows
from ..sparse.elastic_net import elastic_net
from ..sparse.neighbours import NeighbourIndex, similarity_weights
from . import gradients
from .base import Arrays, Enlarger, Window, expect, length
from .parameters import GcscParameters

SPAN = 3


class Coder:
    """Step 2: the codes of unit features, drawn toward those of the nearest training patches."""

    def __init__(self, arrays: Arrays, parameters: GcscParameters) -> None:
        self.parameters = parameters
        self.dictionary = Dictionary(arrays["low_atoms"])
        self._index = NeighbourIndex(arrays["features"])
        self._codes = (
            np.concatenate([[0], np.cumsum(arrays["code_lengths"], dtype=np.int64)]),
            arrays["code_indices"].astype(np.int32),
            arrays["code_values"].astype(np.float32),
        )

    def centres(self, signals: np.ndarray, work: Work = SERIAL) -> np.ndarray:
        """`W m_i`: the nearest training patches' codes, weighted by Eq. 3."""
        centres = aligned_zeros(len(signals), self.dictionary.columns.shape[1])
        if self.parameters.alpha:
            nearest, distances = self._index.query(signals, self.parameters.neighbours, work)
            weights = similarity_weights(distances, self.parameters.bandwidth)
            _mix_codes(nearest, weights, *self._codes, centres)
        return centres

    def __call__(self, signals: np.ndarray, work: Work) -> np.ndarray:
        """The codes, stored densely."""
        penalty, alpha = self.parameters.penalty, self.parameters.alpha
        return elastic_net(
            signals, self.dictionary, penalty, alpha, self.centres(signals, work), work
        )


@kernel
def _mix_codes(
    nearest: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(nearest)):
        for rank in range(nearest.shape[1]):
            patch = nearest[row, rank]
            for term in range(starts[patch], starts[patch + 1]):
                out[row, indices[term]] += weights[row, rank] * values[term]


def check(arrays: Arrays, scale: int, parameters: GcscParameters) -> None:
    """See `Implementation`."""
    side, size = gradients.window_side(SPAN), parameters.atoms
    dimension = length(arrays, "filters", -1, 1, side**2)
    count = length(arrays, "features", 0, parameters.neighbours, parameters.patches)
    terms = length(arrays, "code_values", 0, 0, count * size)
    layout = {
        "filters": (side, side, dimension),
        "low_atoms": (size, dimension),
        "high_atoms": (size, (SPAN * scale) ** 2),
        "features": (count, dimension),
        "code_lengths": ((count,), size + 1),
        "code_indices": ((terms,), size),
        "code_values": (terms,),
    }
    expect(arrays, layout)
    if arrays["code_lengths"].sum(dtype=np.int64) != terms:
        raise ValueError("its codes are not as long as it says")


def _shares(stride: int, scale: int) -> np.ndarray:
    """One over the number of patches on each value of a patch, when they lie `stride` apart."""
    cover = np.array([len(range(at % stride, SPAN, stride)) for at in range(SPAN)])
    return np.repeat(1 / np.outer(cover, cover).ravel(), scale**2).astype(np.float32)


def prepare(arrays: Arrays, scale: int, parameters: GcscParameters) -> Enlarger:
    """Step 2 for each patch, and the mean of the patches that overlap."""
    stride, side = SPAN - parameters.overlap, gradients.window_side(SPAN)
    coder = Coder(arrays, parameters)
    taps = Taps.of(arrays["filters"])
    shares = _shares(stride, scale)
    high = banded(arrays["high_atoms"] * shares, SPAN)
    smooth = None
    if parameters.target == "mean-removed":  # the engine adds bicubic, so take it off here
        matrix = banded(gradients.mean_removed_bicubic(SPAN, scale) * shares, SPAN)
        smooth = Taps.of(matrix.reshape(side, side, -1))

    def detail(window: Window) -> np.ndarray:
        # A sparser grid is not its own mirror image, so it runs on past the edge, unfolded.
        anchors = window.anchors(1) if stride == 1 else window.wanted.grow(1)
        reading, canvas = Reading.of(window.planes), window.canvas(scale)
        features = project(reading, taps, anchors)[..., : coder.dictionary.dimension]
        patches = aligned_zeros(*features.shape[:3], high.shape[1])
        grid = (
            slice(None),
            *(slice((1 - at) % stride, None, stride) for at in anchors.corner_in(window.plane)),
        )
        signals, lengths = unit_rows(features[grid].reshape(-1, features.shape[3]))
        found = aligned_zeros(len(signals), high.shape[1])
        varied = np.flatnonzero(lengths)
        for at in range(0, len(varied), 512):
            chosen = varied[at : at + 512]
            part = aligned_zeros(len(chosen), high.shape[1])
            combine_dense(coder(signals[chosen], window.work), high, part)
            found[chosen] = part * lengths[chosen, None]
        patches[grid] = found.reshape(patches[grid].shape)
        if smooth is not None:
            patches[grid] -= project(reading, smooth, anchors)[grid]
        overlap_add(patches, Assembly.on(canvas, scale, SPAN, anchors, window.plane))
        return window.cells(fold(canvas, window.plane, scale, 1) if stride == 1 else canvas, scale)

    return Enlarger(detail, side // 2 + 1, 480 // scale)


def atoms(arrays: Arrays, scale: int, parameters: GcscParameters) -> np.ndarray:
    """The high-resolution dictionary."""
    return gradients.as_images(arrays["high_atoms"], scale)
