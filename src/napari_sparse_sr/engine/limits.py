"""Keeping a result within its bounds, without changing its local mean.

A cell's bounds are its type's range, a declared bit depth, and the sign of the 3x3 input pixels
around it. Plain clipping would turn the undershoot around a spot into light that was never there,
so what clipping adds is taken back from nearby pixels, in proportion to their room.
"""

import numpy as np

from ..core.box import Box
from ..simd.jit import kernel, step
from ..simd.vector import peek, poke
from .encoding import Encoding

RADIUS = 2  # input pixels within which what clipping adds is taken back
_LEAST = 0.125  # of the dimmest input pixel around, so that ratios of bands stay finite
_CLIP, _MEASURE, _SHARE, _COLLECT = range(4)  # the passes over a plane


def keep_within_bounds(
    cells: np.ndarray,
    planes: np.ndarray,
    box: Box,
    encoding: Encoding,
    gaps: np.ndarray | None = None,
    radius: int = RADIUS,
    prescale: float = 1.0,
    least: float = _LEAST,
    zeros_rise: bool = False,
) -> None:
    """Limit the cells of the `box` of planes (n, h, w), which extend a pixel beyond it.

    `gaps`, (n, rows, columns) of the box, neither give nor take. Only cells that lie `2 * radius`
    inside the box are final, except at the image's edge. Values were multiplied by `prescale`.
    No value comes nearer to zero than `least` times the dimmest input pixel around it.
    Amid zeros a value is 0, unless `zeros_rise`, as they may between single photons.
    """
    number = cells.dtype.type
    height, width = box.shape
    _limit(
        cells,
        planes,
        box,
        (*encoding.bounds(cells.dtype, prescale), number(least), zeros_rise),
        np.zeros((0, 0, 0), bool) if gaps is None else np.ascontiguousarray(gaps),
        radius,
        np.empty((2, height), bool),
        np.zeros((5, width + 2 * radius + 2), number),
        np.empty((2, 2, height, width), number),
    )


@step
def _find_bounds(
    planes: np.ndarray, first: int, width: int, limits: tuple, rows: np.ndarray
) -> None:
    """Fill `rows[:3]` with a row's lower and upper bounds, and the size of the input around."""
    (bottom, top, ceiling, unit, share, zeros_rise), pitch = limits, planes.shape[2]
    lows, highs, spans, least, most = rows[0], rows[1], rows[2], rows[3], rows[4]
    for x in range(width + 2):
        at = first + x - 1
        above, middle, below = peek(planes, at - pitch), peek(planes, at), peek(planes, at + pitch)
        least[x], most[x] = min(above, middle, below), max(above, middle, below)
    for x in range(width):
        low = min(peek(least, x), peek(least, x + 1), peek(least, x + 2))
        bound = max(low * share, min(low, unit)) if low >= 0 else bottom
        lows[x], spans[x] = min(max(bound, bottom), top), -low
    for x in range(width):
        high = max(peek(most, x), peek(most, x + 1), peek(most, x + 2))
        bound = ceiling if high <= ceiling else top  # data above it shows the depth to be wrong
        if high < 0 or (high == 0 and not zeros_rise):
            bound = min(high * share, max(high, -unit))
        highs[x], spans[x] = max(min(bound, top), bottom), max(spans[x], high)


@step
def _exceeds(phases: np.ndarray, bounds: np.ndarray, sign: float) -> bool:
    """Whether a row passes its bounds. Here and below, `sign` is 1 for the lower ones, else -1."""
    found = np.int32(0)
    for phase in range(len(phases)):
        values = phases[phase]  # iterating would lose the layout, and with it the vectors
        for x in range(len(bounds)):
            found |= np.int32(sign * values[x] < sign * bounds[x])
    return found != 0


@step
def _clip(phases: np.ndarray, bounds: np.ndarray, sign: float, excess: np.ndarray) -> None:
    """Clip a row, and write to `excess` how far that moves each cell."""
    for x in range(len(excess)):
        excess[x] = 0
    for phase in range(len(phases)):
        values = phases[phase]
        for x in range(len(excess)):
            value, bound = sign * values[x], sign * bounds[x]
            excess[x] += max(value, bound) - value
            values[x] = sign * max(value, bound)


