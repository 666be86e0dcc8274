"""Scoring a model on the user's own images."""

import os
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.work import Progress
from ..methods.model import Model
from ..tasks.options import Options
from ..tasks.train.evaluation import Evaluation, evaluate_model
from . import checks
from .options import documents_shared
from .sources import paired_sources, read_sources


@documents_shared
def evaluate(
    images: Any,
    model: Model | str | os.PathLike[str] | None = None,
    *,
    scale: int | None = None,
    method: str | None = None,
    references: Any = None,
    axes: Sequence[int] | str | None = None,
    rgb: bool | None = None,
    channel_axis: int | None = None,
    nodata: float | None = None,
    noise: str | float | Sequence[float] = "auto",
    denoise: bool | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Callable[[Progress], Any] | None = None,
    cancel: threading.Event | None = None,
) -> Evaluation:
    """Score a model beside bicubic.

    Each image is recorded through the model's optics, restored, and compared with itself.
    Missing pixels, hot pixels, and saturated or padded regions are left out. A model for z is
    scored on lateral planes, whose rows are recorded as slices are.

    Parameters
    ----------
    images : list of array or Image
        The images to score on, which may be lazy: at most 4 million pixels of each are read.
    scale : int
        2, 3 or 4 for a built-in model. A given model brings its own.
    references : list of array or Image
        A sharper recording of each image, `scale` times as large. Each image is then enlarged
        as it is, and compared with its reference.
    seed : int
        The seed of the noise that is added to the simulated recordings.

    Returns
    -------
    Evaluation
        Mean `psnr`, `ssim`, `bicubic_psnr`, `bicubic_ssim`, `gain` and `beats_bicubic`, and the
        same for each of `images` and of `channels`. As text it is one sentence.

    Raises
    ------
    ValueError
        If an option is out of range, a reference has the wrong shape, or nothing can be scored.
    Cancelled
        If `cancel` is set.

    Examples
    --------
    >>> from skimage.data import camera
    >>> evaluate([camera()], scale=2).beats_bicubic
    True
    """
    chosen = checks.check_model(scale, method, model)
    work = checks.check_work(threads, progress, cancel)
    rng = np.random.default_rng(checks.check_count(seed, "seed", 0, 2**32))
    given = {"axes": axes, "rgb": rgb, "channel_axis": channel_axis, "nodata": nodata}
    reading = Options.of(None, given)
    running = Options.of(None, {"noise": noise, "denoise": denoise})
    if references is not None and chosen.is_axial:
        raise ValueError("A model for z is scored on the stacks' own planes. Leave out references.")
    if references is None:
        sources, truths = read_sources(images, reading), None
    else:
        sources, truths = paired_sources(images, references, chosen.factors[0], reading)
    return evaluate_model(chosen, sources, truths, running, rng, work)
