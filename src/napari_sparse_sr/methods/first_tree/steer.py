"""Moving a stage's filters and anchors down the gradient of the regression error.

Principal components keep what varies most, and clustering cuts where features are sparse;
neither knows what predicts best. Filters change a pixel's patch directly. They and the anchors
also change its leaf: for a pixel near a boundary, the error under the regressor on the far side
says which way the boundary should move.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...kernels.routing import Router, child_scores
from ...simd.arrays import LANES, aligned_zeros, padded
from ...simd.jit import kernel, step
from ...simd.linalg import GROUP, add_scaled, clear, dot, largest, multiply_group
from ...simd.vector import largest_lane, store
from .refit import Regressors, Samples, gather_residual
from .stage import ROUTING, SIDE, Runner, Stage

_RATES = 0.04, 0.005, 0.005  # a step's length against that of a filter, a root and a child
_BANDS = 0.06, 0.04  # how near a boundary of roots and of children a pixel must be, as a cosine


class Descent(NamedTuple):
    """Minus the error's gradient; one row a filter or an anchor."""

    filters: np.ndarray
    roots: np.ndarray
    children: np.ndarray


class _Adam:
    """Steps of about unit length along the last axis (Kingma and Ba, 2015)."""

    def __init__(self) -> None:
        self._mean = self._square = np.zeros(())
        self._steps = 0

    def step(self, descent: np.ndarray) -> np.ndarray:
        self._steps += 1
        self._mean = 0.8 * self._mean + 0.2 * descent
        self._square = 0.97 * self._square + 0.03 * np.square(descent, dtype=np.float64).sum(
            -1, keepdims=True
        )
        return self._mean / np.sqrt(self._square / (1 - 0.97**self._steps) + 1e-30)


class Steering:
    """Takes the steps. Filters move in whitened coordinates, given by a sample of their inputs."""

    def __init__(self, inputs: np.ndarray) -> None:
        variances, axes = np.linalg.eigh(inputs.T.astype(np.float64) @ inputs)
        spread = np.sqrt(np.maximum(variances, 0) + 1e-4 * variances.mean() + 1e-30)
        self._whiten, self._colour = axes / spread, (axes * spread).T
        self._optimisers = _Adam(), _Adam(), _Adam()

    def update(self, stage: Stage, descents: tuple[Descent, ...], rate: float) -> Stage:
        """The stage after a step along the sum of the descents."""
        filters, *anchors = (np.sum(parts, axis=0) for parts in zip(*descents, strict=True))
        moves = zip(_RATES, self._optimisers, (filters @ self._whiten, *anchors), strict=True)
        move, roots, children = (rate * own * adam.step(descent) for own, adam, descent in moves)
        matrix = np.concatenate(
            [part.reshape(-1, len(move)) for part in (stage.filters, stage.context)]
        )
        matrix = matrix + (self._whiten @ move.T) * np.linalg.norm(self._colour @ matrix, axis=0)
        matrix[SIDE**2 // 2] -= matrix[: SIDE**2].sum(axis=0)  # filters ignore the mean
        filters, context = np.split(matrix.astype(np.float32), [SIDE**2])
        return replace(
            stage,
            filters=filters.reshape(stage.filters.shape),
            context=context.reshape(stage.context.shape),
            roots=(stage.roots + roots).astype(np.float32),
            children=(stage.children + children.reshape(stage.children.shape)).astype(np.float32),
        )


def descend(
    runner: Runner, regressors: Regressors, samples: Samples, chosen: np.ndarray, inputs: np.ndarray
) -> Descent:
    """The descent over the `chosen` samples, whose inputs are given."""
    anchors = padded(runner.stage.roots), padded(runner.stage.children.reshape(-1, ROUTING))
    moves = aligned_zeros(*anchors[0].shape), aligned_zeros(*anchors[1].shape)
    pulls = aligned_zeros(len(chosen), samples.features.shape[1])
    _descend(
        samples,
        chosen,
        runner.router,
        anchors,
        _BANDS,
        regressors.weights,
        pulls,
        moves,
        aligned_zeros(GROUP, runner.router.roots.shape[1]),
        aligned_zeros(2, regressors.weights.shape[2]),
        aligned_zeros(GROUP, samples.features.shape[1]),
    )
    return Descent(pulls[:, : regressors.weights.shape[1]].T @ inputs, *moves)


@step
def _runner_up(scores: np.ndarray) -> tuple[int, int, float, float]:
    """The indices and values of the two largest absolute scores."""
    best = largest(scores)
    top, scores[best] = scores[best], 0
    second = largest(scores)
    return best, second, top, scores[second]


@step
def _swap_gain(
    features: np.ndarray, weights: np.ndarray, slot: int, other: int, patches: np.ndarray
) -> float:
    """How far half the squared error would fall under another regressor."""
    residual, change = patches[0], patches[1]
    clear(change)
    for k in range(weights.shape[1]):
        add_scaled(change, features[k], weights[other, k])
        add_scaled(change, -features[k], weights[slot, k])
    return dot(residual, change) - dot(change, change) / 2


@step
def _push(
    force: float,
    rivals: tuple,
    first: int,
    features: np.ndarray,
    anchors: np.ndarray,
    move: np.ndarray,
    pull: np.ndarray,
) -> None:
    """Add the gradient of `force` times the runner-up's lead over the winner."""
    best, second, top, next_best = rivals
    for index, factor in (
        (first + best, -force * np.sign(top)),
        (first + second, force * np.sign(next_best)),
    ):
        add_scaled(move[index], factor, features[:ROUTING])
        add_scaled(pull, factor, anchors[index])


@kernel
def _descend(
    samples: Samples,
    chosen: np.ndarray,
    router: Router,
    anchors: tuple,
    bands: tuple[float, float],
    weights: np.ndarray,
    pulls: np.ndarray,
    moves: tuple,
    scores: np.ndarray,
    patches: np.ndarray,
    group: np.ndarray,
) -> None:
    """Minus the error's gradient in each sample's features, and in all the anchors."""
    features = group[0]
    for row in range(len(chosen)):
        slot, pull = samples.slots[chosen[row]], pulls[row]
        for k in range(len(features)):
            features[k] = samples.features[chosen[row], k]
        gather_residual(samples, chosen[row], patches, 0)
        for k in range(weights.shape[1]):
            pull[k] = dot(weights[slot, k], patches[0])
        length = np.sqrt(dot(features[:ROUTING], features))
        multiply_group(group, 0, router.roots, scores)
        roots = _runner_up(scores[0])
        store(scores[1], 0, child_scores(features, router.children, roots[0]))
        children = _runner_up(scores[1, :LANES])
        found = 0  # the sample's noise bin
        while (
            found + 1 < len(router.slots)
            and router.slots[found, roots[0] * LANES + children[0]] != slot
        ):
            found += 1
        for level, rivals in enumerate((roots, children)):
            band = bands[level] * length
            if abs(rivals[2]) - abs(rivals[3]) < band:
                leaf = roots[0] * LANES + children[1]
                if level == 0:
                    leaf = roots[1] * LANES + largest_lane(
                        child_scores(features, router.children, roots[1])
                    )
                force = _swap_gain(features, weights, slot, router.slots[found, leaf], patches) / (
                    2 * band
                )
                _push(
                    force,
                    rivals,
                    level * roots[0] * LANES,
                    features,
                    anchors[level],
                    moves[level],
                    pull,
                )
