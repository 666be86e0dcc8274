"""Training one stage on a stream of fresh batches, in memory that does not grow with the data."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ...core.work import Work
from ...simd.arrays import round_up
from ...training.examples import Examples
from ..base import Window
from .batch import ANCHORS, CROP, FRAME, INNER, MARGIN, PIECE, Batch
from .refit import Regressors
from .seed import grow_tree, principal_filters, sample_inputs
from .stage import (
    BIN_EDGES,
    COARSE_BINS,
    SIDE,
    SPAN,
    Runner,
    Stage,
    context_side,
    slot_table,
)
from .steer import Steering, descend

_STEERED = 6000  # pixels of a piece that steer the filters: those of most energy
_PRIOR = 25  # pixels of the training images that weigh as much as a regressor's prior
_RATE = 0.7


class Piece(NamedTuple):
    """Crops as the earlier stages leave them."""

    window: Window
    context: np.ndarray  # a canvas of the detail that they found
    missing: np.ndarray  # a canvas of the detail that is still to be found
    valid: np.ndarray  # (crops, rows, columns)
    bicubic_error: float


class Trainer:
    """Fits the stage that follows `earlier`."""

    def __init__(
        self, examples: Examples, earlier: Sequence[Runner], blended: bool, work: Work
    ) -> None:
        self.examples, self.earlier, self.work, self.scale = examples, earlier, work, examples.scale
        self._blended, self._drawn = blended, 0

    def _keys(self, count: int) -> list[tuple[int, ...]]:
        self._drawn += 1
        return [(len(self.earlier), self._drawn, index) for index in range(count)]

    def _piece(self, key: tuple[int, ...]) -> Piece:
        low, variance, detail, valid, _ = self.examples.draw(key, PIECE, CROP, MARGIN, mixed=True)
        # Scores are in decibels, so quiet crops count for somewhat more than their error says.
        errors = np.einsum("nyx,nyx->n", detail, detail)
        gains = ((errors / detail[0].size + 1e-4) ** np.float32(-0.3))[:, None, None]
        low, precision = low * gains, 1 / (np.sqrt(variance) * gains + np.float32(1e-20))
        window = Window(low, precision, INNER, FRAME, self.work)
        canvas = window.canvas(self.scale)
        for runner in self.earlier:
            runner.add(window, SPAN // 2, canvas.copy(), canvas)
        missing = INNER.of(canvas, FRAME, self.scale)
        missing = np.subtract(np.multiply(detail, gains, out=detail), missing, out=detail)
        return Piece(window, canvas, missing, valid, float(errors @ gains.ravel() ** 2))

    def _inputs(self, side: int) -> np.ndarray:
        """A sample of what the stage reads, drawn by the size of the detail to be found there."""

        def sample(key: tuple[int, ...]) -> np.ndarray:
            piece = self._piece(key)
            chances = (
                np.abs(piece.missing[:, :: self.scale, :: self.scale], dtype=np.float64)
                * piece.valid
                + 1e-30
            )
            chosen = np.random.default_rng(key).choice(
                chances.size, 1200, p=chances.ravel() / chances.sum()
            )
            return self._read(piece, chosen, side)

        return np.concatenate(self.work.map(sample, self._keys(32)))

    def _read(self, piece: Piece, chosen: np.ndarray, side: int) -> np.ndarray:
        n, y, x = np.unravel_index(chosen, piece.valid.shape)
        return sample_inputs(
            piece.window.planes, piece.context, (n, y + MARGIN, x + MARGIN), self.scale, side
        )

    def seed(self, features: int, roots: int) -> Stage:
        """A stage with clustered anchors, and a blank regressor for each root and noise bin."""
        side = context_side(self.scale) if self.earlier else 0
        inputs = self._inputs(side)
        matrix = principal_filters(inputs, features, self.scale, side)
        edges = np.array(() if self.examples.noiseless else BIN_EDGES, np.float32)
        slots = slot_table(roots, len(edges) + 1, len(edges) + 1)
        return Stage(
            matrix[: SIDE**2].reshape(SIDE, SIDE, features),
            matrix[SIDE**2 :].reshape(side, side, features),
            *grow_tree(inputs @ matrix, roots, np.random.default_rng(self.examples.seed)),
            edges,
            slots,
            np.zeros((slots.max() + 1, features, (SPAN * self.scale) ** 2), np.float32),
        )

    def fit(
        self, stage: Stage, turns: int, steps: int, steer: bool, work: Work, caution: float = 1
    ) -> Stage:
        """Refit a stage for `steps` batches. Its regressors are the prior, of weight `caution`."""
        pieces = 8 if turns == 1 else 4
        regressors = Regressors(stage.regressors, self.scale)
        batch = Batch(pieces, turns, self.scale, round_up(stage.filters.shape[2]))
        steering = Steering(self._inputs(len(stage.context))) if steer else None
        scarcity = caution * _PRIOR * pieces * PIECE * CROP**2 * turns / self.examples.pixels
        # Every turn answers the whole residual, so a higher rate would overshoot.
        rate = min(_RATE, 1.1 / turns)
        for index in range(steps):
            left = 1 - index / steps
            steering = steering if left > 0.1 else None  # the regressors have the last word
            runner = Runner(
                stage, self.scale, turns, regressors.tables, self._blended and not steer
            )
            forward = partial(self._forward, runner, batch, regressors if steering else None)
            after, before, descents = zip(*work.map(forward, self._keys(pieces)), strict=True)
            if steering:
                stage = steering.update(stage, descents, (left - 0.1) / 0.9)
            regressors.update(batch.samples, rate * left**1.5, scarcity, work)
            work.report(
                (index + 1) / steps, "Fitting regressors", sum(after) / max(sum(before), 1e-30)
            )
        return replace(stage, regressors=regressors.result())

    def _forward(
        self, runner: Runner, batch: Batch, steered: Regressors | None, key: tuple[int, ...]
    ) -> tuple:
        """Run the stage on a piece: its error, bicubic's, and the descent if it is `steered`."""
        piece, index = self._piece(key), key[-1]
        traces, found = batch.traces(index), piece.window.canvas(self.scale)
        runner.add(piece.window, SPAN // 2, piece.context, found, traces)
        error = batch.record(index, piece.missing - INNER.of(found, FRAME, self.scale), piece.valid)
        if steered is None:
            return error, piece.bicubic_error, None
        features = traces[0].features
        energy = np.einsum("ijk,ijk->ij", features, features).reshape(PIECE, *ANCHORS.shape)
        energy = INNER.of(energy, ANCHORS) * piece.valid
        chosen = np.flatnonzero(energy > np.partition(energy, -_STEERED, axis=None)[-_STEERED])
        inputs = self._read(piece, chosen, len(runner.stage.context))
        return (
            error,
            piece.bicubic_error,
            descend(runner, steered, batch.samples, batch.numbers(index)[chosen], inputs),
        )


def split_roots(stage: Stage) -> Stage:
    """The same function, with each leaf given its own copy of its root's regressor."""
    bins = len(stage.slots)
    slots = slot_table(len(stage.roots), bins, min(COARSE_BINS, bins - 1))
    parents = np.zeros(slots.max() + 1, int)
    parents[slots] = stage.slots
    return replace(stage, slots=slots, regressors=stage.regressors[parents])
