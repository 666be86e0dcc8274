"""Enlarging files."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from ..core.calibration import Output
from ..core.chunked import FileArray, Reader
from ..core.image import Image
from ..core.work import Progress
from ..engine.blocks import job_blocks
from ..engine.stream import stream_blocks
from ..io.atomic import check_target
from ..io.images import output_format, read_image, read_recent, write_image
from . import checks
from .options import Options, takes_options
from .planning import record
from .upscaling import start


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


@takes_options()
def upscale_file(
    source: str | os.PathLike[str],
    target: str | os.PathLike[str],
    scale: float | Sequence[float] | None = None,
    *,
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
    scheduler
        The address of a dask.distributed scheduler whose workers can read `source`.
    """
    chosen = Options.of(scale, options)
    work, path = checks.check_work(threads, progress, cancel), Path(target)
    output_format(path, "tiff", format)
    check_target(path.resolve(), overwrite)
    if Path(source).resolve() in (path.resolve(), *path.resolve().parents):
        raise ValueError(f"{path.name} would overwrite its own source. Choose another name.")
    job, work = start(open_image(source, series), chosen, work)
    calibration = job.calibration
    assert calibration is not None
    with _connect(scheduler) as client:
        blocks = partial(job_blocks, job, work, client)
        if client is None:
            blocks = partial(stream_blocks, lambda at, own: job.compute(own, at), job.shape, work)
        output = Output(job.shape, job.dtype, calibration, record(job), blocks)
        write_image(path, output, output_format(path, calibration.flavour, format), overwrite, work)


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
