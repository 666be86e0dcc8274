"""`sparse-sr upscale`."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from .reporting import complain, progress_bar

Flag = Annotated[bool, Parameter(negative="")]


def parse_noise(text: str) -> Any:
    """ "auto", or numbers with commas between."""
    try:
        return text if text == "auto" else [float(part) for part in text.split(",")]
    except ValueError:
        raise ValueError(f"--noise is {text!r}. Give auto, or numbers such as 3 or 3,5.") from None


def _parse_region(text: str) -> tuple[slice, ...]:
    try:
        bounds = [
            [int(end) if end.strip() else None for end in part.split(":")]
            for part in text.split(",")
        ]
        return tuple(slice(start, stop) for start, stop in bounds)
    except ValueError:
        raise ValueError(
            f"--region is {text!r}. Give rows and columns, such as 20:40,30:50."
        ) from None


def _output_name(source: Path, suffix: str | None) -> str:
    from ..io.images import TIFF

    if suffix is not None:
        return f"{source.stem.removesuffix('.ome').removesuffix('.geo')}.{suffix.lstrip('.')}"
    return (
        source.name if source.suffix.lower() in (*TIFF, ".png", ".zarr") else f"{source.stem}.tif"
    )


def _pairs(paths: tuple[Path, ...], suffix: str | None) -> list[tuple[Path, Path]]:
    """Each input with its output."""
    from ..io.images import is_image, list_images

    if len(paths) < 2:
        raise ValueError("There is no output. Give one or more inputs, then the output.")
    *given, out = paths
    sources = [source for path in given for source in list_images(path)]
    if sources == given[:1] and not (out.is_dir() and not is_image(out)):
        return [(sources[0], out)]
    if is_image(out):
        raise ValueError(
            f"There are several inputs, and {out} is one image. Give a folder for the outputs."
        )
    names = [_output_name(source, suffix) for source in sources]
    # Inputs that would share an output, such as a.jpg and a.tif, keep their old suffix in its name.
    counts = Counter(names)
    names = [
        n
        if counts[n] == 1 or n == s.name
        else f"{s.name}{n[n.rindex('.') :] if suffix is None else '.' + suffix.lstrip('.')}"
        for s, n in zip(sources, names, strict=True)
    ]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise ValueError(
            f"{count} inputs would be written as {name}. Give each folder its own output."
        )
    out.mkdir(parents=True, exist_ok=True)
    return [(source, out / name) for source, name in zip(sources, names, strict=True)]


def upscale(
    *paths: Path,
    scale: int | None = None,
    method: str | None = None,
    model: Path | None = None,
    noise: str = "auto",
    conserve: Flag = False,
    region: str | None = None,
    axes: str = "YX",
    nodata: float | None = None,
    dtype: str | None = None,
    series: int | None = None,
    format: Literal["ome-tiff", "imagej", "geotiff", "tiff"] | None = None,
    suffix: str | None = None,
    overwrite: Flag = False,
    skip_existing: Flag = False,
    threads: int | None = None,
    scheduler: str | None = None,
) -> int:
    """Enlarge files, keeping their calibration.

    Parameters
    ----------
    paths
        IN OUT: a file and its output, or files and folders and then a folder for the outputs.
    scale
        2, 3 or 4. A model file brings its own.
    method
        anr-tree (the default), anr-cascade, anr, omp or gcsc.
    model
        A .srdict file to use in place of the built-in model.
    noise
        auto, or the noise's standard deviation: one, or one a channel with commas between.
    conserve
        Make binning the result give back the input.
    region
        Rows and columns of the input to enlarge, such as 20:40,30:50.
    axes
        The two axes to enlarge.
    nodata
        The value of missing pixels, if the file does not say.
    dtype
        The output's type, such as float32.
    series
        Which image of a file that holds several.
    format
        The kind of TIFF for a plain .tif; by default the input's.
    suffix
        The outputs' suffix in a folder, such as .ome.zarr; by default the input's.
    overwrite
        Replace outputs that exist.
    skip_existing
        Leave outputs that exist, to resume a batch.
    threads
        Threads to use; by default all.
    scheduler
        The address of a dask.distributed scheduler.
    """
    from ..api.checks import check_model
    from ..api.files import upscale_file

    options: dict[str, Any] = {
        "model": check_model(scale, method, model),
        "noise": parse_noise(noise),
        "region": region and _parse_region(region),
        "conserve": conserve,
        "axes": axes,
        "nodata": nodata,
        "dtype": dtype,
        "series": series,
        "format": format,
        "overwrite": overwrite,
        "threads": threads,
        "scheduler": scheduler,
    }
    pairs, failed = _pairs(paths, suffix), 0
    for number, (source, target) in enumerate(pairs, 1):
        if skip_existing and target.exists():
            print(f"{target} exists: skipped")
            continue
        try:
            with progress_bar(f"{number}/{len(pairs)} {source.name}") as progress:
                upscale_file(source, target, progress=progress, **options)
        except Exception as error:  # whatever is wrong with one file, the others go on
            complain(error if source.name in str(error) else f"{source.name}: {error}")
            failed += 1
        else:
            print(target)
    if failed and len(pairs) > 1:
        complain(f"{failed} of {len(pairs)} files failed.")
    return int(failed > 0)
