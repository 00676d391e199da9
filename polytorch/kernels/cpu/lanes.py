"""A Numba type for 80 float32 values that are computed side by side, as five vectors of 16.

Numba's own vectoriser suits long loops. Ours would be five vectors long, and spend their time on
alias checks and remainders. LLVM maps this type to whatever registers the processor has. Plain
numbers mix with it and are rounded to float32.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

VECTORS, LENGTH = 5, 16
WIDTH = VECTORS * LENGTH
Lanes = Any  # it exists in compiled code only

FLOATS, INTEGERS = ir.VectorType(ir.FloatType(), LENGTH), ir.VectorType(ir.IntType(32), LENGTH)
MANTISSA, BIAS = INTEGERS([23] * LENGTH), INTEGERS([127] * LENGTH)


class Vectors(types.Type):
    def __init__(self, name: str, element: ir.Type) -> None:
        super().__init__(name)
        self.element = element


@register_model(Vectors)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vectors) -> None:
        super().__init__(manager, kind, ir.ArrayType(ir.VectorType(kind.element, LENGTH), VECTORS))


lanes, mask = Vectors("lanes", ir.FloatType()), Vectors("mask", ir.IntType(1))


def _vectors(context: Any, builder: Any, kind: Any, value: Any) -> list[Any]:
    """An argument's vectors. A plain number is repeated in every lane."""
    if isinstance(kind, Vectors):
        return cgutils.unpack_tuple(builder, value, VECTORS)
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(FLOATS(None), number, ir.IntType(32)(0))
    return [builder.shuffle_vector(first, first, INTEGERS(None))] * VECTORS


def _lowered(build: Callable[..., Any]) -> Callable[..., Any]:
    """Applies `build(builder, *arguments)` to each vector in turn."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = (
            _vectors(context, builder, *a) for a in zip(signature.args, values, strict=True)
        )
        return cgutils.pack_array(
            builder, [build(builder, *v) for v in zip(*arguments, strict=True)]
        )

    return lower


def _operator(symbol: Callable[..., Any], build: Callable[..., Any], result: Vectors) -> None:
    type_callable(symbol)(lambda _: lambda a, b: result if lanes in (a, b) else None)
    for kinds in ((Vectors, Vectors), (Vectors, types.Number), (types.Number, Vectors)):
        lower_builtin(symbol, *kinds)(_lowered(build))


_operator(operator.add, ir.IRBuilder.fadd, lanes)
_operator(operator.sub, ir.IRBuilder.fsub, lanes)
_operator(operator.mul, ir.IRBuilder.fmul, lanes)
_operator(operator.truediv, ir.IRBuilder.fdiv, lanes)
_operator(operator.lt, lambda builder, a, b: builder.fcmp_ordered("<", a, b), mask)
_operator(operator.gt, lambda builder, a, b: builder.fcmp_ordered(">", a, b), mask)


def _function(build: Callable[..., Any], arguments: int = 1) -> Any:
    if arguments == 1:
        return intrinsic(lambda _, x: (lanes(x), _lowered(build)))
    return intrinsic(lambda _, x, y, z: (lanes(x, y, z), _lowered(build)))


def _llvm(name: str) -> Callable[..., Any]:
    def build(builder: Any, *values: Any) -> Any:
        kind = ir.FunctionType(FLOATS, [FLOATS] * len(values))
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LENGTH}f32")
        return builder.call(function, values)

    return build


def _power_of_two(builder: Any, n: Any) -> Any:
    """2ⁿ for whole n from -126 to 127. Adding 2²³ leaves a float's integer in its low bits."""
    biased = builder.bitcast(builder.fadd(n, FLOATS([2.0**23 + 127] * LENGTH)), INTEGERS)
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


@intrinsic
def total(_: Any, x: Any) -> Any:
    """The sum of all lanes, in a fixed order."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = reduce(builder.fadd, _vectors(context, builder, lanes, values[0]))
        for distance in (8, 4, 2, 1):
            partners = INTEGERS([lane ^ distance for lane in range(LENGTH)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float32(lanes), lower


def _addresses(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """Of the vectors of array[i], in a contiguous float32 array of the shape [n, WIDTH]."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    rows = builder.bitcast(data, ir.ArrayType(FLOATS, VECTORS).as_pointer())
    return [builder.gep(rows, [values[1], ir.IntType(32)(k)]) for k in range(VECTORS)]


@intrinsic
def load(_: Any, array: Any, i: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        addresses = _addresses(context, builder, signature, values)
        return cgutils.pack_array(builder, [builder.load(at, align=4) for at in addresses])

    return lanes(array, types.intp), lower


@intrinsic
def store(_: Any, array: Any, i: Any, x: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        for k, address in enumerate(_addresses(context, builder, signature, values)):
            builder.store(builder.extract_value(values[2], k), address, align=4)

    return types.void(array, types.intp, lanes), lower
