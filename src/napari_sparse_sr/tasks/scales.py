"""How much each axis grows, from `scale`, `pixel_size`, `isotropic` or a model."""

import math
from collections.abc import Sequence

from ..core.axes import Axes
from ..core.image import Image
from ..imaging.optics import Optics
from ..methods.model import Model
from .options import Options

MOST, MOST_IN_DEPTH = 8, 12
_CUBIC = 0.02  # steps that differ by less than this share count as equal
_ROUNDING = 1e-4  # a ratio of two stored pixel sizes this near a whole number is that number


def find_factors(
    image: Image, axes: Axes, options: Options, model: Model | None = None
) -> tuple[float, ...]:
    """One factor for each axis. A model that was given sets them if the options do not."""
    ndim = len(image.shape)
    factors: list[float] = [1] * ndim
    if options.scale is not None:
        for axis, factor in _by_axis(options.scale, "scale", ndim, axes).items():
            # 0.3 / 0.1 is not quite 3 in floating point, and must not become 4 averaged down.
            factors[axis] = round(factor) if math.isclose(factor, round(factor)) else factor
    elif options.pixel_size is not None:
        for axis, size in _by_axis(options.pixel_size, "pixel_size", ndim, axes).items():
            factors[axis] = _ratio(pixel_size(image, axis)[0], size)
    elif model is not None and not model.is_axial:
        factors[axes.rows], factors[axes.columns] = model.factors
    elif model is not None and not options.isotropic:
        factors[stack_axis(image, axes)] = model.factors[0]
    elif not options.isotropic and options.guide is None:
        raise ValueError("There is no scale. Give one, a pixel_size, or a model.")
    if options.isotropic:
        _make_isotropic(image, axes, options, factors)
    _check(image, axes, options, factors)
    return tuple(factors)


def depth_axis(factors: tuple[float, ...] | list[float], axes: Axes) -> int | None:
    """The axis that grows beside the two of a plane, if one does."""
    return next((a for a, factor in enumerate(factors) if factor != 1 and a not in axes[:2]), None)


def stack_axis(image: Image, axes: Axes) -> int:
    """The axis of a stack's slices: whichever of Z, Y and X is free, or the last free axis."""
    names = image.calibration.names
    free = [axis for axis, name in enumerate(names) if axis not in axes and name != "T"]
    if not free:
        raise ValueError(f"The image has axes {names}, and no z to enlarge. Give a stack.")
    return next((axis for axis in free if names[axis] in "ZYX"), free[-1])


def pixel_size(image: Image, axis: int) -> tuple[float, str | None]:
    """The size of a pixel along an axis, and its unit."""
    known, geo = image.calibration.axes[axis], image.calibration.geo
    if geo is not None and geo.transform is not None and known.name in "YX":
        a, b, _, d, e, _ = geo.transform
        return math.hypot(a, d) if known.name == "X" else math.hypot(b, e), known.unit
    if known.unit is None and all(one.step == 1 for one in image.calibration.axes):
        raise ValueError(
            f"The image does not say how large its pixels are along {known.name}. Give a scale."
        )
    return abs(known.step), known.unit


def _ratio(old: float, new: float) -> float:
    ratio = old / new
    return round(ratio) if abs(ratio - round(ratio)) < _ROUNDING * ratio else ratio


def _by_axis(
    given: float | tuple[float, ...], name: str, ndim: int, axes: Axes
) -> dict[int, float]:
    """One number is for a plane's axes, and so are two; more are for the image's last axes."""
    numbers = given if isinstance(given, tuple) else (given,)
    if len(numbers) <= 2:
        return {axes.rows: numbers[0], axes.columns: numbers[-1]}
    free = [axis for axis in range(ndim) if axis not in (axes.colour, axes.channel)]
    if len(numbers) <= len(free):
        return dict(zip(free[-len(numbers) :], numbers, strict=True))
    grey = [axis for axis in range(ndim) if axis != axes.colour]
    if len(numbers) not in (len(grey), ndim):
        raise ValueError(
            f"{name} has {len(numbers)} numbers for an image with {ndim} axes. "
            "Give one number, or one for each axis."
        )
    return dict(zip(grey if len(numbers) == len(grey) else range(ndim), numbers, strict=True))


def voxel_sizes(image: Image, axes: Sequence[int]) -> list[float]:
    """The step along each of some axes, in the first one's unit."""
    from ..core.units import ratio

    names, (_, unit), sizes = image.calibration.names, pixel_size(image, axes[0]), []
    for axis in axes:
        size, own = pixel_size(image, axis)
        if own != unit and not ratio(own, unit):
            raise ValueError(
                f"The {names[axes[0]].lower()} step is in {unit or 'no unit'}, and the "
                f"{names[axis].lower()} step is in {own or 'no unit'}. "
                "Give a scale for each axis, such as (4, 1, 1)."
            )
        sizes.append(size if own == unit else size * (ratio(own, unit) or 1))
    return sizes


