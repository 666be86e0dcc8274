"""Reading real low- and high-resolution pairs side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..core.axes import Axes, lengths, put, whole
from ..core.chunked import FileArray
from ..core.grid import Grid, Index
from ..core.image import Image
from ..core.work import Work
from ..engine.job import read
from ..measure.defects import without_defects
from ..measure.placement import are_georeferenced, place, place_by_shape
from .examples import TrainingPlane
from .planes import filled, make_plane, spread
from .reading import TrainingImage, read_planes, sample_windows, shares


def check_pairs(lows: Sequence[TrainingImage], fines: Sequence[TrainingImage], scale: int) -> None:
    """Refuse pairs whose shapes do not agree."""
    for number, (low, fine) in enumerate(zip(lows, fines, strict=True), 1):
        factors = low.axes.factors(len(low.data.shape), (scale, scale))
        wanted = tuple(size * factor for size, factor in zip(low.data.shape, factors, strict=True))
        given = tuple(fine.data.shape)
        if len(given) != len(wanted) or any(
            not 0 <= g - w < f for g, w, f in zip(given, wanted, factors, strict=True)
        ):
            raise ValueError(
                f"Pair {number} does not match: at scale {scale} the high-resolution shape must be "
                f"{wanted}, not {given}. Crop both to the same field."
            )


def read_pairs(
    low: TrainingImage, fine: TrainingImage, scale: int, budget: float, side: int, work: Work
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Matching windows' planes, each (channels, h, w), with about `budget` fine pixels in all."""
    windows = sample_windows(low, budget / scale**2, side)
    enlarged = [
        tuple(
            slice(p.start * scale, p.stop * scale) if axis in low.axes[:2] else p
            for axis, p in enumerate(window)
        )
        for window in windows
    ]
    return zip(read_planes(low, windows, work), read_planes(fine, enlarged, work), strict=True)


def paired_planes(
    lows: Sequence[TrainingImage], fines: Sequence[TrainingImage], scale: int, work: Work
) -> list[list[TrainingPlane]]:
    """Each pair's registered planes. Windows that show too little to register are left out."""
    from .register import Mismatch, match_pair

    planes = []
    for number, (low, fine, share) in enumerate(zip(lows, fines, shares(fines), strict=True), 1):
        matched, failures = [], []
        for window in read_pairs(low, fine, scale, share, 768 // scale, work) if share else ():
            for pair in zip(*window, strict=True):
                work.check()
                coarse, sharp = map(without_defects, pair)
                if spread([coarse]) and not np.isnan(sharp).all():
                    try:
                        aligned = match_pair(filled(coarse), filled(sharp), np.isnan(sharp), scale)
                        matched.append(make_plane(aligned, spread([coarse]), coarse))
                    except Mismatch as error:
                        failures.append(error)
        if len(failures) > 9 * len(matched):  # most planes of a stack may be out of focus
            raise ValueError(
                f"Pair {number} does not match: {failures[0]}. Give two images of the same field, "
                "with no rotation between them."
            )
        planes.append(list(filter(None, matched)))
    return planes


def nested(low: Image, axes: Axes, fine: Image, fine_axes: Axes, scale: int) -> tuple[Image, Image]:
    """A pair cropped to the ground that both cover, to within half a sharp pixel.

    That is for georeferenced pairs, and ones whose first and last centres coincide. Of such a
    pair, one band of a stack may also go with a plain plane. Any other pair is left as it is.
    """
    shapes = axes.box(whole(low.shape)).shape, fine_axes.box(whole(fine.shape)).shape
    if are_georeferenced(low, fine):
        placement = place(low, axes, fine, fine_axes, "its high-resolution partner")
    elif all(large == (small - 1) * scale + 1 for small, large in zip(*shapes, strict=True)):
        placement = place_by_shape([*shapes[0]], [*shapes[1]], "", (scale, scale))
    else:
        return low, fine
    if placement.factors != (scale, scale):
        raise ValueError(
            f"The pair's pixel sizes differ {placement.factors[0]:.4g} times, and the scale is "
            f"{scale}. Give a pair whose sizes differ by the scale."
        )
    coarse, sharp = [], []
    for origin, small, large in zip(placement.origin, *shapes, strict=True):
        offset = round(origin * scale)  # of the sharp corner, in sharp pixels
        first, stop = max(-(-offset // scale), 0), min((offset + large) // scale, small)
        if first >= stop:
            raise ValueError("The pair does not overlap. Give two images of the same ground.")
        coarse.append(slice(first, stop))
        sharp.append(slice(first * scale - offset, stop * scale - offset))
    squeeze = len(low.shape) != len(fine.shape)
    return _cropped(low, axes, coarse, squeeze), _cropped(fine, fine_axes, sharp, squeeze)


def _cropped(image: Image, axes: Axes, spans: list[slice], squeeze: bool) -> Image:
    """Some rows and columns, which are not read yet; if `squeeze`, with no other axis of 1."""
    region = put(put(whole(image.shape), axes.rows, spans[0]), axes.columns, spans[1])
    sizes, calibration = lengths(region), image.calibration.on(Grid.of(image.shape).part(region))
    kept = [axis for axis, size in enumerate(sizes) if not squeeze or size > 1 or axis in axes[:2]]

    def read_part(index: Index) -> np.ndarray:
        window = region
        for axis, part in zip(kept, index, strict=True):
            start = region[axis].start
            window = put(window, axis, slice(start + part.start, start + part.stop))
        return read(image.data, window).reshape(lengths(index))

    data = FileArray(lambda: read_part, tuple(sizes[axis] for axis in kept), image.dtype, None)
    return Image(data, replace(calibration, axes=tuple(calibration.axes[axis] for axis in kept)))
