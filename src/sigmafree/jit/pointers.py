"""Calls by address. They let one compiled engine serve every model, score and sampler."""

from collections.abc import Callable
from functools import cache
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from numba import types
from numba.extending import intrinsic

from sigmafree.jit.compile import Kernel, signature_of
from sigmafree.jit.internals import address_in, call_at, cgutils

P = ParamSpec("P")
R = TypeVar("R")


def slot(prototype: Callable[P, R]) -> Callable[Concatenate[int, P], R]:
    """Turn a prototype into `call(address, *arguments)`, for kernels that are annotated as it is."""
    wanted = signature_of(prototype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, *given = cgutils.unpack_tuple(builder, values[0])
        kinds = zip(given, signature.args[0].types[1:], wanted.args, strict=True)
        return call_at(context, builder, address, wanted, [context.cast(builder, *kind) for kind in kinds])

    def call(_typing: Any, *arguments: Any) -> Any:
        return wanted.return_type(types.StarArgTuple.from_types(arguments)), emit

    call.__name__, call.__doc__ = prototype.__name__, prototype.__doc__
    caller = intrinsic(call)
    caller.wanted = wanted
    return cast(Callable[Concatenate[int, P], R], caller)


@cache
def address_of(kernel: Kernel[Any, Any], slot: Any) -> int:
    """What `slot` calls a kernel by. A kernel of another signature would corrupt memory, so it is refused."""
    given, wanted = signature_of(kernel.function), slot.wanted
    if (given.return_type, given.args) != (wanted.return_type, wanted.args):
        raise TypeError(f"{kernel.function.__name__} is {given}, but the slot {slot.__name__} takes {wanted}")
    return address_in(kernel.run)
