"""Checks of single values. Each returns the value in its plain form, or says what is wrong.

Nothing heavy is imported here, since `sparse-sr --help` is built from the options.
"""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

Check = Callable[[Any, str], Any]
AUTO = "auto"


def plain(value: Any) -> Any:
    """A numpy scalar or array as Python's numbers and lists, and anything else as it is."""
    return value.tolist() if hasattr(value, "tolist") else value


def is_number(value: Any) -> bool:
    """Whether this is a real number, and not a flag."""
    return isinstance(value, Real) and not isinstance(value, bool)


def check_count(value: Any, name: str, low: int, high: int) -> int:
    """Check a whole number against its limits."""
    if not is_number(value) or not low <= value <= high or value % 1:
        raise ValueError(f"{name} is {value!r}. Give a whole number from {low} to {high}.")
    return int(value)


def count(low: int, high: int) -> Check:
    """The check of a whole number within limits."""
    return lambda value, name: check_count(value, name, low, high)


def flag(value: Any, name: str) -> bool:
    """Check that a value is True or False."""
    if plain(value) not in (False, True):
        raise ValueError(f"{name} is {value!r}. Give True or False.")
    return bool(value)


def fill_value(value: Any, name: str) -> float:
    """False or any number, kept whole where it is, since a float cannot hold every integer."""
    if plain(value) is False:
        return False
    if not is_number(value):
        raise ValueError(f"{name} is {value!r}. Give one number, or False.")
    return int(value) if isinstance(value, Integral) else float(value)


def positive(value: Any, name: str) -> float:
    """Check that a value is a finite number above 0."""
    if not is_number(value) or not 0 < value < math.inf:
        raise ValueError(f"{name} is {value!r}. Give a number above 0.")
    return int(value) if value % 1 == 0 else float(value)


def one_or_several(check: Check) -> Check:
    """The check of one value, or of a sequence of them, which becomes a tuple."""

    def either(value: Any, name: str) -> Any:
        if not isinstance(value := plain(value), list | tuple):
            return check(value, name)
        if not value:
            raise ValueError(f"{name} is empty. Give one value or more.")
        return tuple(check(plain(one), name) for one in value)

    return either


def noise_levels(value: Any, name: str) -> str | tuple[float, ...]:
    """The word "auto", or standard deviations."""
    if isinstance(value, str) and value == AUTO:
        return AUTO
    levels = value if isinstance(value := plain(value), list | tuple) else [value]
    if not levels or not all(is_number(level) and 0 <= level < math.inf for level in levels):
        raise ValueError(f"{name} is {value!r}. Give 'auto', or standard deviations of 0 or more.")
    return tuple(map(float, levels))


def band_list(value: Any, name: str) -> tuple[int | str, ...]:
    """Check a list of channels' numbers or names."""
    bands = value if isinstance(value := plain(value), list | tuple | range) else [value]
    if not bands or not all(type(plain(band)) in (int, str) for band in bands):
        raise ValueError(f"{name} is {value!r}. Give channels' names, or their numbers from 0.")
    return tuple(map(plain, bands))


def axis_pair(value: Any, name: str) -> tuple[int | str, int | str]:
    """Check a pair of axes, given by number or by name."""
    pair = tuple(map(plain, value)) if isinstance(plain(value), str | list | tuple) else ()
    if len(pair) != 2 or not all(type(axis) in (int, str) for axis in pair):
        raise ValueError(f"{name} is {value!r}. Give two different axes, such as (0, 2) or 'ZX'.")
    return pair


def stack_axes(value: Any, name: str) -> tuple[int | str, ...]:
    """Check no axis, one or two, given by number or by name."""
    axes = value if isinstance(value := plain(value), list | tuple) else [value]
    if len(axes) > 2 or not all(type(plain(axis)) in (int, str) for axis in axes):
        raise ValueError(f"{name} is {value!r}. Give one axis or two, such as 0 or 'T', or none.")
    return tuple(map(plain, axes))


def slices(value: Any, name: str) -> tuple[slice, ...]:
    """Check that slices select whole pixels, with no step."""
    if not isinstance(value, tuple | list):
        raise ValueError(f"{name} must be two slices, for the enlarged axes, or one for each axis.")
    for part in value:
        if not (
            isinstance(part, slice)
            and all(end is None or isinstance(end, Integral) for end in (part.start, part.stop))
            and part.step in (None, 1)
        ):
            raise ValueError(f"{name} has {part!r}. Give slices of whole pixels, with no step.")
    return tuple(value)


def check_dtype(dtype: Any, subject: str) -> Any:
    """An integer or float type, as a `numpy.dtype`."""
    import numpy as np

    try:
        dtype = np.dtype(dtype)
    except TypeError:
        raise ValueError(f"{subject} {dtype!r}. Give a type such as uint16 or float32.") from None
    if dtype.kind == "b":
        raise ValueError(f"{subject} boolean, a mask and not intensities. Convert it to float.")
    if dtype.kind == "c":
        raise ValueError(f"{subject} complex. Enlarge its magnitude, or each part on its own.")
    if dtype.kind not in "iuf":
        raise ValueError(f"{subject} of type {dtype}. Use integers or floats.")
    return dtype
