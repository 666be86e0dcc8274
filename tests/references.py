"""Slow, plain versions of the methods."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import correlate1d
from sklearn.linear_model import Lasso, orthogonal_mp

from napari_sparse_sr.imaging.bicubic import bicubic
from napari_sparse_sr.kernels.patches import banded
from napari_sparse_sr.kernels.tables import Tables
from napari_sparse_sr.methods.omp import low_atoms
from napari_sparse_sr.simd.arrays import round_up
from napari_sparse_sr.simd.integers import LIMIT


def windows(image, side):
    view = sliding_window_view(np.pad(image, side // 2, "symmetric"), (side, side))
    return (view - image[..., None, None]).reshape(image.size, -1)


def assemble(patches, shape, scale, span=3):
    """Add up patches given in cell order. What spills past the edge is reflected."""
    height, width = shape
    cells = patches.reshape(height, width, span, span, scale, scale)
    rim = span // 2 * scale
    out = np.zeros((height * scale + 2 * rim, width * scale + 2 * rim))
    for dy, dx in np.ndindex(span, span):
        part = cells[:, :, dy, dx].swapaxes(1, 2).reshape(height * scale, -1)
        out[dy * scale : (dy + height) * scale, dx * scale : (dx + width) * scale] += part
    for _ in range(2):
        folded = np.zeros_like(out[rim:-rim])
        np.add.at(folded, np.pad(np.arange(len(folded)), rim, "symmetric"), out)
        out = folded.T
    return out


def as_tabled(regressors, scale):
    """Regressors as their 8-bit tables hold them."""
    count, features, _ = regressors.shape
    words, steps = Tables.of(banded(regressors, 3))
    weights = np.concatenate([words, words << 8], axis=-1).transpose(0, 2, 4, 1, 3)
    rows = weights.reshape(count, features, -1) * steps[:, :features, None] / LIMIT
    rows = rows[..., : 3 * round_up(3 * scale**2)].reshape(count, features, 3, -1)
    return rows[..., : 3 * scale**2].reshape(count, features, -1)


def paper_features(image, zoom, span=3):
    """The four gradient filters on the bicubic image, for the patch around each pixel."""
    fine = bicubic(np.pad(image, 8, "symmetric"), zoom)
    maps = [
        correlate1d(fine, taps, axis) for taps in ([-1, 0, 1], [1, 0, -2, 0, 1]) for axis in (1, 0)
    ]
    first = (8 - span // 2) * zoom
    views = [
        sliding_window_view(m[first:, first:], (span * zoom,) * 2)[::zoom, ::zoom] for m in maps
    ]
    return np.hstack([v[: len(image), : image.shape[1]].reshape(image.size, -1) for v in views])


def _features(image, model):
    filters = model.arrays["filters"]
    return windows(image, len(filters)) @ filters.reshape(-1, filters.shape[2])


def omp(image, model):
    span = model.parameters.patch_size
    atoms, sparsity = low_atoms(model.arrays), model.parameters.sparsity
    codes = orthogonal_mp(atoms.T, _features(image, model).T, n_nonzero_coefs=sparsity)
    return assemble(codes.T @ model.arrays["high_atoms"] / span**2, image.shape, model.scale, span)


def anr(image, model):
    low = low_atoms(model.arrays).astype(float)
    high = model.arrays["high_atoms"]
    span = model.parameters.patch_size
    patches = []
    for feature in _features(image, model):
        near = np.argsort(-np.abs(low @ low[np.abs(low @ feature).argmax()]))[
            : model.parameters.neighbours
        ]
        gram = low[near] @ low[near].T + model.parameters.ridge * np.eye(len(near))
        patches.append(np.linalg.solve(gram, low[near] @ feature) @ high[near] / span**2)
    return assemble(np.array(patches), image.shape, model.scale, span)


def gcsc(image, model):
    arrays, settings = model.arrays, model.parameters
    features, known = _features(image, model), arrays["features"].astype(float)
    lengths = np.linalg.norm(features, axis=1, keepdims=True)
    codes = np.zeros((len(known), settings.atoms))
    codes[np.repeat(np.arange(len(known)), arrays["code_lengths"]), arrays["code_indices"]] = (
        arrays["code_values"]
    )
    squares = ((features[:, None] / lengths[:, None] - known) ** 2).sum(axis=2)
    weights = np.exp(-squares / settings.bandwidth) * (
        squares.argsort().argsort() < settings.neighbours
    )
    centres = weights / weights.sum(axis=1, keepdims=True) @ codes
    design = np.vstack([arrays["low_atoms"].T, settings.alpha**0.5 * np.eye(settings.atoms)])
    lasso = Lasso(settings.penalty / 2 / len(design), fit_intercept=False, tol=1e-9, max_iter=10**5)
    lasso.fit(design, np.hstack([features / lengths, settings.alpha**0.5 * centres]).T)
    return assemble(lengths * lasso.coef_ @ arrays["high_atoms"] / 9, image.shape, model.scale)


def _shares(scores, width):
    """One weight an anchor: all on the best if `width` is 0."""
    sizes = np.abs(scores)
    best = sizes.max(axis=-1, keepdims=True)
    weights = np.maximum(sizes - best * (1 - width), 0) if width else sizes == best
    return weights / weights.sum(axis=-1, keepdims=True)


def _stage(image, detail, stage, scale, sigma, blended):
    features = windows(image, 7) @ stage["filters"].reshape(49, -1)
    if side := len(stage["context"]):
        padded = np.pad(detail, (side - scale) // 2, "symmetric")
        context = sliding_window_view(padded, (side, side))[::scale, ::scale]
        features += context.reshape(image.size, -1) @ stage["context"].reshape(side**2, -1)
    leading = features[:, :16]
    roots = _shares(leading @ stage["roots"].T, 0.08 * blended)
    children = _shares(np.einsum("nf,rcf->nrc", leading, stage["children"]), 0.03 * blended)
    noise = sigma * np.linalg.norm(stage["filters"][..., :16])
    under = (stage["edges"] * noise / np.linalg.norm(leading, axis=1, keepdims=True)) ** 2
    past = np.clip((1 - under) / 0.3, 0, 1) if blended else under < 1
    bins = -np.diff(past * 1.0, prepend=1, append=0)
    weights = np.einsum("nb,nr,nrc->nbrc", bins, roots, children).reshape(image.size, -1)
    patches = np.zeros((image.size, 9 * scale**2))
    for pixel, leaf in zip(*np.nonzero(weights), strict=True):
        regressor = stage["regressors"][stage["slots"].flat[leaf]]
        patches[pixel] += weights[pixel, leaf] * features[pixel] @ regressor
    return assemble(patches, image.shape, scale)


def version_one_tree(image, model, sigma=0):
    detail = np.zeros(np.multiply(image.shape, model.scale))
    blended = model.parameters.stages * model.parameters.turns > 2
    for index in range(model.parameters.stages):
        stage = {name[2:]: array for name, array in model.arrays.items() if name[0] == str(index)}
        stage["regressors"], found = as_tabled(stage["regressors"], model.scale), []
        for turn in range(model.parameters.turns):
            flips = [axis for axis in (0, 1) if turn >> axis & 1]
            order = (1, 0) if turn & 4 else (0, 1)
            seen = [np.flip(a, flips).transpose(order) for a in (image, detail)]
            added = _stage(*seen, stage, model.scale, sigma, blended)
            found.append(np.flip(added.transpose(order), flips))
        detail = detail + np.mean(found, axis=0)
    return detail


DETAIL = {"omp": omp, "anr": anr, "gcsc": gcsc}
