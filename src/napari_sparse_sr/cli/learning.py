"""`sparse-sr train` and `sparse-sr evaluate`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from .arguments import Flag, Paths, Whole, WholeOrNone, parse
from .reporting import progress_bar


def _files(paths: Any) -> list[Path]:
    from ..io.images import list_images

    return [file for path in paths for file in list_images(path)]


def _open(paths: Any) -> Any:
    from ..api.files import open_images

    return open_images(_files(paths)) if paths else None


def _parameters(settings: list[str]) -> dict[str, Any]:
    """NAME=VALUE pairs. The method's own dataclass checks them."""
    values = {}
    for setting in settings:
        name, equals, text = setting.partition("=")
        if not equals:
            raise ValueError(f"--set has {setting!r}. Give NAME=VALUE.")
        values[name] = {"true": True, "false": False}.get(text.lower(), parse(text))
    return values


def train(
    *paths: Path,
    scale: Whole,
    method: str = "anr-tree",
    psf_sigma: float = 0.0,
    psf: Path | None = None,
    psf_pitch: float | None = None,
    sampling: Literal["area", "bicubic"] = "area",
    noise: float | None = None,
    shot_noise: float = 0.0,
    adapt: Flag = False,
    low_resolution: Paths = None,
    settings: Annotated[list[str] | None, Parameter(name="--set", negative="")] = None,
    seed: Whole = 0,
    overwrite: Flag = False,
    threads: WholeOrNone = None,
) -> None:
    """Train a model on sharp images.

    Parameters
    ----------
    paths
        Images and folders of them, then the .srdict file to write.
    scale
        A whole number from 2 to 8.
    method
        anr-tree, anr-cascade, anr, omp or gcsc.
    psf_sigma
        The instrument's Gaussian blur, in recorded pixels.
    psf
        An image of its measured point-spread function.
    psf_pitch
        The size of that image's pixel, in recorded pixels; by default 1 / scale.
    sampling
        area for a sensor's pixel, or bicubic as in the papers.
    noise
        Read noise's standard deviation; by default that of the images.
    shot_noise
        Variance added by each count.
    adapt
        Start from the built-in model: for little data.
    low_resolution
        A real recording of each image, or a folder of them in the same order.
    settings
        A method's parameter, as NAME=VALUE. `sparse-sr info` lists them.
    seed
        The same seed gives the same model.
    overwrite
        Replace the model file if it exists.
    threads
        Threads to use; by default all.
    """
    from ..api import training
    from ..imaging.optics import Optics
    from ..io.atomic import check_target
    from ..io.model_file import SUFFIX

    if len(paths) < 2 or paths[-1].suffix != SUFFIX:
        raise ValueError(
            f"There is no model file to write. Give the images, then a name ending in {SUFFIX}."
        )
    check_target(paths[-1].resolve(), overwrite)
    optics = Optics(
        psf_sigma, psf and _open([psf])[0].data[()], psf_pitch, sampling, noise, shot_noise
    )
    with progress_bar("Training") as progress:
        model = training.train(
            _open(paths[:-1]),
            scale,
            method=method,
            optics=optics,
            seed=seed,
            adapt=adapt,
            low_resolution=_open(low_resolution),
            threads=threads,
            progress=progress,
            **_parameters(settings or []),
        )
    model.save(paths[-1], overwrite)
    print(f"{paths[-1]}\nOn held-out regions: {model.report}")


def evaluate(
    *paths: Path,
    scale: WholeOrNone = None,
    method: str | None = None,
    model: Path | None = None,
    reference: Paths = None,
    noise: str = "auto",
    threads: WholeOrNone = None,
) -> None:
    """Score a model beside bicubic, on images degraded by its optics or against references.

    Parameters
    ----------
    paths
        Images and folders of them.
    scale
        2, 3 or 4 for a built-in model.
    method
        The built-in model's method.
    model
        A .srdict file.
    reference
        A real high-resolution image of each, or a folder of them in the same order.
    noise
        auto, or the noise's standard deviation.
    threads
        Threads to use; by default all.
    """
    from ..api import evaluating

    with progress_bar("Scoring") as progress:
        report = evaluating.evaluate(
            _open(paths) or [],
            model,
            scale=scale,
            method=method,
            references=_open(reference),
            noise=parse(noise),
            threads=threads,
            progress=progress,
        )
    if len(files := _files(paths)) == len(report.images) > 1:
        for file, score in zip(files, report.images, strict=True):
            print(f"{file.name}: {score}")
    print(report)
