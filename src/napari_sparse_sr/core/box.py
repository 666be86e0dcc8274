"""Rectangles of input pixels, and the flips and turns of planes."""

from typing import NamedTuple

import numpy as np


class Box(NamedTuple):
    """Rows `top:bottom` and columns `left:right` of a plane."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width."""
        return self.bottom - self.top, self.right - self.left

    def grow(self, by: int, within: "Box | None" = None) -> "Box":
        """The box with a margin, cut off at the edges of `within`."""
        top, left, bottom, right = self.top - by, self.left - by, self.bottom + by, self.right + by
        if within is None:
            return Box(top, left, bottom, right)
        return Box(
            max(top, within.top),
            max(left, within.left),
            min(bottom, within.bottom),
            min(right, within.right),
        )

    def corner_in(self, outer: "Box") -> tuple[int, int]:
        """Where this box starts in an array that holds `outer`."""
        return self.top - outer.top, self.left - outer.left

    def of(self, array: np.ndarray, outer: "Box", down: int = 1, across: int = 0) -> np.ndarray:
        """This box's part of an array whose last two axes hold `outer` at the given factors."""
        across = across or down
        (top, left), (height, width) = self.corner_in(outer), self.shape
        return array[
            ..., top * down : (top + height) * down, left * across : (left + width) * across
        ]

    def within(self, outer: "Box") -> "Box":
        """This box in the coordinates of an array that holds `outer`."""
        return Box(
            self.top - outer.top,
            self.left - outer.left,
            self.bottom - outer.top,
            self.right - outer.left,
        )


def turned(array: np.ndarray, turn: int) -> np.ndarray:
    """One of the 8 flips and turns of the last two axes. The first 4 are flips, and 0 is none."""
    array = array[..., :: -1 if turn & 1 else 1, :: -1 if turn & 2 else 1]
    return array.swapaxes(-2, -1) if turn & 4 else array
