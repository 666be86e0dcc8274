"""Opening, saving and enlarging files."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ..core.atomic import check_target
from ..core.chunked import FileArray, Reader
from ..core.image import Image
from ..core.windows import is_lazy
from ..core.work import Progress, Work
from ..engine.blocks import job_blocks
from ..engine.job import Job
from ..io.formats import named_format
from ..io.images import check_sources, read_image, read_recent, write_image
from ..tasks.options import Options
from . import checks, origins
from .inputs import as_image
from .options import documents_shared, takes_options
from .planning import record
from .upscaling import start

PathLike = str | os.PathLike[str]


def open_image(path: PathLike, series: int | str | None = None) -> Image:
    """Open an image file with its calibration.

    Parameters
    ----------
    path : str or path
        A file, or an OME-Zarr folder, in any of the formats that the manual lists.
    series : int or str, optional
        Which image of a file that holds several: its number from 0, or its name.

    Returns
    -------
    Image
        It unpacks as `(data, calibration)`. A large file's data is read as it is sliced. Where the
        file marks pixels as missing, the data is masked.

    Raises
    ------
    FileNotFoundError
        If there is no such file.
    ValueError
        If the file cannot be read whole, or holds several images and none is chosen.
    """
    return read_image(Path(path), series)


def open_images(paths: Sequence[Path]) -> list[Image]:
    """Many images, none of which is kept in memory."""
    images = []
    for path in paths:
        image = read_image(path)
        if not is_lazy(image.data):
            data = FileArray(partial(_rereader, path), image.shape, image.dtype, None)
            image = replace(image, data=data)
        images.append(image)
    return images


def _rereader(path: Path) -> Reader:
    return lambda index: read_recent(path).data[index]


@documents_shared
def save_image(
    image: Any,
    path: PathLike,
    *,
    format: str | None = None,
    overwrite: bool = False,
    rgb: bool | None = None,
    channel_axis: int | None = None,
    nodata: float | None = None,
    threads: int | None = None,
    progress: Callable[[Progress], Any] | None = None,
    cancel: threading.Event | None = None,
) -> None:
    """Save an image with its calibration, compressed without loss.

    Parameters
    ----------
    image : Image, xarray.DataArray or array
        What to save. Lazy data is computed and written block by block.
    path : str or path
        Its suffix gives the format: `.ome.tif`, `.geo.tif`, `.ome.zarr`, `.png` or `.tif`.
    format : str, optional
        The kind of TIFF for a plain `.tif`: "ome-tiff", "imagej", "geotiff" or "tiff". By default
        it is the kind that the image came from.
    overwrite : bool
        Whether to replace a file that exists. The image's own source is never replaced.

    Returns
    -------
    None
        The file appears, whole, when the call returns.

    Raises
    ------
    ValueError
        If the format cannot hold the image, or the path is the image's source.
    OSError
        If the name is taken, the folder is missing or the disk is too small.
    Cancelled
        If `cancel` is set.

    Warns
    -----
    Notice
        Of anything that the format cannot keep.
    """
    if isinstance(image, str | os.PathLike):
        raise ValueError("The image is a path. Give the image first, and then where to save it.")
    work = checks.check_work(threads, progress, cancel)
    image = as_image(image, Options(rgb=rgb, channel_axis=channel_axis, nodata=nodata))
    write_image(Path(path), image, format, overwrite, work, in_use=True)


@takes_options()
def upscale_file(
    source: PathLike | Image,
    target: PathLike,
    scale: float | Sequence[float] | None = None,
    *,
    series: int | str | None = None,
    format: str | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
    threads: int | None = None,
    progress: Callable[[Progress], Any] | None = None,
    cancel: threading.Event | None = None,
    **options: Any,
) -> None:
    """Enlarge a file of any size into another, keeping its calibration and metadata.

    Parameters
    ----------
    source : str, path or Image
        The file to enlarge, or an image that has been opened.
    target : str or path
        Its suffix gives the format: `.ome.tif`, `.geo.tif`, `.ome.zarr`, `.png` or `.tif`.
    series : int or str, optional
        Which image of a file that holds several: its number from 0, or its name.
    format : str, optional
        The kind of TIFF for a plain `.tif`: "ome-tiff", "imagej", "geotiff" or "tiff". By default
        it is the source's.
    overwrite : bool
        Whether to replace a target that exists. No file that the run reads is ever replaced.
    scheduler : str, optional
        The address of a dask.distributed scheduler whose workers can read `source`.

    Returns
    -------
    None
        The target appears, whole, when the call returns.

    Raises
    ------
    ValueError
        If the source cannot be read whole, an option cannot be used, or the target's format cannot
        hold the result. The message names the cause and the way out.
    OSError
        If the source is missing, the target's name is taken or the disk is too small.
    Cancelled
        If `cancel` is set.

    Warns
    -----
    Notice
        If a channel is taken for classes, and of anything that the target cannot keep.
    """
    chosen = Options.of(scale, options)
    work, path = checks.check_work(threads, progress, cancel), Path(target)
    named_format(path, format)
    image = _opened(source, series)
    files = origins.files_read(image, chosen)
    check_sources([path], files)
    check_target(path.resolve(), overwrite)
    job, work = start(image, chosen, work)
    made = record(job) | origins.describe(image, series, chosen)
    write_job(job, made, files, path, format, overwrite, scheduler, work)


def write_job(
    job: Job,
    made: dict[str, Any],
    files: tuple[Path, ...],
    path: Path,
    format: str | None,
    overwrite: bool,
    scheduler: str | None,
    work: Work,
) -> None:
    """Compute a job into a file, with the record of how it was `made` from these `files`."""
    assert job.calibration is not None
    with _connect(scheduler) as client:
        result = Image(job, job.calibration, record=made, files=files)
        blocks = partial(job_blocks, job, work, client)
        write_image(path, result, format, overwrite, work, blocks, in_use=True)


def _opened(source: PathLike | Image, series: int | str | None, lazy: bool = False) -> Image:
    if not isinstance(source, Image):
        return read_image(Path(source), series, lazy)
    if series is not None:
        raise ValueError("The source is already open. Give the series to open_image.")
    return source


def is_current(
    source: PathLike | Image,
    target: PathLike,
    scale: float | Sequence[float] | None = None,
    *,
    series: int | str | None = None,
    **options: Any,
) -> bool:
    """Whether `target` is whole, and was made from this source as it is now, with these options."""
    wanted = origins.describe(_opened(source, series, True), series, Options.of(scale, options))
    try:
        found = read_image(Path(target), lazy=True).record
    except (OSError, ValueError):
        return False
    return all(found.get(key) == wanted[key] for key in origins.DIGESTS)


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
