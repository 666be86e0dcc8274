"""The vector types, and the pieces of LLVM code that their primitives share."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from .arrays import LANES

INT = ir.IntType(32)
FLOATS = ir.VectorType(ir.FloatType(), LANES)
INTS = ir.VectorType(INT, LANES)


class VectorType(types.Type):
    """Sixteen lanes that numba keeps in registers."""


VECTOR, SUMS = VectorType("float32x16"), VectorType("int32x16")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, FLOATS if numba_type == VECTOR else INTS)


def primitive(typer: Callable[..., Any]) -> Any:
    """Declare an intrinsic. Callers leave out its first argument, which mypy cannot know."""
    return intrinsic(typer)


def address_of(context: Any, builder: Any, kind: Any, place: Any, lanes: int) -> Any:
    """A pointer to `lanes` elements at a `place`, which is an array and a flat index into it."""
    if kind.layout != "C":
        raise TypeError("vector primitives need C-contiguous arrays")
    array, index = place
    fields = context.make_array(kind)(context, builder, array)
    if config.BOUNDSCHECK:  # type: ignore[attr-defined]
        for offset in (0, lanes - 1):
            position = builder.add(index, index.type(offset))
            cgutils.do_boundscheck(context, builder, position, fields.nitems)
    element = context.get_data_type(kind.dtype)
    target = ir.VectorType(element, lanes) if lanes > 1 else element
    return builder.bitcast(builder.gep(fields.data, [index]), target.as_pointer())


def call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Call one of LLVM's own intrinsics."""
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def spread(builder: Any, scalar: Any, lanes: int = LANES) -> Any:
    """A scalar in every lane."""
    blank = ir.Constant(ir.VectorType(scalar.type, lanes), None)
    first = builder.insert_element(blank, scalar, INT(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(INT, lanes), None))


def pick(builder: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    """The given lanes of two vectors laid end to end."""
    return builder.shuffle_vector(first, second, ir.VectorType(INT, len(lanes))(list(lanes)))


def rounded(builder: Any, vector: Any) -> tuple[Any, Any]:
    """Floats under 2**22, rounded: as the low 16 bits of integers, and as floats."""
    rounder = spread(builder, ir.FloatType()(1.5 * 2**23))  # its last bit is worth 1
    bits = builder.fadd(vector, rounder)
    return builder.bitcast(bits, INTS), builder.fsub(bits, rounder)


def processor(context: Any) -> set[str]:
    """What numba is compiling for: the architecture, such as `x86_64`, and features as `+avx2`."""
    triple, _, features = context.codegen().magic_tuple()
    return {triple.partition("-")[0], *features.split(",")}