def across_coarsest(image: Image, axes: Axes, options: Options) -> Axes:
    """The axes' roles, with the planes that `isotropic` learns from across the coarsest axis.

    That is z, except in a stack that was scanned as sections along z.
    """
    names = image.calibration.names
    if not options.isotropic or options.axes or "Z" not in names or _by_each_axis(options):
        return axes
    space = [names.index("Z"), *axes[:2]]
    coarsest, middle, _ = sorted(zip(voxel_sizes(image, space), space, strict=True), reverse=True)
    if coarsest[1] == space[0] or coarsest[0] < (1 + _CUBIC) * middle[0]:
        return axes
    stated = options.optics if isinstance(options.optics, tuple) else (options.optics or Optics(),)
    if any(not isinstance(o, Optics) or o.psf or o.psf_sigma or o.axial_sigma for o in stated):
        raise ValueError(
            f"The stack is coarse along {names[coarsest[1]]}, and optics describes the blur of one "
            "that is coarse along Z. Leave out optics, or undo the blur in a run of its own."
        )
    rows, columns = sorted(set(space) - {coarsest[1]})
    return axes._replace(rows=rows, columns=columns)


def _by_each_axis(options: Options) -> bool:
    return isinstance(options.scale or options.pixel_size, tuple)


def _make_isotropic(image: Image, axes: Axes, options: Options, factors: list[float]) -> None:
    """Bring each axis to the finest step that the factors so far give."""
    names = image.calibration.names
    if "Z" not in names:
        raise ValueError(
            "isotropic needs a z axis and a voxel size, and the image has none. "
            "Give a scale for each axis, such as (4, 1, 1)."
        )
    depth = stack_axis(image, axes)
    if factors[depth] != 1:
        raise ValueError("isotropic sets z's scale, which is also given. Give only one of them.")
    step, *sizes = voxel_sizes(image, [depth, *axes[:2]])
    finest = min(size / factors[axis] for size, axis in zip(sizes, axes[:2], strict=True))
    if not (options.scale or options.pixel_size or options.model):
        finest = min(finest, step)
    for size, axis in zip(sizes, axes[:2], strict=True):
        if size / factors[axis] > (1 + _CUBIC) * finest and not _by_each_axis(options):
            factors[axis] = _ratio(size, finest)
    factors[depth] = _ratio(step, finest)
    for axis, most in ((depth, MOST_IN_DEPTH), (axes.rows, MOST), (axes.columns, MOST)):
        if not 1 <= factors[axis] <= most:
            raise ValueError(
                f"The {names[axis].lower()} step is {factors[axis]:.3g} times the result's pixel "
                f"size, and isotropic needs 1 to {most}. Give a scale for each axis, such as "
                "(4, 1, 1)."
            )


def _check(image: Image, axes: Axes, options: Options, factors: list[float]) -> None:
    asked = f"scale is {options.scale!r}"
    grown = [axis for axis, factor in enumerate(factors) if factor != 1 and axis not in axes[:2]]
    for axis, factor in enumerate(factors):
        most = MOST if axis in axes[:2] else MOST_IN_DEPTH
        if 1 <= factor <= most:
            continue
        if options.pixel_size is None:
            where = "" if axis in axes[:2] else " along z"
            raise ValueError(f"{asked}. Give a number from 1 to {most}{where}.")
        size, unit = pixel_size(image, axis)
        raise ValueError(
            f"pixel_size is {options.pixel_size!r}, and the image's is {size:g} {unit or 'units'}. "
            f"Give one from {size / most:g} to {size:g}."
        )
    if options.pixel_size is not None:
        asked = f"pixel_size is {options.pixel_size!r}"
    names, guided = image.calibration.names, options.guide is not None
    if len(grown) > 1 or any(axis in axes or names[axis] == "T" for axis in grown):
        raise ValueError(
            f"{asked}, for axes {names}. Beside a plane's two axes only z can be enlarged: "
            "give 1 for the others."
        )
    for axis in (*grown, *(axis for axis in axes[:2] if factors[axis] != 1 or guided)):
        if not image.calibration.axes[axis].is_even:
            raise ValueError(
                f"The steps along {names[axis]} are uneven, so it cannot be enlarged. "
                "Resample it to even steps first."
            )
