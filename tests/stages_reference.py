"""The trees in plain numpy and float64, as their equations read."""

import numpy as np

from napari_sparse_sr.methods.symmetry import cell_basis

TAPS = np.array([[0, 1, 0], [1, 0, 1], [-1, 0, 1]])
FLIPS = np.array([[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]])


def _inputs(image, reach):
    """Shape (h, w, parity, distance), `reach` pixels in from the image's edges."""

    def at(y, x):
        return np.roll(image, (-y, -x), (0, 1))[reach:-reach, reach:-reach]

    each = [
        [
            at(0, d) + at(0, -d) + at(d, 0) + at(-d, 0) - 4 * at(0, 0),
            at(0, d) - at(0, -d),
            at(d, 0) - at(-d, 0),
            at(d, d) - at(d, -d) - at(-d, d) + at(-d, -d),
        ]
        for d in range(1, reach + 1)
    ]
    return np.transpose(each, (2, 3, 1, 0))


def _filtered(values, filters):
    """An ordinary 3x3 convolution, whose weights the stored ones spell out."""
    weights = np.zeros((3, 3, 4, filters.shape[2], 4, filters.shape[4]))
    for parity, across, down in np.ndindex(4, 3, 3):
        read = parity ^ (across == 2) ^ 2 * (down == 2)
        term = np.einsum("y,x,io->yxio", TAPS[down], TAPS[across], filters[parity, across, :, down])
        weights[:, :, read, :, parity] += term
    windows = np.lib.stride_tricks.sliding_window_view(values, (3, 3), (0, 1))
    return np.einsum("hwpiyx,yxpiqo->hwqo", windows, weights, optimize=True)


def _codes(features, anchors, regressors, band):
    flipped = features[:, :, None] * FLIPS[:, :, None]
    twisted = anchors.reshape(-1, 1, 4, features.shape[3]) * [[[1]] * 4, [[1], [1], [1], [-1]]]
    scores = np.abs(np.einsum("hwfpc,ktpc->hwktf", flipped, twisted))
    best = scores.max(axis=(2, 3, 4), keepdims=True)
    shares = np.maximum(scores - best * (1 - band), 0) if band else scores == best
    shares = shares / (shares.sum(axis=(2, 3, 4), keepdims=True) + 1e-300)
    flat = flipped.reshape(*flipped.shape[:3], -1)
    return np.einsum("hwktf,hwfi,ktipo,fp->hwpo", shares, flat, regressors, FLIPS, optimize=True)


def components(image, arrays, band, sigma=None):
    """Each cell's components, (h, w, parity, component), for an image that includes its halo."""
    values = _inputs(image.astype(float), arrays["filters"].shape[2])
    for stage, filters in enumerate([arrays["filters"], *arrays["links"]]):
        features = _filtered(values, filters)
        if sigma is not None:
            rim = (len(image) - len(features)) // 2
            squares = (features / sigma[rim:-rim, rim:-rim, None, None]) ** 2
            energy = squares + squares.mean(axis=(2, 3), keepdims=True)
            features *= energy / (energy + np.exp(arrays["thresholds"][stage]).reshape(4, -1))
        values = _codes(features, arrays["anchors"][stage], arrays["regressors"][stage], band)
    return _filtered(values, arrays["atoms"])


def detail(image, arrays, factors, band, sigma=None):
    """The fine detail of the part of the image inside its halo."""
    cells = np.einsum("hwpo,pov->hwv", components(image, arrays, band, sigma), cell_basis(factors))
    cells = cells.reshape(*cells.shape[:2], *factors).swapaxes(1, 2)
    return cells.reshape(len(cells) * factors[0], -1)
