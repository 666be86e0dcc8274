"""`anr-tree` and `anr-cascade`: stages of anchored regression, and one dictionary of atoms.

A stage projects each pixel's neighbourhood to features `f`, finds the anchor `a_k` with the largest
`|a_k . f|`, and regresses a code `c = P_k f`. The next stage reads those codes. The last codes
weigh the atoms, patches of 3x3 cells that each sum to zero, whose sum is the detail.

The stored arrays (`kernels.stage` explains parity, flips and twists):

| `filters` | The first stage's, on the input's `differences` |
| `links` | Each later stage's, on the codes before it |
| `anchors`, `regressors` | Each stage's `a_k`, and its `P_k` for each twist |
| `atoms` | As filters whose outputs are a cell's components (`symmetry.cell_basis`) |
| `thresholds` | Only in a model that removes noise: the logarithms of its Wiener thresholds |
"""

import numpy as np

from ..imaging.cells import Factors, Scale, as_factors
from ..kernels.stage.project import PARITIES, TERMS, differences, packed
from ..kernels.stage.route import SIGNS, VARIANT_SIGNS, Anchors
from ..kernels.stage.sweep import Stages, sweep
from ..simd.arrays import padded
from .base import Arrays, Enlarger, Window, expect
from .parameters import TreeParameters
from .symmetry import cell_basis, component_counts

LARGEST_THRESHOLD = 30
#: The three pixels that the middle, the sum and the difference read.
TAPS = np.array([[0, 1, 0], [1, 0, 1], [-1, 0, 1]], np.float32)


def layer_filters(arrays: Arrays) -> list[np.ndarray]:
    """Each stage's filters, and then the atoms."""
    return [arrays["filters"], *arrays["links"], arrays["atoms"]]


def layout(factors: Factors, parameters: TreeParameters, denoise: bool) -> dict[str, tuple]:
    """The shape of each array."""
    stages, channels = parameters.stages, parameters.features
    count = channels // PARITIES
    codes = parameters.codes // PARITIES
    return {
        "filters": (PARITIES, TERMS, parameters.reach, TERMS, count),
        "links": (stages - 1, PARITIES, TERMS, codes, TERMS, count),
        "atoms": (PARITIES, TERMS, codes, TERMS, component_counts(factors)[0]),
        "anchors": (stages, parameters.roots, channels),
        "regressors": (stages, parameters.roots, 2, channels, PARITIES, codes),
        **({"thresholds": (stages, channels)} if denoise else {}),
    }


def check(arrays: Arrays, scale: Scale, parameters: TreeParameters) -> None:
    """See `Implementation`."""
    expect(arrays, layout(as_factors(scale), parameters, "thresholds" in arrays))
    if np.abs(arrays.get("thresholds", 0)).max() > LARGEST_THRESHOLD:
        raise ValueError("thresholds has values out of range")


def laid_out(arrays: Arrays, factors: Factors) -> Stages:
    """The arrays as `sweep` reads them, which runs all stages in one pass."""
    layers, basis = layer_filters(arrays), cell_basis(factors)
    filters = [packed(one) for one in layers]
    outputs = [[one.shape[4]] * PARITIES for one in layers[:-1]] + [component_counts(factors)]
    starts = np.cumsum([0, *map(len, filters[:-1])])
    sources = np.abs(basis).argmax(axis=1)
    return Stages(
        padded(np.concatenate(filters)),
        np.ascontiguousarray(np.column_stack([starts, [one.shape[2] for one in layers], outputs])),
        Anchors.of(arrays["anchors"], arrays["regressors"]),
        np.exp(padded(arrays.get("thresholds", np.zeros((1, 1))))),
        np.ascontiguousarray(sources.T + np.arange(PARITIES) * basis.shape[1]),
        np.ascontiguousarray(np.take_along_axis(basis, sources[:, None], 1)[:, 0].T),
    )


def prepare(arrays: Arrays, scale: Scale, parameters: TreeParameters) -> Enlarger:
    """See `Implementation`."""
    factors, denoise = as_factors(scale), "thresholds" in arrays
    stages = laid_out(arrays, factors)

    def detail(window: Window) -> np.ndarray:
        planes, inverse_noise = window.planes, window.inverse_noise if denoise else None
        inputs = differences(planes, parameters.reach)
        return sweep(stages, parameters.blend, inputs, planes.shape, inverse_noise, window.wanted)

    # A tile takes about as long whatever the model's size.
    tile = 512 if parameters.features * parameters.stages <= 64 else 256
    halo, side = parameters.reach + len(stages.layers), tile * 4 // max(*factors, 4)
    return Enlarger(detail, halo, side, knows_noise=denoise, denoises=denoise)


def atoms(arrays: Arrays, scale: Scale, parameters: TreeParameters) -> np.ndarray:
    """The patch that each anchor of the last stage gives for itself, in each of its variants."""
    factors = as_factors(scale)
    signs = VARIANT_SIGNS[::4].repeat(parameters.features // PARITIES, axis=1)
    codes = np.einsum("kf,tf,ktfpc->ktpc", arrays["anchors"][-1], signs, arrays["regressors"][-1])
    codes = (codes[:, :, None] * SIGNS[..., None]).reshape(-1, *codes.shape[2:])
    parity, x, y = np.indices((PARITIES, TERMS, TERMS))
    read = codes[:, parity ^ (x == 2) ^ 2 * (y == 2)]
    basis, taps = cell_basis(factors), TAPS[:, ::-1]
    cells = np.einsum(
        "npxyi,pxiyo,pov,yr,xc->nrcv", read, arrays["atoms"], basis, taps, taps, optimize=True
    )
    return (
        cells.reshape(-1, 3, 3, *factors).swapaxes(2, 3).reshape(-1, 3 * factors[0], 3 * factors[1])
    )
