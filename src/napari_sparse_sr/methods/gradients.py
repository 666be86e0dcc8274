"""The papers' features, first and second differences of a bicubic image."""

import numpy as np

from ..imaging.bicubic import bicubic


def window_side(span: int) -> int:
    """The input pixels that a patch's features can read: the filters reach 1, and bicubic 2."""
    return span + 6


def in_cell_order(image: np.ndarray, scale: int) -> np.ndarray:
    """Regroup (..., h * scale, w * scale) as (..., h, w, scale**2), the order of a stored patch."""
    *others, height, width = image.shape
    split = image.reshape(*others, height // scale, scale, width // scale, scale)
    return split.swapaxes(-3, -2).reshape(*others, height // scale, width // scale, scale**2)


def _impulse_responses(span: int, zoom: int) -> np.ndarray:
    side = window_side(span)
    return bicubic(np.eye(side**2).reshape(-1, side, side), zoom)


def gradient_operator(span: int, zoom: int) -> np.ndarray:
    """[-1, 0, 1] and [1, 0, -2, 0, 1], both ways, on a patch of the image enlarged by `zoom`.

    All of that is linear, so it is one matrix (window pixels, features) on the input.
    """
    fine = _impulse_responses(span, zoom)
    filtered = [np.roll(fine, -1, axis) - np.roll(fine, 1, axis) for axis in (2, 1)]
    filtered += [np.roll(fine, -2, axis) - 2 * fine + np.roll(fine, 2, axis) for axis in (2, 1)]
    patch = slice(3 * zoom, (3 + span) * zoom)
    return np.concatenate(
        [part[:, patch, patch].reshape(len(fine), -1) for part in filtered], axis=1
    )


def mean_removed_bicubic(span: int, scale: int) -> np.ndarray:
    """The matrix (window pixels, patch values) that gives a bicubic patch less its mean."""
    patch = slice(3 * scale, (3 + span) * scale)
    values = in_cell_order(_impulse_responses(span, scale)[:, patch, patch], scale)
    values = values.reshape(len(values), -1)
    return values - values.mean(axis=1, keepdims=True)


def as_images(patches: np.ndarray, scale: int) -> np.ndarray:
    """Patches in cell order as square images."""
    span = round(patches.shape[1] ** 0.5) // scale
    split = patches.reshape(-1, span, span, scale, scale)
    return split.swapaxes(2, 3).reshape(-1, span * scale, span * scale)
