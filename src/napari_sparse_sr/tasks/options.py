"""Every option of a run, declared once for the functions, the panel and the command line."""

import os
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core import values

if TYPE_CHECKING:
    from ..core.image import Image
    from ..imaging.optics import Optics
    from ..methods.model import Model


def option(default: Any, kind: str, text: str, check: values.Check | None = None) -> Any:
    """An option with its type in words, its help text, and the check of a given value."""
    return field(default=default, metadata={"type": kind, "help": text, "check": check})


def _optics(value: Any, name: str) -> Any:
    from ..imaging.optics import Optics

    def one(optics: Any, name: str) -> Any:
        if not isinstance(optics, Optics):
            raise ValueError(
                f"{name} is {reprlib.repr(value)}. Give an Optics, one a channel, 'file', "
                "or an Image or the path of a measured PSF."
            )
        return optics

    if hasattr(value, "calibration") or (isinstance(value, str) and value == "file"):
        return value
    if isinstance(value, str | os.PathLike) and Path(value).exists():
        return Path(value)
    return values.one_or_several(one)(value, name)


def _dtype(value: Any, name: str) -> Any:
    return values.check_dtype(value, f"{name} is")


def _method(value: Any, name: str) -> str:
    from ..methods import find_method

    find_method(value)
    return value


@dataclass(frozen=True)
class Options:
    """What a run is asked to do. Each value is checked here, and against the image in `make_job`.

    A field's `metadata["help"]` is its help text.
    """

    scale: float | tuple[float, ...] | None = option(
        None,
        "float or sequence of float",
        "How many times more pixels, from 1 to 8, whole or not. Several numbers give each axis "
        "its own, such as (4, 1, 1) for z, y and x; z may go up to 12. A model brings its own.",
        values.one_or_several(values.positive),
    )
    pixel_size: float | tuple[float, ...] | None = option(
        None,
        "float or sequence of float",
        "The result's pixel size in the image's own unit, in place of a scale. Several numbers "
        "give each axis its own.",
        values.one_or_several(values.positive),
    )
    isotropic: bool = option(
        False,
        "bool",
        "Enlarge z, or whichever axis is coarse, until the voxels are cubes.",
        values.flag,
    )
    method: str | None = option(
        None, "str", "anr-tree (the default), anr-cascade, anr, omp or gcsc.", _method
    )
    model: "Model | str | os.PathLike[str] | None" = option(
        None, "Model or path", "A trained model or its .srdict file, in place of the built-in one."
    )
    optics: "Optics | tuple[Optics, ...] | str | Image | Path | None" = option(
        None,
        "Optics, sequence of Optics, 'file', Image or path",
        "The instrument's blur, which is then undone. 'file' takes it, channel by channel, from "
        "the image's objective, wavelengths and pixel size. An Image or a path is a measured "
        "point-spread function, with its own pixel size.",
        _optics,
    )
    guide: Any = option(
        None,
        "array, Image, layer or path, or a list of them",
        "Sharper bands of the same field, such as a panchromatic one. Their detail is added as "
        "far as it explains each band, and the result lies on their grid, so it needs no scale.",
    )
    explained: bool = option(
        False,
        "bool",
        "In place of the result, give a map of how much of each band's finest detail the guide "
        "explains, from 0 to 1.",
        values.flag,
    )
    denoise: bool | None = option(
        None,
        "bool",
        "Also remove noise, which dims faint objects. By default it is off, except where a blur "
        "is stated or the model was trained for a blur or on real pairs.",
        values.flag,
    )
    across: tuple[int | str, ...] | None = option(
        None,
        "int, str or a sequence of them",
        "The one or two axes, by number or by name, whose neighbouring planes help to remove "
        "noise. By default those are z and time, where they are named. With (), each plane is "
        "kept to itself.",
        values.stack_axes,
    )
    noise: str | tuple[float, ...] = option(
        values.AUTO,
        "'auto', float or sequence of float",
        "The noise's standard deviation in the image's units: one, or one for each channel. "
        "'auto' measures it.",
        values.noise_levels,
    )
    classes: bool | tuple[bool, ...] | None = option(
        None,
        "bool or sequence of bool",
        "Whether the values name classes, as in a mask or a label image, and so are repeated and "
        "never blended. By default that is decided for each channel.",
        values.one_or_several(values.flag),
    )
    conserve: bool = option(
        False, "bool", "Make the pixels that an input pixel becomes average to it.", values.flag
    )
    axes: tuple[int | str, int | str] | None = option(
        None,
        "str or pair of int",
        "The two axes to enlarge, by name, such as 'ZX', or by number. By default they are Y and "
        "X, or the last two that are not colour or channel.",
        values.axis_pair,
    )
    rgb: bool | None = option(
        None,
        "bool",
        "Whether the last axis is RGB, or RGBA with straight alpha. It must be given where an "
        "unnamed last axis has 3 or 4 entries.",
        values.flag,
    )
    channel_axis: int | None = option(
        None, "int", "The axis of channels or bands, where it has no name.", values.count(-64, 63)
    )
    bands: tuple[int | str, ...] | None = option(
        None,
        "sequence of int or str",
        "The channels or bands to keep, in order, by name or by number from 0. By default, all.",
        values.band_list,
    )
    region: tuple[slice, ...] | None = option(
        None,
        "sequence of slice",
        "The input pixels to enlarge: two ranges, for the enlarged axes, or one for each axis. "
        "The result is exactly that part of the whole result.",
        values.slices,
    )
    nodata: float | None = option(
        None,
        "float or False",
        "A value that marks missing pixels, as NaN, infinities, a mask and the image's own fill "
        "value always do. Where none is declared, regions of padding are found and left alone, "
        "unless this is False.",
        values.fill_value,
    )
    bit_depth: int | None = option(
        None,
        "int",
        "The detector's bits, such as 12, which the result will not exceed. By default, what the "
        "file declares.",
        values.count(1, 64),
    )
    dtype: Any = option(
        None,
        "data-type",
        "The result's type, such as float32. By default the image's, or a float with conserve.",
        _dtype,
    )
    tile: int | None = option(
        None,
        "int",
        "A tile's side in input pixels. It does not change the result.",
        values.count(1, 2**31),
    )

    def __post_init__(self) -> None:
        for name, value in self.given().items():
            if value is None:
                object.__setattr__(self, name, _DEFAULTS[name])
            elif (check := _FIELDS[name].metadata["check"]) is not None:
                object.__setattr__(self, name, check(value, name))
        if self.scale is not None and self.pixel_size is not None:
            raise ValueError("Both scale and pixel_size are given. Give one of them.")
        if self.explained and self.guide is None:
            raise ValueError("explained is given with no guide. Give a guide, or leave it out.")

    @classmethod
    def of(cls, scale: Any, keywords: Mapping[str, Any]) -> "Options":
        """The options of a call, with a hint for a name that is misspelt."""
        for name in keywords:
            if name not in _FIELDS:
                near = get_close_matches(name, _FIELDS, 1)
                hint = f"Did you mean {near[0]!r}?" if near else f"Use {', '.join(_FIELDS)}."
                raise TypeError(f"There is no option {name!r}. {hint}")
        return cls(scale, **keywords)

    @property
    def fill_value(self) -> float | None:
        """The value that `nodata` gives, if it gives one."""
        return None if self.nodata is False else self.nodata

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return {name: value for name, value in vars(self).items() if value is not _DEFAULTS[name]}


_FIELDS = {item.name: item for item in fields(Options)}
_DEFAULTS = {name: item.default for name, item in _FIELDS.items()}
