"""Eight floats as one value.

Kernels are written as scalar formulas on `Lanes`, which hold eight rows or eight samples. LLVM maps them onto the
machine's SIMD registers, so speed never depends on whether a loop happened to vectorise. Plain numbers mix with lanes,
and the functions here take either.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model

from sigmafree.jit.internals import AbstractTemplate, cgutils, infer_global, populate_array

WIDTH = 8
Lanes: TypeAlias = Any

_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_WORDS = ir.VectorType(ir.IntType(64), WIDTH)
_FLAGS = ir.VectorType(ir.IntType(1), WIDTH)
_FUSE = ("contract",)


class _LanesType(types.Type):
    def unify(self, _typing: Any, other: Any) -> Any:
        return self if self == _lanes and isinstance(other, types.Float) else None


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS if kind == _lanes else _FLAGS)


_lanes, _flags = _LanesType("Lanes"), _LanesType("Flags")


@lower_cast(types.Number, _LanesType)
def _broadcast(context: Any, builder: Any, source: Any, _target: Any, value: Any) -> Any:
    first = builder.insert_element(_FLOATS(None), context.cast(builder, value, source, types.float64), _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, WIDTH)(None))


def _llvm(builder: Any, name: str, result: Any, *values: Any) -> Any:
    suffix = f"v{WIDTH}f64" if values[-1].type == _FLOATS else "f64"
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}")
    return builder.call(function, values, fastmath=("reassoc",))


def _define(operations: list[Any], operand: Any, result: Any, emit: Callable[..., Any], arity: int = 2) -> None:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(context.cast(builder, value, kind, operand) for value, kind in pairs))

    def generic(_template: Any, args: Any, _kws: Any) -> Any:
        fits = operand in args and all(kind == operand or isinstance(kind, types.Number) for kind in args)
        return result(*args) if fits else None

    mixed = [(operand, types.Number), (types.Number, operand)] if arity == 2 else []
    for operation in operations:
        infer_global(operation)(type("LanesTemplate", (AbstractTemplate,), {"generic": generic}))
        for kinds in [(operand,) * arity, *mixed]:
            lower_builtin(operation, *kinds)(lower)


_define([operator.add, operator.iadd], _lanes, _lanes, lambda b, x, y: b.fadd(x, y, flags=_FUSE))
_define([operator.sub, operator.isub], _lanes, _lanes, lambda b, x, y: b.fsub(x, y, flags=_FUSE))
_define([operator.mul, operator.imul], _lanes, _lanes, lambda b, x, y: b.fmul(x, y, flags=_FUSE))
_define([operator.truediv, operator.itruediv], _lanes, _lanes, lambda b, x, y: b.fdiv(x, y))
_define([operator.neg], _lanes, _lanes, lambda b, x: b.fneg(x), arity=1)
_define([abs], _lanes, _lanes, lambda b, x: _llvm(b, "fabs", _FLOATS, x), arity=1)
_define([operator.lt], _lanes, _flags, lambda b, x, y: b.fcmp_ordered("<", x, y))
_define([operator.gt], _lanes, _flags, lambda b, x, y: b.fcmp_ordered(">", x, y))
_define([operator.and_, operator.iand], _flags, _flags, lambda b, x, y: b.and_(x, y))
_define([operator.or_, operator.ior], _flags, _flags, lambda b, x, y: b.or_(x, y))
_define([operator.invert], _flags, _flags, lambda b, x: b.not_(x), arity=1)


def _common(*kinds: Any) -> Any:
    return _lanes if _lanes in kinds or _flags in kinds else types.float64


def _plain(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda _context, builder, _signature, values: emit(builder, *values)


def _lifted(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Like `_plain`, with numbers among the operands first made the result's type."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        lifted = [
            v if k in (_flags, types.boolean) else context.cast(builder, v, k, signature.return_type) for v, k in pairs
        ]
        return emit(builder, *lifted)

    return lower


@intrinsic
def splat(_typing: Any, number: Any) -> Any:
    """The number in every lane."""
    return _lanes(number), _lifted(lambda _b, x: x)


@intrinsic
def where(_typing: Any, condition: Any, yes: Any, no: Any) -> Any:
    return _common(condition, yes, no)(condition, yes, no), _lifted(lambda b, c, x, y: b.select(c, x, y))


@intrinsic
def minimum(_typing: Any, first: Any, second: Any) -> Any:
    """The smaller; `second` where either is NaN."""
    return _common(first, second)(first, second), _lifted(lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))


@intrinsic
def maximum(_typing: Any, first: Any, second: Any) -> Any:
    """The larger; `second` where either is NaN."""
    return _common(first, second)(first, second), _lifted(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))


@intrinsic
def sqrt(_typing: Any, value: Any) -> Any:
    return _common(value)(value), _lifted(lambda b, x: _llvm(b, "sqrt", x.type, x))


@intrinsic
def floor(_typing: Any, value: Any) -> Any:
    return _common(value)(value), _lifted(lambda b, x: _llvm(b, "floor", x.type, x))


@intrinsic
def rough_log2(_typing: Any, value: Any) -> Any:
    """log2 of positive lanes, read off their bits: exact at powers of two and linear between."""

    def emit(builder: Any, x: Any) -> Any:
        bits = builder.lshr(builder.bitcast(x, _WORDS), _WORDS([32] * WIDTH))
        top = builder.sitofp(builder.trunc(bits, ir.VectorType(_INT, WIDTH)), _FLOATS)
        scaled = builder.fmul(top, _FLOATS([2.0**-20] * WIDTH), flags=_FUSE)
        return builder.fsub(scaled, _FLOATS([1023.0] * WIDTH), flags=_FUSE)

    return _lanes(value), _plain(emit)


TAGS = 2**22


@intrinsic
def tagged(_typing: Any, value: Any, tag: Any) -> Any:
    """Lanes with an integer under `TAGS` in their last bits, so that sorting them carries it along."""

    def emit(builder: Any, x: Any, word: Any) -> Any:
        first = builder.insert_element(_WORDS(None), word, _INT(0))
        words = builder.shuffle_vector(first, first, ir.VectorType(_INT, WIDTH)(None))
        cleared = builder.and_(builder.bitcast(x, _WORDS), _WORDS([-TAGS] * WIDTH))
        return builder.bitcast(builder.or_(cleared, words), _FLOATS)

    return _lanes(value, types.int64), _plain(emit)


@intrinsic
def total(_typing: Any, value: Any) -> Any:
    """The sum of the lanes."""
    zero = ir.DoubleType()(0.0)
    return types.float64(value), _plain(lambda b, x: _llvm(b, "vector.reduce.fadd", zero.type, zero, x))


@intrinsic
def bits(_typing: Any, flags: Any) -> Any:
    """The result of a comparison as an integer, lane 0 in the lowest bit."""
    return types.int64(flags), _plain(lambda b, x: b.zext(b.bitcast(x, ir.IntType(WIDTH)), ir.IntType(64)))


@intrinsic
def lane(_typing: Any, value: Any, index: Any) -> Any:
    return types.float64(value, types.int64), _plain(lambda b, x, i: b.extract_element(x, i))


@intrinsic
def with_lane(_typing: Any, value: Any, index: Any, number: Any) -> Any:
    return _lanes(value, types.int64, types.float64), _plain(lambda b, x, i, y: b.insert_element(x, y, i))


def _view(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    element = context.get_data_type(kind.dtype)
    strides = [context.get_constant(types.intp, context.get_abi_sizeof(element))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    view = context.make_array(kind)(context, builder)
    populate_array(view, builder.bitcast(data, element.as_pointer()), shape, strides, strides[-1], meminfo=None)
    return view._getvalue()


@intrinsic
def packs(_typing: Any, array: Any) -> Any:
    """A contiguous float array seen as lanes. Its last axis must be a whole number of them, unless it is 1-D."""
    if array.layout != "C" or array.dtype != types.float64:
        return None
    kind = types.Array(_lanes, array.ndim, "C", aligned=False)

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        source = context.make_array(array)(context, builder, values[0])
        *shape, last = cgutils.unpack_tuple(builder, source.shape)
        return _view(context, builder, kind, source.data, [*shape, builder.udiv(last, last.type(WIDTH))])

    return kind(array), emit


@intrinsic
def windows(_typing: Any, array: Any) -> Any:
    """A 1-D float array seen as overlapping lanes: entry i holds its floats from i on."""
    kind = types.Array(_lanes, 1, "A", aligned=False)

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        source, view = (
            context.make_array(array)(context, builder, values[0]),
            context.make_array(kind)(context, builder),
        )
        length, data = (
            builder.sub(source.nitems, source.nitems.type(WIDTH - 1)),
            builder.bitcast(source.data, view.data.type),
        )
        populate_array(view, data, [length], [length.type(8)], length.type(8 * WIDTH), meminfo=None)
        return view._getvalue()

    return (kind(array), emit) if array == types.float64[::1] else None


def _on_stack(element: Any) -> Any:
    def allocate(_typing: Any, *lengths: Any) -> Any:
        if not all(isinstance(length, types.IntegerLiteral) for length in lengths):
            return None
        kind, size = types.Array(element, len(lengths), "C"), 1
        for length in lengths:
            size *= length.literal_value

        def emit(context: Any, builder: Any, _signature: Any, _values: Any) -> Any:
            with builder.goto_entry_block():
                data = builder.alloca(context.get_data_type(element), size)
            data.align = 8 * WIDTH
            shape = [context.get_constant(types.intp, length.literal_value) for length in lengths]
            return _view(context, builder, kind, data, shape)

        return kind(types.StarArgTuple.from_types(lengths)), emit

    return intrinsic(prefer_literal=True)(allocate)


# Uninitialised arrays of a constant shape that live until the function returns.
stack_lanes, stack_floats, stack_integers = _on_stack(_lanes), _on_stack(types.float64), _on_stack(types.int64)


@intrinsic
def float_bits(_typing: Any, number: Any) -> Any:
    """The bits of a float as an integer. For numbers from zero up, they sort as the numbers do."""
    return types.int64(types.float64), _plain(lambda b, x: b.bitcast(x, ir.IntType(64)))


@intrinsic
def bits_float(_typing: Any, word: Any) -> Any:
    return types.float64(types.int64), _plain(lambda b, x: b.bitcast(x, ir.DoubleType()))


@intrinsic
def trailing_zeros(_typing: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _context, builder, _sig, args: builder.cttz(args[0], cgutils.false_bit)
