"""A layer as the source of a run: its pixels, calibration and axes."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..api import checks
from ..core.axes import Axes
from ..core.calibration import Calibration, Channel
from ..core.image import Image
from ..io.images import is_image, read_recent
from ..training.sampling import Source
from . import metadata
from .snapshot import Snapshot


def calibrated(snapshot: Snapshot) -> tuple[Snapshot, Calibration]:
    """A layer with its calibration, read from its file if napari's own reader dropped that."""
    checked = replace(snapshot, data=checks.check_image(snapshot.data))
    opened = None
    if (
        snapshot.path
        and metadata.KEY not in snapshot.meta["metadata"]
        and is_image(Path(snapshot.path))
    ):
        try:
            opened = read_recent(Path(snapshot.path))
        except (ValueError, OSError) as error:
            if "class map" in str(error):
                raise
    if opened is not None:
        with suppress(LookupError):  # the layer no longer has the file's shape
            return _with_file(checked, opened)
    return checked, metadata.recall(checked.data.shape, snapshot.meta)


def _with_file(snapshot: Snapshot, opened: Image) -> tuple[Snapshot, Calibration]:
    stored, calibration = opened
    if len(stored.shape) > len(snapshot.data.shape):
        return _one_channel(snapshot, opened)
    shape, order = tuple(snapshot.data.shape), list(range(len(stored.shape)))
    # Readers disagree on whether bands come first or last.
    turns = [order, [*order[1:], 0], [order[-1], *order[:-1]]]
    order = [one for one in turns if tuple(stored.shape[axis] for axis in one) == shape][0]  # noqa: RUF015
    calibration = replace(calibration, axes=tuple(calibration.axes[axis] for axis in order))
    data, meta = snapshot.data, dict(snapshot.meta)
    if isinstance(stored, np.ndarray) and isinstance(data, np.ndarray):
        stored = stored.transpose(order)
        if (stored.dtype, data.dtype) == (np.uint16, np.uint8) and np.array_equal(
            stored >> 8, data
        ):
            data = stored
            meta["contrast_limits"] = [257 * limit for limit in meta["contrast_limits"]]
        elif isinstance(stored, np.ma.MaskedArray):
            data = np.ma.MaskedArray(data, stored.mask)
    elif calibration.masked:
        import dask.array as da

        data = (
            da.from_array(stored, asarray=False, name=False).transpose(order)
            if checks.is_lazy(stored)
            else stored.transpose(order)
        )
    calibration = metadata.recall(shape, meta, calibration)
    colours = [channel.held_by("geotiff").get("colour") for channel in calibration.channels]
    if (
        meta["rgb"]
        and calibration.names[-1] != "S"
        and colours != ["red", "green", "blue", "alpha"][: shape[-1]]
    ):
        # napari took these bands for colour and alpha. The result shows them as bands.
        data, meta = np.moveaxis(data, -1, 0), _with_leading_axis(meta)
        calibration = replace(calibration, axes=(calibration.axes[-1], *calibration.axes[:-1]))
    return replace(snapshot, data=data, meta=meta), calibration


def _one_channel(snapshot: Snapshot, opened: Image) -> tuple[Snapshot, Calibration]:
    """For a layer that `channel_axis` split from its file."""
    calibration, shape = opened.calibration, tuple(snapshot.data.shape)
    kept = [at for at, name in enumerate(calibration.names) if name not in "CS"]
    if tuple(opened.data.shape[at] for at in kept) != shape:
        raise LookupError
    axes, channels = tuple(calibration.axes[at] for at in kept), (Channel(snapshot.meta["name"]),)
    data = snapshot.data
    if isinstance(opened.data, np.ma.MaskedArray):
        data = np.ma.MaskedArray(data, np.ma.getmaskarray(opened.data)[0])
    single = replace(calibration, axes=axes, channels=channels, masked=np.ma.isMaskedArray(data))
    return replace(snapshot, data=data), metadata.recall(shape, snapshot.meta, single)


def as_source(snapshot: Snapshot) -> Source:
    """For training and scoring."""
    known, calibration = calibrated(snapshot)
    return Source(known.data, roles(calibration, None, None, known.data.shape), calibration.nodata)


def roles(calibration: Calibration, axes: Any, channel_axis: Any, shape: tuple[int, ...]) -> Axes:
    """The axes' roles as the calibration has them, unless the caller says otherwise."""
    known = calibration.roles()
    if axes is None and channel_axis is None:
        return known
    if channel_axis is None and (axes is None or known.channel not in np.mod(axes, len(shape))):
        channel_axis = known.channel
    return checks.check_axes(shape, axes, known.colour, channel_axis)


def _with_leading_axis(meta: dict[str, Any]) -> dict[str, Any]:
    from napari.utils.transforms import Affine

    def widened(matrix: Any) -> np.ndarray:
        wide = np.eye(len(matrix) + 1)
        wide[1:, 1:] = matrix
        return wide

    count = len(meta["scale"])
    return meta | {
        "rgb": False,
        "scale": [1.0, *meta["scale"]],
        "translate": [0.0, *meta["translate"]],
        "units": ["pixel", *meta["units"]],
        "axis_labels": ["band", *meta["axis_labels"]],
        "rotate": widened(meta["rotate"]),
        "affine": widened(meta["affine"]),
        "shear": widened(Affine(shear=meta["shear"], ndim=count).linear_matrix),
    }
