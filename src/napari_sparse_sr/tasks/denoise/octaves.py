"""Halving and doubling planes, and what halving does to their noise.

Halving weighs four pixels by 1, 3, 3 and 1 along each axis, and doubling is its transpose, so both
keep the mean. Missing pixels are NaN, and are left out. Flat stays exactly flat.
"""

from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from ...core.box import Box
from ...imaging.noise import FREQUENCIES, Noise
from ...imaging.raster import Raster, cut
from ...simd.jit import kernel, step
from ...simd.vector import peek, poke

_BANDS = np.array([0, 2, 4])  # where each band starts among the `FREQUENCIES` of an axis


def half(box: Box) -> Box:
    """The pixels of the next octave that lie under a box."""
    return Box(box.top // 2, box.left // 2, -(-box.bottom // 2), -(-box.right // 2))


def parents(box: Box, plane: Box) -> Box:
    """The pixels of the next octave from which `doubled` makes a box of the plane."""
    return half(box.grow(1, plane))


def children(box: Box, plane: Box) -> Box:
    """The pixels of the plane that `halved` needs for a box of the next octave."""
    return Box(*(2 * edge for edge in box)).grow(1, plane)


def halved(planes: Raster) -> Raster:
    """The next octave. Its outermost pixels are right only at the image's own edges."""
    values, box = np.ascontiguousarray(planes.values), half(planes.box)
    out = np.empty((len(values), *box.shape), values.dtype)
    line = np.empty(2 * box.shape[1] + 4, values.dtype)
    _halve(values, planes.box.top % 2, planes.box.left % 2, line, out)
    return Raster(out, box)


def doubled(planes: Raster, box: Box) -> Raster:
    """A box of the octave before, from planes that cover its `parents`."""
    values = np.ascontiguousarray(planes.values)
    out = np.empty((len(values), *box.shape), values.dtype)
    lines = np.empty((2, 2 * values.shape[2] + 2), values.dtype)
    _double(values, box.top - 2 * planes.box.top, box.left - 2 * planes.box.left, lines, out)
    return Raster(out, box)


def framed(planes: Raster, frame: Box) -> np.ndarray:
    """The values over a frame, mirrored where it leaves the image."""
    if planes.box == frame:
        return planes.values
    out = np.empty((len(planes.values), *frame.shape), planes.values.dtype)
    return cut(planes.values, *frame.corner_in(planes.box), out)


@step
def _toward(near: Any, far: Any, share: float) -> Any:
    mixed = near + (far - near) * np.float32(share)
    return far if near != near else near if far != far else mixed


@step
def _binomial(a: float, b: float, c: float, d: float) -> float:
    return _toward(_toward(b, c, 0.5), _toward(a, d, 0.5), 0.25)


@kernel
def _halve(planes: np.ndarray, top: int, left: int, line: np.ndarray, out: np.ndarray) -> None:
    height, width = planes.shape[1:]
    for n in range(len(planes)):
        for y in range(out.shape[1]):
            plane, first, last = planes[n], 2 * y - top, height - 1
            a, b = plane[max(first - 1, 0)], plane[max(first, 0)]
            c, d = plane[min(first + 1, last)], plane[min(first + 2, last)]
            inner, row = line[1 + left :], out[n, y]
            for x in range(width):
                inner[x] = _binomial(a[x], b[x], c[x], d[x])
            line[: 1 + left], inner[width:] = inner[0], inner[width - 1]
            for x in range(len(row)):
                at = 2 * x
                row[x] = _binomial(
                    peek(line, at), peek(line, at + 1), peek(line, at + 2), peek(line, at + 3)
                )


@kernel
def _double(planes: np.ndarray, top: int, left: int, lines: np.ndarray, out: np.ndarray) -> None:
    (height, width), line, fine = planes.shape[1:], lines[0], lines[1]
    for n in range(len(planes)):
        for y in range(out.shape[1]):
            own = (top + y) >> 1
            other = min(max(own + 2 * ((top + y) & 1) - 1, 0), height - 1)
            near, far, inner, row = planes[n, own], planes[n, other], line[1:], out[n, y]
            for x in range(width):
                inner[x] = _toward(near[x], far[x], 0.25)
            line[0], inner[width] = inner[0], inner[width - 1]
            for x in range(width):
                middle = peek(line, x + 1)
                poke(fine, 2 * x, _toward(middle, peek(line, x), 0.25))
                poke(fine, 2 * x + 1, _toward(middle, peek(line, x + 2), 0.25))
            for x in range(len(row)):
                row[x] = peek(fine, left + x)


class OctaveNoise(NamedTuple):
    """The noise of one octave."""

    noise: Noise  # its level, as white noise
    detail: float  # the share of its variance that the next octave lacks
    bands: np.ndarray  # its power in three bands down by three across, whose mean is about 1


@cache
def _folding() -> np.ndarray:
    """The matrix that takes the power along an axis to the next octave's."""
    lags = np.arange(len(FREQUENCIES))
    to_lags = np.linalg.inv(np.cos(np.outer(FREQUENCIES, lags)))
    sources = FREQUENCIES / 2, np.pi - FREQUENCIES / 2
    return sum(np.cos(at / 2)[:, None] ** 6 * np.cos(np.outer(at, lags)) for at in sources) @ (
        to_lags / 2
    )


@lru_cache(64)
def octave_noise(noise: Noise, octave: int) -> OctaveNoise:
    """The noise of an image once it has been halved so many times."""
    folding = np.linalg.matrix_power(_folding(), octave)
    power = np.maximum(folding @ noise.power @ folding.T, 1e-4 / 4**octave)
    own = noise.with_power(power)
    passed = np.cos(FREQUENCIES / 2) ** 6
    detail = np.mean(own.power * (1 - np.outer(passed, passed)) ** 2)
    sizes = np.diff(_BANDS, append=len(FREQUENCIES))
    bands = np.add.reduceat(np.add.reduceat(own.power, _BANDS), _BANDS, 1) / np.outer(sizes, sizes)
    return OctaveNoise(own._replace(spectrum=()), float(detail), bands.astype(np.float32).ravel())
