"""What a file says about its pixels, and how that changes when they are enlarged."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from .axes import Axes


class Axis(NamedTuple):
    """One axis. `name` is T, Z, C (channels or bands), Y, X, S (colour) or Q (unknown)."""

    name: str
    step: float = 1.0
    unit: str | None = None
    start: float = 0.0  # the centre of the first pixel

    @property
    def edge(self) -> float:
        """Where the first pixel begins."""
        return self.start - self.step / 2

    def enlarged(self, first: int, factor: int) -> "Axis":
        """The axis from pixel `first` on, with each pixel split in `factor`."""
        return self._replace(
            step=self.step / factor, start=self.start + self.step * (first + (1 / factor - 1) / 2)
        )


class Channel(NamedTuple):
    """One channel or band."""

    name: str | None = None
    colour: str | None = None  # RRGGBB
    extra: dict[str, Any] | None = None  # what only its own format holds, under that format's name

    def held_by(self, kind: str) -> dict[str, Any]:
        """The extra fields of one format."""
        return (self.extra or {}).get(kind, {})

    def for_differences(self) -> "Channel":
        """The channel for differences: a band's scale holds, and its offset cancels."""
        band = self.held_by("geotiff")
        return Channel(
            self.name,
            extra={"geotiff": {key: band[key] for key in ("scale", "unit") if key in band}},
        )


@dataclass(frozen=True)
class Georeference:
    """A raster's place on the ground. Pixel coordinates name corners, as in GDAL."""

    crs: str | None = None
    transform: tuple[float, ...] | None = None  # a, b, c, d, e, f
    gcps: tuple[tuple, ...] = ()  # row, column, x, y, z
    rpcs: dict[str, Any] | None = None
    tags: dict[str, str] = field(default_factory=dict)

    def moved(self, top: float, left: float, down: float, across: float) -> "Georeference":
        """For a grid that starts at corner (top, left), with `down` x `across` pixels in each."""
        transform, rpcs = self.transform, self.rpcs and dict(self.rpcs)
        if transform is not None:
            a, b, c, d, e, f = transform
            transform = (
                a / across,
                b / down,
                c + a * left + b * top,
                d / across,
                e / down,
                f + d * left + e * top,
            )
        if rpcs:  # these count from a pixel's centre
            for name, first, factor in (("line", top, down), ("samp", left, across)):
                rpcs[f"{name}_off"] = (rpcs[f"{name}_off"] + 0.5 - first) * factor - 0.5
                rpcs[f"{name}_scale"] *= factor
        gcps = tuple(
            ((row - top) * down, (column - left) * across, *rest)
            for row, column, *rest in self.gcps
        )
        return replace(self, transform=transform, gcps=gcps, rpcs=rpcs)


@dataclass(frozen=True)
class Calibration:
    """Everything about an image but its pixels."""

    axes: tuple[Axis, ...]
    flavour: str = "tiff"  # the format that a plain `.tif` output takes
    channels: tuple[Channel, ...] = ()
    nodata: float | None = None
    masked: bool = False  # whether reading gives masked arrays
    geo: Georeference | None = None
    inverted: bool = False  # whether 0 is shown as white
    zarr_version: str = "0.5"

    @classmethod
    def plain(cls, names: str, **others: Any) -> "Calibration":
        """Axes with names and no sizes."""
        return cls(tuple(map(Axis, names)), **others)

    @property
    def names(self) -> str:
        """The axes' names, such as "CZYX"."""
        return "".join(axis.name for axis in self.axes)

    def axis(self, name: str) -> Axis:
        """The axis of this name, or a blank one."""
        return next((axis for axis in self.axes if axis.name == name), Axis(name))

    def roles(self, enlarged: str = "YX") -> Axes:
        """The axes' roles when the two named ones are enlarged."""
        names, enlarged = self.names, enlarged.upper()
        if (
            len(set(enlarged)) != 2
            or len(enlarged) != 2
            or not set(enlarged) <= set(names) - {"S", "C"}
        ):
            raise ValueError(
                f"Cannot enlarge axes {enlarged!r} of {names}. Name two that are not C or S."
            )
        colour, channel = (names.index(name) if name in names else None for name in "SC")
        return Axes(names.rindex(enlarged[0]), names.rindex(enlarged[1]), colour, channel)

    def enlarged(self, region: Sequence[slice], factors: Sequence[int]) -> "Calibration":
        """The calibration of an enlarged region."""
        axes = tuple(
            a.enlarged(part.start, f) for a, part, f in zip(self.axes, region, factors, strict=True)
        )
        rows, columns, _, channel = self.roles()
        geo = self.geo and self.geo.moved(
            region[rows].start, region[columns].start, factors[rows], factors[columns]
        )
        channels = self.channels if channel is None else self.channels[region[channel]]
        return replace(self, axes=axes, geo=geo, channels=channels)


class CalibratedImage(NamedTuple):
    """An opened file. Large data is lazy: slice it to read it."""

    data: Any
    calibration: Calibration

    @property
    def axes(self) -> Axes:
        """The axes' roles."""
        return self.calibration.roles()


Blocks = Iterator[tuple[tuple[slice, ...], np.ndarray]]


class Output(NamedTuple):
    """An image to be written, whose pixels are made as the writer asks for them."""

    shape: tuple[int, ...]
    dtype: np.dtype
    calibration: Calibration
    record: dict[str, Any]  # how it was made
    blocks: Callable[[tuple[int, ...]], Blocks]  # for a block shape: each block's index and pixels

    def size(self, name: str) -> int:
        """The length of the named axis; 1 if there is none."""
        names = self.calibration.names
        return self.shape[names.index(name)] if name in names else 1

    def block(self, **sizes: int) -> tuple[int, ...]:
        """A block shape with the given sizes, all colours, and one plane of every other axis."""
        sizes = {"S": 4, **sizes}
        return tuple(
            min(sizes.get(n, 1), size)
            for n, size in zip(self.calibration.names, self.shape, strict=True)
        )


def name_unknown_axes(names: str, kind: str) -> str:
    """The names with each unknown axis taken for Z, T or C, for formats that know no others."""
    for free in "ZTC":
        if free not in names:
            names = free.join(names.rsplit("Q", 1))
    if "Q" in names:
        raise ValueError(f"{kind} holds no more axes than time, channel and z. Write a plain .tif.")
    return names
