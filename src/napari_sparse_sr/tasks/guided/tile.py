"""One band of one guided tile: sharpen it, blend in the unguided result, and keep it in bounds."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...core.axes import spans
from ...core.box import Box
from ...engine import limits
from ...engine.conserve import conserve
from ...engine.encoding import Encoding
from ...imaging.cells import Factors, to_cells, to_fine
from ...imaging.gaps import fill
from ...imaging.raster import Raster
from ...measure.placement import Placement
from .equations import Sharpener, from_nodes, ordinary
from .windows import RawPlanes

MARGIN = 2 * limits.RADIUS  # cells beyond a tile whose result affects it
# Of the dimmest input pixel around. A small error in a bright neighbour's detail would otherwise
# be a large one in a dark pixel, and in any ratio of bands there.
_LEAST = 0.6
_PATCH = 80  # cells along the side of the least part for which the unguided result is made


class Band(NamedTuple):
    """A band and its regressors, with what is missing in each."""

    sharpener: Sharpener
    raw: RawPlanes  # as it was read
    extent: Box  # that `raw` covers
    values: Raster
    gaps: Raster | None
    regressors: list[Raster]
    guide_gaps: Raster | None

    def compare(self) -> tuple[Raster, Raster]:
        """The regressors recorded as the band was, and their local moments with it."""
        recorded = self.sharpener.record(self.regressors)
        return recorded, self.sharpener.compare(self.values, recorded, self.gaps, self.guide_gaps)


def cell_of(placement: Placement) -> Factors:
    """The guide's pixels that are kept within bounds together: about one of the band's."""
    return round(placement.factors[0]), round(placement.factors[1])


def in_cells(box: Box, cell: Factors) -> Box:
    """The cells that a box of the guide's pixels touches."""
    down, across = cell
    return Box(box.top // down, box.left // across, -(-box.bottom // down), -(-box.right // across))


def in_pixels(cells: Box, cell: Factors) -> Box:
    """The guide's pixels in a box of cells."""
    return Box(*(end * size for end, size in zip(cells, cell * 2, strict=True)))


def under(
    band: np.ndarray,
    extent: Box,
    placement: Placement,
    box: Box,
    cell: Factors,
    axes: Sequence[int] = (0, 1),
) -> np.ndarray:
    """The band's value under the centre of each of a box of cells, along the plane's `axes`."""
    for axis, (factor, origin, size) in enumerate(zip(*placement, cell, strict=True)):
        centres = origin + (np.arange(box[axis], box[axis + 2]) + 0.5) * size / factor
        nearest = np.floor(centres.round(6)).astype(np.intp) - extent[axis]
        band = band.take(nearest, axes[axis], mode="clip")
    return band


def blend(band: Band, unguided: Callable[[Box], np.ndarray], floats: np.dtype) -> np.ndarray:
    """The sharpener's box in the band's units. `unguided` gives any part of it, NaN in gaps."""
    sharpener, outer = band.sharpener, band.sharpener.box
    with np.errstate(all="ignore"):  # values too large for float32 explain nothing
        recorded, products = band.compare()
        sharp = sharpener.sharpen(band.values, band.regressors, recorded, products, band.guide_gaps)
        scaling = sharpener.relation.scaling
        result = scaling.undo(sharp, floats)
        weights = sharpener.doubts(products)
        for part in _doubted(weights, sharpener):
            own, plain = part.of(result, outer), unguided(part)
            doubt, most = sharpener.spread(weights, part)
            if (most > doubt).any():
                scaled = (
                    np.abs(values - scaling.centre) / scaling.spread for values in (own, plain)
                )
                doubt += (most - doubt) * np.nan_to_num(ordinary(np.fmin(*scaled)))
            alone = (doubt > 0.9999) | ~np.isfinite(own)
            mixed = np.where(alone, plain, own + doubt * (plain - own))
            np.copyto(own, mixed, where=(doubt > 0) & ~np.isnan(plain))
    return result if np.isfinite(result).all() else np.nan_to_num(result, copy=False)


def _doubted(weights: Raster, sharpener: Sharpener) -> list[Box]:
    """Boxes that cover all that is not fully guided. Many small ones cost more than the whole."""
    outer, nodes = sharpener.box, from_nodes(sharpener.placement)
    down, across = (_PATCH * size for size in cell_of(sharpener.placement))
    parts = [
        Box(rows.start, columns.start, rows.stop, columns.stop)
        for rows in spans(outer.top, outer.bottom, down)
        for columns in spans(outer.left, outer.right, across)
    ]
    found = [part for part in parts if weights.part(nodes.needs(part)).any()]
    return [outer] if 2 * len(found) > len(parts) else found


def bounded(values: np.ndarray, band: Band, encoding: Encoding, conserving: bool) -> np.ndarray:
    """The sharpener's box within the bounds that the input and the encoding set."""
    placement = band.sharpener.placement
    cell = cell_of(placement)
    outer, (given, missing) = in_cells(band.sharpener.box, cell), band.raw
    given, gaps = given.astype(values.dtype, order="C"), None
    if missing.any():
        fill(given, missing, 3)
        gaps = under(missing[0], band.extent, placement, outer, cell)[None]
    around = under(given[0], band.extent, placement, outer.grow(1), cell)[None]
    cells = to_cells(values[None], cell)
    if conserving:
        conserve(cells, around[:, 1:-1, 1:-1], cell)
    radius = 0 if conserving else limits.RADIUS
    inner = outer.within(outer.grow(1))
    limits.keep_within_bounds(cells, around, inner, encoding, gaps, radius, least=_LEAST)
    return to_fine(cells, cell, outer.shape[1])[0]
