"""How a result's values are stored: rounding that keeps the mean, and missing pixels."""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..core.box import Box
from ..imaging.cells import Factors, interleave
from ..imaging.gaps import find_missing, representable
from ..simd.jit import kernel, step
from ..simd.vector import poke

# Counts below which rounding is dithered. Noise dithers brighter pixels well enough by itself. Once
# it is removed, whole regions round one way, and half a count is 0.3% of 170.
_DIM, _DIM_WITHOUT_NOISE = 4, 170


class Encoding(NamedTuple):
    """A result's type, the value that marks its missing pixels, and its declared bit depth."""

    dtype: np.dtype
    nodata: float | None = None
    bit_depth: int | None = None
    denoised: bool = False
    final: np.dtype | None = None  # the type at the end of a chain of jobs, if this is not the end

    def as_floats(self, dtype: np.dtype) -> "Encoding":
        """The encoding of a job that feeds another: the same values and bounds, not yet rounded."""
        return self._replace(dtype=dtype, final=self._final)

    @property
    def _final(self) -> np.dtype:
        return self.dtype if self.final is None else self.final

    @property
    def limits(self) -> tuple[float, float]:
        """The lowest and highest valid values."""
        return _limits(self._final, self.nodata)

    @property
    def ceiling(self) -> float:
        """The highest value that the declared bit depth allows."""
        return math.inf if self.bit_depth is None else 2.0**self.bit_depth - 1

    def bounds(self, floats: np.dtype, prescale: float = 1.0) -> tuple[np.floating, ...]:
        """The two `limits`, the `ceiling` and the least positive value, as finite floats.

        They are for values that have been multiplied by `prescale`.
        """
        final, largest = self._final, float(np.finfo(floats).max)
        least = float(np.finfo(final).smallest_subnormal) if final.kind == "f" else 1.0
        ends = (*self.limits, self.ceiling, least)
        return tuple(floats.type(min(max(end * prescale, -largest), largest)) for end in ends)

    def store(
        self,
        cells: np.ndarray,
        factors: Factors,
        box: Box,
        corner: tuple[int, int],
        out: np.ndarray,
    ) -> None:
        """Write the `box` of float cells to fine planes (n, h, w) of this type, off its nodata.

        `corner` is the place of the first fine pixel in the whole plane, which fixes the dither.
        """
        direct = out.dtype.isnative and out.dtype != np.float16 and min(out.strides) >= 0
        rounded = self.dtype.kind in "iu"
        spare = out.dtype.newbyteorder("=") if rounded else cells.dtype
        target = out if direct else np.empty(out.shape, spare)
        strides = tuple(stride // target.itemsize for stride in target.strides)
        span = 1 + sum((n - 1) * stride for n, stride in zip(out.shape, strides, strict=True))
        number, (low, high, *_) = cells.dtype.type, self.bounds(cells.dtype)
        dim = number(_DIM_WITHOUT_NOISE if self.denoised else _DIM)
        _store(
            cells.reshape(len(cells), -1, factors[1], cells.shape[3]),
            (box.top * factors[0], box.left),
            out.shape[1],
            (rounded, low, high, dim, *corner),
            np.empty(out.shape[2], number),
            as_strided(target, (span,), (target.itemsize,)),
            strides,
        )
        if not direct:
            out[...] = target
        self._avoid_nodata(out)

    def encoded(self, planes: np.ndarray, corner: tuple[int, int]) -> np.ndarray:
        """`store` for finite float planes (n, h, w), into a new array."""
        out, cells = np.empty(planes.shape, self.dtype), np.ascontiguousarray(planes)[:, :, None]
        self.store(cells, (1, 1), Box(0, 0, *planes.shape[1:]), corner, out)
        return out

    def _avoid_nodata(self, out: np.ndarray) -> None:
        marker = representable(self.nodata, self.dtype)
        if marker is None:
            return
        if self.dtype.kind == "f":
            np.copyto(out, np.nextafter(marker, self.dtype.type(not marker)), where=out == marker)
        elif np.iinfo(self.dtype).min < marker < np.iinfo(self.dtype).max:
            beside = marker - 1 if marker == self.ceiling or marker == -1 else marker + 1
            np.copyto(out, beside, where=out == marker)

    def mark_missing(self, out: np.ndarray, source: np.ndarray) -> None:
        """Mark a result's pixels wherever those of the source are missing.

        `out` has the source's shape, followed by any axes over which each pixel is spread.
        """
        if (missing := find_missing(source, self.nodata)) is not None:
            spread = (1,) * (out.ndim - source.ndim)
            out[missing] = self._markers(source[missing]).reshape(-1, *spread)

    def _markers(self, missing: np.ndarray) -> np.ndarray:
        """Missing input values as this type holds them."""
        data = np.asarray(missing)
        if self.dtype.kind == "f" or data.dtype == self.dtype:
            with np.errstate(over="ignore"):
                return data.astype(self.dtype)
        marker = representable(self.nodata, self.dtype)
        if marker is None and not np.ma.getmaskarray(missing).all():
            raise ValueError(
                f"The image has missing pixels, which {self.dtype} cannot mark. "
                "Give a nodata value that fits it, or a float dtype."
            )
        return np.full(data.shape, marker or 0, self.dtype)


def float_type(*dtypes: np.dtype) -> np.dtype:
    """The type to work in: float32 if that holds all these types exactly, and otherwise float64."""
    return np.dtype(np.float32 if all(np.can_cast(one, np.float32) for one in dtypes) else float)


def with_mask(
    result: np.ndarray, source: np.ndarray, nearest: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """The result, masked if its source is. `nearest` takes a mask onto the result's pixels."""
    if not isinstance(source, np.ma.MaskedArray):
        return result
    fill = source.fill_value if source.dtype == result.dtype else None
    return np.ma.MaskedArray(result, nearest(np.ma.getmaskarray(source)), fill_value=fill)


@cache
def _limits(dtype: np.dtype, nodata: float | None) -> tuple[float, float]:
    if dtype.kind == "f":
        return float(np.finfo(dtype).min), float(np.finfo(dtype).max)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    marker = representable(nodata, dtype)
    low, high = low + int(marker == low), high - int(marker == high)
    return float(low), float(high) if float(high) <= high else float(np.nextafter(float(high), 0))


@step
def _round(values: np.ndarray, y: int, rounding: tuple) -> None:
    """Round a fine row. Dim counts are rounded against a fixed pattern, which keeps their mean."""
    _, low, high, dim, top, left = rounding
    # Steps of 1 / p and 1 / p**2, for the plastic number p, spread the thresholds evenly.
    start = (top + y) * 37345 + left * 49471
    for x in range(len(values)):
        threshold = np.float32(np.int32((start + x * 49471) & 0xFFF0) | 8) * np.float32(2**-16)
        value = min(max(values[x], low), high)
        values[x] = np.floor(value + threshold) if abs(value) < dim else np.rint(value)


@kernel
def _store(
    rows: np.ndarray,
    first: tuple[int, int],
    height: int,
    rounding: tuple,
    line: np.ndarray,
    out: np.ndarray,
    strides: tuple[int, int, int],
) -> None:
    """`out` is the memory that the planes span, and `strides` count its elements."""
    for n in range(len(rows)):
        for y in range(height):
            interleave(rows[n, first[0] + y], first[1], line)
            if rounding[0]:
                _round(line, y, rounding)
            at = n * strides[0] + y * strides[1]
            if strides[2] == 1:
                for x in range(len(line)):
                    poke(out, at + x, line[x])
            else:
                for x in range(len(line)):
                    poke(out, at + x * strides[2], line[x])
