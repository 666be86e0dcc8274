"""Filters on whole images, as training runs them, and their derivative.

Images here are stacks of rows. A plain one has a border of zeros, two rows above and below and a
vector to each side, so that the same filters can carry a gradient back.
"""

import numpy as np

from ...simd.arrays import LANES
from ...simd.jit import kernel
from ...simd.vector import fma, load, store
from .project import OUTPUTS, PARITIES, TERMS, filter_row, fold_row, term_down, term_places

BORDER = 2


@kernel
def convolve(
    plain: np.ndarray,
    start: int,
    pitch: int,
    count: int,
    filters: np.ndarray,
    wanted: np.ndarray,
    terms: np.ndarray,
    out: np.ndarray,
) -> None:
    """Filter flat plain rows from `start` on, into (rows, blocks, channels, 16).

    `terms` keeps every folded row, or serves as a ring if it has three.
    """
    blocks, ring = out.shape[1], len(terms)
    for y in range(len(out) + 2):
        fold_row(plain, start + y * PARITIES * count * pitch, pitch, count, blocks, terms[y % ring])
        if y >= 2:
            three = terms[(y - 2) % ring], terms[(y - 1) % ring], terms[y % ring]
            filter_row(three, count, filters, wanted, blocks, out[y - 2])


@kernel
def correlate(terms: np.ndarray, gradient: np.ndarray, sums: np.ndarray) -> None:
    """Add the filters' gradient to `sums`, (parity, terms across, terms down, outputs, 16).

    `gradient` is that of the filters' outputs, plain and with its border. The outputs of `sums`
    are padded to four, and the padding means nothing.
    """
    count, outputs = sums.shape[1] // TERMS, gradient.shape[1] // PARITIES
    pitch = gradient.shape[2]
    for y in range(len(gradient) - 2 * BORDER):
        three, row = (terms[y], terms[y + 1], terms[y + 2]), gradient[y + BORDER :]
        for parity in range(PARITIES):
            for first in range(0, outputs, OUTPUTS):
                start = (parity * outputs + first) * pitch + LANES
                for index in range(TERMS * count):
                    for which in range(TERMS):
                        out = sums[parity, index, which, first:]
                        a, b = load(out, 0), load(out, LANES)
                        c, d = load(out, 2 * LANES), load(out, 3 * LANES)
                        for block in range(pitch // LANES - 2):
                            same, other = term_places(block, parity, count)
                            term = term_down(
                                three, which, same + index * LANES, other + index * LANES
                            )
                            at = start + block * LANES
                            a, b = fma(term, load(row, at), a), fma(term, load(row, at + pitch), b)
                            c = fma(term, load(row, at + 2 * pitch), c)
                            d = fma(term, load(row, at + 3 * pitch), d)
                        for output, found in enumerate((a, b, c, d)):
                            store(out, output * LANES, found)
