"""Zhang and Xie's sparse dictionary, and their method (i): Batch-OMP on every patch."""

import numpy as np

from ..kernels.patches import Assembly, banded, fold, overlap_add
from ..kernels.taps import Reading, Taps, project
from ..simd.arrays import LANES, aligned_zeros, padded
from ..sparse.codes import Dictionary, combine
from ..sparse.ksvd import SparseDictionary, overcomplete_dct
from ..sparse.omp import batch_omp
from . import gradients
from .base import Arrays, Enlarger, Window, expect, length
from .parameters import OmpParameters


def low_atoms(arrays: Arrays) -> np.ndarray:
    """Eq. 2: the dictionary `Phi A`."""
    sparse = SparseDictionary(arrays["atom_indices"], arrays["atom_values"].astype(np.float32))
    return sparse.atoms(overcomplete_dct(len(sparse.indices), arrays["filters"].shape[2]))


def check(arrays: Arrays, scale: int, parameters: OmpParameters) -> None:
    """See `Implementation`."""
    side = gradients.window_side(parameters.patch_size)
    terms = (parameters.atoms, parameters.atom_sparsity)
    layout = {
        "filters": (side, side, length(arrays, "filters", -1, 1, side**2)),
        "atom_indices": (terms, parameters.atoms),
        "atom_values": terms,
        "high_atoms": (parameters.atoms, (parameters.patch_size * scale) ** 2),
    }
    expect(arrays, layout)


def prepare(arrays: Arrays, scale: int, parameters: OmpParameters) -> Enlarger:
    """Eq. 9 for each patch, and the mean of the patches that overlap."""
    span, halo = parameters.patch_size, len(arrays["filters"]) // 2
    taps, dictionary = Taps.of(arrays["filters"]), Dictionary(low_atoms(arrays))
    high = padded(banded(arrays["high_atoms"] / span**2, span), dictionary.columns.shape[1], LANES)

    def detail(window: Window) -> np.ndarray:
        anchors, canvas = window.anchors(span // 2), window.canvas(scale)
        features = project(Reading.of(window.planes), taps, anchors)[..., : dictionary.dimension]
        signals = features.reshape(-1, dictionary.dimension)
        patches = aligned_zeros(len(signals), high.shape[1])
        combine(*batch_omp(signals, dictionary, parameters.sparsity, window.work), high, patches)
        overlap_add(
            patches.reshape(*features.shape[:3], -1),
            Assembly.on(canvas, scale, span, anchors, window.plane),
        )
        return window.cells(fold(canvas, window.plane, scale, span // 2), scale)

    return Enlarger(detail, halo + span // 2, 1500 // (span * scale))


def atoms(arrays: Arrays, scale: int, parameters: OmpParameters) -> np.ndarray:
    """The high-resolution dictionary."""
    return gradients.as_images(arrays["high_atoms"], scale)
