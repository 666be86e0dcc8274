"""Model files: safetensors arrays, with a JSON description and a checksum of both."""

import json
import math
import os
import threading
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ..core.atomic import replacing
from ..imaging.cells import as_factors
from ..imaging.optics import Optics
from ..methods import find_method
from ..methods.model import AXIAL_SCALES, SCALES, Model, Report, Score, checksum

SUFFIX = ".srdict"
FORMAT, VERSION = "napari-sparse-sr", 2
MAX_BYTES = 2**30
BUILT_IN = Path(__file__).parent.parent / "models"
BUILT_IN_SCALES = (2, 3, 4)
_loading = threading.Lock()


@dataclass(frozen=True, eq=False)
class StoredModel(Model):
    """What `train` and `load` return: a model that can be saved.

    Attributes
    ----------
    files
        The file that it was loaded from, if any, which no run that uses it replaces.
    """

    files: tuple[Path, ...] = field(default=(), repr=False)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the model to a file.

        Parameters
        ----------
        path : str or path
            A name that ends in `.srdict`.
        overwrite : bool
            Whether to replace a file that exists.

        Raises
        ------
        OSError
            If the name is taken, the folder is missing or the disk is too small.
        """
        description = json.dumps(self.describe(), sort_keys=True)
        metadata = {
            "format": FORMAT,
            "version": str(VERSION),
            "description": description,
            "sha256": checksum(description, self.arrays),
        }
        content = save({name: np.ascontiguousarray(a) for name, a in self.arrays.items()}, metadata)
        with replacing(Path(path), overwrite, len(content)) as draft:
            draft.write_bytes(content)


def load(path: str | os.PathLike[str]) -> StoredModel:
    """Read a saved model.

    Parameters
    ----------
    path : str or path
        A `.srdict` file, from this release or an earlier one.

    Returns
    -------
    StoredModel
        To pass to `upscale` as `model`.

    Raises
    ------
    FileNotFoundError
        If there is no such file.
    ValueError
        If the file is damaged, is another program's, or is from a newer release.
    """
    path = Path(path)
    if not path.is_file():
        raise FileNotFoundError(f"There is no model file at {path}. Check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(
            f"{path.name} is over 1 GB, too large for a model. Choose a {SUFFIX} file."
        )
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            _check_format(metadata, path)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, TypeError, AttributeError) as error:
        raise ValueError(
            f"{path.name} is damaged, or is not a model file. "
            f"Copy it again, or choose a {SUFFIX} file."
        ) from error
    try:
        digest = checksum(metadata["description"], arrays)
        if digest != metadata["sha256"]:
            raise ValueError("its checksum does not match")
        model = _build(json.loads(metadata["description"]), arrays)
    except (
        ValueError,
        TypeError,
        KeyError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        cause = " ".join(str(error).split())[:200].rstrip(".")
        raise ValueError(f"{path.name} is damaged ({cause}). Copy it again, or retrain.") from error
    model = replace(model, files=(path.absolute(),))
    vars(model)["hash"] = digest
    return model


def _check_format(metadata: dict[str, str], path: Path) -> None:
    if metadata.get("format") != FORMAT:
        raise ValueError(
            f"{path.name} is another program's file, not a model. Choose a {SUFFIX} file."
        )
    if metadata.get("version") not in ("1", str(VERSION)):
        raise ValueError(
            f"{path.name} has a newer or unknown format version, "
            f"{metadata.get('version', '')[:20]!r}. "
            "Upgrade napari-sparse-sr."
        )


def _build(description: dict[str, Any], arrays: dict[str, np.ndarray]) -> StoredModel:
    kind, scale = find_method(description["method"]).parameters, description["scale"]
    contrast, allowed = float(description["contrast"]), SCALES
    if kind.module == "tree" and isinstance(scale, list) and len(scale) == 2:
        scale, allowed = tuple(scale), AXIAL_SCALES
    elif kind.module == "tree" and "turns" in description["parameters"]:
        from ..methods.version_one import VersionOneParameters

        kind = VersionOneParameters
    whole = all(type(factor) is int and factor in allowed for factor in as_factors(scale))
    if not whole or not 0 < contrast < math.inf:
        raise ValueError("its scale or contrast is impossible")
    parameters = kind.of(description["parameters"])
    parameters.implementation.check(arrays, scale, parameters)
    report = description["report"] and Report.of(
        [Score(**one) for one in description["report"]["images"]]
    )
    optics = Optics(**description["optics"])
    return StoredModel(
        description["method"], scale, parameters, optics, contrast, arrays, report or None
    )


def built_in_path(method: str, scale: int) -> Path:
    """Where a built-in model is kept."""
    return BUILT_IN / f"{find_method(method).dictionary}-x{scale}{SUFFIX}"


def built_in(method: str, scale: int) -> StoredModel:
    """The built-in model, loaded once."""
    find_method(method)
    if scale not in BUILT_IN_SCALES:
        raise ValueError(
            f"There is no built-in model for scale {scale}. Use 2, 3 or 4, or train one."
        )
    with _loading:
        return _built_in(method, scale)


@cache
def _built_in(method: str, scale: int) -> StoredModel:
    return load(built_in_path(method, scale)).as_method(method)
