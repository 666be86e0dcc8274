"""Opening, listing and writing images, whatever their format."""

import math
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from ..core.atomic import check_target, replacing
from ..core.chunked import FileArray
from ..core.errors import Notice
from ..core.image import Image
from ..core.work import SERIAL, Work
from . import losses, sidecars
from .formats import FORMATS as FORMATS
from .formats import READABLE as READABLE
from .formats import TARGETS, adapter, is_zarr, named_format, reader
from .formats import TIFF as TIFF
from .formats import default_suffix as default_suffix
from .formats import stem as stem
from .reading import SeveralImages as SeveralImages
from .reading import Unreadable, is_being_read, naming
from .writing import Blocks, own_blocks


def read_image(path: Path, series: int | str | None = None, lazy: bool = False) -> Image:
    """Open an image file. Unless it is large or `lazy` is set, its pixels are read at once."""
    if not path.exists():
        raise FileNotFoundError(f"There is no file at {path}. Check the path.")
    with naming(path):
        image: Image = reader(path).read(path.absolute(), series)
    data, calibration = image
    if isinstance(data, FileArray) and not lazy:
        data = data.loaded_if_small()
    if (bits := calibration.bits) is not None:
        limits = data.dtype.kind in "iu" and 0 < bits < 8 * data.dtype.itemsize
        if not limits or (isinstance(data, np.ndarray) and np.ma.filled(data, 0).max() >= 2**bits):
            calibration = replace(calibration, bits=None)  # the pixels belie it
    files = tuple(dict.fromkeys(image.files or [path.absolute()]))
    return replace(image, data=data, calibration=calibration, files=files)


def read_recent(path: Path) -> Image:
    """The same, remembering the last two files for callers that come back to them."""
    status = path.stat()
    return _read_recent(path.absolute(), status.st_mtime_ns, status.st_size)


@lru_cache(2)
def _read_recent(path: Path, *_: int) -> Image:
    return read_image(path)


def list_series(path: Path) -> list[str]:
    """The names of a file's separate images, some of which may be empty."""
    try:
        read_image(path, -1, lazy=True)
    except SeveralImages as error:
        return list(error.names)
    raise AssertionError("No file has a series -1.")


def is_image(path: Path) -> bool:
    """Whether the name is one that can be read, and not a hidden file's."""
    return not path.name.startswith(".") and (
        path.suffix.lower() in READABLE or sidecars.has_header(path)
    )


def find_images(path: Path, recursive: bool = False) -> tuple[list[Path], list[tuple[Path, str]]]:
    """The images in a folder, and what else is there with the reason that it is skipped.

    A path that is itself an image gives that one. Hidden files and sidecars are in neither list.
    """
    if not path.is_dir() or is_zarr(path):
        return [path], []
    found: list[Path] = []
    skipped: list[tuple[Path, str]] = []
    parts: dict[Path, Path] = {}  # the files of multi-file sets, each with the one to open
    entries = sorted(path.iterdir(), key=lambda entry: (entry.suffix != ".ome", entry))
    for entry in entries:
        if entry.name.startswith(".") or sidecars.is_sidecar(entry):
            continue
        if entry.is_dir() and not is_zarr(entry):
            if recursive and not entry.is_symlink():
                inner = find_images(entry, True)
                found, skipped = found + inner[0], skipped + inner[1]
            else:
                skipped.append((entry, "a link to a folder" if recursive else "a subfolder"))
        elif entry.absolute() in parts:
            skipped.append((entry, f"part of {parts[entry.absolute()].name}"))
        elif entry.is_dir() or is_image(entry):
            found.append(entry)
            if ".ome" in entry.name.lower() and entry.is_file():
                with suppress(ValueError, OSError):  # told when the image's turn comes
                    parts |= dict.fromkeys(read_image(entry, lazy=True).files, entry)
        else:
            skipped.append((entry, "not a known kind of image"))
    return sorted(found), sorted(skipped)


def list_images(path: Path) -> list[Path]:
    """The images in a folder, or the one image that the path is."""
    if found := find_images(path)[0]:
        return found
    raise ValueError(
        f"The folder {path} has no images. Give one with TIFF, PNG or other image files."
    )


def _storable(image: Image) -> Image:
    """The image with a calibration that says how its missing pixels are to be stored."""
    data, calibration = image
    nodata, masked = calibration.nodata, calibration.masked
    if nodata is not None and image.dtype.kind != "f":
        from ..imaging.gaps import representable

        if representable(nodata, image.dtype) is None:
            nodata, masked = None, masked or image.dtype.kind != "b"
    if nodata is None and isinstance(data, np.ndarray):
        masked = bool(masked or np.ma.is_masked(data))
    return replace(image, calibration=replace(calibration, nodata=nodata, masked=masked))


