"""Training models."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from ..core.work import Progress
from ..imaging.optics import Optics
from ..io.model_file import StoredModel
from ..methods import DEFAULT_METHOD, find_method
from ..tasks.isotropic.checks import check_depth_scale
from ..tasks.isotropic.learning import train_axial
from ..tasks.options import Options
from ..tasks.train.learning import train_lateral
from . import checks
from .inputs import roles
from .options import documents_shared
from .sources import as_images, paired_sources, read_sources


@documents_shared
def train(
    images: Any,
    scale: int | Sequence[int],
    *,
    method: str = DEFAULT_METHOD,
    optics: Optics | Sequence[Optics] | None = None,
    denoise: bool | None = None,
    seed: int = 0,
    adapt: bool = False,
    low_resolution: Any = None,
    axes: Sequence[int] | str | None = None,
    rgb: bool | None = None,
    channel_axis: int | None = None,
    nodata: float | None = None,
    threads: int | None = None,
    progress: Callable[[Progress], Any] | None = None,
    cancel: threading.Event | None = None,
    **parameters: Any,
) -> StoredModel:
    """Learn a model from sharp images.

    Missing pixels, hot pixels, and saturated or padded regions are left out. The images may have
    different bit depths.

    Parameters
    ----------
    images : list of array or Image
        The images to learn from, which may be lazy: a bounded sample of them is read.
    scale : int or sequence of int
        A whole number from 1 to 8. A model for 1 undoes a blur or removes noise at the same size.
        With factors for z, y and x, such as (4, 1, 1), the images are stacks, and the model is
        the one that `upscale` learns from their lateral planes to enlarge z.
    method : str
        anr-tree (the default), anr-cascade, anr, omp or gcsc.
    optics : Optics or sequence of Optics
        How the instrument records; by default a sensor's pixel with no blur, and the images' own
        noise. A stated noise is in the first image's units. With a list, the model serves them
        all, and remembers the first.
    denoise : bool
        Whether the model also learns to remove noise. By default it does for a blur and for real
        pairs.
    seed : int
        The same seed gives the same model on one machine, for any number of threads.
    adapt : bool
        Start from the built-in model, and leave it only as far as the images justify.
    low_resolution : list of array or Image
        A real recording of each image, `scale` times smaller, to use in place of simulated ones.
    **parameters
        The method's own, such as `atoms` or `alpha`.

    Returns
    -------
    Model
        To pass to `upscale` as `model`, or to `save`. Its `report` scores strips of the images
        that it did not train on.

    Raises
    ------
    ValueError
        If an option is out of range, the images hold too little to learn from, or a pair does
        not show one field.
    Cancelled
        If `cancel` is set.

    Examples
    --------
    >>> model = train([sharp], 2, optics=Optics(psf_sigma=0.6))  # doctest: +SKIP
    >>> model.save("mine.srdict")  # doctest: +SKIP
    """
    given = {"axes": axes, "rgb": rgb, "channel_axis": channel_axis, "nodata": nodata}
    options = Options.of(None, given | {"denoise": denoise, "method": method})
    work, instruments = checks.check_work(threads, progress, cancel), _check_optics(optics)
    seed = checks.check_count(seed, "seed", 0, 2**32)
    if isinstance(scale, Sequence | np.ndarray) and not isinstance(scale, str):
        factor = check_depth_scale(scale)
        if adapt or low_resolution is not None or options.denoise is not None:
            raise ValueError(
                "A model for z learns from the stacks' own planes and their noise. "
                "Leave out adapt, low_resolution and denoise."
            )
        stacks = [(image, roles(image, options)) for image in as_images(images, options)]
        return train_axial(
            stacks, factor, method or DEFAULT_METHOD, instruments, parameters, seed, work
        )
    scale = checks.check_count(scale, "scale", 1, 8)
    restores = low_resolution is not None or not all(one.is_sharp for one in instruments)
    if scale == 1 and not (restores or options.denoise):
        raise ValueError(
            "At scale 1 there is nothing to learn. Give a blur in optics, real pairs or denoise."
        )
    start = checks.check_model(max(scale, 2), method, None) if adapt else None
    if start is not None and parameters:
        raise ValueError("An adapted model keeps the built-in one's parameters. Leave them out.")
    settings = find_method(method).parameters.of(asdict(start.parameters) if start else parameters)
    if low_resolution is None:
        sources, references = read_sources(images, options), None
    else:
        sources, references = paired_sources(low_resolution, images, scale, options)
    return train_lateral(
        sources, references, scale, options, instruments, settings, start, seed, work
    )


def _check_optics(optics: Any) -> list[Optics]:
    instruments = list(optics) if isinstance(optics, list | tuple) else [optics or Optics()]
    if not instruments or not all(isinstance(one, Optics) for one in instruments):
        raise ValueError("optics is not an Optics. Give one, such as Optics(psf_sigma=0.6).")
    return instruments
