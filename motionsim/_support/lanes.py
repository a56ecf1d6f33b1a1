"""Vectors of a fixed length for kernels, which stay in the processor's registers.

The compiler vectorises plain loops itself, but only through memory. These are for the few loops
that must keep several sums in registers. It splits them to fit any processor.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_INDEX = ir.IntType(32)


class Lanes(types.Type):
    """Supports +, −, ×, ÷, `max` and `min`, with the type of the left side.

    The right side is a number, or lanes of the same type or of unsigned whole numbers.
    """

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))


def aligned(values: np.ndarray) -> np.ndarray:
    """A contiguous copy that starts on a cache line, so that no load of a row straddles two."""
    room = np.empty(values.nbytes + 64, np.uint8)
    copy = np.ndarray(values.shape, values.dtype, room, -room.ctypes.data % 64)
    copy[...] = values
    return copy


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, kind: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value if given == kind else builder.uitofp(value, context.get_value_type(kind))
    empty = ir.Constant(context.get_value_type(kind), ir.Undefined)
    first = builder.insert_element(
        empty, context.cast(builder, value, given, kind.dtype), _INDEX(0)
    )
    zeros = ir.Constant(ir.VectorType(_INDEX, kind.count), None)
    return builder.shuffle_vector(first, empty, zeros)


def _address(context: Any, builder: Any, signature: Any, values: Any, kind: Lanes) -> Any:
    start = context.make_array(signature.args[0])(context, builder, values[0]).data
    place = builder.gep(start, [values[1]])
    return builder.bitcast(place, context.get_value_type(kind).as_pointer())


def _load(_: Any, array: Any, at: Any, count: Any) -> Any:
    """`count` values of a contiguous array, from its `at`th in all. No bound is checked."""
    if array.layout != "C" or not isinstance(count, types.IntegerLiteral):
        return None
    kind = Lanes(array.dtype, count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, kind), align=1)

    return kind(array, types.intp, count), emit


def _store(_: Any, array: Any, at: Any, kind: Any) -> Any:
    """The reverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, kind), align=1)

    fits = array.layout == "C" and array.dtype == kind.dtype
    return (types.none(array, types.intp, kind), emit) if fits else None


def _filled(_: Any, value: Any, count: Any) -> Any:
    """Lanes that hold `count` copies of a number."""
    kind = Lanes(value, count.literal_value)

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return _as_lanes(context, builder, values[0], value, kind)

    return kind(value, count), emit


def _total(_: Any, kind: Any) -> Any:
    """The sum of the lanes, of which there must be a power of two."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        (vector,) = values
        while half := vector.type.count // 2:
            ranges = range(half), range(half, 2 * half)
            picks = (ir.Constant(ir.VectorType(_INDEX, half), list(each)) for each in ranges)
            vector = builder.fadd(*(builder.shuffle_vector(vector, vector, p) for p in picks))
        return builder.extract_element(vector, _INDEX(0))

    return kind.dtype(kind), emit


def _below(_: Any, kind: Any, limit: Any) -> Any:
    """A word with a bit set for each of 64 unsigned lanes that is below `limit`."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        limits = _as_lanes(context, builder, values[1], limit, kind)
        return builder.bitcast(builder.icmp_unsigned("<", values[0], limits), ir.IntType(64))

    return types.uint64(kind, limit), emit


def _lane(_: Any, kind: Any, at: Any) -> Any:
    """One of the lanes."""
    return kind.dtype(kind, at), lambda _c, builder, _s, values: builder.extract_element(*values)


def _root(_: Any, kind: Any) -> Any:
    """The square root of each lane."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        name, vector = f"llvm.sqrt.v{kind.count}f{kind.dtype.bitwidth}", values[0].type
        shape = ir.FunctionType(vector, [vector])
        return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), values)

    return kind(kind), emit


def _define(function: Callable[..., Any], apply: Callable[[Any, Any, Any, Any], Any]) -> None:
    def typer(_: Any) -> Any:
        return lambda left, right: left if isinstance(left, Lanes) else None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, given = signature.args
        right = _as_lanes(context, builder, values[1], given, kind)
        return apply(builder, kind.dtype, values[0], right)

    type_callable(function)(typer)
    for other in (Lanes, types.Number):
        lower_builtin(function, Lanes, other)(emit)


def _arithmetic(name: str) -> Callable[[Any, Any, Any, Any], Any]:
    def apply(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        instruction = f"f{name}" if isinstance(dtype, types.Float) else name
        return getattr(builder, instruction)(left, right)

    return apply


def _extreme(comparison: str) -> Callable[[Any, Any, Any, Any], Any]:
    def pick(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        signed = builder.icmp_signed if getattr(dtype, "signed", 0) else builder.icmp_unsigned
        compare = builder.fcmp_ordered if isinstance(dtype, types.Float) else signed
        return builder.select(compare(comparison, left, right), left, right)

    return pick


for _name in ("add", "sub", "mul"):
    _define(getattr(operator, _name), _arithmetic(_name))
    _define(getattr(operator, f"i{_name}"), _arithmetic(_name))
_define(operator.truediv, _arithmetic("div"))
_define(max, _extreme(">"))
_define(min, _extreme("<"))

load: Any = intrinsic(prefer_literal=True)(_load)
store: Any = intrinsic(_store)
filled: Any = intrinsic(prefer_literal=True)(_filled)
total: Any = intrinsic(_total)
below: Any = intrinsic(_below)
lane: Any = intrinsic(_lane)
root: Any = intrinsic(_root)
