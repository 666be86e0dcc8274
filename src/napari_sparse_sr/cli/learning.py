"""`sparse-sr train` and `sparse-sr evaluate`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from .arguments import Flag, Paths, Whole, WholeOrNone, parse
from .reporting import progress_bar


def _files(paths: Any) -> list[Path]:
    from ..api.formats import list_images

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


def _measured(path: Path, pitch: float | None, sharp: Any, scale: Any) -> tuple[Any, float | None]:
    """A PSF's samples, and their size in recorded pixels, which are `scale` sharp ones wide."""
    from ..api.checks import check_scale
    from ..api.instruments import optics_from_psf

    (psf,) = _open([path])
    if pitch is not None or not all(one.calibration.axis("X").unit for one in (psf, sharp)):
        return psf.data[()], pitch
    found = optics_from_psf(psf, sharp)[0]
    return found.psf, (found.psf_pitch or 1) / check_scale(scale)


def train(
    *paths: Path,
    scale: str,
    method: str = "anr-tree",
    psf_sigma: float = 0.0,
    psf: Path | None = None,
    psf_pitch: float | None = None,
    axial_sigma: float = 0.0,
    sampling: Literal["area", "bicubic", "point"] = "area",
    noise: float | None = None,
    shot_noise: float = 0.0,
    denoise: bool | None = None,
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
        A whole number from 1 to 8; or factors such as 4,1,1, to learn from stacks to enlarge z.
    method
        anr-tree, anr-cascade, anr, omp or gcsc.
    psf_sigma
        The instrument's Gaussian blur, in recorded pixels.
    psf
        An image of its measured point-spread function.
    psf_pitch
        The size of that image's pixel, in recorded pixels; by default what the files' pixel
        sizes imply, or else 1 / scale.
    axial_sigma
        The Gaussian blur along z, in slices.
    sampling
        area for a sensor's pixel, point for a scanned beam, or bicubic as in the papers.
    noise
        Read noise's standard deviation; by default that of the images.
    shot_noise
        Variance added by each count.
    denoise
        Also learn to remove noise. By default a model does for a blur and for real pairs.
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
    from ..api.choices import Optics
    from ..api.formats import check_sources
    from ..api.models import SUFFIX
    from ..api.origins import files_of
    from ..core.atomic import check_target

    if len(paths) < 2 or paths[-1].suffix != SUFFIX:
        raise ValueError(
            f"There is no model file to write. Give the images, then a name ending in {SUFFIX}."
        )
    check_target(paths[-1].resolve(), overwrite)
    images, factors, spot = _open(paths[:-1]), parse(scale), None
    recordings = _open(low_resolution)
    check_sources(paths[-1:], files_of([images, recordings, _open([psf] if psf else None)]))
    if psf is not None:
        spot, psf_pitch = _measured(psf, psf_pitch, images[0], factors)
    elif psf_pitch is not None:
        raise ValueError("--psf-pitch is given with no --psf. Give both, or neither.")
    optics = Optics(psf_sigma, spot, psf_pitch, sampling, noise, shot_noise, axial_sigma)
    with progress_bar("Training") as progress:
        model = training.train(
            images,
            factors,
            method=method,
            optics=optics,
            denoise=denoise,
            seed=seed,
            adapt=adapt,
            low_resolution=recordings,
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
    denoise: bool | None = None,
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
    denoise
        Score the result with noise removed.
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
            denoise=denoise,
            threads=threads,
            progress=progress,
        )
    if len(files := _files(paths)) == len(report.images) > 1:
        for file, score in zip(files, report.images, strict=True):
            print(f"{file.name}: {score}")
    if len(report.channels) > 1:
        for number, score in report.channels.items():
            print(f"Channel {number}: {score}")
    print(report)
