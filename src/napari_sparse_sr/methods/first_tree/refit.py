"""One Newton-like step on all regressors, against the residual of the assembled image.

Patches overlap, so the regressors are fitted jointly. For each, the step solves its own normal
equations on the batch's residual, damped by its Gram matrix over earlier batches. Holding the
batch's own Gram matrix as well keeps the step stable whatever the batch brings.
"""

from typing import NamedTuple

import numpy as np

from ...core.work import Work
from ...kernels.patches import banded, to_cells, unbanded
from ...kernels.tables import Tables, pack_one
from ...simd.arrays import LANES, aligned_zeros, round_up
from ...simd.jit import kernel, step
from ...simd.linalg import GROUP, add_scaled, clear, dot, eliminate, multiply_group
from ...simd.vector import load, poke, store
from .stage import SPAN

_PIXELS = 64  # gathered at once


class Samples(NamedTuple):
    """A batch as a stage saw it. Sample i is one pixel in one turn."""

    features: np.ndarray  # (samples, padded)
    slots: np.ndarray  # (samples,)
    residual: np.ndarray  # cells, flat; zero where unknown
    corners: np.ndarray  # (samples,): the index of each patch's corner; -1 for none
    offsets: np.ndarray  # (vectors of a banded patch,): from that corner


@step
def gather_residual(samples: Samples, sample: int, out: np.ndarray, at: int) -> None:
    """Copy the residual under a sample's patch into `out`, from flat index `at` on.

    The bands' padding gets the next cells' values, which the weights' zeros there cancel.
    """
    for vector in range(len(samples.offsets)):
        start = samples.corners[sample] + samples.offsets[vector]
        store(out, at + vector * LANES, load(samples.residual, start))


def cosine_window(scale: int) -> np.ndarray:
    """How far a step moves each value of a patch, in cell order: most where it knows most."""
    profile = np.sin(np.pi * (np.arange(SPAN * scale) + 0.5) / (SPAN * scale)) ** 1.2 * 2 / SPAN
    return to_cells(np.outer(profile, profile), scale).ravel()


class Regressors:
    """The regressors in training, each drawn toward its `prior` until it has seen enough data."""

    def __init__(self, prior: np.ndarray, scale: int) -> None:
        self._scale = scale
        self.weights, self._prior = banded(prior, SPAN), banded(prior, SPAN)
        self.tables = Tables.of(self.weights)
        self._grams = aligned_zeros(len(prior), prior.shape[1], round_up(prior.shape[1]))
        self._window = banded(cosine_window(scale), SPAN)
        self._counts = np.zeros(len(prior))
        self._steps = 0

    def result(self) -> np.ndarray:
        """The regressors as they stand."""
        return unbanded(self.weights, SPAN, self._scale)

    def update(self, samples: Samples, rate: float, scarcity: float, work: Work) -> None:
        """Take a step. A regressor with `scarcity` samples a batch goes halfway from its prior."""
        order = np.empty(len(samples.slots), np.int32)
        starts = np.zeros(len(self.weights) + 2, np.int64)
        _sort_by_slot(samples.slots, samples.corners, order, starts)
        self._steps += 1
        memory = max(1 / self._steps, 0.03)
        self._counts += memory * (np.diff(starts[:-1]) - self._counts)
        pulls = (scarcity / (scarcity + self._counts + 1e-9)).astype(np.float32)
        features, lead = self._grams.shape[1:]
        width = lead + self.weights.shape[2]

        def update(part: slice) -> None:
            _update(
                samples,
                order,
                starts[part.start : part.stop + 1],
                (self.weights[part], self._prior[part], self.tables.part(part)),
                self._grams[part],
                pulls[part],
                self._window,
                np.float32(rate),
                np.float32(memory),
                aligned_zeros(_PIXELS, width),
                aligned_zeros(lead, _PIXELS),
                aligned_zeros(features + GROUP, width),
            )

        work.split(update, len(self.weights), max(len(self.weights) // (8 * work.threads), 1))


@kernel
def _sort_by_slot(
    slots: np.ndarray, corners: np.ndarray, order: np.ndarray, starts: np.ndarray
) -> None:
    """A counting sort of the samples that have a patch."""
    for sample in range(len(slots)):
        starts[slots[sample] + 2] += corners[sample] >= 0
    for slot in range(2, len(starts)):
        starts[slot] += starts[slot - 1]
    for sample in range(len(slots)):
        if corners[sample] >= 0:
            order[starts[slots[sample] + 1]] = sample
            starts[slots[sample] + 1] += 1


@step
def _add_moments(
    samples: Samples, chosen: np.ndarray, rows: np.ndarray, columns: np.ndarray, system: np.ndarray
) -> None:
    """Add `features.T @ [features | residuals]` to the system; its last 8 rows are workspace."""
    lead, features = len(columns), len(system) - GROUP
    for row in range(len(chosen)):
        found = samples.features[chosen[row]]
        for k in range(lead):
            poke(rows, row * rows.shape[1] + k, found[k])
            poke(columns, k * _PIXELS + row, found[k])
    for row in range(len(chosen)):
        gather_residual(samples, chosen[row], rows, row * rows.shape[1] + lead)
    for first in range(0, features, GROUP):
        multiply_group(columns, first, rows[: len(chosen)], system[features:])
        for member in range(GROUP):
            add_scaled(system[first + member], 1, system[features + member])


@step
def _damp(system: np.ndarray, gram: np.ndarray, rate: float, memory: float) -> bool:
    """Fold the batch's Gram matrix into the running one, and add that back over `rate`."""
    trace = np.float32(0)
    for k in range(len(gram)):
        add_scaled(gram[k], -memory, gram[k])
        add_scaled(gram[k], memory, system[k, : gram.shape[1]])
        add_scaled(system[k], 1 / rate, gram[k])
        trace += system[k, k]
    for k in range(len(gram)):
        system[k, k] = system[k, k] * np.float32(1.02) + np.float32(1e-6) * trace
    return bool(trace > 1e-20)


@kernel
def _update(
    samples: Samples,
    order: np.ndarray,
    starts: np.ndarray,
    state: tuple,
    grams: np.ndarray,
    pulls: np.ndarray,
    window: np.ndarray,
    rate: float,
    memory: float,
    rows: np.ndarray,
    columns: np.ndarray,
    system: np.ndarray,
) -> None:
    weights, priors, tables = state
    features, lead = grams.shape[1:]
    weight = np.float32(0)
    for value in window:
        weight += value
    for slot in range(len(weights)):
        if starts[slot] == starts[slot + 1]:
            continue
        clear(system)
        for first in range(starts[slot], starts[slot + 1], _PIXELS):
            _add_moments(
                samples,
                order[first : min(first + _PIXELS, starts[slot + 1])],
                rows,
                columns,
                system,
            )
        if not _damp(system, grams[slot], rate, memory):
            continue
        eliminate(system, features)
        trust, pull = np.float32(1) - pulls[slot], pulls[slot] * rate / (np.float32(1) + rate)
        for k in range(features):
            change, now, prior = system[k, lead:], weights[slot, k], priors[slot, k]
            for value in range(len(window)):
                change[value] = trust * change[value] + pull * (prior[value] - now[value])
            # Every patch sums to zero, so the result keeps the input's flux.
            mean = dot(window, change) / weight
            for value in range(len(window)):
                now[value] += window[value] * (change[value] - mean)
        pack_one(weights[slot], tables, slot)
