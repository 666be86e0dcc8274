"""Enlarging files."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from .. import __version__
from ..core.calibration import Calibration, Output
from ..core.chunked import FileArray, Reader
from ..core.grid import Grid
from ..core.image import Image
from ..core.work import Progress, Work
from ..engine.job import Job
from ..engine.stream import cluster_blocks, stream_blocks
from ..io.atomic import check_target
from ..io.images import output_format, read_image, read_recent, write_image
from ..methods.model import Model
from . import checks
from .upscaling import make_job


def open_image(path: str | os.PathLike[str], series: int | None = None) -> Image:
    """Open an image file as `(data, calibration)`. `train` and `evaluate` take the result as it is.

    `series` chooses among the separate images of a file that has several.
    """
    return read_image(Path(path), series)


def open_images(paths: Sequence[Path]) -> list[Image]:
    """Many images, none of which is kept in memory."""
    images = []
    for path in paths:
        data, calibration = read_image(path)
        if not checks.is_lazy(data):
            data = FileArray(partial(_rereader, path), data.shape, data.dtype, None)
        images.append(Image(data, calibration))
    return images


def _rereader(path: Path) -> Reader:
    return lambda index: read_recent(path).data[index]


def upscale_file(
    source: str | os.PathLike[str],
    target: str | os.PathLike[str],
    scale: int | None = None,
    *,
    method: str | None = None,
    model: Model | str | os.PathLike[str] | None = None,
    axes: str = "YX",
    series: int | None = None,
    format: str | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
    threads: int | None = None,
    progress: Callable[[Progress], Any] | None = None,
    cancel: threading.Event | None = None,
    **options: Any,
) -> None:
    """Enlarge a file of any size into another, keeping its calibration.

    Parameters
    ----------
    target
        Its suffix gives the format. A plain `.tif` takes the source's flavour, or `format`.
    axes
        The names of the two axes to enlarge.
    scheduler
        The address of a dask.distributed scheduler whose workers can read `source`.
    **options
        `region`, `nodata`, `noise`, `conserve`, `dtype` and `tile`, as for `upscale`.
    """
    work, path = checks.check_work(threads, progress, cancel), Path(target)
    output_format(path, "tiff", format)
    check_target(path.resolve(), overwrite)
    if Path(source).resolve() in (path.resolve(), *path.resolve().parents):
        raise ValueError(f"{path.name} would overwrite its own source. Choose another name.")
    chosen = checks.check_model(scale, method, model)
    data, calibration = open_image(source, series)
    if options.get("nodata") is None:
        options["nodata"] = calibration.nodata
    job = make_job(checks.check_image(data), chosen, calibration.roles(axes), **options)
    with _connect(scheduler) as client:
        output = job_output(job, calibration, work, client)
        write_image(path, output, output_format(path, calibration.flavour, format), overwrite, work)


def record(job: Job) -> dict[str, Any]:
    """How a result was made, as plain data."""
    return {
        "software": f"napari-sparse-sr {__version__}",
        "method": job.model.method,
        "scale": job.model.scale,
        "model_sha256": job.model.hash,
        "parameters": asdict(job.model.parameters),
        "noise": [list(map(float, noise)) for noise in job.recipe.noise],
        "axes": list(job.recipe.axes[:2]),
        "conserve": job.recipe.conserve,
        "region": [[part.start, part.stop] for part in job.region],
    }


def job_output(job: Job, calibration: Calibration, work: Work, client: Any = None) -> Output:
    """A job's result, ready for a writer, given its source's calibration."""
    blocks = partial(stream_blocks, lambda index, inner: job.compute(inner, index), job.shape, work)
    if client is not None:
        blocks = partial(cluster_blocks, job, client, work)
    calibration = replace(
        calibration.on(Grid.over(job.region, job.factors)), nodata=job.recipe.nodata
    )
    return Output(job.shape, job.dtype, calibration, record(job), blocks)


@contextmanager
def _connect(scheduler: str | None) -> Iterator[Any]:
    if scheduler is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError(
            "A scheduler needs dask.distributed. Install the extra: napari-sparse-sr[distributed]."
        ) from error
    with Client(scheduler, timeout=10, set_as_default=False) as client:
        client.wait_for_workers(1, timeout=60)
        yield client
