"""Arrays laid out for vector loads."""

import math

import numpy as np

LANES = 16


def round_up(count: int, multiple: int = LANES) -> int:
    """The smallest multiple that holds `count`."""
    return -(-count // multiple) * multiple


def aligned_zeros(*shape: int) -> np.ndarray:
    """Float32 zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    spare = np.zeros(size + LANES, np.float32)
    start = -spare.__array_interface__["data"][0] % 64 // 4
    return spare[start : start + size].reshape(shape)


def padded(array: np.ndarray, *multiples: int) -> np.ndarray:
    """An aligned float32 copy whose last axes are padded with zeros to the given multiples."""
    every = (1,) * (array.ndim - len(multiples)) + multiples
    result = aligned_zeros(*map(round_up, array.shape, every))
    result[tuple(map(slice, array.shape))] = array
    return result


def in_pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Float32 words that hold two values to 8 bits each, so that one load serves for both.

    A word is itself near `first`, and `vector.low_halves` of it is near `second`.
    """
    low = (second.view(np.uint32) + 0x8000) >> 16
    bits = first.view(np.uint32)
    size = np.maximum((bits & 0x7FFFFFFF) + 0x8000, low) - low & 0x7FFF0000
    return padded((bits & 0x80000000 | size | low).view(np.float32))
