"""All stages in one pass down a strip of the image, holding three rows of each in the cache."""

from typing import NamedTuple

import numpy as np

from ...core.box import Box
from ...simd.arrays import LANES, aligned_zeros, round_up
from ...simd.jit import kernel, step
from ...simd.vector import fma, load, peek, splat, store
from .project import PARITIES, TERMS, filter_row, fold_row
from .regress import blend_row, regress_row, to_plain
from .route import VARIANTS, Anchors, route_row
from .shrink import shrink_row

_STRIP = 160  # pixels; three folded rows of every stage then fit a 512 kB cache
_NONE = np.zeros(0, np.float32)


class Stages(NamedTuple):
    """A model laid out for `sweep`. A *layer* is a stage's filters or, last, the atoms."""

    filters: np.ndarray  # every layer's, `packed` end to end
    layers: np.ndarray  # (layers, 6): where its filters start, its inputs and outputs by parity
    anchors: Anchors
    thresholds: np.ndarray  # (stages, channels) of `shrink_row`
    sources: np.ndarray  # (phases, 4): the last layer's outputs that make each pixel of a cell
    weights: np.ndarray  # (phases, 4): and their weights


class _Rows(NamedTuple):
    """The buffers for the rows that a sweep is working on."""

    terms: np.ndarray  # (layers, 3, folded row)
    features: np.ndarray
    scores: np.ndarray
    choices: np.ndarray  # the same memory, as int32
    by_pixel: np.ndarray
    codes: np.ndarray


def sweep(
    stages: Stages,
    band: float,
    inputs: np.ndarray,
    shape: tuple[int, ...],
    inverse_noise: np.ndarray | None,
    wanted: Box,
) -> np.ndarray:
    """The detail of the `wanted` part of planes, as cells (n, rows, phases, padded).

    The planes and `inverse_noise` have a `shape` of (n, h, w), and `inputs` are laid out as their
    `differences` are. With a `band`, regressors are blended.
    """
    layers, (_, size, channels) = len(stages.layers), stages.anchors.rows.shape
    strip = min(round_up(wanted.shape[1] + 2 * layers - 2), _STRIP)
    read, outputs = (PARITIES * stages.layers[:, 1:3].max(axis=0)).tolist()
    rows = _Rows(
        aligned_zeros(layers, 3, strip * TERMS * read + 5 * LANES),
        aligned_zeros(strip * outputs),
        scores := aligned_zeros(strip),
        scores.view(np.int32),
        aligned_zeros(strip * channels),
        aligned_zeros((strip + LANES) * channels),
    )
    height, width = wanted.shape
    cells = np.empty((shape[0], height, len(stages.sources), width + LANES), np.float32)
    _sweep(
        stages,
        inputs,
        _NONE if inverse_noise is None else inverse_noise.ravel(),
        shape,
        wanted,
        rows,
        (np.float32(band), aligned_zeros(strip, VARIANTS * round_up(size))) if band else None,
        cells,
    )
    return cells


@step
def _unfold_row(
    stages: Stages, outputs: np.ndarray, width: int, cells: np.ndarray, left: int
) -> None:
    """Combine the last layer's outputs into the pixels of each cell."""
    channels = PARITIES * stages.layers[-1, 2]
    for phase in range(len(cells)):
        sources, weights = stages.sources[phase], stages.weights[phase]
        for x in range(0, width, LANES):
            sums = splat(0)
            for parity in range(PARITIES):
                at = x * channels + peek(sources, parity) * LANES
                sums = fma(splat(peek(weights, parity)), load(outputs, at), sums)
            store(cells[phase], left + x, sums)


@kernel
def _sweep(
    stages: Stages,
    inputs: np.ndarray,
    inverse_noise: np.ndarray,
    shape: tuple[int, int, int],
    wanted: Box,
    rows: _Rows,
    blend: tuple | None,
    cells: np.ndarray,
) -> None:
    anchors, features, last = stages.anchors, rows.features, len(stages.layers) - 1
    channels, strip = anchors.rows.shape[2], len(rows.choices)
    height, columns = cells.shape[1], wanted.right - wanted.left
    for n in range(len(cells)):
        for left in range(0, columns, strip - 2 * last):
            useful = min(columns - left, strip - 2 * last)
            x = wanted.left + left - last - 1
            for y in range(height + 2 * last + 2):
                line = n * shape[1] + wanted.top - last - 1 + y
                source, pitch = inputs, shape[2]
                start = line * PARITIES * stages.layers[0, 1] * pitch + x
                for layer in range(min(y // 2, last) + 1):
                    row, ring, spec = y - 2 * layer, rows.terms[layer], stages.layers[layer]
                    blocks = -(-(useful + 2 * (last - layer)) // LANES)
                    fold_row(source, start, pitch, spec[1], blocks, ring[row % 3])
                    if row < 2:
                        break
                    three = ring[(row + 1) % 3], ring[(row + 2) % 3], ring[row % 3]
                    filter_row(
                        three, spec[1], stages.filters[spec[0] :], spec[2:], blocks, features
                    )
                    if layer == last:
                        _unfold_row(stages, features, useful, cells[n, row - 2], left)
                        break
                    width = blocks * LANES
                    if len(inverse_noise):
                        at = (line - layer - 1) * shape[2] + x + layer + 1
                        thresholds = stages.thresholds[layer]
                        shrink_row(features, inverse_noise[at:], thresholds, blocks, features)
                    if blend is None:
                        route_row(features, anchors.rows[layer], blocks, rows.scores)
                        regress_row(features, anchors, layer, rows.choices[:width], rows.by_pixel)
                    else:
                        (band, shares), sums = blend, rows.scores[:width]
                        blend_row(features, anchors, layer, band, shares, sums, rows.by_pixel)
                    source, start, pitch = rows.codes, 0, strip + LANES
                    to_plain(rows.by_pixel, channels, anchors.codes, width, source, start, pitch)
