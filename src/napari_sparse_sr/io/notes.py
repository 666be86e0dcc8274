"""The JSON that every output carries: its record, and what its format has no place for."""

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.calibration import Channel, Objective
from ..core.image import Image
from .losses import LEFT_BEHIND

KEY = "sparse_sr"
_FIELDS = [name for name in Channel._fields if name not in ("extra", "number")]
_IMAGE, _SOURCE = "image", "source_metadata"


def as_json(value: Any) -> str:
    """JSON in ASCII, of anything that a reader's library returns."""

    def plain(other: Any) -> Any:
        return other.tolist() if isinstance(other, np.ndarray | np.generic) else str(other)

    return json.dumps(value, default=plain, skipkeys=True)


def _sizes(image: Image) -> list[int]:
    return sorted(size for size in image.shape if size > 1)


def dump(image: Image, native: Collection[str] = ()) -> str:
    """The notes of an image. `native` names the metadata that the format holds in its own way."""
    calibration = image.calibration
    source = {
        name: as_json(value)
        for name, value in calibration.metadata.items()
        if name not in (*native, _SOURCE, "icc", LEFT_BEHIND)
    }
    described = {
        "sizes": _sizes(image),
        "bits": calibration.bits,
        "objective": calibration.objective._asdict(),
        "channels": [
            {name: value for name in _FIELDS if (value := getattr(channel, name))}
            for channel in image.channels
        ],
    }
    earlier = calibration.metadata.get(_SOURCE, {})
    return as_json({**image.record, _IMAGE: described, _SOURCE: earlier | source})


def is_record(text: str | None) -> bool:
    """Whether a description is nothing but the record of an earlier run."""
    with suppress(TypeError, ValueError, AttributeError):
        return json.loads(text or "").get("software", "").startswith("napari-sparse-sr")
    return False


def restore(image: Image, notes: Any) -> Image:
    """An opened image with its notes' record, and with their values where the file gave none."""
    with suppress(TypeError, ValueError, KeyError, AttributeError):  # another program's edit
        record = dict(json.loads(notes) if isinstance(notes, str) else notes)
        described, source = record.pop(_IMAGE, {}), record.pop(_SOURCE, {})
        calibration = image.calibration
        if source:
            calibration = replace(calibration, metadata={**calibration.metadata, _SOURCE: source})
        if described.get("sizes") == _sizes(image):  # so it has not been cut or split since
            channels = calibration.channels
            if len(described["channels"]) == image.size("C") and any(described["channels"]):
                channels = tuple(map(_filled, image.channels, described["channels"]))
            calibration = replace(
                calibration,
                channels=channels,
                bits=calibration.bits or described["bits"],
                objective=_filled(calibration.objective, described["objective"]),
            )
        return replace(image, calibration=calibration, record=record)
    return image


def _filled(known: Channel | Objective, noted: dict[str, Any]) -> Any:
    blank: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in noted.items()
        if not getattr(known, name, True)
    }
    return known._replace(**blank)
