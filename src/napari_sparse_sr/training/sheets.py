"""Sampling images of any size into a bounded set of training sheets, and holding some out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..api import checks
from ..core.axes import Axes
from ..core.work import Work
from ..engine.windows import grey_planes, read_all, spread_windows
from .examples import Sheet

_SIDE = 768  # of a sheet, at most
_BUDGET = 24_000_000  # pixels kept, however many are given
_FEWEST = 200  # recorded pixels to train on
_HELD_OUT = 400_000  # pixels, at most


class Source(NamedTuple):
    """A checked image, and how to read it."""

    data: Any
    axes: Axes
    nodata: float | None = None


def check_sources(
    images: Any, axes: Any, rgb: bool, channel_axis: Any, nodata: Any
) -> list[Source]:
    """A list of images, or one image, with their axes' roles."""
    sources = []
    several = isinstance(images, list | tuple | Iterator) and not hasattr(images, "axes")
    for image in images if several else [images]:
        if hasattr(image, "calibration"):  # from open_image
            image = Source(
                checks.check_image(image.data),
                image.axes,
                image.calibration.nodata if nodata is None else nodata,
            )
        elif not isinstance(image, Source):
            data = checks.check_image(image)
            roles = checks.check_axes(
                data.shape,
                axes,
                checks.check_rgb(data.shape, rgb and len(data.shape) > 2),
                channel_axis,
            )
            image = Source(data, roles, checks.check_nodata(nodata))
        sources.append(image)
    if not sources:
        raise ValueError("There are no images. Give a list of one or more.")
    return sources


def pixel_count(source: Source) -> int:
    """The pixels of all its planes."""
    return math.prod(
        size for axis, size in enumerate(source.data.shape) if axis != source.axes.colour
    )


def sample_windows(source: Source, budget: float, side: int, multiple: int = 1) -> list[tuple]:
    """Equal windows of about `budget` pixels in all, or at least one; all of a smaller source."""
    shape, axes = source.data.shape, source.axes
    channels = 1 if axes.channel is None else shape[axes.channel]
    if budget < pixel_count(source):
        side = min(side, max(math.isqrt(int(budget / channels)), 64))
    down, across = (
        max(shape[a] // -(-shape[a] // side) // multiple, 1) * multiple for a in axes[:2]
    )
    return spread_windows(
        shape, axes, (down, across), max(round(budget / (down * across * channels)), 1)
    )


def read_planes(source: Source, windows: Sequence[tuple], work: Work) -> Iterator[np.ndarray]:
    """Each window's planes, (channels, h, w), as float64 with NaN in gaps."""
    for at in range(0, len(windows), 4):
        work.check()
        for part in read_all(source.data, windows[at : at + 4]):
            yield grey_planes(part, source.axes, source.nodata)[:, 0]


def spread(planes: Sequence[np.ndarray]) -> float:
    """The root mean square of the planes' standard deviations; 0 if all are flat or missing."""
    known = [
        (values.std(), values.size)
        for plane in planes
        if (values := plane[np.isfinite(plane)]).size and np.ptp(values)
    ]
    return math.sqrt(sum(s**2 * n for s, n in known) / sum(n for _, n in known)) if known else 0.0


def make_sheet(fine: np.ndarray, unit: float, low: np.ndarray | None = None) -> Sheet | None:
    """A float64 plane as a sheet; `None` if it has nothing to learn from."""
    valid = np.isfinite(fine)
    if low is not None:
        scale = len(fine) // len(low)
        valid &= np.isfinite(low).repeat(scale, 0).repeat(scale, 1)
    if valid.mean() < 0.05 or not np.ptp(fine[valid]):
        return None
    offset = float(fine[valid].mean())

    def normalised(plane: np.ndarray) -> np.ndarray:
        return ((filled(plane) - offset) / unit).astype(np.float32)

    recorded = None if low is None else normalised(low)
    return Sheet(normalised(fine), offset, unit, None if valid.all() else valid, recorded)


def filled(plane: np.ndarray) -> np.ndarray:
    """A plane with each NaN replaced by the nearest value."""
    if not (gaps := np.isnan(plane)).any():
        return plane
    from scipy.ndimage import distance_transform_edt

    return plane[tuple(distance_transform_edt(gaps, return_distances=False, return_indices=True))]


def shares(sources: Sequence[Source]) -> list[float]:
    """Each source's part of the budget. Of very many, an even selection gets a useful part each."""
    stride = -(-len(sources) * 128**2 // _BUDGET)
    sizes = [pixel_count(source) * (index % stride == 0) for index, source in enumerate(sources)]
    return [size * min(_BUDGET / sum(sizes), 1) for size in sizes]


def sample_sheets(sources: Sequence[Source], work: Work) -> list[Sheet]:
    """Sheets from all the sources, in proportion to their size."""
    sheets = []
    for source, share in zip(sources, shares(sources), strict=True):
        if share:
            windows = list(read_planes(source, sample_windows(source, share, _SIDE), work))
            for channel in zip(*windows, strict=True):
                unit = spread(channel)
                sheets += [sheet for plane in channel if (sheet := make_sheet(plane, unit))]
    return sheets


def _strip(sheet: Sheet, part: slice, scale: int) -> Sheet:
    """The given recorded rows of a sheet."""
    rows = slice(part.start * scale, part.stop * scale)
    valid, low = (
        None if a is None else a[at] for a, at in ((sheet.valid, rows), (sheet.low, part))
    )
    return replace(sheet, fine=sheet.fine[rows], valid=valid, low=low)


def hold_out(sheets: Sequence[Sheet], scale: int) -> tuple[list[Sheet], list[Sheet]]:
    """Sheets to train on, and strips cut from some of them to score on."""
    training = [sheet for sheet in sheets if min(sheet.fine.shape) >= 6 * scale]
    known = [
        sheet.fine.size if sheet.valid is None else int(sheet.valid.sum()) for sheet in training
    ]
    held = []
    count = min(len(training), 12, max(_HELD_OUT * 5 * len(known) // max(sum(known), 1), 1))
    for index in ((np.arange(count) + 0.5) * len(training) / max(count, 1)).astype(int):
        sheet = training[index]
        # The strip is a fifth of the rows that have data, so that a nodata border cannot be it.
        rows = np.ones(len(sheet.fine)) if sheet.valid is None else sheet.valid.sum(axis=1)
        total = len(rows) // scale
        at = int(np.clip(np.searchsorted(rows.cumsum(), 0.8 * rows.sum()) // scale, 3, total - 3))
        training[index] = _strip(sheet, slice(0, at), scale)
        held.append(_strip(sheet, slice(at, total), scale))
    if sum(known) < _FEWEST * scale**2:
        raise ValueError(
            "Too few valid patches to train: "
            f"{sum(known) // scale**2}, where {_FEWEST} are needed. "
            "Give larger images that are not flat or missing."
        )
    return training, held


def as_planes(sheet: Sheet) -> tuple[np.ndarray, np.ndarray | None]:
    """A sheet's fine and recorded planes in the image's units, with NaN in the fine one's gaps."""
    fine = sheet.fine.astype(np.float64) * sheet.unit + sheet.offset
    low = None if sheet.low is None else sheet.low.astype(np.float64) * sheet.unit + sheet.offset
    return fine if sheet.valid is None else np.where(sheet.valid, fine, np.nan), low
