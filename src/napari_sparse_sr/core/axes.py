"""The roles of an array's axes."""

from collections.abc import Container, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .box import Box

T = TypeVar("T")


class Axes(NamedTuple):
    """Which axes are enlarged, which holds colour, and which holds channels."""

    rows: int
    columns: int
    colour: int | None = None  # grey and alpha, RGB or RGBA
    channel: int | None = None

    def planes(self, array: np.ndarray) -> np.ndarray:
        """A view (channels, ..., frames, colours, rows, columns), the longest stack as frames."""
        others = sorted(
            (a for a in range(array.ndim) if a not in self), key=array.shape.__getitem__
        )
        stack: list[int | None] = [*others] or [None]
        return arranged(array, [self.channel, *stack, self.colour, self.rows, self.columns])

    def box(self, index: tuple[slice, ...]) -> Box:
        """The enlarged axes' part of an index."""
        rows, columns = index[self.rows], index[self.columns]
        return Box(rows.start, columns.start, rows.stop, columns.stop)

    def factors(self, ndim: int, plane: tuple[int, int]) -> tuple[int, ...]:
        """How much each axis grows, when rows and columns grow by the two given factors."""
        factors = [1] * ndim
        factors[self.rows], factors[self.columns] = plane
        return tuple(factors)


def arranged(array: np.ndarray, order: Sequence[int | None]) -> np.ndarray:
    """A view with all the axes in an order, and a new axis of one entry for each `None`."""
    view = array.transpose([axis for axis in order if axis is not None])
    return view[tuple(None if axis is None else slice(None) for axis in order)]


def whole(shape: tuple[int, ...]) -> tuple[slice, ...]:
    """The index of everything."""
    return tuple(slice(0, size) for size in shape)


def lengths(index: tuple[slice, ...]) -> tuple[int, ...]:
    """The shape of what an index selects."""
    return tuple(part.stop - part.start for part in index)


def within(index: tuple[slice, ...], outer: tuple[slice, ...]) -> tuple[slice, ...]:
    """An index in the coordinates of an array that holds `outer`."""
    return tuple(
        slice(part.start - extent.start, part.stop - extent.start)
        for part, extent in zip(index, outer, strict=True)
    )


def grown(
    index: tuple[slice, ...], axes: Container[int], by: int, shape: tuple[int, ...]
) -> tuple[slice, ...]:
    """An index with a margin along some axes, cut off at the edges of an array of that shape."""
    return tuple(
        slice(max(part.start - by, 0), min(part.stop + by, shape[axis])) if axis in axes else part
        for axis, part in enumerate(index)
    )


def put(values: tuple[T, ...], axis: int, value: T) -> tuple[T, ...]:
    """A shape or an index with one axis's entry replaced."""
    return (*values[:axis], value, *values[axis + 1 :])


def spans(start: int, stop: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size`."""
    return [slice(at, min(at + size, stop)) for at in range(start, stop, size)]


def luma(colours: np.ndarray) -> np.ndarray:
    """Rec. 601 luma of float planes (n, colours, h, w). Grey stays exactly grey."""
    if colours.shape[1] < 3:
        return colours[:, 0]
    red, green, blue = colours[:, 0], colours[:, 1], colours[:, 2]
    return green + 0.299 * (red - green) + 0.114 * (blue - green)


def has_alpha(colours: int) -> bool:
    """Whether the last of so many colours is alpha, as it is after grey or after RGB."""
    return colours in (2, 4)


def thin(array: Any, axes: Sequence[int], step: int = 2) -> Any:
    """Every `step`-th pixel along the given axes. A dask array stays lazy."""
    return array[tuple(slice(None, None, step if a in axes else 1) for a in range(array.ndim))]
