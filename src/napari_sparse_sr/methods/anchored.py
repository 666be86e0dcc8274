"""Anchored regression in one pass: project, descend, regress, accumulate.

`anr` is the case of many roots and no children; `anr-tree` has 16 children a root.
"""

from typing import NamedTuple

import numpy as np

from ..imaging.box import Box
from ..simd.arrays import LANES, aligned_zeros, padded, round_up
from ..simd.jit import kernel, step
from ..simd.linalg import GROUP, largest, multiply_group
from ..simd.vector import (
    fma,
    greater_bits,
    join_halves,
    largest_lane,
    load,
    lowest_bit,
    peek,
    prefetch,
    splat,
    split_halves,
    store,
    total,
)
from .patches import Placement, add_row
from .taps import Reading, Taps, project_row

CHUNK = 3 * LANES  # patch values that `regress` finds at once
_CLEAN = np.zeros((0, 0, 0), np.float32)


class Router(NamedTuple):
    """Chooses a pixel's regressor from its leading features and its noise."""

    roots: np.ndarray  # (dimensions, roots padded)
    children: np.ndarray  # (roots, dimensions, 16), or empty
    edges: np.ndarray  # (16,): between bins, of feature energy over noise variance; then infinity
    slots: np.ndarray  # (bins, leaves): the regressor of each; the last bin is for no noise

    @classmethod
    def flat(cls, anchors: np.ndarray) -> "Router":
        """The anchor of largest absolute correlation, whatever the noise."""
        slots = np.arange(len(anchors), dtype=np.int32)[None]
        return cls(
            padded(anchors.T, LANES), aligned_zeros(0, 0, LANES), aligned_zeros(LANES), slots
        )


