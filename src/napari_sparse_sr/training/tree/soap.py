"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each weight matrix's gradients.

Features of images differ in size by orders of magnitude and are strongly correlated. Plain Adam
then needs many times as many steps.
"""

import numpy as np

_MOMENTUM, _MEMORY = np.float32(0.9), np.float32(0.98)
_OBSERVE, _ROTATE = 2, 40  # steps between updates of the covariances, and of their eigenvectors


class Soap:
    """The state for a stack of matrices, shape (count, rows, columns)."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._steps = 0
        self._mean, self._square = np.zeros((2, *shape), np.float32)
        self._covariances = [np.zeros((shape[0], size, size), np.float32) for size in shape[1:]]
        self._left, self._right = (np.eye(size, dtype=np.float32)[None] for size in shape[1:])

    def direction(self, gradient: np.ndarray) -> np.ndarray:
        """The step to subtract, with entries of about 1 or less, after seeing this gradient."""
        self._steps += 1
        if self._steps % _OBSERVE == 0 or self._steps < _ROTATE:
            for covariance, matrix in zip(self._covariances, (gradient, gradient.mT), strict=True):
                covariance *= _MEMORY
                covariance += np.ascontiguousarray(matrix) @ np.ascontiguousarray(matrix.mT)
        if self._steps % _ROTATE == 0 or self._steps in (1, 3, 9, 20):
            self._rotate()
        turned = self._left.mT @ gradient @ self._right
        self._mean += (1 - _MOMENTUM) * (turned - self._mean)
        self._square += (1 - _MEMORY) * (turned * turned - self._square)
        unbiased = np.float32((1 - _MEMORY**self._steps) ** 0.5 / (1 - _MOMENTUM**self._steps))
        ratio = self._mean / (np.sqrt(self._square) + np.float32(1e-9))
        return self._left @ (unbiased * ratio) @ self._right.mT

    def _rotate(self) -> None:
        """Move to the covariances' eigenvectors, and take both moments along."""
        left, right = (np.linalg.eigh(one)[1] for one in self._covariances)
        down, across = left.mT @ self._left, self._right.mT @ right
        self._mean = down @ self._mean @ across
        self._square = np.square(down) @ self._square @ np.square(across)
        self._left, self._right = left, right
