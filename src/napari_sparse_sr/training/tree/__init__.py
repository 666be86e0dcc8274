"""Training all stages of `anr-tree` and `anr-cascade` together, by gradient descent."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from ...core.work import Work
from ...methods.base import Arrays
from ...methods.parameters import TreeParameters
from ..examples import Examples
from .constraints import Changing, constrain, flux_direction, free_part, revive
from .network import Network, Weights
from .pool import Pool
from .soap import Soap
from .start import starting_arrays

_SIZE, _CROPS, _PIECES = 32, 3, 2  # a step takes two pieces, each of three crops of 32x32 pixels
_REUSE = {16: 10, 32: 5}  # times that a crop is taken, by features: a larger model learns it sooner
_PIXELS_A_STEP = 30  # of training images: more steps than that would learn them by heart
_RATE, _DECAY, _WARM_UP = 0.01, 0.03, 40
_FASTER = {"anchors": 2, "thresholds": 10}
# Pixels within this band of a boundary steer it. Narrower is less biased, and noisier.
_FIRST_BAND, _LAST_BAND = 0.2, 0.12
_BLENDED = 0.3  # the last share of the steps in a model that blends, since those cost far more


def _as_matrices(name: str, array: np.ndarray) -> np.ndarray:
    """A view of an array as the stack of matrices that it is used as."""
    if name in ("filters", "links", "atoms"):
        return array.reshape(-1, math.prod(array.shape[-4:-1]), array.shape[-1])
    if name == "regressors":
        return array.reshape(-1, array.shape[3], array.shape[4] * array.shape[5])
    return array if name == "anchors" else array.reshape(-1, 1, 1)


def _gradient(weights: Weights, band: float, key: list[int], job: tuple[int, Network]) -> dict:
    """One piece's gradients, with its `error` and the anchors' `use`."""
    index, network = job
    rng = np.random.default_rng([*key, index])
    piece = network.pool.take(rng, network.crops, network.width, network.reach)
    if piece.bands is not None:
        parts = weights.thresholds * piece.bands
        weights = weights._replace(thresholds=parts.sum(axis=2))
    error = network.forward(weights, piece, band)
    found: dict[str, Any] = {"error": error, **network.backward(weights, piece, band)}
    if piece.bands is not None:
        found["thresholds"] = found["thresholds"][..., None] * parts / parts.sum(2, keepdims=True)
    return found


def train(
    examples: Examples, parameters: TreeParameters, work: Work, start: Arrays | None
) -> Arrays:
    """The arrays, learned from scratch, or from as much of `start` as fits."""
    factors, seed = examples.factors, examples.seed
    arrays = starting_arrays(factors, parameters, examples.denoise, seed, start)
    steps = min(parameters.steps, max(examples.pixels // _PIXELS_A_STEP, 100))
    crops, halo = steps * _PIECES * _CROPS, parameters.reach + parameters.stages + 1
    count = min(crops, crops // _REUSE[parameters.features] + 500)
    pool = Pool(examples.augmented(), count, _SIZE, halo, work)
    rate, flux = _RATE if start is None else _RATE / 2, flux_direction(factors)
    errors = descend(arrays, pool, steps, rate, parameters.blend, flux, seed, work.threads)
    for step, error in enumerate(errors):
        if step % 10 == 0:
            work.report(step / steps, "Fitting regressors", error)
    return arrays


def descend(
    arrays: Changing,
    pool: Pool,
    steps: int,
    first_rate: float,
    blend: float,
    flux: np.ndarray,
    seed: int,
    threads: int,
) -> Iterator[float]:
    """Change the arrays in place, and yield the running mean of the error after each step.

    The atoms are kept at zero along `flux`.
    """
    blending = round(steps * (1 - _BLENDED)) if blend else steps
    optimisers = {name: Soap(_as_matrices(name, array).shape) for name, array in arrays.items()}
    rng = np.random.default_rng([seed, 1])
    values = np.float32(_PIECES * _CROPS * pool.components[0].size)
    use, error = np.zeros(arrays["anchors"].shape[:2]), 1.0
    constrain(arrays, flux)
    with ThreadPoolExecutor(_PIECES - 1, "sparse-sr") as assistants:
        share_out: Any = assistants.map if threads > 1 else map
        for step in range(steps):
            done = step / steps
            if step in (0, blending):
                networks = [Network(arrays, pool, _CROPS, step == blending) for _ in range(_PIECES)]
            band = _FIRST_BAND * (_LAST_BAND / _FIRST_BAND) ** done
            band = band if step < blending else blend
            run = partial(_gradient, Weights.of(arrays), band, [seed, step])
            others = share_out(run, list(enumerate(networks))[1:])
            pieces = [run((0, networks[0])), *others]
            found: dict[str, Any] = {
                name: sum(piece[name] for piece in pieces) / values for name in pieces[0]
            }
            free_part(found, arrays, flux)
            rate = first_rate * min((step + 1) / _WARM_UP, 1) * (1 - done) ** 1.5
            for name, array in arrays.items():
                change = optimisers[name].direction(_as_matrices(name, found[name]))
                array -= np.float32(rate * _FASTER.get(name, 1)) * change.reshape(array.shape)
                array *= np.float32(1 - rate * _DECAY * (name not in _FASTER))
            use += found["use"]
            if step % 50 == 49 and done < 0.5:
                revive(arrays, use, rng)
                use[...] = 0
            constrain(arrays, flux)
            error += (float(found["error"]) - error) / min(step + 1, 200)
            yield error