def pack(regressors: np.ndarray) -> np.ndarray:
    """Regressors (count, features, patch values) as the bfloat16 tables that `regress` reads."""
    count, features, size = regressors.shape
    tables = aligned_zeros(count, round_up(size, CHUNK) // CHUNK, round_up(features, 2) // 2, CHUNK)
    for at in range(0, count, 256):
        _pack(padded(regressors[at : at + 256], 2, CHUNK), tables[at : at + 256])
    return tables


@step
def pack_one(regressor: np.ndarray, table: np.ndarray) -> None:
    """Pack one padded regressor: each table entry holds two features' coefficients."""
    chunks, pairs, _ = table.shape
    for chunk in range(chunks):
        for pair in range(pairs):
            for at in range(0, CHUNK, LANES):
                even = load(regressor[2 * pair], chunk * CHUNK + at)
                odd = load(regressor[2 * pair + 1], chunk * CHUNK + at)
                store(table[chunk, pair], at, join_halves(even, odd))


@kernel
def _pack(regressors: np.ndarray, tables: np.ndarray) -> None:
    for slot in range(len(tables)):
        pack_one(regressors[slot], tables[slot])


@step
def child_scores(features: np.ndarray, children: np.ndarray, root: int) -> object:
    """The correlations of a feature vector with a root's 16 children."""
    even = odd = splat(0)
    for k in range(0, children.shape[1], 2):
        at = (root * children.shape[1] + k) * LANES
        even = fma(splat(peek(features, k)), load(children, at), even)
        odd = fma(splat(peek(features, k + 1)), load(children, at + LANES), odd)
    return even + odd


@step
def noise_bin(features: np.ndarray, precision: float, edges: np.ndarray) -> int:
    """The bin of a pixel's signal-to-noise ratio."""
    leading = load(features, 0) * splat(precision)
    return lowest_bit(~greater_bits(splat(total(leading * leading)), load(edges, 0)))


@step
def _descend_row(
    features: np.ndarray,
    count: int,
    router: Router,
    scores: np.ndarray,
    spare: np.ndarray,
    out: np.ndarray,
) -> None:
    """Each pixel's leaf. A level is done for the whole row, so that pixels overlap in time."""
    for x in range(0, count, GROUP):
        multiply_group(features, x, router.roots, scores)
        for member in range(GROUP):
            out[x + member] = largest(scores[member], spare)
    if len(router.children):
        for x in range(count):
            out[x] = out[x] * LANES + largest_lane(
                child_scores(features[x], router.children, out[x])
            )


@step
def regress(
    features: np.ndarray, tables: np.ndarray, slot: int, coming: int, patch: np.ndarray
) -> None:
    """`patch = features @ regressor`, while the `coming` regressor is fetched."""
    _, chunks, pairs, _ = tables.shape
    for chunk in range(chunks):
        a = b = c = d = e = f = splat(0)
        for pair in range(pairs):
            even, odd = splat(peek(features, 2 * pair)), splat(peek(features, 2 * pair + 1))
            at = ((slot * chunks + chunk) * pairs + pair) * CHUNK
            for line in range(0, CHUNK, LANES):
                prefetch(tables, at + (coming - slot) * chunks * pairs * CHUNK + line)
            high, low = split_halves(load(tables, at))
            a, b = fma(even, high, a), fma(odd, low, b)
            high, low = split_halves(load(tables, at + LANES))
            c, d = fma(even, high, c), fma(odd, low, d)
            high, low = split_halves(load(tables, at + 2 * LANES))
            e, f = fma(even, high, e), fma(odd, low, f)
        store(patch, chunk * CHUNK, a + b)
        store(patch, chunk * CHUNK + LANES, c + d)
        store(patch, chunk * CHUNK + 2 * LANES, e + f)


class Trace(NamedTuple):
    """Each row of pixels' features and regressors, kept for training."""

    features: np.ndarray  # (rows, width padded to 8, features)
    slots: np.ndarray  # (rows, width padded to 8)

    @classmethod
    def blank(cls, rows: int, width: int, features: int) -> "Trace":
        """Room for so many rows."""
        width = round_up(width, GROUP)
        return cls(aligned_zeros(rows, width, features), np.zeros((rows, width), np.int32))


def sweep(
    reading: Reading,
    precision: np.ndarray | None,
    anchors: Box,
    taps: Taps,
    router: Router,
    tables: np.ndarray,
    where: Placement,
    canvas: np.ndarray,
    trace: Trace | None = None,
) -> None:
    """Add to the canvas the patch of each pixel in `anchors`."""
    width = anchors.shape[1]
    _sweep(
        reading,
        _CLEAN if precision is None else precision,
        anchors,
        taps.laid_on(reading),
        router,
        tables,
        trace or Trace.blank(1, width, taps.matrix.shape[1]),
        aligned_zeros(GROUP + 1, router.roots.shape[1]),
        *where.scratch(width, tables.shape[1] * CHUNK),
        where,
        canvas,
    )


@kernel
def _sweep(
    reading: Reading,
    precision: np.ndarray,
    anchors: Box,
    taps: tuple,
    router: Router,
    tables: np.ndarray,
    trace: Trace,
    scores: np.ndarray,
    patches: np.ndarray,
    sums: np.ndarray,
    where: Placement,
    canvas: np.ndarray,
) -> None:
    height, width = anchors.bottom - anchors.top, anchors.right - anchors.left
    clean, leaves = len(router.slots) - 1, router.slots.shape[1]
    for row in range(len(canvas) * height):
        n, y = divmod(row, height)
        features, slots = (
            trace.features[row % len(trace.slots)],
            trace.slots[row % len(trace.slots)],
        )
        first = project_row(reading, n, anchors.top + y, anchors.left, width, taps, features)
        _descend_row(features, width, router, scores, scores[GROUP], slots)
        for x in range(width):
            found = clean
            if clean and len(precision):
                found = noise_bin(features[x], peek(precision, first + x), router.edges)
            slots[x] = peek(router.slots, found * leaves + slots[x])
        for x in range(width):
            regress(
                features[x],
                tables,
                slots[x],
                slots[min(x + 2, width - 1)],
                patches[x + len(sums) - 1],
            )
        add_row(patches, y, height, n, sums, where, canvas)
