"""Calibration to and from a layer's state: the `meta` of napari's layer data tuples."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..core.calibration import Axis, Calibration, Channel
from ..io.units import unit_name

KEY = "sparse_sr"  # in a layer's metadata
MODEL_KEY = "sparse_sr_model"
LayerData = tuple[Any, dict[str, Any], str]


def finest(data: Any, meta: dict[str, Any]) -> Any:
    """A layer's pixels at full resolution."""
    return data[0] if meta.get("multiscale") or isinstance(data, list) else data


def remember(
    meta: dict[str, Any], calibration: Calibration, shape: tuple[int, ...], **others: Any
) -> None:
    """Keep a calibration in `meta`, with the transform that the layer had when it was true."""
    kept = {"calibration": calibration, "shape": tuple(shape), "placed": _placement(meta), **others}
    geo = calibration.geo
    plain = {
        "crs": geo and geo.crs,
        "transform": geo and geo.transform,
        "nodata": calibration.nodata,
    }
    meta["metadata"] = {
        KEY: kept,
        **{name: value for name, value in plain.items() if value is not None},
    }


def _placement(meta: dict[str, Any]) -> list[tuple]:
    count = len(meta.get("scale", ()))
    units = map(unit_name, meta.get("units") or [None] * count)
    return list(
        zip(
            map(float, meta.get("scale", ())),
            units,
            map(float, meta.get("translate", [0] * count)),
            strict=True,
        )
    )


def _guess_names(meta: dict[str, Any], count: int) -> str:
    """Axis labels that name an axis, or else z and time before the plane."""
    known = {"t": "T", "time": "T", "z": "Z", "c": "C", "channel": "C", "band": "C"}
    labels = [
        known.get(str(label).lower()) for label in (meta.get("axis_labels") or [""] * count)[:-2]
    ]
    names = ""
    for at, label in reversed(list(enumerate(labels))):
        free = [name for name in "ZTC" if name not in names and name not in labels[:at]]
        names = (label if label and label not in names else [*free, "Q"][0]) + names
    return f"{names}YX"


def recall(
    shape: tuple[int, ...], meta: dict[str, Any], on_file: Calibration | None = None
) -> Calibration:
    """A layer's calibration: what it carries or its file says, unless it has since been moved."""
    count = len(shape) - bool(meta.get("rgb"))
    placed = _placement(meta) or [(1.0, None, 0.0)] * count
    kept = meta.get("metadata", {}).get(KEY, {})
    if kept.get("shape") == tuple(shape):
        calibration, before = kept["calibration"], kept["placed"]
    else:
        names = _guess_names(meta, count) + "S" * (len(shape) - count)
        plain = Calibration.plain(
            names, channels=() if "C" in names else (Channel(meta.get("name")),)
        )
        calibration, before = on_file or plain, [(1.0, None, 0.0)] * count
    axes = list(calibration.axes)
    for at, (now, then) in enumerate(zip(placed, before, strict=True)):
        if now != then:
            axes[at] = Axis(axes[at].name, abs(now[0]), now[1], now[2])
    return replace(calibration, axes=tuple(axes))


def placement(axes: list[Axis]) -> dict[str, Any]:
    """The layer arguments that place these axes."""
    import pint

    registry = pint.get_application_registry()
    return {
        "scale": [axis.step for axis in axes],
        "translate": [axis.start for axis in axes],
        "units": [
            axis.unit
            if axis.unit and axis.unit.isidentifier() and axis.unit in registry
            else "pixel"
            for axis in axes
        ],
        "axis_labels": [axis.name.lower() for axis in axes],
    }


def overlay(
    meta: dict[str, Any], region: tuple[slice, ...], factors: tuple[int, ...]
) -> dict[str, Any]:
    """The layer arguments that lay an enlarged region exactly over its source."""
    from napari.utils.transforms import Affine

    count = len(meta["scale"])
    factor, first = np.array(factors[:count]), np.array([part.start for part in region[:count]])
    linear = Affine(
        scale=meta["scale"], rotate=np.array(meta["rotate"]), shear=meta["shear"], ndim=count
    ).linear_matrix
    return {
        "scale": np.array(meta["scale"]) / factor,
        "translate": meta["translate"] + linear @ (first + (1 / factor - 1) / 2),
        **{name: meta[name] for name in ("rotate", "shear", "affine", "units", "axis_labels")},
    }
