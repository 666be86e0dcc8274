"""A vector of 32 16-bit sums, and exact products of bytes to add to it.

x86 multiplies pairs of bytes and adds them in one instruction, which wants one side unsigned. So
a table holds each weight plus 128, and sums start from minus what that will add.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from .arrays import LANES
from .lowering import INT, VECTOR, address_of, call, pick, primitive, processor, rounded, spread

SHORT_LANES = 2 * LANES
BIAS = 128
#: The largest factor. With larger ones, x86's sum of a pair could saturate.
LARGEST_FACTOR = 64

_BYTE, _SHORT = ir.IntType(8), ir.IntType(16)
_SHORTS = ir.VectorType(_SHORT, SHORT_LANES)
# x86's instructions that LLVM does not reliably find: by feature, 16-bit lanes and two names.
_X86 = {
    "+avx512bw": (32, {"pairs": "avx512.pmaddubs.w.512", "fraction": "avx512.pmul.hr.sw.512"}),
    "+avx2": (16, {"pairs": "avx2.pmadd.ub.sw", "fraction": "avx2.pmul.hr.sw"}),
}


class _ShortsType(types.Type):
    """Thirty-two lanes that numba keeps in registers."""


SHORTS = _ShortsType("int16x32")


@register_model(_ShortsType)
class _ShortsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _SHORTS)


def _x86(context: Any) -> tuple[int, dict[str, str]] | None:
    """The processor's line of that table, if it has one."""
    return next((line for feature, line in _X86.items() if feature in processor(context)), None)


def _call_x86(builder: Any, line: tuple[int, dict[str, str]], product: str, *vectors: Any) -> Any:
    """Call one of its instructions on each register's worth of two vectors."""
    lanes, names = line
    count = vectors[0].type.count
    size = count * lanes // SHORT_LANES
    parts = [
        call(
            builder,
            f"llvm.x86.{names[product]}",
            ir.VectorType(_SHORT, lanes),
            *(pick(builder, vector, vector, range(at, at + size)) for vector in vectors),
        )
        for at in range(0, count, size)
    ]
    return pick(builder, parts[0], parts[-1], range(SHORT_LANES))


@primitive
def store_factors(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector, rounded to bytes, as 8 pairs into an int32 array. Returns it rounded.

    Each pair is there twice, since x86 spreads 32 bits over a register faster than 16.
    """

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        integers, floats = rounded(builder, values[2])
        narrow = builder.trunc(integers, ir.VectorType(_BYTE, LANES))
        pairs = pick(builder, narrow, narrow, [at // 4 * 2 + at % 2 for at in range(2 * LANES)])
        place = address_of(context, builder, array, values[:2], LANES // 2)
        builder.store(builder.bitcast(pairs, ir.VectorType(INT, LANES // 2)), place, 4)
        return floats

    return VECTOR(array, types.intp, VECTOR), emit


@primitive
def first_sums(_: Any, total: Any) -> Any:
    """What sums start from, for factors that add up to `total`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        start = builder.mul(values[0], INT(-BIAS if _x86(context) else 0))
        return spread(builder, builder.trunc(start, _SHORT), SHORT_LANES)

    return SHORTS(types.int32), emit


@primitive
def add_byte_products(_: Any, sums: Any, table: Any, index: Any, factors: Any, pair: Any) -> Any:
    """Add to each lane its two weights, from a uint8 table, times a pair of `factors`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        place = address_of(context, builder, table, values[1:3], 2 * SHORT_LANES)
        weights = builder.load(place, align=1)
        word = builder.load(address_of(context, builder, factors, values[3:], 1))
        if line := _x86(context):
            pairs = builder.bitcast(spread(builder, word), weights.type)
            return builder.add(values[0], _call_x86(builder, line, "pairs", weights, pairs))
        result, four = values[0], builder.bitcast(word, ir.VectorType(_BYTE, 4))
        for half in (0, 1):
            own = pick(builder, weights, weights, range(half, 2 * SHORT_LANES, 2))
            signed = builder.xor(own, spread(builder, _BYTE(BIAS), SHORT_LANES))
            factor = pick(builder, four, four, [half] * SHORT_LANES)
            product = builder.mul(builder.sext(signed, _SHORTS), builder.sext(factor, _SHORTS))
            result = builder.add(result, product)
        return result

    return SHORTS(SHORTS, table, types.intp, factors, types.intp), emit


@primitive
def load_shorts(_: Any, array: Any, index: Any) -> Any:
    """Thirty-two int16 values from a flat index on."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(address_of(context, builder, array, values, SHORT_LANES), align=2)

    return SHORTS(array, types.intp), emit


@primitive
def store_shorts(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write thirty-two int16 values from a flat index on."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], address_of(context, builder, array, values[:2], SHORT_LANES), 2)

    return types.void(array, types.intp, SHORTS), emit


@primitive
def less_product(_: Any, vector: Any, other: Any, fraction: Any) -> Any:
    """`vector - other * fraction / 2**15`, to within 1, in wrapping arithmetic."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        factors = values[1], spread(builder, values[2], SHORT_LANES)
        if line := _x86(context):
            return builder.sub(values[0], _call_x86(builder, line, "fraction", *factors))
        lanes32 = ir.VectorType(INT, SHORT_LANES)
        product = builder.mul(*(builder.sext(factor, lanes32) for factor in factors))
        shifted = builder.ashr(product, lanes32([15] * SHORT_LANES))
        return builder.sub(values[0], builder.trunc(shifted, _SHORTS))

    return SHORTS(SHORTS, SHORTS, types.int16), emit


@primitive
def short_magnitudes(_: Any, vector: Any) -> Any:
    """Each lane's absolute value."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return call(builder, "llvm.abs.v32i16", _SHORTS, values[0], ir.IntType(1)(0))

    return SHORTS(SHORTS), emit


@primitive
def higher_shorts(_: Any, left: Any, right: Any) -> Any:
    """In each lane, the higher of two values."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return call(builder, "llvm.smax.v32i16", _SHORTS, *values)

    return SHORTS(SHORTS, SHORTS), emit


@primitive
def where_higher(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, the integer `then` if `left > right`, or else the lane of `otherwise`."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        chosen = spread(builder, values[2], SHORT_LANES)
        return builder.select(builder.icmp_signed(">", *values[:2]), chosen, values[3])

    return SHORTS(SHORTS, SHORTS, types.int16, SHORTS), emit


@primitive
def highest_short(_: Any, vector: Any) -> Any:
    """The highest of the lanes."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return call(builder, "llvm.vector.reduce.smax.v32i16", _SHORT, values[0])

    return types.int16(SHORTS), emit


@primitive
def shorts_above(_: Any, vector: Any, floor: Any) -> Any:
    """An integer whose bit i says whether lane i is above `floor`."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        above = builder.icmp_signed(">", values[0], spread(builder, values[1], SHORT_LANES))
        return builder.zext(builder.bitcast(above, ir.IntType(SHORT_LANES)), ir.IntType(64))

    return types.int64(SHORTS, types.int16), emit
