"""A Numba type for 16 float32 values that are computed side by side.

Numba's own vectoriser suits long loops. Ours are five vectors long, and would spend their time on
alias checks and remainders. LLVM maps this type to whatever registers the processor has. Plain
numbers mix with it and are rounded to float32.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
Lanes = Any  # it exists in compiled code only

FLOATS, INTEGERS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(ir.IntType(32), WIDTH)
MANTISSA, BIAS = INTEGERS([23] * WIDTH), INTEGERS([127] * WIDTH)


class Vector(types.Type):
    def __init__(self, name: str, element: ir.Type) -> None:
        super().__init__(name)
        self.element = element


@register_model(Vector)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(vector.element, WIDTH))


lanes, mask = Vector("lanes", ir.FloatType()), Vector("mask", ir.IntType(1))


def _vectors(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """The arguments, with each plain number repeated in every lane."""
    for kind, value in zip(signature.args, values, strict=True):
        if not isinstance(kind, Vector):
            number = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(FLOATS(None), number, ir.IntType(32)(0))
            value = builder.shuffle_vector(first, first, INTEGERS(None))
        yield value


def _operator(symbol: Callable[..., Any], build: Callable[..., Any], result: Vector) -> None:
    type_callable(symbol)(lambda _: lambda a, b: result if lanes in (a, b) else None)
    for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(symbol, *kinds)(lambda c, b, s, values: build(b, *_vectors(c, b, s, values)))


_operator(operator.add, ir.IRBuilder.fadd, lanes)
_operator(operator.sub, ir.IRBuilder.fsub, lanes)
_operator(operator.mul, ir.IRBuilder.fmul, lanes)
_operator(operator.truediv, ir.IRBuilder.fdiv, lanes)
_operator(operator.lt, lambda builder, a, b: builder.fcmp_ordered("<", a, b), mask)
_operator(operator.gt, lambda builder, a, b: builder.fcmp_ordered(">", a, b), mask)


def _function(build: Callable[..., Any], arguments: int = 1) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return build(builder, *_vectors(context, builder, signature, values))

    if arguments == 1:
        return intrinsic(lambda _, x: (lanes(x), lower))
    return intrinsic(lambda _, x, y, z: (lanes(x, y, z), lower))


def _llvm(name: str) -> Callable[..., Any]:
    def build(builder: Any, *values: Any) -> Any:
        kind = ir.FunctionType(FLOATS, [FLOATS] * len(values))
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
        return builder.call(function, values)

    return build


def _power_of_two(builder: Any, n: Any) -> Any:
    """2ⁿ for whole n from -126 to 127. Adding 2²³ leaves a float's integer in its low bits."""
    biased = builder.bitcast(builder.fadd(n, FLOATS([2.0**23 + 127] * WIDTH)), INTEGERS)
    return builder.bitcast(builder.shl(biased, MANTISSA), FLOATS)


def _exponent(builder: Any, x: Any) -> Any:
    """⌊log₂ x⌋ for x > 0."""
    biased = builder.lshr(builder.bitcast(x, INTEGERS), MANTISSA)
    return builder.sitofp(builder.sub(biased, BIAS), FLOATS)


repeat = _function(lambda _, x: x)
fabs, rint, sqrt = (_function(_llvm(name)) for name in ("fabs", "rint", "sqrt"))
power_of_two, exponent = _function(_power_of_two), _function(_exponent)
fma = _function(_llvm("fmuladd"), arguments=3)
where = _function(ir.IRBuilder.select, arguments=3)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Of array[i, j], in a contiguous float32 array whose last axis is WIDTH long."""
    kind, (array, i, j) = signature.args[0], values[:3]
    array = context.make_array(kind)(context, builder, array)
    index = [i, j, context.get_constant(types.intp, 0)]
    shape = [*cgutils.unpack_tuple(builder, array.shape)[:2], index[2].type(WIDTH)]
    first = cgutils.get_item_pointer2(context, builder, array.data, shape, None, "C", index)
    return builder.bitcast(first, FLOATS.as_pointer())


@intrinsic
def load(_: Any, array: Any, i: Any, j: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return lanes(array, types.intp, types.intp), lower


@intrinsic
def store(_: Any, array: Any, i: Any, j: Any, x: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[3], _address(context, builder, signature, values), align=4)

    return types.void(array, types.intp, types.intp, lanes), lower
