"""What a file says about its pixels, and how that changes when they are enlarged."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from .axes import Axes
from .grid import Grid

LABELS = "xarray labels"  # the key in `Calibration.metadata` of a DataArray's text labels
RGB = ("red", "green", "blue")


class Axis(NamedTuple):
    """One axis of an image.

    Attributes
    ----------
    name
        T, Z, C (channels or bands), Y, X, S (colour) or Q (any other).
    step, unit
        The pixel size, and its unit as pint and OME-Zarr spell it, such as "micrometer". Where a
        file states no size there is no unit, and the step counts that file's pixels.
    start
        The centre of the first pixel.
    positions
        Each plane's own place or time, where the file lists them.
    label
        What the file calls a Q axis.
    """

    name: str
    step: float = 1.0
    unit: str | None = None
    start: float = 0.0
    positions: tuple[float, ...] = ()
    label: str | None = None

    @property
    def edge(self) -> float:
        """Where the first pixel begins."""
        return self.start - self.step / 2

    @property
    def is_even(self) -> bool:
        """Whether the planes lie within a quarter of a step of equal spacing."""
        if len(self.positions) < 3:
            return True
        even, step = np.linspace(
            self.positions[0], self.positions[-1], len(self.positions), retstep=True
        )
        return bool(np.abs(even - self.positions).max() <= abs(step) / 4)

    def moved(self, origin: float, factor: float, size: int) -> "Axis":
        """The axis of `size` pixels from the edge `origin` on, with `factor` in each old one."""
        positions = self.positions
        if len(positions) > 1:
            known = np.pad(positions, 1, "reflect", reflect_type="odd")
            centres = origin + (np.arange(size) + 0.5) / factor - 0.5
            positions = tuple(np.interp(centres, np.arange(len(known)) - 1, known).tolist())
        elif size != 1:
            positions = ()
        start = self.start + self.step * (origin + (1 / factor - 1) / 2)
        return self._replace(step=self.step / factor, start=start, positions=positions)


class Objective(NamedTuple):
    """The lens that recorded an image. What the file does not say is `None`.

    Attributes
    ----------
    na, refractive_index
        The numerical aperture, and the refractive index of the immersion medium.
    magnification, name
        As the file gives them.
    """

    na: float | None = None
    refractive_index: float | None = None
    magnification: float | None = None
    name: str | None = None


class Channel(NamedTuple):
    """One channel or band. What the file does not say is `None`.

    Attributes
    ----------
    name, colour, limits
        How it is shown: its name, its colour as RRGGBB, and its display range.
    emission, excitation
        Wavelengths in nanometres.
    pinhole, pinhole_airy
        The pinhole's diameter in micrometres, as the file gives it, and in Airy units.
    modality
        OME's acquisition mode, such as "LaserScanningConfocalMicroscopy".
    role
        "red", "green", "blue" or "alpha", where the file says so.
    classes
        Whether the values name classes.
    extra, number
        What only its own format holds, under that format's name, and its place among the channels
        of `Calibration.metadata`.
    reconstruction
        What the file says has already sharpened it, such as "Airyscan processing".
    """

    name: str | None = None
    colour: str | None = None
    extra: dict[str, Any] | None = None
    limits: tuple[float, float] | None = None
    emission: float | None = None
    excitation: float | None = None
    pinhole: float | None = None
    pinhole_airy: float | None = None
    modality: str | None = None
    role: str | None = None
    classes: bool = False
    number: int | None = None
    reconstruction: str | None = None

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
    """A raster's place on the ground. Pixel coordinates name corners, as in GDAL.

    Attributes
    ----------
    crs, transform
        The coordinate system as text, and the affine transform (a, b, c, d, e, f).
    gcps, rpcs
        Ground control points, each (row, column, x, y, z), and rational polynomial coefficients.
    tags
        The file's own tags.
    """

    crs: str | None = None
    transform: tuple[float, ...] | None = None
    gcps: tuple[tuple, ...] = ()
    rpcs: dict[str, Any] | None = None
    tags: dict[str, str] = field(default_factory=dict)

    def moved(self, top: float, left: float, down: float, across: float) -> "Georeference":
        """The georeference from the corner (top, left) on, in pixels `down` x `across` as large."""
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
    """Everything about an image but its pixels.

    Attributes
    ----------
    axes
        Each axis's name, pixel size, unit and start.
    flavour
        The format that a plain `.tif` output takes.
    channels
        One for each place along C, one for an image with no such axis, or none if nothing is known.
    nodata
        The value that a file stores for missing pixels.
    masked
        Whether there are missing pixels that no one value marks, so that a file needs a mask.
    geo
        The place on the ground.
    inverted
        Whether 0 is shown as white.
    zarr_version
        The version that an OME-Zarr output takes.
    bits
        The bit depth that the file declares, where it is less than the type's.
    objective
        The lens.
    metadata
        The source's metadata, whole and unchanged, under each format's name.
    moves
        For each axis's name, the origin and the factor of these pixels among those that `metadata`
        describes. Writers use it to change only what enlarging has changed.
    masked_as_zero
        Whether a format without masks may store masked pixels as 0, as the source's own software
        does with the gaps of a mosaic.
    """

    axes: tuple[Axis, ...]
    flavour: str = "tiff"
    channels: tuple[Channel, ...] = ()
    nodata: float | None = None
    masked: bool = False
    geo: Georeference | None = None
    inverted: bool = False
    zarr_version: str = "0.5"
    bits: int | None = None
    objective: Objective = field(default_factory=Objective)
    metadata: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)
    moves: dict[str, tuple[float, float]] = field(default_factory=dict, repr=False, compare=False)
    masked_as_zero: bool = False

    @classmethod
    def plain(cls, names: str, **others: Any) -> "Calibration":
        """Axes with names and no sizes.

        Parameters
        ----------
        names : str
            One letter for each axis, such as "CYX".
        **others
            Any other attributes.

        Returns
        -------
        Calibration
            With a pixel size of 1 and no unit.
        """
        return cls(tuple(map(Axis, names)), **others)

    @property
    def names(self) -> str:
        """The axes' names, such as "CZYX"."""
        return "".join(axis.name for axis in self.axes)

    def axis(self, name: str) -> Axis:
        """One of the axes.

        Parameters
        ----------
        name : str
            Its letter, such as "X".

        Returns
        -------
        Axis
            That axis, or a blank one if there is none.
        """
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

    @property
    def rgb_bands(self) -> tuple[int, ...]:
        """The red, green and blue channels, then alpha if there is one; empty unless all are there.

        Only a file's own tags make bands a picture. Channels that are merely shown in those
        colours are not one.
        """
        roles = [channel.role for channel in self.channels]
        if not set(RGB) <= set(roles):
            return ()
        return tuple(roles.index(role) for role in (*RGB, "alpha") if role in roles)

    @property
    def classes(self) -> tuple[bool, ...]:
        """For each of `channels`, whether the file tags it as a class map."""
        return tuple(channel.classes for channel in self.channels)

    def on(self, grid: Grid) -> "Calibration":
        """The calibration of a result whose pixels lie on `grid` among these."""
        places = list(zip(grid.origin, grid.factors, grid.shape, strict=True))
        axes = tuple(axis.moved(*place) for axis, place in zip(self.axes, places, strict=True))
        named = dict(zip(self.names, places, strict=True))
        moves, geo, channels = dict(self.moves), self.geo, self.channels
        for name, (origin, factor, _) in named.items():
            first, before = moves.get(name, (0, 1))
            moves[name] = first + origin / before, before * factor
        if geo is not None:
            (top, down, _), (left, across, _) = (named.get(name, (0, 1, 1)) for name in "YX")
            geo = geo.moved(top, left, down, across)
        if "C" in named:
            first, _, count = named["C"]
            channels = channels[int(first) : int(first) + count]
        return replace(self, axes=axes, geo=geo, channels=channels, moves=moves)
