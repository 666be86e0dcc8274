"""The job that sharpens bands with a guide, and falls back where the guide explains nothing."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ...core.axes import lengths, put, within
from ...core.box import Box
from ...core.grid import Index
from ...core.windows import with_box
from ...core.work import SERIAL, Work
from ...engine.arrange import Repeat
from ...engine.encoding import Encoding, with_mask
from ...engine.job import Block, Job, Read, read
from ...engine.remap import Remap
from ...engine.stream import block_indices, gather
from ...imaging.gaps import find_missing, with_nan
from ...imaging.raster import Raster
from ...measure.placement import Placement
from .equations import GuidedModel, Relation, Sharpener, hull
from .tile import MARGIN, Band, blend, bounded, cell_of, in_cells, in_pixels, under
from .windows import Overlap, RawPlanes, as_planes

_SIDE = 1024  # of a chunk, in the guide's pixels; half that where there would be few to share out
_BANDS = 8  # in a chunk, where they share the work on the guide
_SPARE = 2 * MARGIN + 6  # the bands' pixels that hold a tile's margin, any shift, and a neighbour


@dataclass(frozen=True, eq=False, kw_only=True)
class GuidedJob(Job):
    """Bands on the guide's grid, where the two overlap.

    The sources are the bands, the bands enlarged with no guide as floats, and the guide's arrays
    for each of `denoisings` in turn.
    """

    overlap: Overlap
    models: Mapping[tuple[int, ...], GuidedModel]  # for each date that the result needs
    denoisings: tuple[int, ...]  # that the models ask for
    classes: tuple[bool, ...]  # for each channel
    conserve: bool = False
    tile: int | None = None
    explained: bool = False  # whether it gives the share that the guide explains, NaN in gaps

    @property
    def chunks(self) -> tuple[int, ...]:
        """The chunk shape: a square of one frame, in up to 8 bands."""
        (rows, columns, colour, channel), shape = self.axes, self.shape
        side = _SIDE if shape[rows] * shape[columns] > 8 * _SIDE**2 else _SIDE // 2
        chunks = [1] * len(shape)
        for axis, factor in zip((rows, columns), self.overlap.placement.factors, strict=True):
            asked = side if self.tile is None else math.ceil(max(self.tile, 16) * factor)
            chunks[axis] = min(shape[axis], asked, 2 * _SIDE)
        if channel is not None:
            chunks[channel] = min(shape[channel], _BANDS)
        if colour is not None:
            chunks[colour] = shape[colour]
        return tuple(chunks)

    @property
    def masked(self) -> bool:
        """True if the bands are masked, unless this is the map of shares."""
        return super().masked and not self.explained

    def _model(self, index: Index) -> GuidedModel:
        return self.models[self.overlap.date_of(index)]

    def relations_of(self, index: Index) -> tuple[Relation | None, ...]:
        """The relation to the guide of each of a part's planes."""
        _, _, colour, channel = self.axes
        colours = 1 if colour is None else self.shape[colour]
        channels = slice(0, 1) if channel is None else index[channel]
        relations = self._model(index).relations
        return relations[channels.start * colours : channels.stop * colours]

    def _sharpeners(self, index: Index) -> list[Sharpener | None]:
        """The equations for each of a part's planes; `None` for one that is not guided."""
        placement, cell = self.overlap.placement, cell_of(self.overlap.placement)
        cells, every = (
            in_cells(box, cell) for box in (self.axes.box(index), self.overlap.guide.box)
        )
        outer = in_pixels(cells.grow(MARGIN, every), cell)
        return [
            Sharpener(one, placement, outer) if one else None for one in self.relations_of(index)
        ]

    def _wanted(self, index: Index, sharpeners: list[Sharpener | None]) -> tuple[Box, Box | None]:
        """The boxes of the bands and of the guide that a part is made from."""
        coarse = self.overlap.placement.interpolation().needs(self.axes.box(index))
        if not (found := [one for one in sharpeners if one]):
            return coarse, None
        return hull(coarse, *(o.band_box for o in found)), hull(*(o.guide_box for o in found))

    def reads(self, index: Index) -> list[Read]:
        """The bands, each of the guide's arrays if it is needed, and last the unguided result."""
        bands, unguided, *guides = self.sources
        coarse, fine = self._wanted(index, self._sharpeners(index))
        reads, window = [Read(bands, self.overlap.band_index(index, coarse))], index
        if fine is not None:
            first = self.denoisings.index(self._model(index).denoising) * len(self.overlap.layouts)
            reads += map(Read, guides[first:], self.overlap.guide_indices(index, fine))
        for axis in self.axes[:2]:
            span = self.grid.under(axis, index[axis])
            span = slice(span.start - _SPARE, span.stop + _SPARE)
            window = put(window, axis, unguided.grid.covering(axis, span))
        return [*reads, Read(unguided, window)]

    def compute_at_once(self, index: Index, work: Work = SERIAL) -> np.ndarray:
        """The part under `index`. The unguided result is left for `run` to make where it counts."""
        if len(parts := block_indices(index, self.chunks)) > 1:
            return gather(self.compute_at_once, index, parts, work)
        blocks = [Block(read(*one), one.window) for one in self.reads(index)[:-1]]
        result = self.run(index, blocks, work.quiet())
        work.report(1, "Enlarging")
        return result

    def run(self, index: Index, blocks: Sequence[Block], work: Work) -> np.ndarray:
        """Compute a part of one frame, a band at a time."""
        (block, window), axes = blocks[0], self.axes
        result = np.empty(lengths(index), self.dtype)
        nearest = partial(
            under,
            extent=axes.box(window),
            placement=self.overlap.placement,
            box=axes.box(index),
            cell=(1, 1),
        )
        planes = zip(as_planes(block, axes), self._bands(index, blocks), strict=True)
        for plane, (given, band) in enumerate(planes):
            work.check()
            one = self.plane_index(index, plane)
            out = as_planes(result[within(one, index)], axes)[0]
            missing = find_missing(given, self.overlap.nodata)
            if missing is None or not nearest(missing).all():
                out[...] = (
                    self._shares(one, band) if self.explained else self._plane(one, band, work)
                )
            if missing is not None:
                given = with_nan(given, self.overlap.nodata) if self.explained else given
                self.encoding.mark_missing(out, nearest(given))
        return (
            result if self.explained else with_mask(result, block, partial(nearest, axes=axes[:2]))
        )

    def plane_index(self, index: Index, plane: int) -> Index:
        """The index of one of a part's planes."""
        for axis in self.axes[2:]:
            if axis is not None:
                plane, at = divmod(plane, lengths(index)[axis])
                index = put(index, axis, slice(index[axis].start + at, index[axis].start + at + 1))
        return index

    def _bands(self, index: Index, blocks: Sequence[Block]) -> Iterator[Band | None]:
        """Each of a part's planes with its regressors; `None` for one that is not guided."""
        overlap, sharpeners = self.overlap, self._sharpeners(index)
        features = self._model(index).features
        coarse, fine = self._wanted(index, sharpeners)
        raw = RawPlanes.of(blocks[0].values, self.axes, overlap.nodata)
        extent = self.axes.box(blocks[0].window)
        if fine is None or features is None:
            yield from [None] * len(sharpeners)
            return
        used = overlap.raw_guide([block.values for block in blocks[1 : 1 + len(overlap.layouts)]])
        guide, guide_gaps = overlap.guide.window(used.pick(features.used), features.scalings, fine)
        weights = np.array([one.relation.imitation for one in sharpeners if one])
        imitations, shared = iter(features.sums(guide, weights).values), features.regressors(guide)
        for plane, one in enumerate(sharpeners):
            if one is None:
                yield None
                continue
            own, imitation = raw.pick([plane]), Raster(next(imitations)[None], guide.box)
            values, gaps = overlap.bands.window(own, [one.relation.scaling], coarse)
            yield Band(one, own, extent, values, gaps, [imitation, shared], guide_gaps)

    def _plane(self, index: Index, band: Band | None, work: Work) -> np.ndarray:
        """One plane of a part, with any values in its gaps."""
        box = self.axes.box(index)
        if band is None:
            values = self._unguided(index, self.overlap.placement, work, box)
            values[np.isnan(values)] = 0
        else:
            unguided = partial(self._unguided, index, band.sharpener.placement, work)
            values = blend(band, unguided, self.sources[1].dtype)
            values = box.of(bounded(values, band, self.encoding, self.conserve), band.sharpener.box)
        return self.encoding.encoded(values[None], box[:2])[0]

    def _shares(self, index: Index, band: Band | None) -> np.ndarray:
        """The share of one plane's detail that the guide explains, with any values in its gaps."""
        if band is None:
            return np.zeros(self.axes.box(index).shape)
        shares = band.sharpener.explained(band.compare()[1])
        return band.sharpener.spread(shares, self.axes.box(index))[0].clip(0, 1)

    def _unguided(self, index: Index, placement: Placement, work: Work, box: Box) -> np.ndarray:
        """A box of one plane with no guide, as floats with NaN in its gaps."""
        (bands, unguided, *_), (rows, columns, colour, channel) = self.sources, self.axes
        origin = put(put(self.grid.origin, rows, placement.origin[0]), columns, placement.origin[1])
        classes = self.classes[0 if channel is None else index[channel].start]
        job = (Repeat if classes else Remap)(
            sources=(bands if classes else unguided,),
            grid=self.grid._replace(origin=origin),
            axes=self.axes,
            encoding=unguided.encoding,
        )
        wanted, plane = with_box(index, self.axes, box), 0
        if colour is not None:
            wanted, plane = put(wanted, colour, slice(0, self.shape[colour])), index[colour].start
        values = as_planes(job.compute_at_once(wanted, work), self.axes)[plane]
        return with_nan(values, self.overlap.nodata, unguided.dtype)

    def bicubic(self) -> Job:
        """The same grid by plain interpolation. The map of shares is no picture, and stays."""
        if self.explained:
            return self
        plain = super().bicubic().sources
        none = GuidedModel(None, (None,) * len(next(iter(self.models.values())).relations))
        return replace(self, sources=plain, models=dict.fromkeys(self.models, none))

    def describe(self) -> dict[str, Any]:
        """The unguided result's method, and what was measured of each band against the guide.

        A band of a series has the figures of its middling date, and under "dates" those of each.
        """
        measured = []
        for dates in zip(*map(_measured, self.models.values()), strict=True):
            middling = sorted(dates, key=lambda one: one["explained"])[len(dates) // 2]
            measured.append(middling | ({"dates": list(dates)} if dates[1:] else {}))
        own = {"conserve": self.conserve, "guided": measured}
        return self.sources[1].describe() | own | ({"explained": True} if self.explained else {})


def explained(job: Job) -> Job:
    """A guided result turned into its map of shares, without learning from the guide again."""
    floats = Encoding(np.dtype(np.float32))
    if isinstance(job, GuidedJob):
        return replace(job, explained=True, encoding=floats)
    if not isinstance(inner := job.sources[0], Job):
        raise ValueError("The layer holds classes, which no guide sharpens. Choose another layer.")
    return replace(job, sources=(explained(inner),), encoding=floats)


def _measured(model: GuidedModel) -> list[dict[str, Any]]:
    """Each band's figures on one date, as plain data."""
    return [
        {"explained": 0.0}
        if one is None
        else {
            "explained": round(one.explained, 4),
            "blur": round(one.optics.width, 3),
            "shift": [round(part, 3) for part in one.shift],
            "moved": one.moved,
            "guide_denoised": bool(model.denoising),
            "guide_noise_factor": model.denoising,
        }
        for one in model.relations
    ]
