"""Telling masks, labels, land cover and bit fields from intensities.

Classes are constant over regions, and step from one value straight to any other. Intensities
pass through the values between, or are speckled with noise or photons.
"""

import numpy as np

_PLAINLY_VARIED = 0.35  # the share of equal neighbours under which nothing more is measured
_GRADUAL = 0.15  # of steps that go on in the same direction; a blurred edge has 0.4 or more
_CLEAN = 0.05  # of the boundaries that may be those of lone pixels; photons have 0.25 or more
_COHERENT = 0.45  # of a foreground pixel's neighbours that equal it; photon counts reach 0.3
_MOST_COVERS = 64  # values of a speckled map of classes


def plainly_intensities(windows: np.ndarray) -> bool:
    """Whether the first look settles it. `windows`, (n, h, w), are floats with NaN in gaps."""
    rows = windows[:, ::4]
    steps = np.abs(rows[..., 1:] - rows[..., :-1])
    equal, unequal = np.count_nonzero(steps == 0), np.count_nonzero(steps > 0)
    varied = bool(unequal > 64 and equal < _PLAINLY_VARIED * (equal + unequal))
    return varied or _has_fractions(rows)


def count_steps(windows: np.ndarray) -> int:
    """How many pairs of neighbours have values that differ."""
    return sum(int(np.count_nonzero(np.abs(np.diff(windows, axis=axis)) > 0)) for axis in (1, 2))


def are_classes(windows: np.ndarray) -> bool:
    """Whether windows, (n, h, w), of floats with NaN in gaps, show classes. Flat ones do not."""
    if _has_fractions(windows):
        return False
    values, counts = np.unique(windows[~np.isnan(windows)], return_counts=True)
    if len(values) < 2:
        return False
    ranks = np.where(np.isnan(windows), np.nan, np.searchsorted(values, windows))
    lower, upper = _steps(ranks)
    steps = upper - lower
    if not len(steps):  # labels that only touch a missing background
        return bool((np.fmax.reduce(windows, (1, 2)) > np.fmin.reduce(windows, (1, 2))).any())
    down, across = np.diff(ranks, axis=1), np.diff(ranks, axis=2)
    onward = np.count_nonzero(down[:, 1:] * down[:, :-1] > 0)
    onward += np.count_nonzero(across[..., 1:] * across[..., :-1] > 0)
    if onward > _GRADUAL * len(steps):
        return False
    equal, known = _equal_neighbours(ranks)
    speckle = 4 * np.count_nonzero((equal == 0) & (known > 0)) / len(steps)
    if len(values) == 2:  # single photons are mostly alone, and the last bit of noise is near
        rounding = values[0] != 0 and values[1] - values[0] == 1
        return bool(speckle < (_CLEAN if rounding else 0.5))
    if _are_numbered_points(values, counts):
        return True
    if _is_dim_and_smooth(lower, upper) and (len(values) > 4 or speckle > _CLEAN):
        return False
    if speckle < _CLEAN:
        return steps.mean() > 0.15 * len(values) or _are_regions(ranks, len(values))
    background = counts.argmax()
    coherence = equal[ranks != background].sum() / max(known[ranks != background].sum(), 1)
    apart = np.mean((lower == background) | (upper == background)) > 0.98
    return (apart or len(values) <= _MOST_COVERS) and coherence > _COHERENT


def _steps(ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lower and the higher of each pair of unequal neighbours in planes (..., h, w)."""
    pairs = (ranks[..., 1:, :], ranks[..., :-1, :]), (ranks[..., 1:], ranks[..., :-1])
    found = [(a[unequal], b[unequal]) for a, b in pairs for unequal in [np.abs(a - b) > 0]]
    first, second = (np.concatenate(side).astype(np.int64) for side in zip(*found, strict=True))
    return np.minimum(first, second), np.maximum(first, second)


def _is_dim_and_smooth(lower: np.ndarray, upper: np.ndarray) -> bool:
    """Whether nearly all steps go to the next value, and not just around one large label."""
    near = upper - lower == 1
    if near.mean() <= 0.8:
        return False
    others = near.sum() - np.bincount(lower[near]).max()
    return others >= np.count_nonzero(~near)


def _has_fractions(windows: np.ndarray) -> bool:
    return bool((np.abs(windows - np.rint(windows)) > 0).any())


def _equal_neighbours(ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each pixel's eight neighbours, how many equal it, and how many can be compared."""
    height, width = ranks.shape[1:]
    wide = np.pad(ranks, ((0, 0), (1, 1), (1, 1)), constant_values=np.nan)
    equal, known = np.zeros((2, *ranks.shape), np.uint8)
    for row, column in np.ndindex(3, 3):
        if (row, column) != (1, 1):
            gap = wide[:, row : row + height, column : column + width] - ranks
            equal += gap == 0
            known += ~np.isnan(gap)
    return equal, known


def _are_numbered_points(values: np.ndarray, counts: np.ndarray) -> bool:
    """Whether a background of 0 holds 1, 2, 3 and so on, once each: a watershed's seeds."""
    once = counts[1:].sum() < 1.2 * len(values)  # windows overlap a little
    return len(values) > 4 and values[0] == 0 and once and values[-1] < 2 * len(values)


def _are_regions(ranks: np.ndarray, count: int) -> bool:
    """Whether values touch as few others as regions do: a planar graph has under 3 edges a node.

    An image that was enlarged by repeating pixels has each value in many places.
    """
    nodes = edges = 0
    for window in ranks:
        lower, upper = _steps(window)
        edges += len(np.unique(lower * count + upper))
        nodes += len(np.unique(window))
    return edges <= 3 * nodes
