"""Training patches for the papers' methods, their features, and the atoms that fit them."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import solve
from scipy.ndimage import minimum_filter, uniform_filter
from scipy.sparse import csr_array

from ..core.work import Work
from ..methods.gradients import in_cell_order, window_side
from .examples import Examples

_KEPT_ENERGY = 0.999
_CROP, _HALO = 24, 3
_SMOOTHINGS = 3
_SHARE = 6  # a crop gives one in this many of its patches


def principal_filters(windows: np.ndarray, operator: np.ndarray) -> np.ndarray:
    """Filters (side, side, count) for the features' components that hold 99.9% of their energy."""
    energies, directions = np.linalg.eigh(
        operator.T @ (windows.T.astype(np.float64) @ windows) @ operator
    )
    count = np.searchsorted(energies[::-1].cumsum(), _KEPT_ENERGY * energies.sum()) + 1
    side = round(len(operator) ** 0.5)
    return (operator @ directions[:, : -count - 1 : -1]).reshape(side, side, -1).astype(np.float32)


class Pairs(NamedTuple):
    """Training patches."""

    windows: np.ndarray  # (n, window pixels), less the centre pixel
    details: np.ndarray  # (n, patch values): the truth less bicubic, less its mean

    def features(self, filters: np.ndarray) -> np.ndarray:
        """The windows' features."""
        return self.windows @ filters.reshape(self.windows.shape[1], -1)


def _busy(windows: np.ndarray, metric: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The indices of a quarter of the windows, drawn in proportion to their features' energy."""
    energies = np.einsum("nw,nw->n", windows @ metric, windows)
    return np.argsort(energies / rng.exponential(size=len(windows)))[len(windows) * 3 // 4 :]


def _draw(examples: Examples, key: tuple, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Recorded crops with their halo, their detail as (n, h, w, cell), and where it is valid."""
    low, _, detail, valid, gains = examples.draw(key, count, _CROP, _HALO, mixed=False)
    gains = gains[:, None, None]
    return low * gains, in_cell_order(detail * gains, examples.scale), valid


def _smoothed(low: np.ndarray) -> np.ndarray:
    """Crops less their mean, smoothed not at all, once and twice, along a last axis."""
    found = [low - low.mean(axis=(1, 2), keepdims=True)]
    while len(found) < _SMOOTHINGS:
        found.append(uniform_filter(found[-1], 3, axes=(1, 2)))
    return np.stack(found, axis=-1)[:, _HALO:-_HALO, _HALO:-_HALO]


def _flux_weights(examples: Examples, span: int) -> np.ndarray:
    """How much of the `_smoothed` input to add to the detail, to make up for its patches' means.

    Patches that sum to zero, once averaged, give the detail less its twice averaged self. That
    takes little from a sharp image's detail, but most of what undoes a blur. What is added here
    comes out of the same average as what would be lost, so light moves between patches and its
    total still holds.
    """

    def lost(cells: np.ndarray) -> np.ndarray:
        return uniform_filter(uniform_filter(cells, span, axes=(1, 2)), span, axes=(1, 2))

    low, cells, valid = _draw(examples, (0, 1), 512)
    whole = minimum_filter(valid, 2 * span - 1, mode="constant", axes=(1, 2))
    added = _smoothed(low).astype(np.float64)
    targets = lost(cells.mean(axis=-1, dtype=np.float64))
    return np.linalg.lstsq((added - lost(added))[whole], targets[whole])[0].astype(np.float32)


def sample_pairs(
    examples: Examples, count: int, span: int, work: Work, operator: np.ndarray | None = None
) -> Pairs:
    """`count` random patches that are whole and not flat, or as many as little data can give.

    Given the features' `operator`, patches with more in them are more likely.
    """
    metric = None if operator is None else (operator @ operator.T).astype(np.float32)
    side, count = window_side(span), min(count, 32 * examples.pixels)

    papers = all(optics.is_papers_setting for optics in examples.optics)
    weights = np.zeros(_SMOOTHINGS, np.float32) if papers else _flux_weights(examples, span)

    def sample(index: int) -> Pairs:
        low, cells, valid = _draw(examples, (index,), 32)
        cells += (_smoothed(low) @ weights)[..., None]
        whole = sliding_window_view(valid, (span, span), (1, 2)).all(axis=(-2, -1))
        rng = np.random.default_rng([examples.seed, index])
        chosen = whole & (rng.integers(_SHARE, size=whole.shape) == 0)
        windows = sliding_window_view(low, (side, side), (1, 2))[chosen].reshape(-1, side**2)
        windows -= windows[:, [side**2 // 2]]
        details = np.moveaxis(sliding_window_view(cells, (span, span), (1, 2))[chosen], 1, -1)
        details = details.reshape(-1, (span * examples.scale) ** 2)
        contrasts = np.ptp(windows.reshape(-1, side, side)[:, 3:-3, 3:-3], axis=(1, 2))
        kept = np.flatnonzero(contrasts > 1e-6)
        if metric is not None:
            kept = kept[_busy(windows[kept], metric, rng)]
        # With no mean in any patch, the result keeps the input's flux.
        return Pairs(windows[kept], (details - details.mean(axis=1, keepdims=True))[kept])

    found: list[Pairs] = []
    for part in work.stream(sample, range(8 + count // 100)):
        found.append(part)
        if sum(len(part.windows) for part in found) >= count:
            break
    pairs = Pairs(*(np.concatenate(parts)[:count] for parts in zip(*found, strict=True)))
    if len(pairs.windows) < 100:
        raise ValueError("Too few valid patches to train. Give larger or more varied images.")
    return pairs


def high_atoms(
    codes: csr_array, targets: np.ndarray, prior: np.ndarray | None = None
) -> np.ndarray:
    """The least-squares atoms for given codes (Zhang and Xie, Eq. 8), drawn toward a `prior`.

    Without one, a slight ridge allows for an atom that no patch uses.
    """
    exact = codes.astype(np.float64)
    gram, cross = (exact.T @ exact).toarray(), exact.T @ targets
    ridge = (1e-6 if prior is None else 0.3) * np.trace(gram) / len(gram) + 1e-30
    cross += 0 if prior is None else ridge * prior
    return solve(gram + ridge * np.eye(len(gram)), cross, assume_a="pos").astype(np.float32)
