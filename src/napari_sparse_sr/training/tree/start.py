"""Where a tree's training starts."""

import math

import numpy as np

from ...imaging.cells import Factors
from ...kernels.stage.project import PARITIES
from ...methods.base import Arrays
from ...methods.parameters import TreeParameters
from ...methods.tree import layout


def starting_arrays(
    factors: Factors,
    parameters: TreeParameters,
    denoise: bool,
    seed: int,
    start: Arrays | None = None,
) -> dict[str, np.ndarray]:
    """Random filters and anchors, stages that pass their features on, and blank atoms.

    Only the atoms depend on the scale, so another model's stages are a better start than these.
    """
    rng, shapes = np.random.default_rng(seed), layout(factors, parameters, denoise)
    arrays = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    count, codes = parameters.features // PARITIES, parameters.codes // PARITIES
    arrays["filters"] *= 0.05
    arrays["links"] *= 0.1 / math.sqrt(count)
    arrays["links"][:, :, 0, :, 0] += 0.7 * np.eye(codes, count)
    arrays["regressors"] *= 0.01
    arrays["regressors"] += np.eye(PARITIES * count).reshape(-1, PARITIES, count)[..., :codes]
    arrays["atoms"] *= 0
    if denoise:
        arrays["thresholds"] -= 1
    if start and "anchors" in start and start["anchors"].shape == shapes["anchors"]:
        _take_over(arrays, start)
    return arrays


def _take_over(arrays: dict[str, np.ndarray], start: Arrays) -> None:
    """Copy a model with the same anchors. Any further reach and codes begin unread."""
    for name in arrays.keys() & start.keys():
        new, old = arrays[name], start[name]
        if name == "atoms" and new.shape[4] != old.shape[4]:
            continue
        if name in ("filters", "links"):
            new[...] = 0
        common = tuple(map(slice, map(min, new.shape, old.shape)))
        new[common] = old[common]
