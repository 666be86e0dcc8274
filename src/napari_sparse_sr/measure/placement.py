"""Where a sharp image lies on a coarse one, by georeference, by calibration or else by shape."""

import math
from typing import NamedTuple

import numpy as np

from ..core.axes import Axes
from ..core.calibration import Axis
from ..core.image import Image
from ..imaging.cells import Pair
from ..imaging.optics import NO_BLUR, Optics
from ..imaging.recording import Recorder
from ..imaging.resample import AxisResampler, Resampler

_SLACK = 0.01  # of a sharp pixel: an error this small, across the whole image, is rounding


class Placement(NamedTuple):
    """Where a sharp image's pixels lie among a coarse one's, as `Grid` has it."""

    factors: Pair
    origin: Pair

    def shifted(self, shift: Pair) -> "Placement":
        """The placement if coarse pixel i shows the ground that belongs at `i + shift`."""
        return self._replace(origin=(self.origin[0] - shift[0], self.origin[1] - shift[1]))

    def recorder(self, optics: Optics = NO_BLUR) -> Recorder:
        """The recording from the sharp grid to the coarse one."""
        return Recorder(optics, self.factors, origin=self.origin, truncate=3)

    def interpolation(self) -> Resampler:
        """Cubic interpolation from the coarse grid onto the sharp one."""
        return Resampler(*map(AxisResampler.enlarging, *self))


def place(
    coarse: Image, axes: Axes, sharp: Image, sharp_axes: Axes, name: str, scale: Pair | None = None
) -> Placement:
    """The sharp image's pixels among the coarse one's. `name` is what messages call it.

    Images that do not say where they lie share a corner. They cover the same field, unless a
    `scale` is given.
    """
    sides = (coarse, axes[:2]), (sharp, sharp_axes[:2])
    shapes = [[image.shape[axis] for axis in plane] for image, plane in sides]
    ours, theirs = ([image.calibration.axes[axis] for axis in plane] for image, plane in sides)
    if are_georeferenced(coarse, sharp):
        if [axis.name for axis in (*ours, *theirs)] != [*"YXYX"]:
            raise ValueError(f"The image and {name} are placed along Y and X. Leave out axes.")
        found: Placement | None = _by_georeference(coarse, sharp, name)
    elif not (found := _by_calibration(ours, theirs, shapes[0] == shapes[1])):
        return place_by_shape(shapes[0], shapes[1], name, scale)
    assert found is not None
    factors, origin = [], []
    for factor, start, size in zip(*found, shapes[1], strict=True):
        if abs(factor - round(factor)) * size < max(_SLACK, 1e-4 * size) * factor:
            factor = round(factor)
        halves = 2 * start * factor
        factors.append(factor)
        origin.append(
            round(halves) / (2 * factor) if abs(halves - round(halves)) < 2 * _SLACK else start
        )
    return Placement((factors[0], factors[1]), (origin[0], origin[1]))


def is_calibrated(axes: list[Axis]) -> bool:
    """Whether a plane's axes say anything of its pixels."""
    # An ImageJ file with no pixel size still has its corner, and not its first centre, at 0.
    return any(axis.unit or axis.step != 1 or 0 not in (axis.start, axis.edge) for axis in axes)


def are_georeferenced(*images: Image) -> bool:
    """Whether each has a transform from its pixels to the ground."""
    return all(image.calibration.geo and image.calibration.geo.transform for image in images)


def _by_georeference(coarse: Image, sharp: Image, name: str) -> Placement:
    ours, theirs = coarse.calibration.geo, sharp.calibration.geo
    assert ours and ours.transform and theirs and theirs.transform
    if ours.crs and theirs.crs and ours.crs != theirs.crs:
        from rasterio.crs import CRS

        one, other = CRS.from_user_input(ours.crs), CRS.from_user_input(theirs.crs)
        if one != other:
            one, other = (":".join(crs.to_authority() or ["another CRS"]) for crs in (one, other))
            raise ValueError(
                f"The image is in {one}, and {name} is in {other}. "
                "Reproject one to the other's CRS first, for example with gdalwarp."
            )
    matrices = (np.reshape([*one, 0, 0, 1], (3, 3)) for one in (ours.transform, theirs.transform))
    (across, skew, left), (tilt, down, top), _ = np.linalg.solve(*matrices).tolist()
    turn = max(abs(skew) * sharp.size("Y"), abs(tilt) * sharp.size("X"))
    if min(across, down) <= 0 or turn > _SLACK * across:
        raise ValueError(
            f"The grid of {name} is rotated or flipped against the image's. "
            "Resample one to the other's orientation first, for example with gdalwarp."
        )
    return Placement((1 / down, 1 / across), (top, left))


def _by_calibration(ours: list[Axis], theirs: list[Axis], same_shape: bool) -> Placement | None:
    from ..core.units import metres

    if not (is_calibrated(ours) or is_calibrated(theirs)):
        return None
    factors, origin = [], []
    for own, other in zip(ours, theirs, strict=True):
        ratio = 1.0
        if own.unit != other.unit:
            sizes = [axis.unit and metres(axis.unit) for axis in (own, other)]
            if not sizes[0] or not sizes[1]:
                return None
            ratio = sizes[1] / sizes[0]
        factors.append(own.step / (other.step * ratio))
        origin.append((other.edge * ratio - own.edge) / own.step)
    if not any(axis.start and axis.edge for axis in (*ours, *theirs)):  # neither says where it is
        origin = [0.0, 0.0]
        if factors == [1, 1] and not same_shape:  # nor, truly, how large its pixels are
            return None
    return Placement((factors[0], factors[1]), (origin[0], origin[1]))


def place_by_shape(coarse: list[int], sharp: list[int], name: str, scale: Pair | None) -> Placement:
    sizes = list(zip(coarse, sharp, strict=True))
    ratios = sharp[0] / coarse[0], sharp[1] / coarse[1]
    nearest = max(round(sum(sharp) / sum(coarse)), 1)
    if scale is None and all(abs(fine - nearest * low) <= nearest for low, fine in sizes):
        scale = nearest, nearest
    if scale is not None:
        # Grids whose first and last centres coincide, as Landsat's do, fall short at both ends.
        centred = all(
            fine == (low - 1) * f + 1 for (low, fine), f in zip(sizes, scale, strict=True)
        )
        return Placement(
            scale, ((1 - 1 / scale[0]) / 2 * centred, (1 - 1 / scale[1]) / 2 * centred)
        )
    if abs(ratios[0] - ratios[1]) * min(coarse) > 1 and any(ratio % 1 for ratio in ratios):
        raise ValueError(
            f"The image has {coarse[0]}x{coarse[1]} pixels and {name} has {sharp[0]}x{sharp[1]}, "
            "so they are not the same field. Give both with their pixel sizes, or give the scale."
        )
    return Placement(ratios, (0, 0))


def covered_pixels(
    placement: Placement, coarse: tuple[int, ...], sharp: tuple[int, ...]
) -> tuple[slice, slice]:
    """The sharp rows and columns whose centres lie on the coarse image. They may be none."""
    rows, columns = (
        slice(
            max(math.ceil(round(-origin * factor - 0.5, 6)), 0),
            min(math.floor(round((low - origin) * factor - 0.5, 6)) + 1, fine),
        )
        for factor, origin, low, fine in zip(*placement, coarse, sharp, strict=True)
    )
    return rows, columns
