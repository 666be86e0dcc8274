"""Turning what users pass into what the engine assumes, or saying why not."""

import math
import threading
from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..core.axes import Axes
from ..core.errors import TooLarge
from ..core.work import Progress, Work, available_threads
from ..io.model_file import StoredModel, built_in, load
from ..methods import DEFAULT_METHOD
from ..methods.model import SCALES
from .values import check_count

MAX_THREADS = 1024


def is_lazy(image: Any) -> bool:
    """Whether this is a chunked array, such as dask's or zarr's, that is read on demand."""
    return not isinstance(image, np.ndarray)


def check_image(image: Any) -> Any:
    """A numpy array, or a lazy array as it is."""
    if hasattr(image, "as_layer_data_tuple"):
        raise ValueError("This is a napari layer. Pass its data, or use upscale_layer.")
    if hasattr(image, "data_vars"):
        raise ValueError("This is an xarray Dataset. Pass one variable, or its to_dataarray().")
    if hasattr(image, "coords"):  # xarray
        image = image.data
    elif hasattr(image, "shapes"):  # napari's multiscale data, which numpy reads at its coarsest
        image = image[0]
    if not hasattr(image, "chunks"):
        image = image if isinstance(image, np.ma.MaskedArray) else np.asarray(image)
    if image.dtype != bool:
        check_dtype(image.dtype, "The image is")
    if len(image.shape) < 2:
        raise ValueError(f"The image has shape {image.shape}. Give one with two or more axes.")
    if any(math.isnan(size) for size in image.shape):
        raise ValueError("The image's shape is unknown. Call its compute_chunk_sizes() first.")
    if 0 in image.shape:
        raise ValueError(f"The image is empty: its shape is {image.shape}. Give one with pixels.")
    return image


def check_dtype(dtype: Any, subject: str) -> np.dtype:
    """An integer or float type."""
    try:
        dtype = np.dtype(dtype)
    except TypeError:
        raise ValueError(f"{subject} {dtype!r}. Give a type such as uint16 or float32.") from None
    if dtype.kind == "b":
        raise ValueError(f"{subject} boolean, a mask and not intensities. Convert it to float.")
    if dtype.kind == "c":
        raise ValueError(f"{subject} complex. Enlarge its magnitude, or each part on its own.")
    if dtype.kind not in "iuf":
        raise ValueError(f"{subject} of type {dtype}. Use integers or floats.")
    return dtype


def check_scale(scale: Any) -> int:
    """A scale that can be trained."""
    return check_count(scale, "scale", SCALES[0], SCALES[-1])


def check_rgb(shape: Sequence[int], rgb: bool) -> int | None:
    """The colour axis."""
    if rgb and (len(shape) < 3 or shape[-1] not in (3, 4)):
        raise ValueError(f"The shape is {tuple(shape)}, but rgb=True needs a last axis of 3 or 4.")
    return len(shape) - 1 if rgb else None


def check_axes(shape: Sequence[int], axes: Any, colour: int | None, channel_axis: Any) -> Axes:
    """The roles of the axes."""
    ndim = len(shape)

    def check(axis: Any, name: str) -> int:
        return check_count(axis, name, -ndim, ndim - 1) % ndim

    channel = None if channel_axis is None else check(channel_axis, "channel_axis")
    free = [axis for axis in range(ndim) if axis not in (colour, channel)]
    if channel is not None and channel == colour:
        raise ValueError("channel_axis is the RGB axis. Give either it or rgb=True.")
    if axes is None:
        if len(free) < 2:
            raise ValueError("Beside its channels the image has one axis. Leave out channel_axis.")
        return Axes(free[-2], free[-1], colour, channel)
    chosen = [check(axis, "An axis") for axis in axes] if np.ndim(axes) == 1 else []
    if len(chosen) != 2 or chosen[0] == chosen[1] or not set(chosen) <= set(free):
        raise ValueError(
            f"axes is {axes!r}. Give two different axes that are not colour or channel."
        )
    return Axes(chosen[0], chosen[1], colour, channel)


def check_nodata(nodata: Any) -> float | None:
    """A number, kept whole where it is."""
    if nodata is None:
        return None
    if not isinstance(nodata, Real):
        raise ValueError(f"nodata is {nodata!r}. Give one number, or None.")
    return int(nodata) if isinstance(nodata, Integral) else float(nodata)


def check_model(scale: Any, method: str | None, model: Any) -> StoredModel:
    """The given model, or the built-in one."""
    if model is None:
        if scale is None:
            raise ValueError("There is no scale. Give one, or a model.")
        return built_in(method or DEFAULT_METHOD, check_scale(scale))
    if isinstance(model, str) or hasattr(model, "__fspath__"):
        model = load(model)
    if not isinstance(model, StoredModel):
        raise ValueError(f"model is a {type(model).__name__}. Give a result of train or load.")
    if scale is not None and check_scale(scale) != model.scale:
        raise ValueError(
            f"The model is for scale {model.scale}, not {scale}. "
            "Leave out the scale, or train a model for it."
        )
    return model.as_method(method or model.method)


def check_work(
    threads: Any, progress: Callable[[Progress], Any] | None, cancel: threading.Event | None
) -> Work:
    """Threads, progress and cancelling."""
    count = (
        available_threads() if threads is None else check_count(threads, "threads", 1, MAX_THREADS)
    )
    return Work(count, progress, cancel)


def fits_in_memory(size: int) -> bool:
    """Whether so many bytes can be had."""
    if size < 2**28:
        return True
    import psutil

    return size < 0.9 * psutil.virtual_memory().available


def check_memory(size: int) -> None:
    """Refuse a result that would not fit."""
    if not fits_in_memory(size):
        raise TooLarge(
            f"The result needs {size / 1e9:.1f} GB, which will not fit in memory. "
            "Pass a dask or zarr array, choose a region, or write to a file."
        )
