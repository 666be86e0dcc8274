"""Training all stages of `anr-tree` and `anr-cascade` together, by gradient descent.

Regressors are blended within a band of the best anchor's score, which makes the error a continuous
function of every array. The band narrows as training goes on, to the model's own.
"""

import json
import math
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from ...core.work import Work
from ...imaging.cells import Factors
from ...kernels.stage.project import PARITIES
from ...methods.base import Arrays
from ...methods.parameters import TreeParameters
from ...methods.symmetry import cell_basis
from ...methods.tree import TAPS, layout
from ..examples import Examples
from .network import Network, Weights
from .pool import Pool
from .soap import Soap

T = dict(
    size=32,
    crops=3,
    pieces=2,
    b0=0.2,
    b1=0.12,
    rate=0.01,
    ra=2,
    rr=1,
    rf=1,
    rt=10,
    decay=0.03,
    reuse=12,
    pw=1.0,
    revive=1,
) | json.loads(os.environ.get("TUNE", "{}"))
_PIXELS_A_STEP = 40  # of training images: more steps than that would learn them by heart
_WARM_UP = 40  # steps


def initial(
    factors: Factors, parameters: TreeParameters, denoise: bool, seed: int
) -> dict[str, np.ndarray]:
    """Random filters and anchors, stages that pass their features on, and blank atoms."""
    rng, shapes = np.random.default_rng(seed), layout(factors, parameters, denoise)
    arrays = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    count = parameters.features // PARITIES
    arrays["filters"] *= 0.05
    arrays["links"] *= 0.1 / math.sqrt(count)
    codes = arrays["atoms"].shape[2]
    arrays["links"][:, :, 0, :, 0] += 0.7 * np.eye(codes, count)
    arrays["regressors"] *= 0.01
    arrays["regressors"] += np.eye(PARITIES * count).reshape(-1, PARITIES, count)[..., :codes]
    arrays["atoms"] *= 0
    if denoise:
        arrays["thresholds"] -= 1
    return arrays


def _flux(factors: Factors) -> np.ndarray:
    """The unit combination of an even code's weights that gives its atom's sum."""
    sums = np.einsum("x,y,o->xyo", TAPS.sum(1), TAPS.sum(1), cell_basis(factors)[0].sum(1))
    return (sums / np.linalg.norm(sums))[:, None]


def _constrain(atoms: np.ndarray, flux: np.ndarray) -> None:
    """Make every atom sum to zero, so that the image keeps its mean."""
    atoms[0] -= flux * (atoms[0] * flux).sum(axis=(0, 2, 3), keepdims=True)


def _as_matrices(name: str, array: np.ndarray) -> np.ndarray:
    if name in ("filters", "links", "atoms"):
        return array.reshape(-1, math.prod(array.shape[-4:-1]), array.shape[-1])
    if name == "regressors":
        return array.reshape(-1, array.shape[3], array.shape[4] * array.shape[5])
    return array if name == "anchors" else array.reshape(-1, 1, 1)


def _revive(arrays: dict[str, np.ndarray], use: np.ndarray, rng: np.random.Generator) -> None:
    """Let each stage's least used anchor, if it is idle, share the pixels of the most used."""
    for anchors, regressors, counts in zip(
        arrays["anchors"], arrays["regressors"], use, strict=True
    ):
        idle, busy = counts.argmin(), counts.argmax()
        if counts[idle] < 0.15 * counts.mean():
            apart = 0.03 * rng.standard_normal(anchors.shape[1])
            anchors[idle], regressors[idle] = anchors[busy] + apart, regressors[busy]
            anchors[busy] -= apart


def train(
    examples: Examples, parameters: TreeParameters, work: Work, start: Arrays | None
) -> Arrays:
    """The arrays, learned from scratch, or from those of `start` whose shapes fit."""
    factors, seed = examples.factors, examples.seed
    arrays = initial(factors, parameters, examples.denoise, seed)
    arrays |= {
        name: np.array(old, np.float32)
        for name, old in (start or {}).items()
        if name in arrays and old.shape == arrays[name].shape
    }
    steps = min(parameters.steps, max(examples.pixels // _PIXELS_A_STEP, 100))
    halo = parameters.reach + parameters.stages + 1
    pool = Pool(
        examples.augmented(),
        steps * T["pieces"] * T["crops"] // T["reuse"] + 500,
        T["size"],
        halo,
        work,
    )
    networks = [
        Network(arrays, pool, T["crops"], bool(parameters.blend)) for _ in range(T["pieces"])
    ]
    optimisers = {name: Soap(_as_matrices(name, array).shape) for name, array in arrays.items()}
    rates = {"anchors": T["ra"], "regressors": T["rr"], "thresholds": T["rt"]}
    flux, rng = _flux(factors), np.random.default_rng([seed, 1])
    values = T["pieces"] * T["crops"] * T["size"] ** 2 * factors[0] * factors[1]
    use, error = np.zeros(arrays["anchors"].shape[:2]), 1.0

    def run(weights: Weights, band: float, step: int, index: int) -> tuple:
        network = networks[index]
        piece = pool.take(
            np.random.default_rng([seed, step, index]), network.crops, network.width, network.reach
        )
        return network.forward(weights, piece, band), network.backward(weights, piece, band)

    with ThreadPoolExecutor(min(work.threads, len(networks))) as threads:
        for step in range(steps):
            done = step / steps
            arrays["anchors"] /= np.linalg.norm(arrays["anchors"], axis=2, keepdims=True)
            band = T["b0"] * ((parameters.blend or T["b1"]) / T["b0"]) ** done
            errors, found = zip(
                *(threads.map if work.threads > 1 else map)(
                    partial(run, Weights.of(arrays), band, step), range(len(networks))
                ),
                strict=True,
            )
            slopes = {
                name: sum(one[name] for one in found) / np.float32(values) for name in found[0]
            }
            _constrain(slopes["atoms"], flux)
            slopes["anchors"] -= arrays["anchors"] * (slopes["anchors"] * arrays["anchors"]).sum(
                2, keepdims=True
            )
            rate = T["rate"] * min((step + 1) / _WARM_UP, 1) * (1 - done) ** T["pw"]
            for name, array in arrays.items():
                change = optimisers[name].direction(_as_matrices(name, slopes[name]))
                array -= np.float32(rate * rates.get(name, T["rf"])) * change.reshape(array.shape)
                if T["decay"] and name in ("regressors", "links", "filters", "atoms"):
                    array *= np.float32(1 - rate * T["decay"])
            _constrain(arrays["atoms"], flux)
            use += slopes["use"]
            if step % 50 == 49 and done < 0.5 and T["revive"]:
                _revive(arrays, use, rng)
                use[...] = 0
            error += (sum(errors) / values - error) / min(step + 1, 100)
            if step % 10 == 0:
                work.report(done, "Fitting regressors", error)
    return arrays
