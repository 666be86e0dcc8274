"""The centred elastic net of Lu et al.'s Algorithm 2, step 2."""

from dataclasses import replace

import numpy as np

from ..core.work import SERIAL, Work
from ..simd.arrays import aligned_zeros
from .codes import Codes, Dictionary
from .dual_newton import dual_newton
from .feature_sign import feature_sign

_SMALLEST_ALPHA = 0.02  # below this the dual is too ill-conditioned for float32


def elastic_net(
    signals: np.ndarray,
    dictionary: Dictionary,
    penalty: float,
    alpha: float,
    centres: Codes,
    work: Work = SERIAL,
    residuals: np.ndarray | None = None,
) -> Codes:
    """Minimise `|x - v D|^2 + penalty |v|_1 + alpha |v - c|^2` for each signal and its centre.

    A guess at the optimum's `residuals` saves steps. What Newton's method cannot solve goes to
    feature-sign search, which is far slower.
    """
    size, alone = len(dictionary.rows), replace(work, threads=1)
    guesses = np.zeros_like(signals) if residuals is None else residuals

    def code(part: slice) -> Codes:
        own, pulls = signals[part], centres.part(part)
        solved, codes = np.zeros(len(own), bool), Codes.zeros(0)
        if alpha >= _SMALLEST_ALPHA:
            solved, codes = dual_newton(own, dictionary, penalty, alpha, pulls, guesses[part])
        if solved.all():
            return codes
        dense, rest = aligned_zeros(len(own), size), aligned_zeros(len(own) - solved.sum(), size)
        ridges, linear = np.full(len(rest), alpha), np.float32(-2 * alpha) * pulls.dense(size)
        feature_sign(own[~solved], dictionary, penalty, ridges, linear[~solved], rest, alone)
        dense[solved], dense[~solved] = codes.dense(size), rest
        return Codes.from_dense(dense)

    return Codes.joined(work.split(code, len(signals), 1024))
