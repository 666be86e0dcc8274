"""A 16-lane float32 vector for numba kernels.

LLVM lowers the type for any processor: one AVX-512 register, two AVX2 or four SSE or NEON.
Lanes never depend on their neighbours, so a pixel's value does not depend on its lane.
Memory is addressed by a flat index into a C-contiguous array of any number of dimensions.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable

from .arrays import LANES
from .lowering import FLOATS, INT, INTS, VECTOR, VectorType, address_of, call, primitive, spread

Vector = Any  # in annotations; it exists only in compiled code

# Floats that are not negative order as their bits do, and integers have no NaN.
_INTEGER_MAXIMUM = "llvm.vector.reduce.smax.v16i32"


@primitive
def load(_: Any, array: Any, index: Any) -> Any:
    """Sixteen float32 values from a flat index on."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(address_of(context, builder, array, values[:2], LANES), align=4)

    return VECTOR(array, types.intp), emit


@primitive
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write sixteen float32 values from a flat index on."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], address_of(context, builder, array, values[:2], LANES), 4)

    return types.void(array, types.intp, VECTOR), emit


@primitive
def peek(_: Any, array: Any, index: Any) -> Any:
    """One value at a flat index, without numba's test for a negative index."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(address_of(context, builder, array, values[:2], 1))

    return array.dtype(array, types.intp), emit


@primitive
def poke(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write one value at a flat index, cast to the array's type."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], address_of(context, builder, array, values[:2], 1))

    return types.void(array, types.intp, array.dtype), emit


@primitive
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring the cache line at a flat index near, without waiting for it."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        place = address_of(context, builder, array, values, 1)
        line = builder.bitcast(place, ir.IntType(8).as_pointer())
        call(builder, "llvm.prefetch.p0", ir.VoidType(), line, INT(0), INT(3), INT(1))

    return types.void(array, types.intp), emit


@primitive
def splat(_: Any, scalar: Any) -> Any:
    """The scalar in every lane."""
    return VECTOR(types.float32), lambda _, builder, __, values: spread(builder, values[0])


@primitive
def lane_of(_: Any, vector: Any, lane: Any) -> Any:
    """The value in one lane."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.extract_element(*values)

    return types.float32(VECTOR, types.intp), emit


@primitive
def fma(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """`left * right + addend`, fused where the processor can."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return call(builder, "llvm.fmuladd.v16f32", FLOATS, *values)

    return VECTOR(VECTOR, VECTOR, VECTOR), emit


@primitive
def magnitude(_: Any, vector: Any) -> Any:
    """Each lane's absolute value."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return call(builder, "llvm.fabs.v16f32", FLOATS, *values)

    return VECTOR(VECTOR), emit


@primitive
def inverse_root(_: Any, vector: Any) -> Any:
    """One over each lane's square root."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.fdiv(FLOATS([1] * LANES), call(builder, "llvm.sqrt.v16f32", FLOATS, *values))

    return VECTOR(VECTOR), emit


@primitive
def if_greater(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then if left > right else otherwise`."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values[:2]), *values[2:])

    return VECTOR(VECTOR, VECTOR, VECTOR, VECTOR), emit


@primitive
def if_higher(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`if_greater` for values that are not negative, which spares the multipliers' ports."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        bits = (builder.bitcast(value, INTS) for value in values[:2])
        return builder.select(builder.icmp_signed(">", *bits), *values[2:])

    return VECTOR(VECTOR, VECTOR, VECTOR, VECTOR), emit


@primitive
def sign_code(_: Any, base: Any, first: Any, second: Any, third: Any, fourth: Any) -> Any:
    """In each lane the bits of an int32: `base`, plus 1, 2 and 4 if these products are negative.

    The products are of the first value with the second, with the third, and with all the others.
    """

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        a, b, c, d = (builder.bitcast(value, INTS) for value in values[1:])
        ab, ac = builder.xor(a, b), builder.xor(a, c)
        code = spread(builder, values[0])
        for bit, product in enumerate((ab, ac, builder.xor(ab, builder.xor(c, d)))):
            sign = builder.lshr(product, spread(builder, INT(31)))
            code = builder.or_(code, builder.shl(sign, spread(builder, INT(bit))))
        return builder.bitcast(code, FLOATS)

    return VECTOR(types.int32, VECTOR, VECTOR, VECTOR, VECTOR), emit


@primitive
def low_halves(_: Any, vector: Any) -> Any:
    """The floats whose leading 16 bits are each lane's last 16. See `arrays.in_pairs`."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        bits = builder.shl(builder.bitcast(values[0], INTS), spread(builder, INT(16)))
        return builder.bitcast(bits, FLOATS)

    return VECTOR(VECTOR), emit


@primitive
def greater_bits(_: Any, left: Any, right: Any) -> Any:
    """An integer whose bit i says whether `left > right` in lane i."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *values), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(VECTOR, VECTOR), emit


@primitive
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit of a non-zero integer."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(1))

    return types.int64(types.int64), emit


@primitive
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes, in a fixed order."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        sums = values[0]
        for stride in (8, 4, 2, 1):
            partners = ir.Constant(INTS, [lane ^ stride for lane in range(LANES)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
        return builder.extract_element(sums, INT(0))

    return types.float32(VECTOR), emit


@primitive
def higher(_: Any, left: Any, right: Any) -> Any:
    """In each lane, the higher of two values that are not negative."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        bits = call(builder, "llvm.smax.v16i32", INTS, *(builder.bitcast(v, INTS) for v in values))
        return builder.bitcast(bits, FLOATS)

    return VECTOR(VECTOR, VECTOR), emit


@primitive
def highest(_: Any, vector: Any) -> Any:
    """The highest of lanes that are not negative."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        bits = call(builder, _INTEGER_MAXIMUM, INT, builder.bitcast(values[0], INTS))
        return builder.bitcast(bits, ir.FloatType())

    return types.float32(VECTOR), emit


@primitive
def largest_lane(_: Any, vector: Any) -> Any:
    """The lane of largest absolute value; the first one among equals. Always 0 to 15."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        bits = builder.and_(builder.bitcast(values[0], INTS), spread(builder, INT(0x7FFFFFFF)))
        top = spread(builder, call(builder, _INTEGER_MAXIMUM, INT, bits))
        winners = builder.bitcast(builder.icmp_signed("==", bits, top), ir.IntType(LANES))
        return builder.cttz(builder.zext(winners, ir.IntType(64)), ir.IntType(1)(1))

    return types.int64(VECTOR), emit


def _define(python_operator: Any, instruction: str) -> None:
    @type_callable(python_operator)
    def typer(_: Any) -> Any:
        return lambda left, right: VECTOR if left == right == VECTOR else None

    @lower_builtin(python_operator, VectorType, VectorType)
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
