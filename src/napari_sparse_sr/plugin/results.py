"""A run's result for one layer, and the layers that show it. Nothing here needs Qt."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np

from ..api import checks
from ..api.inputs import as_image
from ..api.options import Options
from ..api.origins import earlier
from ..api.planning import record
from ..api.results import KINDS, Job, difference, explained, part_of, to_dask
from ..core.grid import Index
from ..core.image import Image
from ..core.work import Work
from . import display, metadata, placement
from .metadata import LOOK, LayerData
from .placement import State
from .source import LayerImage

EXPLAINED = "explained"  # the difference layer that maps what a guide explains
EAGER_BYTES = 2**30  # of a result with its difference; larger ones are lazy
_SHARES = {"colormap": "viridis", "contrast_limits": (0, 1)}


def check_difference(kind: str | None, reference: Any, guide: Any) -> None:
    """Refuse, before the work, a second layer that cannot be made."""
    if kind not in (None, *KINDS, EXPLAINED):
        raise ValueError(f"Unknown difference {kind!r}. Use {', '.join(KINDS)} or {EXPLAINED}.")
    if kind == "error" and reference is None:
        raise ValueError("The error needs a reference. Choose a sharper layer of the same field.")
    if kind == EXPLAINED and guide is None:
        raise ValueError("There is no guide to explain the layer. Give one, or another difference.")


def is_large(job: Job, count: int = 1) -> bool:
    """Whether so many results like this one are better left lazy."""
    size = count * job.nbytes + 4 * math.prod(job.shape)
    wide = display.is_wide(job.shape, job.axes[:2])
    return wide or size > EAGER_BYTES or not checks.fits_in_memory(size)


@dataclass(frozen=True, eq=False)
class Result:
    """A job on a layer, with its pixels if they have been computed."""

    source: LayerImage
    job: Job
    label: str  # starts the layer's name, since the list of layers cuts out a long name's middle
    pixels: np.ndarray | None = None
    is_share: bool = False  # whether it is the map of what a guide explains
    read: tuple[Path, ...] = ()  # the files that the run reads, such as its guide's
    in_group: bool = False  # whether its layer was sharpened together with others

    def part(self, region: Index) -> "Result":
        """The result for some of the source's pixels, which must lie under it."""
        if len(region) < self.job.ndim:  # it leaves out the colours
            region = (slice(0, 4), *region) if self.source.bands_moved else (*region, slice(0, 4))
        return Result(self.source, part_of(self.job, region), self.label, read=self.read)

    def computed(self, work: Work) -> "Result":
        """This result with its pixels computed."""
        return replace(self, pixels=self.job.compute(work))

    def image(self, data: Any = None) -> Image:
        """The calibrated result, or other data on its grid. It is lazy if it was not computed."""
        assert self.job.calibration is not None
        if data is None:
            data = to_dask(self.job) if self.pixels is None else self.pixels
        files = tuple(dict.fromkeys((*self.source.image.files, *self.read)))
        made = record(self.job) | earlier(self.source.image)
        return Image(data, self.job.calibration, (), made, files)

    def layer(self, kind: str = "upscaled") -> LayerData:
        """The result, looking as its source does. Another `kind` is named for that."""
        job, source = self.job, self.source
        is_labels = source.type == "labels" and job.dtype.kind != "f"
        look = ("opacity", "colormap") if is_labels else ("rgb", *LOOK)
        state = {name: source.state[name] for name in look if name in source.state}
        if source.type == "labels" and not is_labels:
            state = {"rgb": False}
        if self.is_share:
            state |= _SHARES
        image = self.image()
        state = self._placed(state, image, kind, self.label if kind == "upscaled" else kind)
        levels = [image.data]
        if self.pixels is None and display.is_wide(job.shape, job.axes[:2], display.OVERVIEW):
            stored = source.image.levels if job.source.shape == source.image.shape else ()
            coarse = display.stand_ins(job.source, stored, job.grid)
            levels = display.pyramid(
                [*levels, *(c.astype(job.dtype) for c in coarse)], job.axes[:2]
            )
        return display.as_layer_data(levels, state, "labels" if is_labels else "image")

    def bicubic(self, work: Work) -> LayerData:
        """The layer that plain interpolation gives on the same grid."""
        plain = Result(self.source, self.job.bicubic(), "", read=self.read)
        return (plain if self.pixels is None else plain.computed(work)).layer("bicubic")

    def difference(self, kind: str, reference: Any, work: Work) -> LayerData:
        """A hidden layer with one of the signed differences, or with what a guide explains."""
        data: Any
        read = self.read
        if kind == EXPLAINED:
            job = explained(self.job)
            data = to_dask(job) if self.pixels is None else job.compute(work)
            if (colour := job.axes.colour) is not None:
                data = data.mean(axis=colour)
            return self._float_layer(data, kind, _SHARES)
        if reference is not None:
            reference = reference.image if isinstance(reference, LayerImage) else reference
            reference = as_image(reference, Options(rgb=False))
            reference, read = reference.data, read + reference.files
        job = difference(self.job, kind, reference, self.pixels)
        if self.pixels is None:
            data = to_dask(job)
            sample = job.compute(work.quiet(), display.middle(job.shape, job.chunks))
        else:
            data = sample = job.compute(work)
        look = {"colormap": "PiYG", "contrast_limits": display.symmetric_limits(sample)}
        kind = "difference" if kind == "detail" else kind
        return replace(self, read=read)._float_layer(data, kind, look)

    def _float_layer(self, data: Any, kind: str, look: State) -> LayerData:
        """A hidden grey layer of values that are not the image's own."""
        colour, image = self.job.axes.colour, self.image(data)
        known = image.calibration
        calibration = replace(
            known,
            axes=tuple(axis for at, axis in enumerate(known.axes) if at != colour),
            channels=tuple(c.for_differences() for c in known.channels if colour is None),
            nodata=None if known.nodata is None and not known.masked else math.nan,
            masked=False,
            inverted=False,
            bits=None,
            metadata={},
        )
        if len(data.shape) > len(self.source.state["scale"]):  # bands that are shown as colour
            data = data.mean(axis=-1)
            calibration = replace(calibration, axes=calibration.axes[:-1], channels=())
        image = replace(image, data=data, calibration=calibration)
        state = self._placed(look | {"rgb": False, "visible": False}, image, kind, kind)
        levels, plane = [data], image.axes[:2]
        if isinstance(data, da.Array) and display.is_wide(data.shape, plane, display.OVERVIEW):
            # Seen from afar, a difference averages to nothing.
            shape = [-(-n // 2) if axis in plane else n for axis, n in enumerate(data.shape)]
            levels = display.pyramid([data, da.zeros_like(data, shape=shape)], plane)
        return display.as_layer_data(levels, state)

    def _placed(self, look: State, image: Image, kind: str, label: str) -> State:
        state = look | placement.overlay(self.source.state, self.job.grid)
        state["name"] = f"{label} {self.source.name}"
        return metadata.remember(state, image, kind, self.source.identity)
