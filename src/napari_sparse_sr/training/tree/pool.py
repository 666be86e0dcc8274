"""A bounded pool of examples, from which each step takes a few."""

from typing import NamedTuple

import numpy as np

from ...core.work import Work
from ...kernels.stage.project import differences
from ...methods.symmetry import cell_basis
from ...simd.arrays import round_up
from ..examples import Examples

_DRAWN = 64  # crops at once
_MOST_VALUES = 200_000_000  # of detail, in float32
# Scores are in decibels, so a crop counts in proportion to this power of its error, not the first.
_EMPHASIS = 0.7


class Piece(NamedTuple):
    """Crops side by side, each scaled so that bicubic's mean squared error is about 1."""

    inputs: np.ndarray  # their `differences`
    inverse_noise: np.ndarray | None  # (rows, width), one over the noise's standard deviation
    chosen: np.ndarray  # their numbers in the pool
    bands: np.ndarray | None = None  # the noise's power in each band that has its own thresholds


class Pool:
    """Recorded crops of `size` pixels a side, with their halo and the detail that they lack."""

    def __init__(self, examples: Examples, count: int, size: int, halo: int, work: Work) -> None:
        (down, across), side = examples.factors, size + 2 * halo
        basis = cell_basis(examples.factors).reshape(-1, down * across)
        #: Which of the last layer's outputs the components are.
        self.outputs = np.flatnonzero(basis.any(axis=1))
        self.size, self.halo = size, halo
        count = round_up(min(count, _MOST_VALUES // (size * size * down * across)), _DRAWN)
        self._low = np.empty((count, side, side), np.float32)
        self._inverse_noise = np.empty_like(self._low) if examples.denoise else None
        self.components = np.empty((count, size, down * across, size), np.float32)
        self.valid = np.empty((count, size, size), np.float32)
        errors = np.empty(count)

        def fill(part: slice) -> None:
            low, variance, detail, valid, _ = examples.draw(
                (part.start,), _DRAWN, size, halo, examples.denoise
            )
            cells = detail.reshape(_DRAWN, size, down, size, across).swapaxes(3, 4)
            found = basis[self.outputs] @ cells.reshape(_DRAWN, size, -1, size) * valid[:, :, None]
            errors[part] = np.square(found).mean(axis=(1, 2, 3))
            # The floor keeps a smooth crop's slopes, which are large beside its error, in bounds.
            floor = 1e-3 * np.square(np.diff(low, axis=1)).mean(axis=(1, 2)) + 1e-8
            gains = ((errors[part] + floor) ** -0.5).astype(np.float32)[:, None, None]
            self._low[part], self.valid[part] = low * gains, valid
            self.components[part] = found * gains[..., None]
            if self._inverse_noise is not None:
                self._inverse_noise[part] = 1 / (np.sqrt(variance) * gains + np.float32(1e-6))

        work.split(fill, count, _DRAWN)
        chances = np.minimum(errors, np.quantile(errors, 0.99)) ** _EMPHASIS + 1e-30
        self._chances = chances.cumsum() / chances.sum()

    def take(self, rng: np.random.Generator, count: int, width: int, reach: int) -> Piece:
        """`count` crops, the more likely the more they lack, in rows of `width` pixels."""
        chosen = self._chances[:-1].searchsorted(rng.random(count))

        def side_by_side(crops: np.ndarray) -> np.ndarray:
            rows = np.zeros((crops.shape[1], width), np.float32)
            rows[:, : count * len(rows)] = crops[chosen].swapaxes(0, 1).reshape(len(rows), -1)
            return rows

        inverse_noise = None if self._inverse_noise is None else side_by_side(self._inverse_noise)
        return Piece(differences(side_by_side(self._low)[None], reach), inverse_noise, chosen)
