"""Geometry-constrained sparse coding: Algorithm 2 of Lu et al."""

import numpy as np

from ..core.work import SERIAL, Work
from ..kernels.patches import Assembly, banded, overlap_add
from ..kernels.taps import Differences, Taps, project
from ..simd.arrays import aligned_zeros
from ..sparse.codes import Codes, Dictionary, unit_rows
from ..sparse.elastic_net import elastic_net
from ..sparse.neighbours import NeighbourIndex, similarity_weights
from . import gradients
from .base import Arrays, Enlarger, Window, expect, length
from .parameters import GcscParameters

SPAN = 3
_BATCH = 1024  # patches between checks for a cancel
_SAMPLE = 1000  # training patches that tell how to guess a residual


class Coder:
    """Step 2: the codes of unit features, drawn toward those of the nearest training patches."""

    def __init__(self, arrays: Arrays, parameters: GcscParameters) -> None:
        self.parameters = parameters
        self.dictionary = Dictionary(arrays["low_atoms"])
        self._index = NeighbourIndex(arrays["features"])
        self._codes = Codes.of(
            arrays["code_lengths"], arrays["code_indices"], arrays["code_values"]
        )
        self._unexplained = self._unexplained_shares(arrays["features"][:_SAMPLE].astype(float))

    def _unexplained_shares(self, signals: np.ndarray) -> np.ndarray:
        """How much of each feature the first training patches' codes leave in their residuals.

        That predicts a new patch's residual far better than its neighbour's in the image does.
        """
        explained = self._codes.part(slice(0, len(signals))).times(self.dictionary.rows)
        residuals = signals - explained[:, : signals.shape[1]]
        shares = (residuals * signals).sum(axis=0) / (np.square(signals).sum(axis=0) + 1e-30)
        return shares.clip(0, 1).astype(np.float32)

    def centres(self, signals: np.ndarray, work: Work = SERIAL) -> Codes:
        """`W m_i`: the nearest training patches' codes, weighted by Eq. 3."""
        if not self.parameters.alpha:
            return Codes.zeros(len(signals))
        nearest, distances = self._index.query(signals, self.parameters.neighbours, work)
        return self._codes.mixed(nearest, similarity_weights(distances, self.parameters.bandwidth))

    def __call__(self, signals: np.ndarray, work: Work) -> Codes:
        """The signals' codes."""
        penalty, alpha = self.parameters.penalty, self.parameters.alpha
        centres, guesses = self.centres(signals, work), signals * self._unexplained
        return elastic_net(signals, self.dictionary, penalty, alpha, centres, work, guesses)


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
        count, differences = len(window.planes), Differences.of(window.planes)
        assembly = Assembly.of(count, window.wanted, window.plane, scale, SPAN, folded=stride == 1)
        anchors = assembly.anchors
        features = project(differences, taps, anchors)[..., : coder.dictionary.dimension]
        patches = aligned_zeros(*features.shape[:3], high.shape[1])
        grid = (
            slice(None),
            *(slice((1 - at) % stride, None, stride) for at in anchors.corner_in(window.plane)),
        )
        signals, lengths = unit_rows(features[grid].reshape(-1, features.shape[3]))
        found = aligned_zeros(len(signals), high.shape[1])
        varied = np.flatnonzero(lengths)
        for at in range(0, len(varied), _BATCH):
            chosen = varied[at : at + _BATCH]
            part = coder(signals[chosen], window.work).times(high)
            found[chosen] = part * lengths[chosen, None]
        patches[grid] = found.reshape(patches[grid].shape)
        if smooth is not None:
            patches[grid] -= project(differences, smooth, anchors)[grid]
        overlap_add(patches.reshape(-1, *patches.shape[2:]), assembly)
        return assembly.cells

    return Enlarger(detail, side // 2 + 1, 480 // scale)


def atoms(arrays: Arrays, scale: int, parameters: GcscParameters) -> np.ndarray:
    """The high-resolution dictionary."""
    return gradients.as_images(arrays["high_atoms"], scale)
