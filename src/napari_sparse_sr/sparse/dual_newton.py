"""Newton's method on the dual of the centred elastic net.

The optimum of `|x - v D|^2 + penalty |v|_1 + alpha |v - c|^2` is
`v(r) = shrink(c + D r / alpha, penalty / (2 alpha))` at the residual `r = x - v(r) D`.
That equation is piecewise linear and has only as many unknowns as a signal has dimensions.

Sixteen signals take their steps together, so that they share each pass over the dictionary and
each factorisation. One that is solved hands its lane to the next. Lanes never mix, so a signal's
code does not depend on which others are coded with it.
"""

from typing import NamedTuple

import numpy as np

from ..simd.arrays import LANES, aligned_zeros, padded, round_up
from ..simd.jit import kernel, step
from ..simd.linalg import (
    GROUP,
    WIDE,
    add_rows,
    add_scaled,
    add_to_block,
    clear,
    copy,
    dot,
    empty_block,
    list_bits,
    multiply_panels,
)
from ..simd.systems import blank_factor, solve_lanes
from ..simd.vector import (
    fma,
    greater_bits,
    if_greater,
    load,
    magnitude,
    peek,
    poke,
    splat,
    store,
    total,
)
from .codes import Codes, Dictionary

_TOLERANCE = 3e-6  # of the residual's equation, for signals of about unit length
_NEWTON_STEPS = 30


