"""What must hold of a tree's arrays after every step."""

import numpy as np

from ...imaging.cells import Factors
from ...methods.symmetry import cell_basis
from ...methods.tree import LARGEST_THRESHOLD, TAPS

Changing = dict[str, np.ndarray]


def flux_direction(factors: Factors) -> np.ndarray:
    """The unit combination of an even code's weights that gives its atom's sum."""
    sums = np.einsum("x,y,o->xyo", TAPS.sum(1), TAPS.sum(1), cell_basis(factors)[0].sum(1))
    return (sums / np.linalg.norm(sums))[:, None]


def _remove_flux(atoms: np.ndarray, flux: np.ndarray) -> None:
    atoms[0] -= flux * (atoms[0] * flux).sum(axis=(0, 2, 3), keepdims=True)


def constrain(arrays: Changing, flux: np.ndarray) -> None:
    """Anchors have unit length, and each atom sums to zero, so that an image keeps its mean."""
    arrays["anchors"] /= np.linalg.norm(arrays["anchors"], axis=2, keepdims=True)
    _remove_flux(arrays["atoms"], flux)
    if (thresholds := arrays.get("thresholds")) is not None:
        np.clip(thresholds, -LARGEST_THRESHOLD, LARGEST_THRESHOLD, out=thresholds)


def free_part(gradients: Changing, arrays: Changing, flux: np.ndarray) -> None:
    """Take from the gradients what `constrain` would undo."""
    anchors = arrays["anchors"]
    gradients["anchors"] -= anchors * (gradients["anchors"] * anchors).sum(2, keepdims=True)
    _remove_flux(gradients["atoms"], flux)


def revive(arrays: Changing, use: np.ndarray, rng: np.random.Generator) -> None:
    """Let each stage's least used anchor, if it is idle, share the pixels of the most used."""
    for stage, counts in enumerate(use):
        anchors, regressors = arrays["anchors"][stage], arrays["regressors"][stage]
        idle, busy = counts.argmin(), counts.argmax()
        if counts[idle] < 0.15 * counts.mean():
            apart = 0.03 * rng.standard_normal(anchors.shape[1])
            anchors[idle], regressors[idle] = anchors[busy] + apart, regressors[busy]
            anchors[busy] -= apart
