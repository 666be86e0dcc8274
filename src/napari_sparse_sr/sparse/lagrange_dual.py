"""The dictionary update of Lu et al., Eq. 15 to 19, by projected Newton steps on the dual."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ..core.work import SERIAL, Work

_TOLERANCE = 1e-5  # of the squared atom lengths, relative to the bound
_STEPS = 60


def bounded_atoms(
    quadratic: np.ndarray,
    cross: np.ndarray,
    bound: float,
    duals: np.ndarray | None = None,
    work: Work = SERIAL,
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise `Tr(D^T Q D) - 2 Tr(D^T C)` over atoms (rows of D) with `|d|^2 <= bound`.

    For Eq. 15, `Q = S S^T + beta L` and `C = S X^T`. Returns the atoms and the dual variables
    mu, which can start the next call.
    """
    size = len(quadratic)
    # An atom that no signal uses would make Eq. 17 singular.
    quadratic = quadratic + np.eye(size) * (1e-9 * np.trace(quadratic) / size + 1e-30)

    def evaluate(duals: np.ndarray) -> tuple[tuple, np.ndarray, float]:
        """Eq. 17, and minus the dual function of Eq. 19."""
        work.check()
        factor = cho_factor(quadratic + np.diag(duals), check_finite=False)
        atoms = cho_solve(factor, cross, check_finite=False)
        return factor, atoms, float(np.vdot(cross, atoms) + bound * duals.sum())

    duals = np.full(size, 0.01 * np.trace(quadratic) / size) if duals is None else duals
    factor, atoms, value = evaluate(duals)
    for _ in range(_STEPS):
        squares = np.square(atoms).sum(axis=1)
        gradient = bound - squares
        if (
            np.abs(np.where(duals > 0, gradient, np.minimum(gradient, 0))).max()
            < _TOLERANCE * bound
        ):
            break
        hessian = 2 * (atoms @ atoms.T) * cho_solve(factor, np.eye(size), check_finite=False)
        # Variables that their own Newton step would take below zero go straight to zero.
        free = gradient < duals * np.diag(hessian)
        move = -duals
        reduced = hessian[np.ix_(free, free)]
        reduced[np.diag_indices_from(reduced)] *= 1 + 1e-9
        move[free] = -cho_solve(cho_factor(reduced), gradient[free]) if free.any() else 0
        for length in 0.5 ** np.arange(30):
            trial = np.maximum(duals + length * move, 0)
            found = evaluate(trial)
            if found[2] <= value + 1e-4 * gradient @ (trial - duals):
                break
        else:
            break
        duals, (factor, atoms, value) = trial, found
    lengths = np.sqrt(np.square(atoms).sum(axis=1, keepdims=True) / bound)
    return atoms / np.maximum(lengths, 1), duals
