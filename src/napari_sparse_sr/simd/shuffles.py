"""Primitives that move values between lanes."""

from typing import Any

from numba import types

from .lowering import address_of, pick, primitive

SQUARE = 8  # the side of what `transpose_square` turns


@primitive
def transpose_square(
    _: Any, source: Any, start: Any, stride: Any, target: Any, index: Any, pitch: Any
) -> Any:
    """Write 8x8 float32 values, whose rows lie `stride` apart, as columns of rows `pitch` apart.

    Rows are read in halves, so that no shuffle has to cross the middle of an AVX register.
    """

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        def place(kind: Any, given: Any, row: int, column: int, lanes: int) -> Any:
            array, first, step = given
            at = builder.add(builder.mul(step, step.type(row)), step.type(column))
            return address_of(context, builder, kind, (array, builder.add(first, at)), lanes)

        def half(row: int, column: int) -> Any:
            return builder.load(place(source, values[:3], row, column, 4), align=4)

        for column in (0, 4):
            rows = [
                pick(builder, half(y, column), half(y + 4, column), [*range(8)]) for y in range(4)
            ]
            for side, pairs in enumerate(
                ([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15])
            ):
                upper, lower = (pick(builder, rows[y], rows[y + 1], pairs) for y in (0, 2))
                for x, fours in enumerate(
                    ([0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15])
                ):
                    out = place(target, values[3:], column + 2 * side + x, 0, SQUARE)
                    builder.store(pick(builder, upper, lower, fours), out, 4)

    return types.void(source, types.intp, types.intp, target, types.intp, types.intp), emit
