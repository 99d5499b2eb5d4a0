"""Calls by address. They let one compiled engine serve every model, score and sampler."""

from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from sigmafree.jit.compile import signature_of

P = ParamSpec("P")
R = TypeVar("R")


def slot(prototype: Callable[P, R]) -> Callable[Concatenate[int, P], R]:
    """Turn a prototype into `call(address, *arguments)`, for kernels that are annotated as it is."""
    wanted = signature_of(prototype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, *given = cgutils.unpack_tuple(builder, values[0])
        kinds = zip(given, signature.args[0].types[1:], wanted.args, strict=True)
        arguments = [context.cast(builder, *kind) for kind in kinds]
        pointer = context.call_conv.get_function_type(wanted.return_type, wanted.args).as_pointer()
        function = builder.inttoptr(address, pointer)
        status, result = context.call_conv.call_function(builder, function, wanted.return_type, wanted.args, arguments)
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)
        return result

    def call(_typing: Any, *arguments: Any) -> Any:
        return wanted.return_type(types.StarArgTuple.from_types(arguments)), emit

    call.__name__, call.__doc__ = prototype.__name__, prototype.__doc__
    return cast(Callable[Concatenate[int, P], R], intrinsic(call))
