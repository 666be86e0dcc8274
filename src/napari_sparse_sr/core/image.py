"""The one type that every input becomes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from .axes import Axes
from .calibration import Calibration, Channel
from .chunked import FileArray, Reader
from .grid import Grid
from .windows import joined


@dataclass(frozen=True, eq=False)
class Image:
    """Pixels with all that is known about them. It unpacks as `(data, calibration)`.

    Attributes
    ----------
    data
        A numpy array or, for a large file, an array that is read as it is sliced. Where the file
        has a mask or a nodata value, it is a masked array, or its slices are.
    calibration
        Named axes, pixel sizes, channels, the georeference, the optics and the file's metadata.
    levels
        The coarser copies of `data` that the file stores, finest first.
    record
        How the image was made, if this package made it.
    files
        The files that it was read from, the one that was opened first.
    """

    data: Any
    calibration: Calibration
    levels: tuple[Any, ...] = ()
    record: dict[str, Any] = field(default_factory=dict)
    files: tuple[Path, ...] = ()

    def __iter__(self) -> Iterator[Any]:
        return iter((self.data, self.calibration))

    def __getitem__(self, at: int) -> Any:
        if not isinstance(at, int):
            raise TypeError("An Image is not an array. Index its data.")
        return tuple(self)[at]

    def __repr__(self) -> str:
        sizes = ", ".join(map("{}={}".format, self.calibration.names, self.shape))
        return f"<Image {sizes}, {self.dtype.name}>"

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis."""
        return tuple(self.data.shape)

    @property
    def dtype(self) -> np.dtype:
        """The pixels' type."""
        return np.dtype(self.data.dtype)

    @property
    def axes(self) -> Axes:
        """The axes' roles when Y and X are enlarged."""
        return self.calibration.roles()

    def size(self, name: str) -> int:
        """The length of an axis.

        Parameters
        ----------
        name : str
            Its letter, such as "Z".

        Returns
        -------
        int
            The length, or 1 if there is no such axis.
        """
        names = self.calibration.names
        return self.shape[names.index(name)] if name in names else 1

    @property
    def channels(self) -> tuple[Channel, ...]:
        """One for each channel, blank where nothing is known."""
        known, count = self.calibration.channels, self.size("C")
        return known if len(known) == count else (Channel(),) * count

    def on(self, grid: Grid, data: Any, record: dict[str, Any] | None = None) -> "Image":
        """The image that `data` is, when its pixels lie on `grid` among this one's."""
        calibration = self.calibration.on(grid)
        if np.dtype(data.dtype).kind == "f":
            calibration = replace(calibration, bits=None)
        return Image(data, calibration, (), record or {}, self.files)

    def bands(self, chosen: Sequence[int | str]) -> "Image":
        """Some of the channels, in the order given. Nothing is read.

        Parameters
        ----------
        chosen
            Channels' names, or their numbers from 0.

        Returns
        -------
        Image
            With a C axis as long as `chosen`. The colours of a picture become channels.

        Raises
        ------
        ValueError
            If there is no such channel.
        """
        image = self if "C" in self.calibration.names else self._colours_as_channels()
        numbers = tuple(_number(one, image.channels) for one in chosen)
        if not numbers:
            raise ValueError("No band is chosen. Give one or more.")
        calibration = replace(image.calibration, channels=tuple(image.channels[n] for n in numbers))
        if "C" not in calibration.names:
            return image
        take = partial(_take, axis=calibration.names.index("C"), numbers=numbers)
        levels = tuple(map(take, image.levels))
        return replace(image, data=take(image.data), calibration=calibration, levels=levels)

    def _colours_as_channels(self) -> "Image":
        if (count := self.size("S")) == 1:
            return self
        roles = ("red", "green", "blue", "alpha")[:count] if count > 2 else (None, "alpha")
        colours = {"red": "FF0000", "green": "00FF00", "blue": "0000FF"}
        channels = tuple(Channel(role, colours.get(role or ""), role=role) for role in roles)
        axes = tuple(a._replace(name="C") if a.name == "S" else a for a in self.calibration.axes)
        return replace(self, calibration=replace(self.calibration, axes=axes, channels=channels))


def _number(chosen: int | str, channels: Sequence[Channel]) -> int:
    names = [channel.name for channel in channels]
    if isinstance(chosen, str) and chosen in names:
        return names.index(chosen)
    if isinstance(chosen, Integral) and 0 <= chosen < len(names):
        return int(chosen)
    known = f", or one of {', '.join(filter(None, names))}" if any(names) else ""
    raise ValueError(
        f"There is no band {chosen!r}. Give a number from 0 to {len(names) - 1}{known}."
    )


def _take(data: Any, axis: int, numbers: tuple[int, ...]) -> Any:
    if isinstance(data, np.ndarray) or hasattr(data, "dask"):
        return data[(slice(None),) * axis + (list(numbers),)]
    shape = (*data.shape[:axis], len(numbers), *data.shape[axis + 1 :])
    return FileArray(partial(_band_reader, data, axis, numbers), shape, data.dtype, None)


def _band_reader(data: Any, axis: int, numbers: tuple[int, ...]) -> Reader:
    def read(index: tuple[slice, ...]) -> np.ndarray:
        before, after = index[:axis], index[axis + 1 :]
        parts = [data[(*before, slice(n, n + 1), *after)] for n in numbers[index[axis]]]
        return joined(parts, axis)

    return read
