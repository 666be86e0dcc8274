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
    gain: float = 1.0,
    least: float = _LEAST,
) -> None:
    """Limit the cells of the `box` of planes (n, h, w), which extend a pixel beyond it.

    `gaps`, (n, rows, columns) of the box, neither give nor take. Only cells that lie `2 * radius`
    inside the box are final, except at the image's edge. Values are `gain` times the encoding's.
    No value comes nearer to zero than `least` times the dimmest input pixel around it.
    """
    number, largest = cells.dtype.type, float(np.finfo(cells.dtype).max)
    ends = (*encoding.limits, encoding.ceiling, encoding.step)
    limits = tuple(number(min(max(end * gain, -largest), largest)) for end in ends)
    height, width = box.shape
    _limit(
        cells,
        planes,
        box,
        (*limits, number(least)),
        np.zeros((0, 0, 0), bool) if gaps is None else np.ascontiguousarray(gaps),
        radius,
        np.empty(height, bool),
        np.zeros((5, width + 2 * radius + 2), number),
        np.empty((2, height, 2, width), number),
    )


@step
def _find_bounds(
    planes: np.ndarray, first: int, width: int, limits: tuple, rows: np.ndarray
) -> None:
    """Fill `rows[:3]` with a row's lower and upper bounds, and the size of the input around."""
    (bottom, top, ceiling, unit, share), pitch = limits, planes.shape[2]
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
        bound = min(high * share, max(high, -unit)) if high <= 0 else bound
        highs[x], spans[x] = max(min(bound, top), bottom), max(spans[x], high)


@step
def _exceeds(phases: np.ndarray, width: int, rows: np.ndarray) -> bool:
    found = np.int32(0)
    for values in phases:
        for x in range(width):
            found |= np.int32((values[x] < peek(rows[0], x)) | (values[x] > peek(rows[1], x)))
    return found != 0


@step
def _clip(phases: np.ndarray, rows: np.ndarray, debts: np.ndarray) -> None:
    """`debts` gets what clipping adds to each cell, and what it takes away."""
    debts[:] = 0
    added, taken = debts[0], debts[1]
    for values in phases:
        for x in range(len(added)):
            raised = max(values[x], peek(rows[0], x))
            added[x] += raised - values[x]
            values[x] = raised
        for x in range(len(added)):
            lowered = min(values[x], peek(rows[1], x))
            taken[x] += values[x] - lowered
            values[x] = lowered


@step
def _room(value: float, rows: np.ndarray, x: int) -> tuple[float, float]:
    """How far a pixel may go down, and up."""
    span = max(peek(rows[2], x), abs(value))  # a distant bound offers no more than a near one
    return min(value - peek(rows[0], x), span), min(peek(rows[1], x) - value, span)


@step
def _sum_around(
    values: np.ndarray,
    y: int,
    side: int,
    radius: int,
    held: np.ndarray,
    spare: np.ndarray,
    out: np.ndarray,
) -> None:
    """The neighbourhood sums of row `y`, over the rows that are `held`, in one fixed order."""
    width = values.shape[2]
    spare[:] = 0
    for other in range(max(y - radius, 0), min(y + radius + 1, len(values))):
        if not len(held) or held[other]:
            for x in range(width):
                poke(spare, radius + x, peek(spare, radius + x) + peek(values[other, side], x))
    out[:width] = 0
    for shift in range(2 * radius + 1):
        for x in range(width):
            out[x] += peek(spare, x + shift)


@step
def _is_near(clipped: np.ndarray, y: int, radius: int) -> bool:
    found = False
    for other in range(max(y - radius, 0), min(y + radius + 1, len(clipped))):
        found |= clipped[other]
    return found


@step
def _leave_out(gaps: np.ndarray, n: int, y: int, both: np.ndarray) -> None:
    if len(gaps):
        for x in range(gaps.shape[2]):
            if gaps[n, y, x]:
                both[0, x] = both[1, x] = 0


@step
def _measure_room(phases: np.ndarray, rows: np.ndarray, room: np.ndarray) -> None:
    room[:] = 0
    for values in phases:
        for x in range(room.shape[1]):
            down, up = _room(values[x], rows, x)
            poke(room[0], x, peek(room[0], x) + down)
            poke(room[1], x, peek(room[1], x) + up)


@step
def _to_rates(
    debts: np.ndarray, room: np.ndarray, y: int, radius: int, every: np.ndarray, rows: np.ndarray
) -> None:
    """Turn a row's debts into shares of the room around them."""
    for side in range(2):
        owed, offered = debts[side], rows[4]
        _sum_around(room, y, side, radius, every, rows[3], offered)
        for x in range(len(owed)):
            owed[x] = owed[x] / max(offered[x], owed[x]) if owed[x] > 0 else owed[x]


@step
def _collect(
    phases: np.ndarray,
    rates: np.ndarray,
    y: int,
    radius: int,
    clipped: np.ndarray,
    rows: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Move a row's pixels by their share of the debts around them. `shares` is workspace."""
    for side in range(2):
        _sum_around(rates, y, side, radius, clipped, rows[3], shares[side])
    for values in phases:
        for x in range(shares.shape[1]):
            down, up = _room(values[x], rows, x)
            change = (
                min(peek(shares[1], x), np.float32(1)) * up
                - min(peek(shares[0], x), np.float32(1)) * down
            )
            values[x] = min(max(values[x] + change, peek(rows[0], x)), peek(rows[1], x))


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
    ledger: np.ndarray,
) -> None:
    """Rows that are not near a clipped one are only looked at."""
    debts, room, (height, _, width) = ledger[0], ledger[1], ledger.shape[1:]
    for n in range(len(cells)):
        for task in (_CLIP, _MEASURE, _SHARE, _COLLECT):
            for y in range(height):
                if task != _CLIP and not (
                    clipped[y] if task == _SHARE else _is_near(clipped, y, radius)
                ):
                    continue
                phases, first = cells[n, y], (n * planes.shape[1] + box.top + y) * planes.shape[2]
                if task != _SHARE:
                    _find_bounds(planes, first + box.left, width, limits, rows)
                if task == _CLIP:
                    clipped[y] = _exceeds(phases, width, rows)
                    if clipped[y]:
                        _clip(phases, rows, debts[y])
                        _leave_out(gaps, n, y, debts[y])
                elif task == _MEASURE:
                    _measure_room(phases, rows, room[y])
                    _leave_out(gaps, n, y, room[y])
                elif task == _SHARE:
                    _to_rates(debts[y], room, y, radius, clipped[:0], rows)
                else:
                    _collect(phases, debts, y, radius, clipped, rows, room[y])
