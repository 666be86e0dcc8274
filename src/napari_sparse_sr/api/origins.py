"""What an output is made from: the files to protect, and digests by which a batch resumes."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import asdict, is_dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from ..core.image import Image
from ..io.images import read_image
from ..io.model_file import StoredModel, load
from ..io.notes import as_json
from ..methods.model import Model
from ..tasks.options import Options
from .inputs import is_data_array

DIGESTS = ("source_sha256", "options_sha256")
_HASHED_BYTES = 2**28  # larger sources are known by their files' sizes and times


def fingerprint(paths: Iterable[Path]) -> str:
    """A digest of files and folders. It survives copying them, unless they are large."""
    inside = (sorted(path.rglob("*")) if path.is_dir() else [path] for path in sorted(set(paths)))
    files = {file: file.stat() for found in inside for file in found if file.is_file()}
    small, digest = sum(one.st_size for one in files.values()) <= _HASHED_BYTES, hashlib.sha256()
    for file, status in files.items():
        if small:
            with file.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
        else:
            digest.update(f"{file.name} {status.st_size} {status.st_mtime_ns}".encode())
    return digest.hexdigest()


def files_of(image: Any) -> tuple[Path, ...]:
    """The files behind a path, an Image, a DataArray, or a list of them."""
    if isinstance(image, str | os.PathLike):
        return read_image(Path(image), lazy=True).files
    if isinstance(image, list | tuple):
        return tuple(file for one in image for file in files_of(one))
    if is_data_array(image):
        from .xarray_attributes import source_files

        return source_files(image)
    return image.files if isinstance(image, Image) else ()


def files_read(image: Any, options: Options) -> tuple[Path, ...]:
    """Every file that a run reads: the image's own first, then the guide's, PSF's and model's."""
    psf = None if isinstance(options.optics, str) else options.optics
    files = files_of([image, options.guide, psf])
    if isinstance(options.model, str | os.PathLike):
        files += (Path(options.model).absolute(),)
    elif isinstance(options.model, StoredModel):
        files += options.model.files
    return tuple(dict.fromkeys(files))


def _plain(value: Any) -> Any:
    """An option's value as plain data that is the same whenever the value is."""
    if isinstance(value, Model):
        return value.hash
    if isinstance(value, Image | os.PathLike) and (files := files_of(value)):
        return fingerprint(files)
    if isinstance(value, Image):
        return _plain(value.data)
    if isinstance(value, np.ndarray):
        return hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()
    if is_dataclass(value) and not isinstance(value, type):
        return {name: _plain(field) for name, field in asdict(value).items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return float(value) if isinstance(value, Real) else str(value)


def describe(source: Image, series: int | str | None, options: Options) -> dict[str, Any]:
    """The part of an output's record that says what it was made from."""
    asked = options.given() | {"series": series}
    asked.pop("tile", None)  # which changes no result
    if options.nodata is False:  # which would otherwise pass for 0
        asked["nodata"] = "off"
    if isinstance(options.model, str | os.PathLike):
        asked["model"] = load(options.model)
    guides = options.guide if isinstance(options.guide, list | tuple) else [options.guide]
    # A DataArray may be any part of its file, so that file does not identify it.
    if files := files_of([guide for guide in guides if not is_data_array(guide)]):
        asked["guide"] = fingerprint(files)
    text = as_json({name: _plain(value) for name, value in sorted(asked.items())})
    return {
        "source": source.files[0].name if source.files else None,
        "source_sha256": fingerprint(source.files) if source.files else _plain(source),
        "options_sha256": hashlib.sha256(text.encode()).hexdigest(),
        **earlier(source),
    }


def earlier(source: Image) -> dict[str, Any]:
    """The part of a result's record that holds its source's own, if it has one."""
    return {"earlier": source.record} if source.record else {}
