"""Choosing the reader or the writer for a path."""

import math
import warnings
from functools import lru_cache
from pathlib import Path

from ..core.calibration import Output
from ..core.image import Image
from ..core.work import Work
from .atomic import check_target, replacing

TIFF = (".tif", ".tiff", ".btf", ".tf8")
READABLE = (*TIFF, ".zarr", ".png", ".jpg", ".jpeg", ".bmp", ".jp2", ".j2k")
FORMATS = ("ome-tiff", "imagej", "geotiff", "tiff", "ome-zarr", "png")
_BY_SUFFIX = {
    ".ome.tif": "ome-tiff",
    ".ome.tiff": "ome-tiff",
    ".ome.btf": "ome-tiff",
    ".geo.tif": "geotiff",
    ".geo.tiff": "geotiff",
    ".zarr": "ome-zarr",
    ".png": "png",
}


def is_image(path: Path) -> bool:
    """Whether the name is one that can be read, and not a hidden file's."""
    return path.suffix.lower() in READABLE and not path.name.startswith(".")


def list_images(path: Path) -> list[Path]:
    """The images in a folder, or the one image that the path is."""
    if not path.is_dir() or _is_zarr(path):
        return [path]
    if found := sorted(filter(is_image, path.iterdir())):
        return found
    raise ValueError(f"The folder {path} has no images. Give one with {', '.join(READABLE)} files.")


def _is_zarr(path: Path) -> bool:
    return path.suffix.lower() == ".zarr" or any(
        (path / name).exists() for name in ("zarr.json", ".zgroup")
    )


def _has_world_file(path: Path) -> bool:
    suffix = path.suffix
    names = (f"{suffix[:2]}{suffix[-1]}w", f"{suffix}w", ".wld")
    sidecar = path.with_suffix(f"{suffix}.aux.xml")
    return any(path.with_suffix(name).exists() for name in names) or (
        sidecar.exists() and b"<GeoTransform>" in sidecar.read_bytes()
    )


def _read(path: Path, series: int | None) -> Image:
    suffix = path.suffix.lower()
    if _is_zarr(path):
        from .ome_zarr import read_ome_zarr

        return read_ome_zarr(path, series)
    if suffix not in READABLE:
        raise ValueError(
            f"{path.name} is not a known kind of image. Give one of {', '.join(READABLE)}."
        )
    from . import photo, tiff

    if (
        suffix in (".jp2", ".j2k")
        or _has_world_file(path)
        or (suffix in TIFF and tiff.is_geotiff(path))
    ):
        from .geotiff import read_geotiff

        return read_geotiff(path)
    if suffix in TIFF:
        return tiff.read_tiff(path, series)
    return photo.read_png(path) if suffix == ".png" else photo.read_photo(path)


def read_image(path: Path, series: int | None = None) -> Image:
    """Open an image file with its calibration."""
    if not path.exists():
        raise FileNotFoundError(f"There is no file at {path}. Check the path.")
    try:
        return _read(path, series)
    except Exception as error:  # decoders raise all kinds
        if type(error) is ValueError and str(error).startswith(path.name):
            raise
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise ValueError(
            f"{path.name} cannot be read ({cause}). It is damaged or unusual: "
            "save it again from another program."
        ) from error


def read_recent(path: Path) -> Image:
    """The same, remembering the last two files for callers that come back to them."""
    status = path.stat()
    return _read_recent(path.absolute(), status.st_mtime_ns, status.st_size)


@lru_cache(2)
def _read_recent(path: Path, *_: int) -> Image:
    return read_image(path)


def output_format(path: Path, flavour: str, chosen: str | None = None) -> str:
    """The format that a path asks for; a plain `.tif` takes the `chosen` one or the input's."""
    if chosen not in (None, *FORMATS):
        raise ValueError(f"Unknown format {chosen!r}. Use one of {', '.join(FORMATS)}.")
    named = next(
        (kind for suffix, kind in _BY_SUFFIX.items() if path.name.lower().endswith(suffix)), None
    )
    if named is None and path.suffix.lower() in TIFF and chosen not in ("ome-zarr", "png"):
        return chosen or flavour
    if named is None or chosen not in (None, named):
        raise ValueError(
            f"Cannot write {path.name}{f' as {chosen}' if chosen else ''}. "
            "End the name in .tif, .ome.tif, .geo.tif, .ome.zarr or .png."
        )
    return named


def check_output(path: Path, output: Output, kind: str, overwrite: bool) -> None:
    """Refuse, before any work, an output that its format or its disk cannot hold."""
    from . import photo, tiff

    has_alpha = any(
        channel.held_by("geotiff").get("colour") == "alpha"
        for channel in output.calibration.channels
    )
    if output.calibration.masked and kind != "geotiff" and not has_alpha:
        raise ValueError(f"The image has a mask, which {kind} cannot hold. Write a .geo.tif.")
    if kind == "png":
        photo.check_png(output)
    elif kind == "geotiff":
        from .geotiff import check_geotiff

        check_geotiff(output)
    elif kind == "ome-zarr":
        from .ome_zarr import check_ome_zarr

        check_ome_zarr(output)
    else:
        tiff.check_tiff(kind, output)
    pyramid = 4 / 3 if kind in ("geotiff", "ome-zarr") else 1
    check_target(
        path.resolve(), overwrite, int(math.prod(output.shape) * output.dtype.itemsize * pyramid)
    )


def write_image(path: Path, output: Output, kind: str, overwrite: bool, work: Work) -> None:
    """Write an image atomically."""
    from . import photo, tiff

    check_output(path, output, kind, overwrite)
    if output.calibration.geo and kind != "geotiff":
        warnings.warn(
            f"{path.name} will not be georeferenced. Write a .geo.tif for that.", stacklevel=2
        )
    replaced = path.exists()
    with replacing(path, overwrite) as draft:
        if kind == "png":
            photo.write_png(draft, output)
        elif kind == "geotiff":
            from .geotiff import write_geotiff

            write_geotiff(draft, output, work.threads)
        elif kind == "ome-zarr":
            from .ome_zarr import write_ome_zarr

            write_ome_zarr(draft, output, work)
        else:
            tiff.write_tiff(kind, draft, output)
        work.check()
    if replaced:  # GDAL would apply the old file's statistics, overviews and mask to the new one
        for suffix in (".aux.xml", ".ovr", ".msk"):
            path.with_name(path.name + suffix).unlink(missing_ok=True)
