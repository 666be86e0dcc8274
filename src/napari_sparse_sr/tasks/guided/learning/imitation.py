"""Imitating a band from the guide's bands and from each pixel's distances to typical spectra."""

import math

import numpy as np

from ....imaging.cells import Pair
from ....imaging.raster import Raster
from ..equations import GuideFeatures, Scaling
from .comparison import Comparison

_MOST_REGRESSORS, _ANCHORS = 6, 12


def find_features(
    used: dict[int, Scaling], guides: list[tuple[Raster, Raster | None]]
) -> GuideFeatures:
    """Anchors by k-means, with distances that weigh colour more than plain ones would."""
    stride = sum(guide.values[0].size for guide, _ in guides) // 20_000 | 1
    pixels = np.concatenate(
        [
            guide.values.reshape(len(used), -1).T[::stride]
            if gaps is None
            else guide.values[:, gaps.values[0] == 0].T[::stride]
            for guide, gaps in guides
        ]
        + [np.zeros((1, len(used)))]
    ).clip(-10, 10)
    variances, axes = np.linalg.eigh(pixels.T @ pixels / len(pixels))
    variances, axes = variances[::-1][:_MOST_REGRESSORS], axes.T[::-1][:_MOST_REGRESSORS]
    metric = axes / (np.maximum(variances, 0)[:, None] + 1e-4) ** 0.25
    points = pixels @ metric.T
    anchors = points[
        np.argsort(points[:, 0])[(np.arange(_ANCHORS) * 2 + 1) * len(points) // (2 * _ANCHORS)]
    ]
    for _ in range(12):
        nearest = np.argmin((anchors**2).sum(1) - 2 * points @ anchors.T, 1)
        members = np.eye(_ANCHORS)[nearest]
        anchors = (members.T @ points + anchors) / (members.sum(0)[:, None] + 1)
    radius = 2 * math.sqrt(((points - anchors[nearest]) ** 2).sum(1).mean() + 1e-2)
    directions = np.eye(len(used)) if len(used) <= _MOST_REGRESSORS else axes
    return GuideFeatures(
        tuple(used), tuple(used.values()), directions, metric / radius, anchors / radius
    )


def imitate(
    comparison: Comparison,
    features: GuideFeatures,
    guides: list[Raster],
    blur: float,
    shift: Pair,
    passband: np.ndarray,
) -> np.ndarray:
    """Ridge regression of the band's detail on that of the guide's bands and anchor distances.

    Blocks count by how well the guide fits them, and busy ones little more than quiet ones.
    """
    penalties = np.repeat([3e-6, 3e-3], [len(features.used), len(features.anchors)])
    every, parts = np.eye(len(penalties)), []
    for view, guide in zip(comparison.views, guides, strict=True):
        expanded = view._replace(guide=features.sums(guide, every))
        one = Comparison([expanded], comparison.placement, comparison.optics, comparison.work)
        parts.append(one.products(one.guide(passband, blur, shift), one.band(passband)))
    products, fit = np.concatenate(parts), comparison.fit(passband, blur, shift)
    sizes = fit.energies + 1e-30, np.einsum("bii->b", fit.products) + 1e-30  # band's, and guide's
    busy = np.maximum(*(size / math.exp(fit.mean(np.log(size))) for size in sizes))
    weights = (fit.counts > 0) * (1.001 - fit.left) ** 2 / ((busy + 0.1) ** 0.7 + busy / 10)
    total = np.tensordot(weights, products, 1)
    ridge = np.diag(np.diag(total)[:-1] * penalties + 1e-12)
    return np.linalg.solve(total[:-1, :-1] + ridge, total[:-1, -1])
