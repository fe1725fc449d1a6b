"""Short vectors as values in numba kernels, for loops that its vectoriser cannot find.

Everything here is generic LLVM vector IR, which becomes AVX-512, AVX2, SSE2 or NEON as the processor allows.
Operators work lane by lane; the right operand may be a scalar. Nothing checks bounds. numba's cache does not
see edits to this file: touch the files that import it.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype} x {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(
            manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.count)
        )


def lane_function(define: Callable[..., Any]) -> Callable[..., Any]:
    """`define` takes the arguments' types and returns the signature and a function that emits the code."""
    function: Callable[..., Any] = intrinsic(prefer_literal=True)(define)
    return function


def shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), len(lanes))(lanes))


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    if isinstance(kind, Lanes):
        return value
    scalar = context.cast(builder, value, kind, lanes.dtype)
    first = builder.insert_element(context.get_value_type(lanes)(ir.Undefined), scalar, cgutils.int32_t(0))
    return shuffle(builder, first, [0] * lanes.count)


def _pointer(context: Any, builder: Any, kinds: Any, values: Any, lanes: Lanes) -> Any:
    data = context.make_array(kinds[0])(context, builder, values[0]).data
    element = builder.gep(data, [context.cast(builder, values[1], kinds[1], types.intp)])
    return builder.bitcast(element, context.get_value_type(lanes).as_pointer())


@lane_function
def load(_: Any, array: Any, start: Any, count: Any) -> Any:
    """`array[start : start + count]` of a contiguous array. The count is a constant."""
    lanes = Lanes(array.dtype, count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, signature.args, values, lanes), align=1)

    return lanes(array, start, count), emit


@lane_function
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """Write from `array[start]` on. Integers are cut to the array's narrower type."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = _pointer(context, builder, signature.args, values, Lanes(array.dtype, lanes.count))
        stored = context.get_value_type(Lanes(array.dtype, lanes.count))
        builder.store(
            values[2] if stored == values[2].type else builder.trunc(values[2], stored), pointer, align=1
        )

    return types.none(array, start, lanes), emit


@lane_function
def fill(_: Any, value: Any, count: Any) -> Any:
    lanes = Lanes(types.unliteral(value), count.literal_value)
    return lanes(value, count), lambda context, builder, _, values: _broadcast(
        context, builder, values[0], value, lanes
    )


@lane_function
def join(_: Any, first: Any, second: Any) -> Any:
    """Two vectors of one type, end to end."""
    lanes = Lanes(first.dtype, 2 * first.count)
    order = ir.VectorType(ir.IntType(32), lanes.count)(list(range(lanes.count)))
    return lanes(first, second), lambda _, builder, __, values: builder.shuffle_vector(*values, order)


def _fold(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    while (count := vector.type.count) > 1:
        vector = combine(*(shuffle(builder, vector, list(range(first, count, 2))) for first in (0, 1)))
    return builder.extract_element(vector, cgutils.int32_t(0))


@lane_function
def total(_: Any, lanes: Any) -> Any:
    """The sum of a power-of-two number of lanes, neighbours first."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _fold(builder, values[0], builder.fadd if lanes.dtype in types.real_domain else builder.add)

    return lanes.dtype(lanes), emit


@lane_function
def largest(_: Any, lanes: Any) -> Any:
    """Of a power-of-two number of floating-point lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _fold(builder, values[0], lambda a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))

    return lanes.dtype(lanes), emit


@lane_function
def popcount(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(values[0].type, [values[0].type])
        name = f"llvm.ctpop.v{lanes.count}i{lanes.dtype.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return lanes(lanes), emit


@lane_function
def popcount_is_fast(_: Any) -> Any:
    """Whether `popcount` is one instruction. A constant, so the branch not taken is dropped."""

    def emit(context: Any, *_: Any) -> Any:
        _, _, features = context.codegen().magic_tuple()
        return context.get_constant(types.boolean, "+avx512vpopcntdq" in features)

    return types.boolean(), emit


@lane_function
def where(_: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(
            values[0], values[1], _broadcast(context, builder, values[2], otherwise, chosen)
        )

    return chosen(condition, chosen, otherwise), emit


def _define(function: Any, on_integers: str, on_floats: str = "", comparison: str = "") -> None:
    def typer(left: Any, right: Any) -> Any:
        if not isinstance(left, Lanes):
            return None
        return Lanes(types.boolean, left.count) if comparison else left

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right = signature.args
        instruction = getattr(builder, on_floats if isinstance(left.dtype, types.Float) else on_integers)
        operands = values[0], _broadcast(context, builder, values[1], right, left)
        return instruction(comparison, *operands) if comparison else instruction(*operands)

    type_callable(function)(lambda _: typer)
    lower_builtin(function, Lanes, types.Any)(emit)


_define(operator.add, "add", "fadd")
_define(operator.sub, "sub", "fsub")
_define(operator.mul, "mul", "fmul")
_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
_define(operator.le, "icmp_unsigned", "fcmp_ordered", "<=")
