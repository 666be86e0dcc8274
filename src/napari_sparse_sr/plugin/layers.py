"""Enlarging layers. Nothing here needs Qt, and all but making the layers can run on any thread."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..api import checks
from ..api.files import record
from ..api.upscaling import make_job
from ..core.calibration import Calibration
from ..core.grid import Grid
from ..core.work import Progress, Work
from ..engine.difference import KINDS, Difference
from ..engine.job import Job
from ..engine.lazy import default_chunks, from_parts, to_dask
from ..engine.stream import stream_blocks
from ..methods.model import Model
from . import display, metadata
from .metadata import LayerData
from .snapshot import Snapshot
from .source import calibrated, roles

if TYPE_CHECKING:
    from napari.layers import Image

EAGER_BYTES = 2**30  # of a result with its difference; larger ones are lazy
_LOOK = ("colormap", "blending", "contrast_limits", "gamma", "opacity", "interpolation2d", "rgb")


def upscale_layer(
    layer: Any,
    scale: int | None = None,
    *,
    method: str | None = None,
    model: Any = None,
    difference: str = "detail",
    reference: Any = None,
    threads: int | None = None,
    progress: Callable[[Progress], Any] | None = None,
    cancel: threading.Event | None = None,
    **options: Any,
) -> tuple["Image", "Image"]:
    """Enlarge an image layer. Returns the upscaled and the difference layer, not yet added.

    Both overlay the source exactly. They are lazy if the source is, or if they are large.

    Parameters
    ----------
    difference
        "detail": the result less bicubic. "mismatch": the result recorded again through the
        model's optics, less the input. "error": the result less the `reference` layer or array.
    **options
        `axes`, `channel_axis`, `region`, `nodata`, `noise`, `conserve`, `dtype` and `tile`, as
        for `upscale`.
    """
    snapshot, work = Snapshot.of(layer), checks.check_work(threads, progress, cancel)
    plan = Plan.make(snapshot, checks.check_model(scale, method, model), **options)
    lazy = plan.is_large or checks.is_lazy(plan.job.source)
    upscaled, signed = plan.run(difference, reference, lazy, work)
    return as_layer(upscaled), as_layer(signed)


def as_layer(layer: LayerData) -> "Image":
    """A napari layer."""
    from napari.layers import Image

    return Image(layer[0], **layer[1])


@dataclass(frozen=True)
class Plan:
    """A job on a layer."""

    snapshot: Snapshot
    calibration: Calibration
    job: Job

    @classmethod
    def make(
        cls,
        snapshot: Snapshot,
        model: Model,
        axes: Any = None,
        channel_axis: Any = None,
        nodata: Any = None,
        region: Any = None,
        **options: Any,
    ) -> "Plan":
        """Check the options, and estimate the noise."""
        known, calibration = calibrated(snapshot)
        added = len(known.meta["scale"]) - len(snapshot.meta["scale"])  # bands moved to the front
        if added and axes is not None:
            axes = [axis % (len(known.data.shape) - 1) + 1 for axis in axes]
        if added and region is not None and len(region) > 2:
            region = (slice(None), *region[: len(snapshot.meta["scale"])])
        nodata = calibration.nodata if nodata is None else nodata
        chosen = roles(calibration, axes, channel_axis, known.data.shape)
        return cls(
            known,
            calibration,
            make_job(known.data, model, chosen, nodata=nodata, region=region, **options),
        )

    @property
    def is_large(self) -> bool:
        """Whether the result is better left lazy."""
        size = self.job.nbytes + 4 * math.prod(self.job.shape)
        return (
            size > EAGER_BYTES
            or not checks.fits_in_memory(size)
            or display.is_wide(self.job.shape, self.job.recipe.axes[:2])
        )

    def run(self, kind: str, reference: Any, lazy: bool, work: Work) -> tuple[LayerData, LayerData]:
        """The upscaled and the difference layer."""
        signed = self._difference(kind, reference)
        upscaled = self.enlarged("upscaled", lazy, work.part(0, 0.9))
        block = tuple(
            n
            for axis, n in enumerate(default_chunks(self.job))
            if axis != self.job.recipe.axes.colour
        )
        data: Any
        if lazy:
            data = from_parts(signed.compute, signed.shape, block, np.float32)
            sample = signed.compute(display.middle(signed.shape, block), work.quiet())
        else:
            data = sample = np.empty(signed.shape, np.float32)
            for index, part in stream_blocks(
                signed.of_result(upscaled[0]).compute, data.shape, work.part(0.9, 1), block
            ):
                data[index] = part
        name = "difference" if kind == "detail" else kind
        return upscaled, self._difference_layer(name, data, display.symmetric_limits(sample), lazy)

    def enlarged(self, kind: str, lazy: bool, work: Work) -> LayerData:
        """The "upscaled" result, its "preview", or the same by "bicubic"."""
        job = self.job.bicubic() if kind == "bicubic" else self.job
        meta = self._meta(kind, self._enlarged_calibration(), job.shape)
        meta |= {name: self.snapshot.meta[name] for name in _LOOK}
        if not lazy:
            return job.compute(work), meta, "image"
        levels = display.pyramid(
            to_dask(job), job.recipe.axes[:2], display.lazily(job.source)[job.region]
        )
        return display.as_layer_data(levels, meta)

    def _enlarged_calibration(self) -> Calibration:
        return replace(
            self.calibration.on(Grid.over(self.job.region, self.job.factors)),
            nodata=self.job.recipe.nodata,
        )

    def _meta(self, kind: str, calibration: Calibration, shape: tuple[int, ...]) -> dict[str, Any]:
        job, source = self.job, self.snapshot
        label = f"x{job.model.scale}" + ("" if kind == "bicubic" else f" {job.model.method}")
        meta = metadata.overlay(source.meta, job.region, job.factors)
        meta["name"] = f"{source.meta['name']} {label}" + ("" if kind == "upscaled" else f" {kind}")
        metadata.remember(
            meta, calibration, shape, kind=kind, source=source.identity, record=record(job)
        )
        return meta

    def _difference(self, kind: str, reference: Any) -> Difference:
        if kind not in KINDS:
            raise ValueError(f"Unknown difference {kind!r}. Use one of {', '.join(KINDS)}.")
        if kind != "error":
            return Difference(self.job, kind)
        if reference is None:
            raise ValueError(
                "The error needs a reference. Choose a high-resolution layer of the same field."
            )
        if hasattr(reference, "as_layer_data_tuple"):
            reference = Snapshot.of(reference)
        data = (
            calibrated(reference)[0].data
            if isinstance(reference, Snapshot)
            else checks.check_image(reference)
        )
        wanted = tuple(np.multiply(self.job.source.shape, self.job.factors).tolist())
        if tuple(data.shape) != wanted:
            raise ValueError(
                f"The reference has shape {tuple(data.shape)}. Choose one of shape {wanted}."
            )
        return Difference(self.job, kind, data)

    def _difference_layer(
        self, name: str, data: Any, limits: tuple[float, float], lazy: bool
    ) -> LayerData:
        colour, calibration = self.job.recipe.axes.colour, self._enlarged_calibration()
        signed = replace(
            calibration,
            axes=tuple(axis for at, axis in enumerate(calibration.axes) if at != colour),
            channels=tuple(
                channel.for_differences() for channel in calibration.channels if colour is None
            ),
            nodata=None if calibration.nodata is None and not calibration.masked else math.nan,
            masked=False,
            inverted=False,
        )
        meta = self._meta(name, signed, data.shape)
        if len(data.shape) > len(meta["scale"]):  # bands that are shown as colour
            data = data.mean(axis=-1)
            meta = self._meta(name, replace(signed, axes=signed.axes[:-1], channels=()), data.shape)
        meta |= {"rgb": False, "colormap": "PiYG", "contrast_limits": limits, "visible": False}
        if not lazy:
            return data, meta, "image"
        axes = tuple(
            axis - (colour is not None and axis > colour) for axis in self.job.recipe.axes[:2]
        )
        return display.as_layer_data(
            display.pyramid(data, axes, display.zeros_under(data, axes, self.job.model.scale)), meta
        )