@step
def _room(value: float, bound: float, sign: float, size: float) -> float:
    """How far a pixel may go toward its bound. A distant bound offers no more than a near one."""
    return min(sign * (value - bound), max(size, abs(value)))


@step
def _measure_room(
    phases: np.ndarray, bounds: np.ndarray, sign: float, sizes: np.ndarray, room: np.ndarray
) -> None:
    for x in range(len(room)):
        room[x] = 0
    for phase in range(len(phases)):
        values = phases[phase]
        for x in range(len(room)):
            room[x] += _room(values[x], bounds[x], sign, sizes[x])


@step
def _sum_around(
    values: np.ndarray, y: int, radius: int, extent: np.ndarray, spare: np.ndarray, out: np.ndarray
) -> None:
    """The neighbourhood sums of row `y`, over the rows that are `extent`, in one fixed order."""
    for x in range(len(spare)):
        spare[x] = 0
    for other in range(max(y - radius, 0), min(y + radius + 1, len(values))):
        if not len(extent) or extent[other]:
            row = values[other]
            for x in range(len(out)):
                poke(spare, radius + x, peek(spare, radius + x) + row[x])
    for x in range(len(out)):
        out[x] = spare[x]
    for shift in range(1, 2 * radius + 1):
        for x in range(len(out)):
            out[x] += peek(spare, x + shift)


@step
def _collect(
    phases: np.ndarray, bounds: np.ndarray, sign: float, sizes: np.ndarray, shares: np.ndarray
) -> None:
    """Move a row's pixels toward their bounds, by those shares of their room."""
    for phase in range(len(phases)):
        values = phases[phase]
        for x in range(len(shares)):
            change = min(shares[x], np.float32(1)) * _room(values[x], bounds[x], sign, sizes[x])
            values[x] = sign * max(sign * values[x] - change, sign * bounds[x])


@step
def _is_near(clipped: np.ndarray, y: int, radius: int) -> bool:
    found = False
    for other in range(max(y - radius, 0), min(y + radius + 1, len(clipped))):
        found |= clipped[other]
    return found


@step
def _leave_out(gaps: np.ndarray, n: int, y: int, row: np.ndarray) -> None:
    if len(gaps):
        for x in range(len(row)):
            if gaps[n, y, x]:
                row[x] = 0


@kernel
def _limit(
    cells: np.ndarray,
    planes: np.ndarray,
    box: Box,
    limits: tuple,
    gaps: np.ndarray,
    radius: int,
    clipped: np.ndarray,
    rows: np.ndarray,
    amounts: np.ndarray,
) -> None:
    """Clip each row, measure the room around it, and take back from there what clipping added.

    The third pass divides each cell's `excess` by the room around it, which gives the share of
    their room that its neighbours give up. Rows far from any clipped one are only read.
    """
    height, width = amounts.shape[2:]
    sizes, spare, sums = rows[2], rows[3], rows[4, :width]
    for n in range(len(cells)):
        for task in (_CLIP, _MEASURE, _SHARE, _COLLECT):
            for y in range(height):
                phases, first = cells[n, y], (n * planes.shape[1] + box.top + y) * planes.shape[2]
                known = task == _SHARE
                for side in range(2):
                    if task != _CLIP and not _is_near(clipped[side], y, radius * (task != _SHARE)):
                        continue
                    if not known:
                        _find_bounds(planes, first + box.left, width, limits, rows)
                    known, bounds, sign = True, rows[side, :width], np.float32(1 - 2 * side)
                    excess, room = amounts[0, side], amounts[1, side]
                    if task == _CLIP:
                        clipped[side, y] = _exceeds(phases, bounds, sign)
                        if clipped[side, y]:
                            _clip(phases, bounds, sign, excess[y])
                            _leave_out(gaps, n, y, excess[y])
                    elif task == _MEASURE:
                        _measure_room(phases, bounds, sign, sizes, room[y])
                        _leave_out(gaps, n, y, room[y])
                    elif task == _SHARE:
                        _sum_around(room, y, radius, clipped[side, :0], spare, sums)
                        shares = excess[y]
                        for x in range(width):
                            shares[x] = (
                                shares[x] / max(sums[x], shares[x]) if shares[x] > 0 else shares[x]
                            )
                    else:
                        _sum_around(excess, y, radius, clipped[side], spare, sums)
                        _collect(phases, bounds, sign, sizes, sums)
