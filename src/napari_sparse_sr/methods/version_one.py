"""The trees in model files of version 1, run in plain NumPy. They are no longer trained.

Each stage routes a pixel down two levels of anchors and into a bin of its noise, and adds the
patch that the regressor there gives. Every sum runs over one pixel's own values, without BLAS,
so the tiling changes no bit.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse import csr_array

from ..core.box import Box, turned
from ..imaging.cells import to_cells
from .base import Arrays, Enlarger, Parameters, Window, expect, length, parameter
from .gradients import as_images

_SIDE = 7  # of the window of input pixels that features read
_SPAN = 3  # input pixels that a patch covers, each way
_ROUTING = 16  # leading features that choose the leaf; also a root's children, and the most bins
# When blending: how far below the best a root's and a child's score can be and still count, and
# how far past a bin's edge a pixel still counts in the bin below.
_ROOT_MARGIN, _CHILD_MARGIN, _BIN_MARGIN = 0.08, 0.03, 0.3
_BATCH = 1024  # pixels that are routed at once


@dataclass(frozen=True)
class VersionOneParameters(Parameters):
    """The parameters that a version 1 file stores for either kind of tree."""

    module = "version_one"

    roots: int = parameter(16, "Root anchors, each with 16 children.", 1, 256)
    features: int = parameter(16, "Features that a regression reads.", choices=(16, 24, 32))
    stages: int = parameter(2, "Trees in sequence, each reading the result so far.", 1, 8)
    turns: int = parameter(1, "Flips and turns that each stage averages.", choices=(1, 2, 4, 8))
    steps: int = parameter(400, "Training batches a stage.", 1, 100_000)


class _Stage(NamedTuple):
    """One tree and its regressors, named as in the model file."""

    filters: np.ndarray  # (7, 7, features), on input pixels
    context: np.ndarray  # (side, side, features), on earlier stages' detail; empty in the first
    roots: np.ndarray  # (roots, 16)
    children: np.ndarray  # (roots, 16 children, 16)
    edges: np.ndarray  # (bins - 1,): of the features' size, over that of the noise's features
    slots: np.ndarray  # (bins, leaves): the regressor of each; the last bin is for no noise
    regressors: np.ndarray  # (slots, features, patch values)


def _stage(arrays: Arrays, index: int) -> _Stage:
    stored = (arrays[f"{index}.{name}"] for name in _Stage._fields)
    return _Stage(*(one.astype(float if one.dtype.kind == "f" else int) for one in stored))


def check(arrays: Arrays, scale: int, parameters: VersionOneParameters) -> None:
    """See `Implementation`."""
    layout: dict[str, tuple] = {}
    roots, features = parameters.roots, parameters.features
    for index in range(parameters.stages):
        bins = length(arrays, f"{index}.slots", 0, 1, _ROUTING)
        tables = length(arrays, f"{index}.regressors", 0, 1, bins * roots * _ROUTING)
        side = scale + 2 * max((scale + 1) // 2, 2) if index else 0
        shapes = {
            "filters": (_SIDE, _SIDE, features),
            "context": (side, side, features),
            "roots": (roots, _ROUTING),
            "children": (roots, _ROUTING, _ROUTING),
            "edges": (bins - 1,),
            "slots": ((bins, roots * _ROUTING), tables),
            "regressors": (tables, features, (_SPAN * scale) ** 2),
        }
        layout |= {f"{index}.{name}": shape for name, shape in shapes.items()}
    expect(arrays, layout)


def _quantised(regressors: np.ndarray) -> np.ndarray:
    """The regressors as version 1 applied them: in 8 bits, with two features to a 16-bit word."""
    steps = np.maximum(np.abs(regressors).max(axis=2, keepdims=True), 1e-34) / 127
    pairs = (regressors / steps).reshape(len(regressors), -1, 2, 2, regressors.shape[2])
    second = np.rint(pairs[:, :, 1])
    low_byte = second % 256 / 256
    first = np.rint(pairs[:, :, 0] - low_byte) + low_byte
    return np.stack([first, second], axis=2).reshape(regressors.shape) * steps


def _weights(scores: np.ndarray, margin: float) -> np.ndarray:
    """Weights along the last axis that sum to 1; with no margin, all on the first best score."""
    sizes = np.abs(scores)
    if not margin:
        return np.eye(sizes.shape[-1])[sizes.argmax(axis=-1)]
    above = np.maximum(sizes - (1 - margin) * sizes.max(axis=-1, keepdims=True), 0)
    return above / (above.sum(axis=-1, keepdims=True) + 1e-300)


def _regress(stage: _Stage, features: np.ndarray, noise: np.ndarray, blend: bool) -> np.ndarray:
    """The patch for each row of features, given the standard deviation of its pixel's noise."""
    leading = features[:, :_ROUTING]
    noise = noise * np.linalg.norm(stage.filters[..., :_ROUTING])
    sizes = np.maximum(np.linalg.norm(leading, axis=1), 1e-100)
    under = np.square(np.outer(noise / sizes, stage.edges))
    past = np.clip((1 - under) / _BIN_MARGIN, 0, 1) if blend else 1.0 * (under < 1)
    bins = -np.diff(past, prepend=1, append=0)
    roots = _weights(np.einsum("nf,rf->nr", leading, stage.roots), _ROOT_MARGIN * blend)
    pixel, root = np.nonzero(roots)
    scores = np.einsum("nf,ncf->nc", leading[pixel], stage.children[root])
    children = roots[pixel, root, None] * _weights(scores, _CHILD_MARGIN * blend)
    weights = bins[pixel, :, None] * children[:, None]
    branch, level, child = np.nonzero(weights)
    slots, count = stage.slots[level, root[branch] * _ROUTING + child], features.shape[1]
    design = csr_array(
        (
            (weights[branch, level, child, None] * features[pixel[branch]]).ravel(),
            (slots[:, None] * count + np.arange(count)).ravel(),
            np.searchsorted(pixel[branch], np.arange(len(features) + 1)) * count,
        ),
        (len(features), len(stage.regressors) * count),
    )
    return design @ stage.regressors.reshape(design.shape[1], -1)