def output_format(path: Path, image: Image, chosen: str | None = None) -> str:
    """The format that a path asks for. A plain `.tif` takes the `chosen` one, or the image's own.

    That is OME-TIFF for an image from a plain TIFF, if it has more than a plain TIFF can hold.
    """
    if kind := named_format(path, chosen):
        return kind
    kind = image.calibration.flavour
    if image.calibration.geo and image.size("Z") * image.size("T") == 1:
        with suppress(ValueError):
            adapter("geotiff").check(image)
            return "geotiff"
    if kind == "tiff" and len(losses.lost(image, kind)) > len(losses.lost(image, "ome-tiff")):
        with suppress(ValueError):
            adapter("ome_tiff").check(image)
            return "ome-tiff"
    return kind


def check_sources(targets: Iterable[Path], files: Iterable[Path]) -> None:
    """Refuse a target that is, contains or lies within one of the files that a run reads."""
    read = {file.resolve() for file in files}
    sources = set(map(_identity, read))
    holders = set(map(_identity, {folder for file in read for folder in file.parents}))
    for path in targets:
        own, *above = map(_identity, (path.resolve(), *path.resolve().parents))
        if own in holders or not sources.isdisjoint([own, *above]):
            raise ValueError(f"{path.name} would overwrite its own source. Choose another name.")


def _identity(path: Path) -> object:
    """What is equal for all the names of one file."""
    with suppress(OSError):
        if (status := path.stat()).st_ino:  # some network drives give none
            return status.st_dev, status.st_ino
    return path


def _stale_sidecars(path: Path, image: Image, kind: str) -> list[Path]:
    geo = image.calibration.geo
    return sidecars.stale(path.resolve(), bool(kind == "geotiff" and geo and geo.transform))


def check_output(
    path: Path,
    image: Image,
    format: str | None = None,
    overwrite: bool = False,
    in_use: bool = False,
) -> list[str]:
    """Refuse an output that its format or its disk cannot hold, or that would destroy something.

    Returns a line for each thing that the output cannot keep. With `in_use`, a file may be
    replaced although a lazy array reads it; that array then raises when it is next read.
    """
    image = _storable(image)
    kind, calibration = output_format(path, image, format), image.calibration
    if not set("YX") <= set(calibration.names):
        raise ValueError(f"The image's axes are {calibration.names}. Name two of them Y and X.")
    has_alpha = any(channel.role == "alpha" for channel in image.channels)
    marks = calibration.nodata is not None or image.dtype.kind == "f" or has_alpha
    if calibration.masked and kind != "geotiff" and not (marks or calibration.masked_as_zero):
        raise ValueError(
            f"The image has a mask, which {kind} cannot hold. Write a .geo.tif, or give nodata."
        )
    adapter(TARGETS[kind].module).check(image)
    check_sources([path], image.files)
    size = math.prod(image.shape) * image.dtype.itemsize * TARGETS[kind].room
    check_target(target := path.resolve(), overwrite, int(size))
    check_sources(_stale_sidecars(path, image, kind), image.files)
    if target.is_dir() and adapter("ome_zarr").is_collection(target):
        raise FileExistsError(f"{path} holds several images, such as a plate. Choose another name.")
    if not in_use and target.exists() and is_being_read(target):
        raise Unreadable(
            f"{path.name} is open, and its pixels are still read from it. Choose another name."
        )
    return losses.describe(path, image, kind)


def write_image(
    path: Path,
    image: Image,
    format: str | None = None,
    overwrite: bool = False,
    work: Work = SERIAL,
    blocks: Blocks | None = None,
    in_use: bool = False,
) -> None:
    """Write an image atomically, and warn of what its format cannot keep.

    `blocks` makes the pixels, if `image.data` is not to be sliced for them.
    """
    for line in check_output(path, image, format, overwrite, in_use):
        warnings.warn(line, Notice, stacklevel=3)
    image = _storable(image)
    kind = output_format(path, image, format)
    writer = adapter(TARGETS[kind].module)
    streams = []

    def opened(unit: tuple[int, ...]) -> Iterable:
        streams.append(iter(blocks(unit) if blocks else own_blocks(image.data, work, unit)))
        return streams[-1]

    with replacing(path, overwrite, stale=_stale_sidecars(path, image, kind)) as draft:
        try:
            writer.write(draft, image, opened, work.quiet())
        finally:  # so that no thread goes on computing behind an error
            for stream in streams:
                getattr(stream, "close", lambda: None)()
        work.check()
