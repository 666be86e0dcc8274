"""Exact sums of products of 16-bit factors and 8-bit weights, in 16 lanes.

x86 multiplies pairs of 16-bit integers and adds them in one instruction, and LLVM finds it in the
plain arithmetic written here. Each 16-bit *word* of a table holds two weights: the word itself,
whose low byte is allowed for when its high one is chosen, and the word shifted left by 8.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from .arrays import LANES
from .jit import step
from .lowering import FLOATS, INT, INTS, SUMS, VECTOR, address_of, primitive, spread

#: The largest weight. Sums cannot overflow while the factors' magnitudes add up to no more.
LIMIT = 127 * 256

_SHORT = ir.IntType(16)
_SHORTS, _PRODUCTS = (ir.VectorType(kind, 2 * LANES) for kind in (_SHORT, INT))
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in a float's low bits


@step
def word(first: float, second: float) -> Any:
    """The word whose two weights are each within 128 of the given ones."""
    low = np.int32(np.rint(second * np.float32(1 / 256))) & 0xFF
    return np.int32(np.rint((first - np.float32(low)) * np.float32(1 / 256))) * 256 + low


@primitive
def store_rounded(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector, rounded, into an int16 array from a flat index on. Returns what is left."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        rounder = spread(builder, ir.FloatType()(_ROUNDER))
        bits = builder.fadd(values[2], rounder)
        shorts = builder.trunc(builder.bitcast(bits, INTS), ir.VectorType(_SHORT, LANES))
        builder.store(shorts, address_of(context, builder, array, values[:2], LANES), 2)
        return builder.fsub(values[2], builder.fsub(bits, rounder))

    return VECTOR(array, types.intp, VECTOR), emit


@primitive
def no_sums(_: Any) -> Any:
    """Zero in every lane."""
    return SUMS(), lambda *_: ir.Constant(INTS, None)


@primitive
def add_products(_: Any, sums: Any, words: Any, index: Any, factors: Any, start: Any) -> Any:
    """Add to each lane four factors from `start` on, times the weights in its two words.

    The first two factors take the words' first weights, and the last two their second.
    """

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        result = values[0]
        first = builder.load(address_of(context, builder, words, values[1:3], 2 * LANES), align=2)
        for offset, weights in ((0, first), (2, builder.shl(first, _SHORTS([8] * 2 * LANES)))):
            at = builder.add(values[4], values[4].type(offset))
            pair = builder.load(address_of(context, builder, factors, (values[3], at), 2), align=2)
            pairs = builder.bitcast(spread(builder, builder.bitcast(pair, INT)), _SHORTS)
            products = builder.mul(*(builder.sext(v, _PRODUCTS) for v in (weights, pairs)))
            even, odd = (
                builder.shuffle_vector(products, products, INTS(list(range(k, 2 * LANES, 2))))
                for k in (0, 1)
            )
            result = builder.add(result, builder.add(even, odd))
        return result

    return SUMS(SUMS, words, types.intp, factors, types.intp), emit


@primitive
def as_floats(_: Any, sums: Any) -> Any:
    """The sums as a float32 vector."""
    return VECTOR(SUMS), lambda _, builder, __, values: builder.sitofp(values[0], FLOATS)
