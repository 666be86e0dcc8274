"""The centred elastic net of Lu et al.'s Algorithm 2, by Newton's method on its dual.

The optimum of `|x - v D|^2 + penalty |v|_1 + alpha |v - c|^2` is
`v(r) = shrink(c + D r / alpha, penalty / (2 alpha))` at the residual `r = x - v(r) D`.
That equation is piecewise linear and has only as many unknowns as a signal has dimensions.
"""

import numpy as np

from ..core.work import SERIAL, Work
from ..simd.arrays import LANES, aligned_zeros, padded, round_up
from ..simd.jit import kernel, step
from ..simd.linalg import add_scaled, clear, dot, eliminate, multiply_row
from ..simd.vector import (
    fma,
    greater_bits,
    if_greater,
    load,
    lowest_bit,
    magnitude,
    splat,
    store,
    total,
)
from .codes import Dictionary
from .feature_sign import feature_sign

_SMALLEST_ALPHA = 0.02  # below this the dual is too ill-conditioned for float32
_TOLERANCE = 3e-6  # of the residual's equation, for signals of about unit length
_NEWTON_STEPS = 30


def elastic_net(
    signals: np.ndarray,
    dictionary: Dictionary,
    penalty: float,
    alpha: float,
    centres: np.ndarray,
    work: Work = SERIAL,
) -> np.ndarray:
    """The optimal codes. They and `centres` are as wide as the dictionary's padded columns."""
    codes = aligned_zeros(*centres.shape)
    solved = np.zeros(len(signals), bool)
    dimension = dictionary.dimension

    def code(part: slice) -> None:
        _elastic_net(
            padded(signals[part], LANES),
            dictionary.rows,
            dictionary.columns,
            np.float32(penalty / (2 * alpha)),
            np.float32(alpha),
            centres[part],
            codes[part],
            solved[part],
            aligned_zeros(2, centres.shape[1]),
            aligned_zeros(3, round_up(dimension)),
            aligned_zeros(2, dimension, round_up(dimension + 1)),
            np.zeros(centres.shape[1] // LANES, np.int64),
        )

    if alpha >= _SMALLEST_ALPHA:
        work.split(code, len(signals), 256)
    rest = np.flatnonzero(~solved)
    if len(rest):
        found = aligned_zeros(len(rest), centres.shape[1])
        ridges, linear = np.full(len(rest), alpha), np.float32(-2 * alpha) * centres[rest]
        feature_sign(signals[rest], dictionary, penalty, ridges, linear, found, work)
        codes[rest] = found
    return codes


@step
def _shrink(values: object, threshold: float) -> object:
    low, high = splat(-threshold), splat(threshold)
    return values - if_greater(values, high, high, if_greater(low, values, low, values))


@step
def _linearise(
    scores: np.ndarray,
    threshold: float,
    atoms: np.ndarray,
    code: np.ndarray,
    gradient: np.ndarray,
    curvature: np.ndarray,
    active: np.ndarray,
) -> None:
    """Shrink the scores into `code`, and take `code @ atoms` from `gradient`.

    `curvature`, the sum of the active atoms' outer products, follows the atoms that came or went.
    """
    for block in range(len(active)):
        values = load(scores, block * LANES)
        store(code, block * LANES, _shrink(values, threshold))
        now = greater_bits(magnitude(values), splat(threshold))
        before, active[block] = active[block], now
        pending = now | before
        while pending:
            lane = lowest_bit(pending)
            pending &= pending - 1
            atom = atoms[block * LANES + lane]
            add_scaled(gradient, -code[block * LANES + lane], atom)
            change = np.float32((now >> lane & 1) - (before >> lane & 1))
            if change:
                for row in range(len(curvature)):
                    add_scaled(curvature[row], change * atom[row], atom)


@step
def _step_length(
    scores: np.ndarray,
    move: np.ndarray,
    code: np.ndarray,
    threshold: float,
    alpha: float,
    slope: float,
    square: float,
) -> float:
    """Minimise the dual along a direction, by Newton's method on its piecewise linear slope."""
    t, low, high = 1.0, 0.0, np.inf
    for _ in range(8):
        first = second = splat(0)
        for at in range(0, len(scores), LANES):
            along = load(move, at)
            values = fma(splat(t), along, load(scores, at))
            first = fma(_shrink(values, threshold) - load(code, at), along, first)
            counted = if_greater(magnitude(values), splat(threshold), along, splat(0))
            second = fma(counted, along, second)
        derivative = t * square - slope + alpha * total(first)
        if abs(derivative) <= 0.1 * slope:
            break
        low, high = (low, t) if derivative > 0 else (t, high)
        t -= derivative / (square + alpha * total(second))
        if not low < t < high:
            t = (low + high) / 2
    return t


@kernel
def _elastic_net(
    signals: np.ndarray,
    atoms: np.ndarray,
    columns: np.ndarray,
    threshold: float,
    alpha: float,
    centres: np.ndarray,
    codes: np.ndarray,
    solved: np.ndarray,
    wide: np.ndarray,
    narrow: np.ndarray,
    matrices: np.ndarray,
    active: np.ndarray,
) -> None:
    scores, move = wide[0], wide[1]
    remainder, gradient, direction = narrow[0], narrow[1], narrow[2]
    curvature, system = matrices[0], matrices[1]
    dimension = len(curvature)
    for row in range(len(signals)):
        clear(wide)
        clear(narrow)
        clear(curvature)
        for block in range(len(active)):
            active[block] = 0
        add_scaled(scores, 1, centres[row])
        add_scaled(remainder, 1, signals[row])  # x - r
        for _ in range(_NEWTON_STEPS):
            clear(gradient)
            add_scaled(gradient, 1, remainder)
            _linearise(scores, threshold, atoms, codes[row], gradient, curvature, active)
            solved[row] = dot(gradient, gradient) <= _TOLERANCE**2
            if solved[row]:
                break
            for at in range(0, system.size, LANES):
                store(system, at, load(curvature, at))
            for i in range(dimension):
                system[i, i] += alpha
                system[i, dimension] = gradient[i]
            eliminate(system, dimension)
            for i in range(dimension):
                direction[i] = system[i, dimension]  # the residual's step, over alpha
            multiply_row(direction, columns, move)
            slope, square = alpha * dot(gradient, direction), alpha**2 * dot(direction, direction)
            t = _step_length(scores, move, codes[row], threshold, alpha, slope, square)
            add_scaled(scores, t, move)
            add_scaled(remainder, -t * alpha, direction)
