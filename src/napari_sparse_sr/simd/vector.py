"""A 16-lane float32 vector for numba kernels.

LLVM lowers the type for any processor: one AVX-512 register, two AVX2 or four SSE or NEON.
Lanes never depend on their neighbours, so a pixel's value does not depend on its lane.
Memory is addressed by a flat index into a C-contiguous array of any number of dimensions.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .arrays import LANES

_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(_INT, LANES)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="float32x16")


_VECTOR = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _primitive(typer: Callable[..., Any]) -> Any:
    return intrinsic(typer)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, lanes: int) -> Any:
    if kind.layout != "C":
        raise TypeError("vector primitives need C-contiguous arrays")
    fields = context.make_array(kind)(context, builder, array)
    if config.BOUNDSCHECK:  # type: ignore[attr-defined]
        for offset in (0, lanes - 1):
            position = builder.add(index, index.type(offset))
            cgutils.do_boundscheck(context, builder, position, fields.nitems)
    element = context.get_data_type(kind.dtype)
    target = ir.VectorType(element, lanes) if lanes > 1 else element
    return builder.bitcast(builder.gep(fields.data, [index]), target.as_pointer())


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _spread(builder: Any, scalar: Any) -> Any:
    blank = ir.Constant(ir.VectorType(scalar.type, LANES), None)
    first = builder.insert_element(blank, scalar, _INT(0))
    return builder.shuffle_vector(first, blank, ir.Constant(_INTS, None))


@_primitive
def load(_: Any, array: Any, index: Any) -> Any:
    """Sixteen float32 values from a flat index on."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values[0], values[1], LANES), align=4)

    return _VECTOR(array, types.intp), emit


@_primitive
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write sixteen float32 values from a flat index on."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values[0], values[1], LANES), 4)

    return types.void(array, types.intp, _VECTOR), emit


@_primitive
def peek(_: Any, array: Any, index: Any) -> Any:
    """One value at a flat index, without numba's test for a negative index."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values[0], values[1], 1))

    return array.dtype(array, types.intp), emit


@_primitive
def poke(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write one value at a flat index, cast to the array's type."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values[0], values[1], 1))

    return types.void(array, types.intp, array.dtype), emit


@_primitive
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring the cache line at a flat index near."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        address = _address(context, builder, array, values[0], values[1], 1)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))

    return types.void(array, types.intp), emit


@_primitive
def splat(_: Any, scalar: Any) -> Any:
    """The scalar in every lane."""
    return _VECTOR(types.float32), lambda _, builder, __, values: _spread(builder, values[0])


@_primitive
def fma(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """`left * right + addend`, fused where the processor can."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return _call(builder, "llvm.fmuladd.v16f32", _FLOATS, *values)

    return _VECTOR(_VECTOR, _VECTOR, _VECTOR), emit


@_primitive
def magnitude(_: Any, vector: Any) -> Any:
    """Each lane's absolute value."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return _call(builder, "llvm.fabs.v16f32", _FLOATS, *values)

    return _VECTOR(_VECTOR), emit


@_primitive
def if_greater(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then if left > right else otherwise`."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values[:2]), *values[2:])

    return _VECTOR(_VECTOR, _VECTOR, _VECTOR, _VECTOR), emit


@_primitive
def greater_bits(_: Any, left: Any, right: Any) -> Any:
    """An integer whose bit i says whether `left > right` in lane i."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *values), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(_VECTOR, _VECTOR), emit


@_primitive
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit of a non-zero integer."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(1))

    return types.int64(types.int64), emit


@_primitive
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes, in a fixed order."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        sums = values[0]
        for stride in (8, 4, 2, 1):
            partners = ir.Constant(_INTS, [lane ^ stride for lane in range(LANES)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
        return builder.extract_element(sums, _INT(0))

    return types.float32(_VECTOR), emit


@_primitive
def largest_lane(_: Any, vector: Any) -> Any:
    """The lane of largest absolute value; the first one among equals. Always 0 to 15."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        # Non-negative floats order as their bits do, and integers have no NaN.
        bits = builder.and_(builder.bitcast(values[0], _INTS), _spread(builder, _INT(0x7FFFFFFF)))
        top = _spread(builder, _call(builder, "llvm.vector.reduce.smax.v16i32", _INT, bits))
        winners = builder.bitcast(builder.icmp_signed("==", bits, top), ir.IntType(LANES))
        return builder.cttz(builder.zext(winners, ir.IntType(64)), ir.IntType(1)(1))

    return types.int64(_VECTOR), emit


@_primitive
def join_halves(_: Any, high: Any, low: Any) -> Any:
    """Two vectors rounded to bfloat16 and held in one, which halves a table's cache traffic."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        half, shift = _spread(builder, _INT(0x8000)), _spread(builder, _INT(16))
        top, bottom = (
            builder.lshr(builder.add(builder.bitcast(v, _INTS), half), shift) for v in values
        )
        return builder.bitcast(builder.or_(builder.shl(top, shift), bottom), _FLOATS)

    return _VECTOR(_VECTOR, _VECTOR), emit


@_primitive
def split_halves(_: Any, vector: Any) -> Any:
    """The two vectors that `join_halves` joined."""
    pair = types.UniTuple(_VECTOR, 2)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], _INTS)
        high = builder.and_(bits, _spread(builder, _INT(-0x10000)))
        low = builder.shl(bits, _spread(builder, _INT(16)))
        return context.make_tuple(builder, pair, [builder.bitcast(v, _FLOATS) for v in (high, low)])

    return pair(_VECTOR), emit


def _define(python_operator: Any, instruction: str) -> None:
    @type_callable(python_operator)
    def typer(_: Any) -> Any:
        return lambda left, right: _VECTOR if left == right == _VECTOR else None

    @lower_builtin(python_operator, _VectorType, _VectorType)
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
