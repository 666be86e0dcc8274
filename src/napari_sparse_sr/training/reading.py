"""Reading a bounded, even sample of images of any size and number."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.axes import Axes
from ..core.windows import read_all, spread_windows
from ..core.work import Work
from ..imaging.planes import grey_planes

BUDGET = 24_000_000  # pixels kept, however many are given


class TrainingImage(NamedTuple):
    """A checked image, and how to read it."""

    data: Any
    axes: Axes
    nodata: float | None = None


def pixel_count(source: TrainingImage) -> int:
    """The pixels of all its planes."""
    return math.prod(
        size for axis, size in enumerate(source.data.shape) if axis != source.axes.colour
    )


def sample_windows(
    source: TrainingImage, budget: float, side: int, multiple: int = 1
) -> list[tuple]:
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


def read_planes(
    source: TrainingImage, windows: Sequence[tuple], work: Work
) -> Iterator[np.ndarray]:
    """Each window's planes, (channels, h, w), as float64 with NaN in gaps."""
    for at in range(0, len(windows), 4):
        work.check()
        for part in read_all(source.data, windows[at : at + 4]):
            yield grey_planes(part, source.axes, source.nodata)[:, 0]


def shares(sources: Sequence[TrainingImage], budget: float = BUDGET) -> list[float]:
    """Each source's part of the budget. Of very many, an even selection gets a useful part each."""
    stride = math.ceil(len(sources) * 128**2 / budget)
    sizes = [pixel_count(source) * (index % stride == 0) for index, source in enumerate(sources)]
    return [size * min(budget / sum(sizes), 1) for size in sizes]
