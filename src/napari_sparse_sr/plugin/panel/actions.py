"""The work behind the panel's buttons. It runs on threads, and touches no widget or layer.

The panel reaches this module through `worker.actions`, so its imports never hold up the window.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...api import checks, evaluating, training
from ...api.files import open_images
from ...api.formats import SeveralImages, check_sources, list_images
from ...api.instruments import optics_from_file, optics_from_psf, optics_from_spots
from ...api.models import SUFFIX, Model, load
from ...api.origins import files_of
from ...api.planning import make_request
from ...api.results import advise, coarse_axis, diagnose, line_profile, z_advice
from ...api.upscaling import upscale
from ...core.grid import Grid
from ...core.image import Image
from ...core.work import Work
from .. import arranging, layers, writer
from ..metadata import LayerData
from ..reader import mosaic, read_layers
from ..results import Result, check_difference
from ..source import LayerImage
from .calls import Call, Spots
from .library import Library, in_words


def measured(call: Call) -> list[Call]:
    """The call with its blur measured, if it is to be; that takes a call for each layer."""
    if not isinstance(spots := call.options.get("optics"), Spots):
        return [call]
    return [Call([one], call.options | {"optics": blurs(spots, one)}) for one in call.layers]


def blurs(optics: Any, layer: LayerImage) -> tuple[Any, ...]:
    """The `Optics` of each of a layer's channels, from whatever the panel has for them."""
    if isinstance(optics, Spots):
        return tuple(optics_from_spots((optics.layer or layer).image, layer.image))
    if isinstance(optics, LayerImage):
        return tuple(optics_from_psf(optics.image, layer.image))
    return tuple(optics_from_file(layer.image)) if optics == "file" else (optics,)


def describe_blur(optics: Any, sources: list[LayerImage], work: Work) -> str:
    """The widths of the blur that would be undone."""
    found: list[Any] = []
    for layer in sources:
        found += blurs(optics, layer)
        work.check()
    if any(one.psf is not None for one in found):
        return f"One pixel of the PSF is {found[0].psf_pitch:.3g} of the image's."
    widths = [
        f"{', '.join(dict.fromkeys(f'{sigma:.2f}' for sigma in sigmas))} {unit}"
        for unit, sigmas in (
            ("pixels", [one.psf_sigma for one in found]),
            ("slices", [one.axial_sigma for one in found]),
        )
        if any(sigmas)
    ]
    return f"Its width (sigma) is {' and '.join(widths)}." if widths else ""


def read_images(sources: list[LayerImage], work: Work) -> dict[str, Any]:
    """Read what the files know of the layers, and return what the forms are filled from."""
    image = sources[0].image
    try:
        has_optics = all(optics_from_file(layer.image) for layer in sources)
    except ValueError:
        has_optics = False
    return {
        "has_optics": has_optics,
        "coarse_axis": coarse_axis(image),
        "z_advice": z_advice(image),
    }


def forecast(calls: list[Call], work: Work) -> tuple[str, int, tuple]:
    """The results' shape and size in words, the pixels read, and what to time for their speed."""
    size = pixels = count = 0
    for sources, given in calls:
        given = {name: value for name, value in given.items() if name != "optics"}
        for layer in sources:
            image, options = layer.image, layers.checked_options(layer, given)
            request = make_request(
                image, replace(options, guide=None, scale=1) if options.guide else options
            )
            axes, factors = request.axes, request.factors
            region = [slice(0, n) for n in image.shape]
            for axis, part in zip(axes[:2], options.region or (), strict=False):
                region[axis] = part
            if options.guide is not None:
                across = layer.state["scale"][-1] / given["guide"][0].state["scale"][-1]
                guide = options.guide[0].size("X") / image.size("X")
                factor = abs(across) if abs(across) > 1 else guide
                factors = tuple(factor if at in axes[:2] else 1 for at in range(len(region)))
            shape = Grid.over(tuple(region), factors).shape
            size += math.prod(shape) * request.encoding.dtype.itemsize
            pixels += math.prod(part.stop - part.start for part in region)
            count += 1
    amount = f"{size / 1e9:.1f} GB" if size > 1e9 else f"{size / 1e6:.1f} MB"
    text = f"{f'{count} layers of ' * (count > 1)}{' x '.join(map(str, shape))}, {amount}"
    lateral = all(factor == 1 for at, factor in enumerate(factors) if at not in axes[:2])
    scale = math.ceil(factors[axes.columns])
    ready = options.model is not None or (2 <= scale <= 4 and "optics" not in calls[0].options)
    if not (lateral and ready) or options.guide is not None:
        return text, 0, (2, options.method, None)
    return text, pixels, (scale, options.method, options.model)


