"""The work behind the panel's buttons. It runs on threads, and touches no widget or layer."""

import math
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ...api import checks, evaluating, training
from ...api.files import open_images
from ...api.upscaling import upscale
from ...core.work import Work
from ...io.images import list_images
from ...io.model_file import SUFFIX, StoredModel, load
from ...io.units import metres
from ...methods.model import Model
from ..layers import Plan
from ..metadata import LayerData
from ..reader import mosaic, read_layers
from ..snapshot import Snapshot
from ..source import as_source, calibrated
from ..writer import write_images
from .state import Library, Settings, Target, Training


def _model(settings: Settings, library: Library) -> StoredModel:
    return checks.check_model(
        settings.scale, settings.method, library.loaded.get(settings.model or "", settings.model)
    )


def _plan(target: Target, settings: Settings, library: Library) -> Plan:
    options: dict[str, Any] = {
        "axes": settings.axes,
        "noise": settings.noise,
        "conserve": settings.conserve,
    }
    return Plan.make(target.snapshot, _model(settings, library), region=target.region, **options)


def _parts(items: list[Any], work: Work) -> list[tuple[Any, Work]]:
    return [
        (item, work.part(at / len(items), (at + 1) / len(items))) for at, item in enumerate(items)
    ]


def warm_up(settings: Settings, library: Library, work: Work) -> float:
    """Compile the kernels, and return the seconds that an input pixel takes."""
    model = _model(settings, library)
    seconds, side = 0.0, 24
    while seconds < 0.1 and side < 512:
        image = (
            np.random.default_rng(0)
            .poisson(np.linspace(0, 60, side), (side, side))
            .astype(np.uint16)
        )
        for _ in range(2):
            start = time.perf_counter()
            upscale(image, model=model, cancel=work.cancel)
            seconds = time.perf_counter() - start
        side *= 2
    return seconds / image.size


def run(targets: list[Target], settings: Settings, library: Library, work: Work) -> list[LayerData]:
    """Each target's upscaled and difference layer."""
    layers: list[LayerData] = []
    for target, part in _parts(targets, work):
        plan = _plan(target, settings, library)
        layers += plan.run(settings.difference, settings.reference, plan.is_large, part)
    return layers


def run_to_file(
    targets: list[Target], settings: Settings, library: Library, path: str, work: Work
) -> list[str]:
    """Write the results, holding no more of them than a few blocks."""
    if any(
        target.snapshot.path and Path(target.snapshot.path).resolve() == Path(path).resolve()
        for target in targets
    ):
        raise ValueError("That would overwrite the source. Choose another name.")
    return write_images(
        path, [_plan(t, settings, library).enlarged("upscaled", True, work) for t in targets], work
    )


def enlarge(
    kind: str, targets: list[Target], settings: Settings, library: Library, work: Work
) -> list[LayerData]:
    """Each target's "preview" or "bicubic" layer."""
    plans = [_plan(target, settings, library) for target in targets]
    return [plan.enlarged(kind, plan.is_large, part) for plan, part in _parts(plans, work)]


def check(layers: list[Snapshot], settings: Settings, library: Library, work: Work) -> str:
    """One sentence on whether the model helps."""
    model, sources = _model(settings, library), [as_source(layer) for layer in layers]
    report = evaluating.evaluate(sources, model, progress=work.progress, cancel=work.cancel)
    verdict = (
        "helps here: it beats" if report.beats_bicubic else "does not help here: it does not beat"
    )
    return (
        f"The model {verdict} bicubic ({report.gain:+.2f} dB; PSNR {report.psnr:.1f} against "
        f"{report.bicubic_psnr:.1f}) on a shrunken copy of this image."
    )


def train(request: Training, library: Library, work: Work) -> tuple[str, Model, np.ndarray]:
    """Train a model and keep it. Returns its file, itself, and a picture of its atoms."""
    model = training.train(
        open_images(list_images(request.folder))
        if request.folder
        else [as_source(one) for one in request.layers],
        request.scale,
        method=request.method,
        optics=request.optics,
        seed=request.seed,
        adapt=request.adapt,
        low_resolution=[as_source(layer) for layer in request.low_resolution] or None,
        progress=work.progress,
        cancel=work.cancel,
        **request.parameters,
    )
    name = (
        f"{model.method}-x{model.scale}-{time.strftime('%Y%m%d-%H%M%S')}-{model.hash[:4]}{SUFFIX}"
    )
    path = Path(tempfile.gettempdir(), name)
    with suppress(OSError):  # with no place to keep it, the model still serves this panel
        library.folder.mkdir(parents=True, exist_ok=True)
        model.save(library.folder / name, overwrite=True)
        path = library.folder / name
    return str(path), model, mosaic(model, 256)


def load_model(path: str, library: Library, work: Work) -> tuple[str, Model]:
    """A model file, read afresh if it is still there."""
    if path in library.loaded and not Path(path).exists():
        return path, library.loaded[path]
    return str(Path(path).resolve()), load(path)


def save_model(settings: Settings, library: Library, path: str, work: Work) -> tuple[str, Model]:
    """Save the chosen model. The dialog asked about replacing a file only if it had the suffix."""
    model, named = _model(settings, library), path.endswith(SUFFIX)
    target = Path(path if named else path + SUFFIX)
    model.save(target, overwrite=named)
    return str(target.resolve()), model


def open_calibrated(path: str, work: Work) -> list[LayerData]:
    """A file's layers."""
    return read_layers(path)


def pixel_size(layer: Snapshot, work: Work) -> float | None:
    """A layer's pixel size in micrometres, from the layer or its file."""

    axis = calibrated(layer)[1].axis("X")
    size = axis.step * (metres(axis.unit) or math.nan) * 1e6
    return size if math.isfinite(size) else None
