"""Checking a guide against the bands: which of its frames goes with each, and where it lies."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.axes import Axes
from ...core.calibration import LABELS
from ...core.image import Image
from ...measure.placement import Placement, is_calibrated, place
from ..request import Request
from .windows import GuideLayout

MOST = 16  # of the guide's pixels across one of the bands'


def layout_of(guide: Image, own: Axes, request: Request) -> GuideLayout:
    """Pair the guide's stacks with the bands', by name or else from the last one back."""
    image, names = request.image, guide.calibration.names
    free = [axis for axis in range(len(image.shape)) if axis not in request.axes]
    frames = []
    for axis in reversed(range(len(names))):
        if axis in own or guide.shape[axis] == 1:
            continue
        partners = [a for a in free if image.calibration.names[a] == names[axis]] or [
            a for a in free if "Q" in (image.calibration.names[a], names[axis])
        ]
        matched = _match_frames(guide, axis, image, partners[-1] if partners else None)
        free.remove(partners[-1])
        frames.append((axis, partners[-1], matched))
    return GuideLayout(guide.shape, own, guide.calibration.nodata, tuple(frames))


def _match_frames(guide: Image, axis: int, image: Image, partner: int | None) -> Sequence[int]:
    """The guide's frame for each of the image's: by label where both have them, or by position."""
    own, size = guide.calibration.axes[axis], guide.shape[axis]
    count = 1 if partner is None else image.shape[partner]
    if partner is not None:
        offered, wanted = _labels(guide, axis), _labels(image, partner)
        if offered and wanted and offered != wanted:
            if absent := [at for at, one in enumerate(wanted) if offered.count(one) != 1]:
                raise ValueError(
                    f"The guide does not have just one frame with the {own.label} of the image's "
                    f"frame {absent[0]}. Give both the same labels, or give the guide's plain "
                    "values to match them by position."
                )
            return list(map(offered.index, wanted))
    if count != size:
        raise ValueError(
            f"The guide has {size} frames along {own.name}, and the image has {count}. "
            "Give one for each, or one for all."
        )
    return range(count)


def _labels(image: Image, at: int) -> list[Any]:
    """The coordinates of a DataArray's axis, to within rounding; none for any other axis."""
    axis, size = image.calibration.axes[at], image.shape[at]
    if axis.label is None or not (axis.positions or is_calibrated([axis])):
        return image.calibration.metadata.get(LABELS, {}).get(axis.label, [])
    places = axis.positions or axis.start + axis.step * np.arange(size)
    return [float(f"{place:.13g}") for place in places]


def place_guides(request: Request) -> Placement:
    """Where the guide lies among the bands, checked against the options."""
    options, axes, guides, scale = request.options, request.axes, request.guides, None
    if options.scale is not None or options.pixel_size is not None:
        scale = request.factors[axes.rows], request.factors[axes.columns]
    found = [place(request.image, axes, *guide, "the guide", scale) for guide in guides]
    shapes = [[image.shape[axis] for axis in own[:2]] for image, own in guides]
    for number, (placement, shape) in enumerate(zip(found, shapes, strict=True), 1):
        if shape != shapes[0] or not np.allclose(placement, found[0], atol=1e-3):
            raise ValueError(
                f"Guide {number} is not on the same grid as the first. Give guides of one grid."
            )
    factors = found[0].factors
    ratio = " by ".join(dict.fromkeys(f"{factor:.4g}" for factor in factors))
    if not all(1 <= factor <= MOST for factor in factors):
        raise ValueError(
            f"The guide has {ratio} pixels across one of the image's. Give one with 1 to {MOST}."
        )
    if scale is not None and not np.allclose(scale, factors, rtol=1e-3):
        asked = "scale" if options.pixel_size is None else "pixel_size"
        raise ValueError(
            f"The result lies on the guide's grid, which is {ratio} times finer. Leave out {asked}."
        )
    if options.conserve and any(part % 1 for part in (*factors, *found[0].origin)):
        raise ValueError(
            "conserve needs the guide's pixels to fit inside the image's, and these straddle them. "
            "Leave out conserve."
        )
    return found[0]
