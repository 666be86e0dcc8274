"""Turning what users pass into what the engine assumes, or saying why not."""

import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.errors import TooLarge
from ..core.values import check_count, check_dtype
from ..core.work import Progress, Work, available_threads
from ..io.model_file import StoredModel, built_in, load
from ..methods import DEFAULT_METHOD
from ..methods.model import SCALES

MAX_THREADS = 1024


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


def check_scale(scale: Any) -> int:
    """Return a scale that can be trained, or refuse it."""
    return check_count(scale, "scale", SCALES[0], SCALES[-1])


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
    """Check the thread count, and bundle it with the progress callback and the cancel event."""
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
