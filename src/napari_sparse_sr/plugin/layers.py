"""Enlarging layers. Nothing here needs Qt, and all but making the layers can run on any thread."""

import threading
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ..api import checks, origins
from ..api.choices import DEFAULT_METHOD
from ..api.options import Options, takes_options
from ..api.planning import make_job
from ..api.results import Job, channel_of
from ..core.errors import Notice
from ..core.windows import is_lazy
from ..core.work import Progress, Work
from . import arranging
from .metadata import LayerData
from .results import Result, check_difference, is_large
from .source import LayerImage, with_names, without_layers

_PLANNING = 0.5  # of the progress, where a model may have to be fitted


@takes_options(without=("rgb",))
def upscale_layer(
    layer: Any,
    scale: float | Sequence[float] | None = None,
    *,
    difference: str | None = "detail",
    reference: Any = None,
    threads: int | None = None,
    progress: Callable[[Progress], Any] | None = None,
    cancel: threading.Event | None = None,
    **options: Any,
) -> Any:
    """Enlarge a napari layer, undo its blur, make its z isotropic or sharpen it with a guide.

    The layer's scale, units and colours are used and passed on, and so is all that its file says.

    Parameters
    ----------
    layer : napari.layers.Image or napari.layers.Labels, or a list of them
        What to enlarge. With a guide, the layers of a list that share a grid are sharpened
        together, which is quicker and more accurate than one by one.
    difference : str or None
        What the second layer shows. "detail" is the result less bicubic interpolation, "mismatch"
        the result recorded again less the input, "error" the result less `reference`, and
        "explained" the share of the layer that its guide explains. `None` makes no second layer.
    reference : layer, Image or array
        A real image of the same field with the result's pixels, for the "error".
    optics : Optics, sequence of Optics, 'file' or layer
        The instrument's blur, which is then undone. 'file' takes it from the objective, the
        wavelength and the pixel size. A layer is the image of one bead, with its own pixel size.

    Returns
    -------
    upscaled, difference : napari layers
        Both overlay the source exactly, and neither has been added to a viewer. They are lazy if
        the source is, or if they are large. Labels give labels. A list gives a list of such pairs.

    Raises
    ------
    ValueError
        If the layer or an option cannot be used. The message names the cause and the way out.
    TypeError
        If there is no such option.
    Cancelled
        If `cancel` is set.

    Warns
    -----
    Notice
        If a layer is taken for a mask, and with the report on a guide.

    Examples
    --------
    >>> import napari, numpy as np
    >>> upscaled, difference = upscale_layer(napari.layers.Image(np.ones((4, 5))), 2)
    >>> upscaled.data.shape, upscaled.scale.tolist()
    ((8, 10), [0.5, 0.5])
    """
    several = isinstance(layer, list | tuple)
    sources = [LayerImage(one) for one in (layer if several else [layer])]
    given = {name: without_layers(value) for name, value in options.items()} | {"scale": scale}
    work, reference = checks.check_work(threads, progress, cancel), without_layers(reference)
    check_difference(difference, reference, given.get("guide"))
    results = run(sources, given, work.part(0, 0.9), keep_lazy=True)
    for line in notes(results):
        warnings.warn(line, Notice, stacklevel=2)
    pairs = [
        (
            as_layer(result.layer()),
            as_layer(result.difference(difference, reference, part)) if difference else None,
        )
        for result, part in zip(results, work.part(0.9, 1).parts(len(results)), strict=True)
    ]
    return pairs if several else pairs[0]


def as_layer(layer: LayerData) -> Any:
    """A napari layer."""
    from napari.layers import Layer

    return Layer.create(*layer)


def plan(sources: Sequence[LayerImage], options: dict[str, Any], work: Work) -> list[Result]:
    """Each layer's result, with any model fitted and no pixel computed."""
    return run(sources, options, work, compute=False)