def warm_up(scale: int, method: str | None, model: str | None, work: Work) -> float:
    """Compile the kernels, and return the seconds that an input pixel takes."""
    chosen = checks.check_model(scale, method, model)
    seconds, side = 0.0, 24
    while seconds < 0.1 and side < 512:
        image = np.random.default_rng(0).poisson(np.linspace(0, 60, side), (side, side))
        times = [time.perf_counter()]
        for _ in range(3):
            upscale(image.astype(np.uint16), model=chosen, cancel=work.cancel)
            times.append(time.perf_counter())
        seconds = float(np.diff(times).min())
        side *= 2
    return seconds / image.size


def _each(calls: list[Call], work: Work, compute: bool) -> tuple[list[Call], list[Result]]:
    spots = [call.options.get("optics") for call in calls]
    read = files_of([one.layer.image for one in spots if isinstance(one, Spots) and one.layer])
    calls = [one for call in calls for one in measured(call)]
    parts = zip(calls, work.parts(len(calls)), strict=True)
    results = [one for call, part in parts for one in layers.run(*call, part, compute)]
    return calls, [replace(one, read=one.read + read) for one in results]


def plan(calls: list[Call], work: Work) -> list[Result]:
    """The results, with no pixel computed."""
    return _each(calls, work, compute=False)[1]


def run(
    calls: list[Call], work: Work
) -> tuple[list[Call], list[Result], list[LayerData], list[str]]:
    """The calls as they were made, their results and layers, and what the user should know."""
    calls, results = _each(calls, work, compute=True)
    return calls, results, [result.layer() for result in results], layers.notes(results)


def difference(result: Result, kind: str, reference: Any, guide: Any, work: Work) -> LayerData:
    """A result's second layer."""
    check_difference(kind, reference, guide)
    return result.difference(kind, reference, work)


def bicubics(results: list[Result], work: Work) -> list[LayerData]:
    """Each result by plain interpolation."""
    parts = work.parts(len(results))
    return [result.bicubic(part) for result, part in zip(results, parts, strict=True)]


def previews(results: list[Result], regions: list[Any], work: Work) -> list[LayerData]:
    """A part of each result."""
    parts = [one.part(region) for one, region in zip(results, regions, strict=True) if region]
    return [part.computed(work).layer("preview") for part in parts if min(part.job.shape) > 0]


def profile(result: Result, start: np.ndarray, end: np.ndarray, work: Work) -> np.ndarray:
    """The source, bicubic and the result along a line."""
    pixels = result.job if result.pixels is None else result.pixels
    return line_profile(result.job, pixels, start, end)


def check(calls: list[Call], results: list[Result] | None, work: Work) -> list[str]:
    """A line for each channel, then advice. `results` are the calls', if they have been run."""
    results = results or plan(calls, work.part(0, 0.5))
    findings = []
    for result, part in zip(results, work.part(0.5, 1).parts(len(results)), strict=True):
        found = diagnose(result.source.image, result.job, result.pixels, part)
        named = result.source.image.channels[0].name or result.source.name
        findings += found if found[1:] else [found[0]._replace(name=named)]
    options, first = calls[0].options, results[0]
    restores = bool(options.get("denoise") or {"optics", "guide", "model"} & set(options))
    advice = advise(findings, first.source.image, first.job, restores)
    return [*advice, *map(str, findings), *layers.notes(results)]