def _windows(plane: np.ndarray, side: int, stride: int) -> np.ndarray:
    """The square around each block of `stride` pixels, as rows, with the edges mirrored."""
    mirrored = np.pad(plane, (side - stride) // 2, "symmetric")
    return sliding_window_view(mirrored, (side, side))[::stride, ::stride].reshape(-1, side**2)


def _stage_detail(
    stage: _Stage, plane: np.ndarray, noise: np.ndarray, earlier: np.ndarray, blend: bool
) -> np.ndarray:
    """What one stage adds to the `earlier` detail. Patches past the edge are folded back in."""
    (height, width), scale = plane.shape, len(earlier) // len(plane)
    inputs = [_windows(plane, _SIDE, 1) - plane.reshape(-1, 1)]
    inputs += [_windows(earlier, len(stage.context), scale)] if len(stage.context) else []
    filters = np.vstack([one.reshape(-1, one.shape[2]) for one in (stage.filters, stage.context)])
    features = np.einsum("nw,wf->nf", np.hstack(inputs), filters)
    parts = [slice(at, at + _BATCH) for at in range(0, plane.size, _BATCH)]
    patches = np.vstack([_regress(stage, features[at], noise.flat[at], blend) for at in parts])
    cells = patches.reshape(height, width, _SPAN, _SPAN, scale, scale)
    sums = np.zeros((height + 2, scale, width + 2, scale))
    for y, x in np.ndindex(_SPAN, _SPAN):
        sums[y : y + height, :, x : x + width] += cells[:, :, y, x].swapaxes(1, 2)
    fine = sums.reshape((height + 2) * scale, -1)
    for _ in range(2):
        fine[scale : 2 * scale] += fine[:scale][::-1]
        fine[-2 * scale : -scale] += fine[-scale:][::-1]
        fine = fine[scale:-scale].T
    return fine


def prepare(arrays: Arrays, scale: int, parameters: VersionOneParameters) -> Enlarger:
    """Each stage adds to the detail of those before it, averaged over some flips and turns."""
    stages = [_stage(arrays, index) for index in range(parameters.stages)]
    stages = [stage._replace(regressors=_quantised(stage.regressors)) for stage in stages]
    blend, turns = parameters.stages * parameters.turns > 2, parameters.turns
    # The features' reach and a patch's; each later stage reads one cell further, and adds one.
    halo = _SIDE // 2 + 2 * len(stages) - 1

    def detail(window: Window) -> np.ndarray:
        frame, box = Box(0, 0, *window.planes.shape[1:]), window.wanted.grow(halo, window.plane)
        planes = box.of(window.planes, frame).astype(float)
        noises = np.zeros_like(planes)
        if window.inverse_noise is not None:
            noises += 1 / box.of(window.inverse_noise, frame).astype(float)
        details = np.zeros((len(planes), *np.multiply(box.shape, scale)))
        for plane, noise, found in zip(planes, noises, details, strict=True):
            for stage in stages:
                earlier = found.copy()
                for turn in range(turns):
                    window.work.check()
                    seen = turned(plane, turn), turned(noise, turn), turned(earlier, turn)
                    turned(found, turn)[...] += _stage_detail(stage, *seen, blend) / turns
        return to_cells(window.wanted.of(details, box, scale).astype(np.float32), (scale, scale))

    return Enlarger(detail, halo, 384 // scale, knows_noise=len(stages[0].slots) > 1)


def atoms(arrays: Arrays, scale: int, parameters: VersionOneParameters) -> np.ndarray:
    """The patch that each leaf of the first stage gives for its own anchor, with no noise."""
    stage = _stage(arrays, 0)
    leaves, regressors = stage.children.reshape(-1, _ROUTING), stage.regressors[stage.slots[-1]]
    patches = np.einsum("lf,lfv->lv", leaves, regressors[:, :_ROUTING])
    return as_images(patches.astype(np.float32), scale)
