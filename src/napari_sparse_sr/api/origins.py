"""Digests of what an output was made from, by which a batch knows the outputs that it may keep."""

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
from ..io.model_file import load
from ..io.notes import as_json
from ..methods.model import Model
from .options import Options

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


def _files(guide: Any) -> tuple[Path, ...]:
    if isinstance(guide, str | os.PathLike):
        return read_image(Path(guide), lazy=True).files
    if isinstance(guide, list | tuple):
        return tuple(file for one in guide for file in _files(one))
    return guide.files if isinstance(guide, Image) else ()


def guide_files(options: Options) -> tuple[Path, ...]:
    """The files that a run's guides are read from."""
    return _files(options.guide)


def _plain(value: Any) -> Any:
    """An option's value as plain data that is the same whenever the value is."""
    if isinstance(value, Model):
        return value.hash
    if isinstance(value, Image | os.PathLike) and (files := _files(value)):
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
    if isinstance(options.model, str | os.PathLike):
        asked["model"] = load(options.model)
    if files := guide_files(options):
        asked["guide"] = fingerprint(files)
    text = as_json({name: _plain(value) for name, value in sorted(asked.items())})
    return {
        "source": source.files[0].name if source.files else None,
        "source_sha256": fingerprint(source.files) if source.files else _plain(source),
        "options_sha256": hashlib.sha256(text.encode()).hexdigest(),
        **({"earlier": source.record} if source.record else {}),
    }
