"""Training patches for the papers' methods, their features, and the atoms that fit them."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..core.work import Work
from ..methods.gradients import in_cell_order, window_side
from .examples import Examples

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_KEPT_ENERGY = 0.999
_CROP = 24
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


def sample_pairs(
    examples: Examples, count: int, span: int, work: Work, operator: np.ndarray | None = None
) -> Pairs:
    """`count` random patches that are whole and not flat, or as many as little data can give.

    Given the features' `operator`, patches with more in them are more likely.
    """
    metric = None if operator is None else (operator @ operator.T).astype(np.float32)
    side, count = window_side(span), min(count, 32 * examples.pixels)

    def sample(index: int) -> Pairs:
        low, _, detail, valid, gains = examples.draw((index,), 32, _CROP, 3, mixed=False)
        low, detail = low * gains[:, None, None], detail * gains[:, None, None]
        whole = sliding_window_view(valid, (span, span), (1, 2)).all(axis=(-2, -1))
        rng = np.random.default_rng([examples.seed, index])
        chosen = whole & (rng.integers(_SHARE, size=whole.shape) == 0)
        windows = sliding_window_view(low, (side, side), (1, 2))[chosen].reshape(-1, side**2)
        windows -= windows[:, [side**2 // 2]]
        details = np.moveaxis(
            sliding_window_view(in_cell_order(detail, examples.scale), (span, span), (1, 2))[
                chosen
            ],
            1,
            -1,
        )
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
    codes: "csr_array", targets: np.ndarray, prior: np.ndarray | None = None
) -> np.ndarray:
    """The least-squares atoms for given codes (Zhang and Xie, Eq. 8), drawn toward a `prior`.

    Without one, a slight ridge allows for an atom that no patch uses.
    """
    from scipy.linalg import solve

    exact = codes.astype(np.float64)
    gram, cross = (exact.T @ exact).toarray(), exact.T @ targets
    ridge = (1e-6 if prior is None else 0.3) * np.trace(gram) / len(gram) + 1e-30
    cross += 0 if prior is None else ridge * prior
    return solve(gram + ridge * np.eye(len(gram)), cross, assume_a="pos").astype(np.float32)
