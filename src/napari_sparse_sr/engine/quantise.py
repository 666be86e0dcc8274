"""Turning results into integers without changing their local mean."""

from functools import cache

import numpy as np

from ..imaging.gaps import representable
from ..imaging.resample import box_sum
from ..simd.jit import kernel
from .cells import adjust, sum_cells

RADIUS = 2  # input pixels within which what clipping adds is taken back
_DIM = 2  # counts above the bottom of an unsigned range, below which rounding is dithered


@cache
def bounds(dtype: np.dtype, nodata: float | None) -> tuple[float, float]:
    """The lowest and highest valid values of an integer type, as floats that fit in it."""
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    marker = representable(nodata, dtype)
    low, high = low + int(marker == low), high - int(marker == high)
    return float(low), float(high) if float(high) <= high else float(np.nextafter(float(high), 0))


def keep_in_range(
    fine: np.ndarray, scale: int, limits: tuple[float, float], gaps: np.ndarray | None, radius: int
) -> None:
    """Clip, and take what that adds from nearby pixels in proportion to their room.

    Plain clipping turns the undershoot around a spot on black into light that was never there.
    """
    number = fine.dtype.type
    low, high = map(number, limits)
    cuts = []
    # Both bounds are measured before either is applied, so that neither widens the other's reach.
    for bound, sign, beyond in ((low, 1, fine.min() < low), (high, -1, fine.max() > high)):
        if beyond:
            debts, room = np.empty(
                (2, len(fine), fine.shape[1] // scale, fine.shape[2] // scale), number
            )
            _measure(
                fine,
                bound,
                number(sign),
                high - low,
                np.zeros((2, fine.shape[2]), number),
                debts,
                room,
            )
            if gaps is not None:
                debts[gaps] = room[gaps] = 0
            rates = debts / np.maximum(box_sum(room, radius), debts + number(1e-20))
            cuts.append((bound, -np.minimum(box_sum(rates, radius), 1)))
    if cuts:
        np.clip(fine, low, high, out=fine)
    for bound, factors in cuts:
        adjust(fine, bound, factors, np.zeros_like(factors))


@kernel
def _measure(
    fine: np.ndarray,
    bound: float,
    sign: float,
    span: float,
    rows: np.ndarray,
    debts: np.ndarray,
    room: np.ndarray,
) -> None:
    """Sum in each cell what lies beyond one bound, and what lies within the range."""
    scale, beyond, within = fine.shape[1] // debts.shape[1], rows[0], rows[1]
    for n in range(len(fine)):
        for y in range(debts.shape[1]):
            for row in range(y * scale, (y + 1) * scale):
                values = fine[n, row]
                for x in range(len(values)):
                    height = sign * (values[x] - bound)
                    beyond[x] += max(-height, np.float32(0))
                    within[x] += min(max(height, np.float32(0)), span)
            sum_cells(beyond, debts[n, y])
            sum_cells(within, room[n, y])


def round_in_place(fine: np.ndarray, limits: tuple[float, float], corner: tuple[int, int]) -> None:
    """Round planes that start at fine pixel `corner`.

    Dim counts, once denoised, are fractions that would all round down to black. They are
    rounded against a fixed pattern of thresholds, which keeps their mean.
    """
    number = fine.dtype.type
    dim = limits[0] + _DIM if limits[0] >= 0 else -np.inf
    _round(fine, number(limits[0]), number(limits[1]), number(dim), *corner)


@kernel
def _round(fine: np.ndarray, low: float, high: float, dim: float, top: int, left: int) -> None:
    for n in range(len(fine)):
        for y in range(fine.shape[1]):
            # Steps of 1 / p and 1 / p**2, for the plastic number p, spread thresholds evenly.
            values, start = fine[n, y], (top + y) * 37345 + left * 49471
            for x in range(len(values)):
                threshold = np.float32(np.int32((start + x * 49471) & 0xFFFF)) * np.float32(2**-16)
                value = min(max(values[x], low), high)
                values[x] = np.floor(value + threshold) if value < dim else np.rint(value)
