"""Enlarging arrays and images."""

import threading
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.errors import Notice
from ..core.image import Image
from ..core.windows import is_lazy
from ..core.work import Progress, Work
from ..engine.job import Job
from ..tasks.options import Options
from . import checks
from .inputs import is_data_array
from .options import takes_options
from .origins import earlier, files_read
from .planning import make_job, record


@takes_options()
def upscale(
    image: Any,
    scale: float | Sequence[float] | None = None,
    *,
    threads: int | None = None,
    progress: Callable[[Progress], Any] | None = None,
    cancel: threading.Event | None = None,
    **options: Any,
) -> Any:
    """Enlarge an image, adding detail and taking nothing away.

    Parameters
    ----------
    image : array, Image or xarray.DataArray
        Integers, floats or booleans with two or more axes. Named axes are believed.

    Returns
    -------
    array, Image or xarray.DataArray
        The same kind as `image`, in its units and with its calibration or coordinates. A masked
        array gives a masked array. A dask or zarr array, or a large file's `Image`, gives a lazy
        dask array, which runs one thread a task on whichever scheduler computes it.

    Raises
    ------
    ValueError
        If the image or an option cannot be used. The message names the cause and the way out.
    TooLarge
        If the result would not fit in memory.
    Cancelled
        If `cancel` is set.

    Warns
    -----
    Notice
        If a channel is taken for a mask or labels, if regions are taken for padding, or if an
        option has no effect on this image.

    Examples
    --------
    >>> upscale(np.ones((4, 5), np.uint16), 3).shape
    (12, 15)
    """
    chosen, work = Options.of(scale, options), checks.check_work(threads, progress, cancel)
    job, work = start(image, chosen, work, in_memory=True)
    if is_lazy(job.source):
        from ..engine.lazy import to_dask

        data: Any = to_dask(job)
    else:
        checks.check_memory(job.nbytes)
        data = job.compute(work)
        if job.masked and np.ma.isMaskedArray(job.source) and job.dtype == job.source.dtype:
            data = np.ma.MaskedArray(data, fill_value=job.source.fill_value)
    if isinstance(image, Image):
        assert job.calibration is not None
        made, files = record(job) | earlier(image), files_read(image, chosen)
        return Image(data, job.calibration, record=made, files=files)
    if is_data_array(image):
        from .xarrays import to_data_array

        return to_data_array(image, job, data, chosen)
    return data


def start(image: Any, options: Options, work: Work, in_memory: bool = False) -> tuple[Job, Work]:
    """The job, with its notes told to the user, and the work that is left for running it.

    Fitting a model, where one is needed, takes the first half of the progress.
    """
    reached = 0.0

    def note(progress: Progress) -> None:
        nonlocal reached
        reached = (progress.fraction - work.start) / work.share
        assert work.progress is not None
        work.progress(progress)

    watched = work if work.progress is None else replace(work, progress=note).part(0, 0.5)
    job = make_job(image, options, watched, in_memory)
    for line in job.notes:
        warnings.warn(line, Notice, stacklevel=3)
    return job, work.part(reached, 1) if reached else work
