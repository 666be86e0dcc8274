"""Regressors as 8-bit tables, small enough for the cache, and their products with features."""

from typing import Any, NamedTuple

import numpy as np

from ..simd.arrays import LANES, aligned_zeros, padded, round_up
from ..simd.integers import LIMIT, add_products, as_floats, no_sums, store_rounded, word
from ..simd.jit import kernel, step
from ..simd.linalg import peak
from ..simd.vector import fma, load, magnitude, peek, poke, splat, store, total

CHUNK = 3 * LANES  # patch values that `add_patch` finds at once
_QUAD = 4  # features that it takes at once
_TINY = np.float32(1e-34)  # LIMIT over it is still finite


class Tables(NamedTuple):
    """Each regressor's rows, one a feature, as multiples of a step of their own."""

    words: np.ndarray  # (regressors, chunks, features / 4, 48 values, 2), int16
    steps: np.ndarray  # (regressors, features padded): each row's largest magnitude

    @classmethod
    def of(cls, regressors: np.ndarray) -> "Tables":
        """Quantise regressors (count, features, values of a `banded` patch)."""
        count, features, size = regressors.shape
        shape = count, round_up(size, CHUNK) // CHUNK, round_up(features, _QUAD) // _QUAD, CHUNK
        words = aligned_zeros(*shape, 1).view(np.int16)
        tables = cls(words, aligned_zeros(count, round_up(features)))
        for at in range(0, count, 256):
            part = slice(at, at + 256)
            _pack(padded(regressors[part], _QUAD, CHUNK), tables.part(part))
        return tables

    def part(self, regressors: slice) -> "Tables":
        """A view of some of the regressors' tables."""
        return Tables(self.words[regressors], self.steps[regressors])


@step
def pack_one(regressor: np.ndarray, tables: Tables, slot: int) -> None:
    """Put one padded regressor into the tables."""
    steps, (_, chunks, quads, _, _) = tables.steps[slot], tables.words.shape
    for feature in range(len(regressor)):
        steps[feature] = max(peak(regressor[feature]), _TINY)
    for quad in range(quads):
        k = quad * _QUAD
        rows = regressor[k], regressor[k + 1], regressor[k + 2], regressor[k + 3]
        top = np.float32(LIMIT)
        gains = top / steps[k], top / steps[k + 1], top / steps[k + 2], top / steps[k + 3]
        for chunk in range(chunks):
            words = tables.words[slot, chunk, quad]
            for value in range(CHUNK):
                at = chunk * CHUNK + value
                for half in (0, 1):
                    first = peek(rows[half], at) * gains[half]
                    second = peek(rows[half + 2], at) * gains[half + 2]
                    poke(words, 2 * value + half, word(first, second))


@kernel
def _pack(regressors: np.ndarray, tables: Tables) -> None:
    for slot in range(len(regressors)):
        pack_one(regressors[slot], tables, slot)


@step
def round_features(features: np.ndarray, steps: np.ndarray, factors: np.ndarray) -> Any:
    """Write features times their rows' steps as integers, and return the unit of their products."""
    sizes = splat(0)
    for at in range(0, len(features), LANES):
        sizes = sizes + magnitude(load(features, at) * load(steps, at))
    size = max(total(sizes), _TINY)
    gain = splat(np.float32(LIMIT) / size)
    for at in range(0, len(features), LANES):
        store_rounded(factors, at, load(features, at) * load(steps, at) * gain)
    return size * np.float32(1 / LIMIT**2)


@step
def _add(sums: object, unit: object, out: np.ndarray, at: int) -> None:
    store(out, at, fma(as_floats(sums), unit, load(out, at)))


@step
def add_patch(
    factors: np.ndarray,
    unit: float,
    words: np.ndarray,
    out: np.ndarray,
    start: int,
    targets: np.ndarray,
) -> None:
    """Add `features @ regressor` to `out`, each vector of it at `start` plus its target."""
    chunks, quads = words.shape[:2]
    for chunk in range(chunks):
        a = b = c = no_sums()
        for quad in range(quads):
            at = (chunk * quads + quad) * 2 * CHUNK
            a = add_products(a, words, at, factors, quad * _QUAD)
            b = add_products(b, words, at + 2 * LANES, factors, quad * _QUAD)
            c = add_products(c, words, at + 4 * LANES, factors, quad * _QUAD)
        _add(a, splat(unit), out, start + peek(targets, 3 * chunk))
        _add(b, splat(unit), out, start + peek(targets, 3 * chunk + 1))
        _add(c, splat(unit), out, start + peek(targets, 3 * chunk + 2))
