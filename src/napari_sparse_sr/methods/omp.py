"""Zhang and Xie's sparse dictionary, and their method (i): Batch-OMP on every patch."""

import numpy as np

from ..kernels.patches import Assembly, banded
from ..kernels.pursuit import reconstruct
from ..kernels.taps import Differences, Taps
from ..simd.arrays import LANES, padded
from ..sparse.codes import Dictionary
from ..sparse.ksvd import SparseDictionary, overcomplete_dct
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
        assembly = Assembly.of(len(window.planes), window.wanted, window.plane, scale, span)
        differences = Differences.of(window.planes)
        reconstruct(differences, taps, dictionary, high, parameters.sparsity, assembly)
        return assembly.cells

    return Enlarger(detail, halo + span // 2, 768 // scale)


def atoms(arrays: Arrays, scale: int, parameters: OmpParameters) -> np.ndarray:
    """The high-resolution dictionary."""
    return gradients.as_images(arrays["high_atoms"], scale)
