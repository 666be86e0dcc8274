"""Exact sums of products of 16-bit factors and 8-bit weights, in 16 lanes.

x86 multiplies pairs of 16-bit integers and adds them in one instruction, while NEON multiplies
by one factor at a time and widens. LLVM finds each only in arithmetic of its own shape.

Each 16-bit *word* of a table holds two weights: the word itself, whose low byte is allowed for
when its high one is chosen, and the word shifted left by 8.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from .arrays import LANES
from .jit import step
from .lowering import (
    FLOATS,
    INT,
    INTS,
    SUMS,
    VECTOR,
    address_of,
    pick,
    primitive,
    processor,
    rounded,
    spread,
)

#: The largest weight. Sums cannot overflow while the factors' magnitudes add up to no more.
LIMIT = 127 * 256

_SHORT = ir.IntType(16)
_SHORTS, _PRODUCTS = (ir.VectorType(kind, 2 * LANES) for kind in (_SHORT, INT))


@step
def word(first: float, second: float) -> Any:
    """The word whose two weights are each within 128 of the given ones."""
    low = np.int32(np.rint(second * np.float32(1 / 256))) & 0xFF
    return np.int32(np.rint((first - np.float32(low)) * np.float32(1 / 256))) * 256 + low


@primitive
def store_rounded(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector, rounded, into an int16 array from a flat index on."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        shorts = builder.trunc(rounded(builder, values[2])[0], ir.VectorType(_SHORT, LANES))
        builder.store(shorts, address_of(context, builder, array, values[:2], LANES), 2)
        return context.get_dummy_value()

    return types.void(array, types.intp, VECTOR), emit


@primitive
def no_sums(_: Any) -> Any:
    """Zero in every lane."""
    return SUMS(), lambda *_: ir.Constant(INTS, None)


def _halves(builder: Any, vector: Any) -> list[Any]:
    """The even lanes and the odd ones."""
    return [pick(builder, vector, vector, range(k, 2 * LANES, 2)) for k in (0, 1)]


def _add_pairs(builder: Any, sums: Any, words: Any, four: Any) -> Any:
    """Add the products in the form that LLVM compiles to x86's `pmaddwd`."""
    both = builder.bitcast(four, ir.VectorType(INT, 2))
    for at, weights in enumerate((words, builder.shl(words, _SHORTS([8] * 2 * LANES)))):
        pairs = builder.bitcast(spread(builder, builder.extract_element(both, INT(at))), _SHORTS)
        products = builder.mul(*(builder.sext(v, _PRODUCTS) for v in (weights, pairs)))
        sums = builder.add(sums, builder.add(*_halves(builder, products)))
    return sums


def _add_singly(builder: Any, sums: Any, words: Any, four: Any) -> Any:
    """Add the products in the form that LLVM compiles to NEON's `ld2` and `smlal`."""
    first = _halves(builder, words)
    second = [builder.shl(half, spread(builder, _SHORT(8))) for half in first]
    for at, weights in enumerate(first + second):
        factor = pick(builder, four, four, [at] * LANES)
        sums = builder.add(sums, builder.mul(*(builder.sext(v, INTS) for v in (weights, factor))))
    return sums


@primitive
def add_products(_: Any, sums: Any, words: Any, index: Any, factors: Any, start: Any) -> Any:
    """Add to each lane four factors from `start` on, times the weights in its two words.

    The first two factors take the words' first weights, and the last two their second.
    """

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        words_at = address_of(context, builder, words, values[1:3], 2 * LANES)
        four = builder.load(address_of(context, builder, factors, values[3:], 4), align=2)
        add = _add_pairs if "x86_64" in processor(context) else _add_singly
        return add(builder, values[0], builder.load(words_at, align=2), four)

    return SUMS(SUMS, words, types.intp, factors, types.intp), emit


@primitive
def as_floats(_: Any, sums: Any) -> Any:
    """The sums as a float32 vector."""
    return VECTOR(SUMS), lambda _, builder, __, values: builder.sitofp(values[0], FLOATS)