def run(
    sources: Sequence[LayerImage],
    options: dict[str, Any],
    work: Work,
    compute: bool = True,
    keep_lazy: bool = False,
) -> list[Result]:
    """Each layer's result. Large ones are not computed, nor with `keep_lazy` those of lazy ones."""
    groups, found = _together(sources, options), {}
    for group, part in zip(groups, work.parts(len(groups)), strict=True):
        chosen = checked_options(group[0], options)
        images = [one.image if chosen.guide is None else one.bands for one in group]
        if chosen.guide is None and sources[1:]:  # so that they can be told apart in one file
            images = [with_names(images[0], group[0].name)]
        image = arranging.stack(images) if group[1:] else images[0]
        fits = chosen.optics or chosen.guide is not None or chosen.isotropic
        planning = _PLANNING if fits or isinstance(chosen.scale, tuple) else 0.05
        job = make_job(image, chosen, part.part(0, planning if compute else 1))
        lazy = not compute or is_large(job, len(sources) // len(group))
        lazy |= keep_lazy and is_lazy(job.source)
        pixels = None if lazy else job.compute(part.part(planning, 1))
        read = origins.files_read(image, chosen)
        whole = Result(group[0], job, _label(job, chosen), pixels, chosen.explained, read)
        for at, source in enumerate(group):
            found[source] = _one_channel(whole, source, at) if group[1:] else whole
    return [found[source] for source in sources]


def _together(sources: Sequence[LayerImage], options: dict[str, Any]) -> list[list[LayerImage]]:
    """The layers in groups that make one job each: the bands of one grid, if there is a guide."""
    groups: dict[Any, list[LayerImage]] = {}
    for source in sources:
        key: Any = source
        if options.get("guide") is not None and len(options.get("region") or "YX") == 2:
            image, names = source.bands, source.bands.calibration.names
            if names.endswith("YX") and not set("CQ") & set(names) and not options.get("axes"):
                key = arranging.grid_key(image), image.dtype, repr(image.calibration.nodata)
        groups.setdefault(key, []).append(source)
    return list(groups.values())


def _one_channel(whole: Result, source: LayerImage, at: int) -> Result:
    assert whole.job.calibration is not None
    job = channel_of(whole.job, at, arranging.of_channel(whole.job.calibration, at))
    pixels = None if whole.pixels is None else whole.pixels[at]
    return replace(whole, source=source, job=job, pixels=pixels, in_group=True)


def checked_options(source: LayerImage, options: dict[str, Any]) -> Options:
    """The options for a layer's image, with each layer among them turned into what it means."""
    given = dict(options)
    if given.get("rgb") is not None:
        raise ValueError(
            "rgb is given, but a layer says for itself whether it is RGB. Leave it out."
        )
    if isinstance(guide := given.get("guide"), LayerImage | list | tuple):
        guides = [guide] if isinstance(guide, LayerImage) else guide
        given["guide"] = [one.bands if isinstance(one, LayerImage) else one for one in guides]
        if all(isinstance(one, LayerImage) for one in guides):
            given["guide"].sort(key=arranging.band_place)
    if isinstance(psf := given.get("optics"), LayerImage):
        given["optics"] = psf.image
    chosen = Options.of(given.pop("scale", None), given)
    if source.bands_moved:
        count, region = len(source.image.shape) - 1, chosen.region
        for name in ("axes", "across"):
            if axes := getattr(chosen, name):
                moved = (one % (count + 1) + 1 if isinstance(one, int) else one for one in axes)
                shifted: dict[str, Any] = {name: tuple(moved)}
                chosen = replace(chosen, **shifted)
        if region is not None and len(region) > 2:
            chosen = replace(chosen, region=(slice(None), *region[:count]))
    return chosen


def _label(job: Job, options: Options) -> str:
    """A short word for what was done."""
    factors, plane = job.grid.factors, job.axes[:2]
    depth = max([f for axis, f in enumerate(factors) if axis not in plane], default=1)
    label = f"x{max(factors[axis] for axis in plane):.3g}"
    if options.guide is not None:
        label = "guided"
    elif depth != 1:
        label = "iso" if options.isotropic else f"z{depth:.3g}"
    elif options.optics is not None:
        label = "deblur"
    elif options.denoise and label == "x1":
        label = "denoised"
    return label if options.method in (None, DEFAULT_METHOD) else f"{label} {options.method}"


def notes(results: Sequence[Result]) -> list[str]:
    """What the jobs have to tell the user, each line once."""
    named = len(results) > 1
    return list(
        dict.fromkeys(
            f"{result.source.name}: {line}" if named and not result.in_group else line
            for result in results
            for line in result.job.notes
        )
    )