class _Lanes(NamedTuple):
    """The state of the 16 signals that are being solved, a row for each."""

    rows: np.ndarray  # which signal; -1 for none
    steps: np.ndarray  # how many it has taken
    scores: np.ndarray  # c + D r / alpha
    remainders: np.ndarray  # x - r
    gradients: np.ndarray  # x - r - v D
    curvatures: np.ndarray  # the sum of the active atoms' outer products; its lower triangle
    active: np.ndarray  # a bit for each atom
    directions: np.ndarray  # the residual's step, over alpha
    moves: np.ndarray  # the scores' step

    @classmethod
    def blank(cls, dictionary: Dictionary) -> "_Lanes":
        (size, width), grouped = dictionary.rows.shape, round_up(LANES, GROUP)
        return cls(
            np.full(LANES, -1),
            np.zeros(LANES, np.int64),
            aligned_zeros(LANES, size),
            aligned_zeros(LANES, width),
            aligned_zeros(LANES, width),
            aligned_zeros(LANES, round_up(dictionary.dimension, GROUP) + 1, width),
            np.zeros((LANES, size // WIDE), np.int64),
            aligned_zeros(grouped, width),
            aligned_zeros(
                grouped, size + LANES
            ),  # rows a power of two apart would share a cache set
        )


class _Lists(NamedTuple):
    """Workspace for one signal's step."""

    bits: np.ndarray  # of the atoms that are active after it
    indices: np.ndarray
    values: np.ndarray
    moves: np.ndarray
    pairs: np.ndarray  # each atom that came or went, and then the same with the change's sign

    @classmethod
    def blank(cls, size: int, width: int) -> "_Lists":
        values, moves = aligned_zeros(2, size + LANES)
        pairs = aligned_zeros(2 * size, width)
        return cls(
            np.empty(size // WIDE, np.int64), np.empty(size + 1, np.int32), values, moves, pairs
        )


def dual_newton(
    signals: np.ndarray,
    dictionary: Dictionary,
    penalty: float,
    alpha: float,
    centres: Codes,
    residuals: np.ndarray,
) -> tuple[np.ndarray, Codes]:
    """Start from the given residuals. Returns which signals converged, and their codes."""
    size, width = dictionary.rows.shape
    places = np.full(len(signals), -1)
    found = Codes.blank(np.zeros(len(signals), int), len(signals) * size)
    _solve(
        (padded(signals, LANES), centres, padded(residuals / alpha, LANES)),
        dictionary.rows,
        dictionary.panels,
        np.float32(penalty / (2 * alpha)),
        np.float32(alpha),
        found,
        places,
        _Lanes.blank(dictionary),
        blank_factor(dictionary.dimension),
        _Lists.blank(size, width),
    )
    solved = places >= 0
    return solved, found.mixed(places[solved, None], np.ones(solved.sum()))


@step
def _shrink(values: object, threshold: float) -> object:
    low, high = splat(-threshold), splat(threshold)
    capped = if_greater(high, values, values, high)
    return values - if_greater(capped, low, capped, low)


@step
def _add_outer_products(curvature: np.ndarray, pairs: np.ndarray, count: int) -> None:
    """Add to the lower triangle the outer products of `count` pairs of consecutive rows."""
    rows, width = curvature.shape
    for row in range(0, rows - 1, GROUP):
        for column in range(0, min(row + GROUP, width), LANES):
            sums = empty_block()
            for at in range(0, 2 * count * width, 2 * width):
                sums = add_to_block(sums, pairs, at + row, 1, load(pairs, at + width + column))
            for member in range(GROUP):
                at = (row + member) * width + column
                store(curvature, at, load(curvature, at) + sums[member])


@step
def _move(lanes: _Lanes, lane: int, t: float, threshold: float, lists: _Lists) -> int:
    """Add `t` times its move to a lane's scores, and list the atoms that come or go."""
    scores, move, count = lanes.scores[lane], lanes.moves[lane], 0
    for word in range(len(lists.bits)):
        bits = 0
        for part in range(0, WIDE, LANES):
            at = word * WIDE + part
            values = fma(splat(t), load(move, at), load(scores, at))
            store(scores, at, values)
            bits |= greater_bits(magnitude(values), splat(threshold)) << part
        poke(lists.bits, word, bits)
    for word in range(len(lists.bits)):
        changes = peek(lists.bits, word) ^ peek(lanes.active[lane], word)
        count = list_bits(changes, word * WIDE, lists.indices, count)
    return count


@step
def _linearise(
    lanes: _Lanes, lane: int, changes: int, threshold: float, atoms: np.ndarray, lists: _Lists
) -> int:
    """Bring a lane's curvature and gradient up to date with its scores.

    Returns the number of active atoms, and leaves them and minus their coefficients in `lists`.
    """
    bits, indices, values, _, pairs = lists
    scores, width, count = lanes.scores[lane], atoms.shape[1], 0
    for term in range(changes):
        atom = peek(indices, term)
        sign = splat(2 * (peek(bits, atom // WIDE) >> atom % WIDE & 1) - 1)
        for at in range(0, width, LANES):
            part = load(atoms, atom * width + at)
            store(pairs, 2 * term * width + at, part)
            store(pairs, (2 * term + 1) * width + at, sign * part)
    if changes:
        _add_outer_products(lanes.curvatures[lane], pairs, changes)
    for word in range(len(bits)):
        poke(lanes.active[lane], word, peek(bits, word))
        count = list_bits(peek(bits, word), word * WIDE, indices, count)
    for term in range(count):
        score = peek(scores, peek(indices, term))
        poke(values, term, np.copysign(threshold, score) - score)
    copy(lanes.remainders[lane], lanes.gradients[lane])
    add_rows(lanes.gradients[lane], values, indices, count, atoms)
    return count


@step
def _step_length(lists: _Lists, count: int, threshold: float, slope: float) -> float:
    """Minimise the dual over a Newton step, given the scores and moves of the atoms that it flips.

    The dual's slope would rise evenly from `-slope` to 0 but for them. It is piecewise linear, so
    Newton's method finds its root.
    """
    t, low, high = 1.0, 0.0, 1.0
    for _ in range(8):
        first = second = splat(0)
        for at in range(0, count, LANES):
            before, along = load(lists.values, at), load(lists.moves, at)
            after = fma(splat(t), along, before)
            expected = if_greater(magnitude(before), splat(threshold), along, splat(0))
            counted = if_greater(magnitude(after), splat(threshold), along, splat(0))
            change = _shrink(after, threshold) - _shrink(before, threshold)
            first = fma(change - splat(t) * expected, along, first)
            second = fma(counted - expected, along, second)
        derivative = (t - 1) * slope + total(first)
        if derivative <= 0.1 * slope and (t == 1 or derivative >= -0.1 * slope):
            break
        low, high = (low, t) if derivative > 0 else (t, high)
        t -= derivative / (slope + total(second))
        if not low < t < high:
            t = (low + high) / 2
    return t


@step
def _begin(lanes: _Lanes, lane: int, row: int, given: tuple) -> None:
    """Put a signal in a lane, at a residual of zero. Its first step is to the guess."""
    signals, centres, guesses = given
    lanes.rows[lane], lanes.steps[lane] = row, 0
    copy(signals[row], lanes.remainders[lane])
    scores = lanes.scores[lane]
    clear(scores)
    for term in range(centres.starts[row], centres.starts[row + 1]):
        atom = peek(centres.indices, term)
        poke(scores, atom, peek(scores, atom) + peek(centres.values, term))
    copy(guesses[row], lanes.directions[lane])
    clear(lanes.curvatures[lane])
    for word in range(lanes.active.shape[1]):
        lanes.active[lane, word] = 0


@step
def _advance(lanes: _Lanes, lane: int, threshold: float, alpha: float, lists: _Lists) -> int:
    """Take a lane's step, or as much of it as is best. Returns how many atoms came or went."""
    t, changes = 1.0, _move(lanes, lane, 1.0, threshold, lists)
    if changes and lanes.steps[lane]:
        for term in range(changes):
            atom = peek(lists.indices, term)
            along = peek(lanes.moves[lane], atom)
            poke(lists.moves, term, along)
            poke(lists.values, term, peek(lanes.scores[lane], atom) - along)
        store(lists.moves, changes, splat(0))
        slope = dot(lanes.gradients[lane], lanes.directions[lane])
        t = _step_length(lists, changes, threshold, slope)
    if t != 1:
        changes = _move(lanes, lane, t - 1, threshold, lists)
    add_scaled(lanes.remainders[lane], -t * alpha, lanes.directions[lane])
    lanes.steps[lane] += 1
    return changes


@kernel
def _solve(
    given: tuple,
    atoms: np.ndarray,
    panels: np.ndarray,
    threshold: float,
    alpha: float,
    found: Codes,
    places: np.ndarray,
    lanes: _Lanes,
    factor: np.ndarray,
    lists: _Lists,
) -> None:
    """`found` gets the codes as they are solved, and `places` each signal's place among them."""
    begun = ended = solved = 0
    while ended < len(places):
        solve_lanes(lanes.curvatures, alpha, lanes.gradients, factor, lanes.directions)
        for lane in range(LANES):
            if lanes.rows[lane] < 0 and begun < len(places):
                _begin(lanes, lane, begun, given)
                begun += 1
        multiply_panels(lanes.directions, panels, lanes.moves)
        for lane in range(LANES):
            row = lanes.rows[lane]
            if row < 0:
                continue
            changes = _advance(lanes, lane, threshold, alpha, lists)
            count = _linearise(lanes, lane, changes, threshold, atoms, lists)
            if dot(lanes.gradients[lane], lanes.gradients[lane]) <= _TOLERANCE**2:
                start = found.starts[solved]
                for term in range(count):
                    poke(found.indices, start + term, peek(lists.indices, term))
                    poke(found.values, start + term, -peek(lists.values, term))
                places[row], found.starts[solved + 1], solved = solved, start + count, solved + 1
            if places[row] >= 0 or lanes.steps[lane] == _NEWTON_STEPS:
                lanes.rows[lane], ended = -1, ended + 1