def save(path: str, results: list[LayerImage], sharp: list[LayerImage], work: Work) -> list[str]:
    """Write results, and the sharp bands on the first one's grid, to as few files as can be."""
    saved = (*sharp, *results)
    images = [writer.saved_image(one.layer_data, one.path, len(saved) > 1) for one in saved]
    first = images[len(sharp)][0]
    images[: len(sharp)] = [
        (arranging.placed_as(one, first), kind) for one, kind in images[: len(sharp)]
    ]
    return _write(_with_suffix(path, first), images, work)


def _write(path: Path, images: Sequence[tuple[Image, str | None]], work: Work) -> list[str]:
    paths, losses = writer.save_images(path, images, work)
    return [f"Wrote {', '.join(Path(one).name for one in paths)}.", *losses]


def run_to_file(calls: list[Call], path: str, work: Work) -> list[str]:
    """Write the results, holding no more of them than a few blocks."""
    target = _with_suffix(path, calls[0].layers[0].image)
    check_sources([target], files_of([one.image for call in calls for one in call.layers]))
    results = plan(calls, work.part(0, 0.2))
    images = [(result.image(), "upscaled") for result in results]
    return [*_write(target, images, work.part(0.2, 1)), *layers.notes(results)]


def _with_suffix(path: str, image: Image) -> Path:
    """The path, with a suffix that suits the image if it has none. The dialog asked of no other."""
    if Path(path).suffix:
        return Path(path)
    target = Path(path + (".geo.tif" if image.calibration.geo else ".ome.tif"))
    if target.exists():
        raise FileExistsError(f"{target.name} exists. Choose it by its full name to replace it.")
    return target


def open_files(paths: list[str], series: int | None, work: Work) -> list[LayerData] | list[str]:
    """The files' layers, or the names of the images in a file that holds several."""
    found: list[LayerData] = []
    for at, path in enumerate(paths):
        try:
            found += read_layers(path.removesuffix("zarr.json").removesuffix(".zattrs"), series)
        except SeveralImages as several:
            if paths[1:]:
                raise
            return list(several.names)
        work.report((at + 1) / len(paths), "Opening")
    return found


def train(
    arguments: dict[str, Any], instrument: tuple, name: str, library: Library, work: Work
) -> tuple[str, Model, np.ndarray]:
    """Train a model and keep it. Returns its file, itself, and a picture of its atoms.

    `instrument` is the blur, the layer whose pixels a PSF is measured in, and the rest of `Optics`.
    """
    (blur, target, recording), images = instrument, arguments["images"]
    given = arguments | {"optics": replace(blurs(blur, target)[0], **recording)}
    if isinstance(images, Path):
        given["images"] = open_images(list_images(images))
    else:
        given["images"] = [layer.image for layer in images]
    if "low_resolution" in given:
        given["low_resolution"] = [layer.image for layer in given["low_resolution"]]
    model = training.train(**given, progress=work.progress, cancel=work.cancel)
    return library.keep(model, name), model, mosaic(model, 256)


def score(sources: list[LayerImage], options: dict[str, Any], work: Work) -> list[str]:
    """How a model restores a shrunken copy of each layer."""
    lines = ["Each layer was shrunk, restored and compared with itself."]
    for layer, part in zip(sources, work.parts(len(sources)), strict=True):
        report = evaluating.evaluate([layer.image], **options, cancel=work.cancel)
        lines.append(f"{layer.name}: {in_words(report)}")
        part.report(1, "Scoring")
    return lines


def load_model(path: str, work: Work) -> tuple[str, Model]:
    """A model, with the full path of its file."""
    return str(Path(path).resolve()), load(path)


def save_model(options: dict[str, Any], path: str, work: Work) -> tuple[str, Model]:
    """Save a model. The dialog asked about replacing a file only if it had the suffix."""
    model, named = checks.check_model(**options), path.endswith(SUFFIX)
    target = Path(path if named else path + SUFFIX)
    model.save(target, overwrite=named)
    return str(target.resolve()), model
