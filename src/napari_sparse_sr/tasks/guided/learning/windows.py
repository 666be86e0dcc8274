"""A bounded sample of the windows in which bands and their guide both show something."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ....core.axes import put
from ....core.box import Box
from ....core.grid import Index
from ....core.windows import spread_windows
from ....core.work import Work
from ....engine.job import read
from ..equations import Scaling
from ..windows import Overlap, RawPlanes, alpha_planes

_WINDOWS, _SIDE, _LEAST_SIDE = 12, 64, 32  # of a sample, in the bands' pixels
_MOST_FINE = 2_500_000  # guide pixels in a sample, margins included
_MOST_LOOKS = 600  # windows that are searched for data


class BandWindow(NamedTuple):
    """A box of the bands, and what was read for it and its margin."""

    frame: Index
    box: Box
    bands: RawPlanes
    guide: RawPlanes


def guide_box(overlap: Overlap, box: Box) -> Box:
    """The guide's pixels under a window and its margin."""
    return overlap.placement.recorder().needs(box.grow(overlap.margin))


def read_samples(
    overlap: Overlap,
    bands: Any,
    guides: Sequence[Any],
    date: tuple[int, ...],
    planes: int,
    work: Work,
) -> Iterator[list[BandWindow]]:
    """One sample of a date after another, each evenly spread, for as long as there are windows."""
    factors = overlap.placement.factors
    side = int(np.clip(3 * _SIDE / max(factors), _LEAST_SIDE, _SIDE))
    height, width = (size // -(-size // side) for size in overlap.bands.box.shape)
    fine = (height + 2 * overlap.margin) * (width + 2 * overlap.margin) * math.prod(factors)
    # Small planes give more windows and a great many bands fewer, so that the time is bounded.
    count = min(_WINDOWS * side**2 / (height * width), _MOST_FINE / fine, 16 * _WINDOWS / planes)
    windows = _read_windows(overlap, bands, guides, date, (height, width), work)
    while sample := list(islice(windows, int(np.clip(count, 3, 4 * _WINDOWS)))):
        yield sample


def _read_windows(
    overlap: Overlap,
    bands: Any,
    guides: Sequence[Any],
    date: tuple[int, ...],
    sides: tuple[int, int],
    work: Work,
) -> Iterator[BandWindow]:
    axes, domain = overlap.axes, overlap.bands.box
    shape = put(put(tuple(bands.shape), axes.rows, domain.shape[0]), axes.columns, domain.shape[1])
    for axis in overlap.dates:
        shape = put(shape, axis, 1)
    for found in spread_windows(shape, axes, sides, _MOST_LOOKS):
        work.check()
        index = tuple(slice(*part.indices(n)[:2]) for part, n in zip(found, shape, strict=True))
        for axis, at in zip(overlap.dates, date, strict=True):
            index = put(index, axis, slice(at, at + 1))
        box = axes.box(index).within(Box(-domain.top, -domain.left, 0, 0))
        wanted = box.grow(overlap.margin)
        block = read(bands, overlap.band_index(index, wanted))
        values, missing = RawPlanes.of(block, axes, overlap.nodata)
        missing = np.array(missing)
        missing[alpha_planes(block.shape, axes)] = True  # alpha is never guided
        if not _varies(
            RawPlanes(*(box.of(one, overlap.bands.reads(wanted)) for one in (values, missing)))
        ):
            continue
        if _varies(guide := read_guide(overlap, guides, index, box)):
            yield BandWindow(index, box, RawPlanes(values, missing), guide)


def read_guide(overlap: Overlap, guides: Sequence[Any], index: Index, box: Box) -> RawPlanes:
    """Read the guide under a window of the frame `index`, and under its margin."""
    indices = overlap.guide_indices(index, guide_box(overlap, box))
    return overlap.raw_guide([read(*pair) for pair in zip(guides, indices, strict=True)])


def _varies(raw: RawPlanes) -> bool:
    valid = (plane[~gaps] for plane, gaps in zip(*raw, strict=True))
    return any(values.size and values.min() < values.max() for values in valid)


def find_scaling(raws: Sequence[RawPlanes], plane: int) -> Scaling | None:
    """A plane's centre and spread, which a few wild values do not sway; `None` if it is flat."""
    values = np.concatenate([raw.values[plane][~raw.missing[plane]] for raw in raws])
    values = values[:: len(values) // 50_000 | 1].astype(np.float64)
    if not values.size or values.min() == values.max():
        return None
    low, centre, high = np.percentile(values, [0.1, 50, 99.9], method="nearest")
    departures = (values.clip(low, high) if low < high else values) - centre
    peak = np.abs(departures).max()  # squares of the values themselves could overflow or vanish
    return Scaling(float(centre), float(peak * (departures / peak).std()))
