"""Turning sampled windows into normalised training planes, and holding some out."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.work import Work
from ..imaging.gaps import fill
from ..measure.blocks import cut_blocks
from ..measure.defects import without_defects
from ..measure.noise import estimate_noise
from .examples import TrainingPlane
from .reading import BUDGET, TrainingImage, read_planes, sample_windows, shares

_SIDE = 768  # of a plane, at most
_FEWEST = 200  # recorded pixels to train on
_HELD_OUT = 400_000  # pixels, at most
_FILLED = 128  # pixels into a gap, which is farther than any model or blur reaches


def spread(planes: Sequence[np.ndarray]) -> float:
    """The root mean square of the planes' standard deviations; 0 if all are flat or missing."""
    known = [v for plane in planes if (v := plane[np.isfinite(plane)]).size and np.ptp(v)]
    if not known:
        return 0.0
    unit = float(max(map(np.ptp, known)))  # squares of the values themselves may overflow
    squares = sum((values / unit).var() * values.size for values in known)
    return unit * math.sqrt(squares / sum(values.size for values in known))


def filled(plane: np.ndarray) -> np.ndarray:
    """A float plane with its NaNs filled as a run fills them."""
    if not (gaps := np.isnan(plane)).any():
        return plane
    mean = plane[~gaps].mean()
    centred = np.ascontiguousarray(plane - mean)[None]
    fill(centred, gaps[None], _FILLED)
    return np.where(gaps, centred[0] + mean, plane)


def make_plane(
    fine: np.ndarray, unit: float, low: np.ndarray | None = None
) -> TrainingPlane | None:
    """A float64 window with NaN in gaps as a training plane; `None` if it has nothing to teach."""
    valid = np.isfinite(fine)
    if low is not None:
        scale = len(fine) // len(low)
        valid &= np.isfinite(low).repeat(scale, 0).repeat(scale, 1)
    elif valid.any():
        rows, columns = (np.flatnonzero(valid.any(axis=axis)) for axis in (1, 0))
        box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        fine, valid = fine[box], valid[box]
    if valid.mean() < 0.05 or not np.ptp(fine[valid]):
        return None
    offset = float(fine[valid].mean())

    def normalised(plane: np.ndarray) -> np.ndarray:
        return ((filled(plane) - offset) / unit).astype(np.float32)

    recorded = None if low is None else normalised(low)
    return TrainingPlane(normalised(fine), offset, unit, None if valid.all() else valid, recorded)


def sample_planes(
    sources: Sequence[TrainingImage], work: Work, budget: float = BUDGET, repair: bool = True
) -> list[list[TrainingPlane]]:
    """Each source's planes, in proportion to its size; with `repair`, defects count as missing."""
    found: list[list[TrainingPlane]] = [[] for _ in sources]
    for planes, source, share in zip(found, sources, shares(sources, budget), strict=True):
        windows = sample_windows(source, share, _SIDE) if share else []
        for channel in zip(*read_planes(source, windows, work), strict=True):
            work.check()
            sound = list(map(without_defects, channel)) if repair else channel
            unit = spread(sound)
            planes += filter(None, (make_plane(window, unit) for window in sound))
    return found


def in_one_unit(groups: Sequence[Sequence[TrainingPlane]]) -> list[TrainingPlane]:
    """All the planes, with each group's values scaled to the contrast of the first group's."""
    groups = [group for group in groups if group]
    contrasts = [contrast(group) for group in groups]
    return [
        replace(plane, offset=plane.offset * gain, unit=plane.unit * gain)
        for group, own in zip(groups, contrasts, strict=True)
        for gain in [contrasts[0] / own]
        for plane in group
    ]


def contrast(planes: Sequence[TrainingPlane]) -> float:
    """The usual standard deviation of the images that the planes are from."""
    return float(np.median([plane.unit for plane in planes]))


def relative_noise(planes: Sequence[TrainingPlane]) -> float:
    """The usual noise of the planes, or of their real recordings, over their images' contrast."""
    levels = []
    for plane in planes[:: -(-len(planes) // 32)]:
        fine, low = in_image_units(plane)
        noise = estimate_noise(cut_blocks(fine if low is None else low))
        levels.append(noise.sigma / plane.unit)
    return float(np.median(levels))


def _strip(plane: TrainingPlane, part: slice, scale: int) -> TrainingPlane:
    """The given recorded rows of a plane."""
    rows = slice(part.start * scale, part.stop * scale)
    valid, low = (
        None if a is None else a[at] for a, at in ((plane.valid, rows), (plane.low, part))
    )
    return replace(plane, fine=plane.fine[rows], valid=valid, low=low)


def valid_pixels(planes: Sequence[TrainingPlane]) -> int:
    """How many of the planes' pixels are known."""
    return sum(p.fine.size if p.valid is None else int(p.valid.sum()) for p in planes)


def hold_out(
    planes: Sequence[TrainingPlane], scale: int, fewest: int = _FEWEST
) -> tuple[list[TrainingPlane], list[TrainingPlane]]:
    """Planes to train on, and strips cut from some of them to score on."""
    training = [plane for plane in planes if min(plane.fine.shape) >= 6 * scale]
    if (known := valid_pixels(training)) < fewest * scale**2:
        raise ValueError(
            f"Too few valid patches to train: {known // scale**2}, where {fewest} are needed. "
            "Give larger images that are not flat or missing."
        )
    held_out, count = [], min(len(training), 12, max(_HELD_OUT * 5 * len(training) // known, 1))
    for index in ((np.arange(count) + 0.5) * len(training) / count).astype(int):
        plane = training[index]
        # The strip is a fifth of the rows that have data, so that a nodata border cannot be it.
        rows = np.ones(len(plane.fine)) if plane.valid is None else plane.valid.sum(axis=1)
        total = len(rows) // scale
        at = int(np.clip(np.searchsorted(rows.cumsum(), 0.8 * rows.sum()) // scale, 3, total - 3))
        training[index] = _strip(plane, slice(0, at), scale)
        held_out.append(_strip(plane, slice(at, total), scale))
    return training, held_out


def in_image_units(plane: TrainingPlane) -> tuple[np.ndarray, np.ndarray | None]:
    """A plane and its real recording as float64, with NaN in the fine one's gaps."""
    fine = plane.fine.astype(np.float64) * plane.unit + plane.offset
    low = None if plane.low is None else plane.low.astype(np.float64) * plane.unit + plane.offset
    return fine if plane.valid is None else np.where(plane.valid, fine, np.nan), low
