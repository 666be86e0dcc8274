"""Saving layers with their calibration. napari asks before it replaces the file that it names."""

import itertools
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..api.checks import check_image
from ..core.calibration import Axis, Calibration, Channel, Output
from ..core.work import Work
from ..engine.stream import stream_blocks
from ..engine.survey import read_all
from ..io.images import check_output, output_format, write_image
from . import metadata
from .metadata import LayerData


def write_model(path: str, data: Any, meta: dict[str, Any]) -> list[str]:
    """Save the model behind a mosaic of atoms."""
    model = meta.get("metadata", {}).get(metadata.MODEL_KEY)
    if model is None:
        raise ValueError(
            f"{meta.get('name')} is not a model. "
            "Select a layer that was opened from a .srdict file."
        )
    model.save(path, overwrite=True)
    return [path]


def write_images(path: str, layers: list[LayerData], work: Work | None = None) -> list[str]:
    """Layers of one kind and grid become one file's channels; others get a file each beside it."""
    work, first = work or Work(), Path(path)
    groups = sorted(_group(layers).items(), key=lambda item: item[0][0] != "upscaled")
    planned: dict[Path, tuple[Output, str]] = {}
    for at, ((kind, *_), members) in enumerate(groups):
        target = _free_name(first, kind or "image", planned) if planned else first
        output = _output(members, work.part(at / len(groups), (at + 1) / len(groups)))
        planned[target] = output, output_format(target, output.calibration.flavour)
        check_output(target, *planned[target], overwrite=target == first)
    for target, (output, kind) in planned.items():
        write_image(target, output, kind, target == first, work)
    return list(map(str, planned))


def _free_name(path: Path, label: str, taken: Any) -> Path:
    stem = path.stem.removesuffix(".ome").removesuffix(".geo")
    names = (
        f"{stem}-{label}{f'-{n}' if n > 1 else ''}{path.name[len(stem) :]}"
        for n in itertools.count(1)
    )
    return next(one for one in map(path.with_name, names) if not one.exists() and one not in taken)


def _group(layers: list[LayerData]) -> dict[tuple, list[tuple[Any, Calibration, dict]]]:
    groups: dict[tuple, list[tuple[Any, Calibration, dict]]] = {}
    for at, (data, meta, _) in enumerate(layers):
        data = check_image(metadata.finest(data, meta))
        calibration = metadata.recall(data.shape, meta)
        kept = meta.get("metadata", {}).get(metadata.KEY, {})
        alone = at if set("CS") & set(calibration.names) else None
        grid = repr((calibration.axes, calibration.geo, calibration.nodata))
        key = kept.get("kind"), tuple(data.shape), data.dtype, grid, alone
        groups.setdefault(key, []).append((data, calibration, kept.get("record", {})))
    return groups


def _output(members: list[tuple[Any, Calibration, dict]], work: Work) -> Output:
    arrays, calibrations, records = zip(*members, strict=True)
    calibration, shape, record = calibrations[0], tuple(arrays[0].shape), records[0]
    if len(arrays) > 1:
        channels = tuple((one.channels or (Channel(),))[0] for one in calibrations)
        calibration = replace(calibration, axes=(Axis("C"), *calibration.axes), channels=channels)
        shape, record = (len(arrays), *shape), {"channels": records}

    def read(index: tuple[slice, ...], _: Work) -> np.ndarray:
        if len(arrays) == 1:
            return read_all(arrays[0], [index])[0]
        parts = [read_all(array, [index[1:]])[0] for array in arrays[index[0]]]
        return np.ma.stack(parts) if calibration.masked else np.stack(parts)

    calibration = replace(
        calibration, masked=calibration.masked or isinstance(arrays[0], np.ma.MaskedArray)
    )
    return Output(
        shape, arrays[0].dtype, calibration, record, partial(stream_blocks, read, shape, work)
    )
