"""Feature-sign search (Lee et al., 2007), as in Algorithm 1 of Lu et al.

Eq. 13 is `|x - s D|^2 + ridge |s|^2 + s . h + penalty |s|_1`. Up to a constant that is
`s (G + ridge I) s - 2 s . b + penalty |s|_1`, with Gram matrix `G` and `b = D x - h / 2`.
"""

import numpy as np

from ..core.work import SERIAL, Work
from ..simd.arrays import LANES, aligned_zeros, padded
from ..simd.jit import kernel, step
from ..simd.linalg import add_scaled, largest, multiply_row
from . import cholesky
from .codes import Dictionary

_SLACK = 2e-6  # of the optimality conditions, for signals of about unit length
_DAMPING = 1e-6  # keeps Eq. 14 solvable when a lasso's active atoms outnumber the dimensions


def feature_sign(
    signals: np.ndarray,
    dictionary: Dictionary,
    penalty: float,
    ridges: np.ndarray,
    linear: np.ndarray,
    codes: np.ndarray,
    work: Work = SERIAL,
) -> None:
    """Minimise Eq. 13 for each signal, with its own ridge and its own row `h` of `linear`.

    `codes` holds the start and receives the optimum. It and `linear` are float32 and as wide as
    the dictionary's padded columns.
    """
    gram = dictionary.gram

    def code(part: slice) -> None:
        _feature_sign(
            padded(signals[part]),
            dictionary.columns,
            gram,
            penalty,
            ridges[part].astype(np.float64),
            linear[part],
            codes[part],
            aligned_zeros(2, max(len(gram), LANES)),
            np.zeros(len(gram), np.int32),
            np.empty((len(gram) + 3, len(gram) + 1)),  # an odd pitch spreads it over the cache
        )

    work.split(code, len(signals), 128)


@step
def _descent(
    target: np.ndarray,
    gram: np.ndarray,
    ridge: float,
    code: np.ndarray,
    active: np.ndarray,
    size: int,
    out: np.ndarray,
) -> None:
    """Minus half the gradient of the smooth part: `b - (G + ridge I) s`."""
    for atom in range(len(out)):
        out[atom] = target[atom]
    for term in range(size):
        atom = active[term]
        add_scaled(out, -code[atom], gram[atom])
        out[atom] -= ridge * code[atom]


@step
def _line_search(
    code: np.ndarray,
    active: np.ndarray,
    size: int,
    move: np.ndarray,
    slope: float,
    curvature: float,
    penalty: float,
) -> tuple[float, int]:
    """Step 3: the best of the full step and those at which a coefficient reaches zero.

    Returns the step's length and the term that it zeroes, or -1.
    """
    best, length, zeroed = np.inf, 1.0, -1
    for term in range(-1, size):
        t = 1.0 if term < 0 else -code[active[term]] / move[term]
        if 0 < t <= 1:
            value = t * (t * curvature - 2 * slope)
            for other in range(size):
                value += penalty * abs(code[active[other]] + t * move[other])
            if value < best:
                best, length, zeroed = value, t, term
    return length, zeroed


@step
def _search(
    target: np.ndarray,
    gram: np.ndarray,
    penalty: float,
    ridge: float,
    code: np.ndarray,
    descent: np.ndarray,
    active: np.ndarray,
    factor: np.ndarray,
) -> None:
    atoms = len(code)
    move, pull, excess = factor[atoms], factor[atoms + 1], factor[atoms + 2]
    size = factored = 0
    for atom in range(atoms):
        if code[atom] != 0:
            active[size] = atom
            size += 1
    for _ in range(4 * atoms):
        _descent(target, gram, ridge, code, active, size, descent)
        worst = 0.0
        for term in range(size):
            atom = active[term]
            pull[term], descent[atom] = descent[atom], 0
            excess[term] = pull[term] - np.sign(code[atom]) * penalty / 2
            worst = max(worst, abs(excess[term]))
        if worst <= _SLACK:  # condition (a) holds
            atom = largest(descent)
            if abs(descent[atom]) <= penalty / 2 + _SLACK:  # and so does (b)
                return
            active[size], pull[size] = atom, descent[atom]  # step 2
            excess[size] = pull[size] - np.sign(pull[size]) * penalty / 2
            size += 1
        for term in range(factored, size):
            cholesky.extend(factor, term, active, gram, max(ridge, _DAMPING))
        for term in range(size):
            move[term] = excess[term]
        cholesky.solve(factor, size, move)  # Eq. 14, as a move from the present code
        slope = curvature = 0.0
        for term in range(size):
            slope += pull[term] * move[term]
            curvature += excess[term] * move[term]
        length, zeroed = _line_search(code, active, size, move, slope, curvature, penalty)
        kept, factored = 0, size
        for term in range(size):
            atom = active[term]
            code[atom] = 0 if term == zeroed else code[atom] + length * move[term]
            if code[atom] != 0:
                active[kept] = atom
                kept += 1
            else:
                factored = min(factored, term)
        size = kept


@kernel
def _feature_sign(
    signals: np.ndarray,
    columns: np.ndarray,
    gram: np.ndarray,
    penalty: float,
    ridges: np.ndarray,
    linear: np.ndarray,
    codes: np.ndarray,
    vectors: np.ndarray,
    active: np.ndarray,
    factor: np.ndarray,
) -> None:
    target, descent = vectors[0], vectors[1]
    for row in range(len(signals)):
        multiply_row(signals[row], columns, target)
        add_scaled(target, -0.5, linear[row])
        _search(target, gram, penalty, ridges[row], codes[row], descent, active, factor)
