"""The decorators that compile our code, with every JIT option in one place."""

import sys
import typing
from collections.abc import Callable
from functools import cache, cached_property
from types import SimpleNamespace
from typing import Any, Generic, ParamSpec, TypeVar, cast

from numba import njit, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.extending import register_jitable

from sigmafree.jit.cache import cache_for, fingerprint

P = ParamSpec("P")
R = TypeVar("R")

# NaN and infinity keep their meaning: they mark outliers and failed solves.
OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}, "no_cfunc_wrapper": True}
SCALARS = {int: types.int64, float: types.float64, bool: types.boolean, type(None): types.none}


def numba_type(annotation: Any) -> Any:
    if annotation in SCALARS:
        return SCALARS[annotation]
    if typing.get_origin(annotation) is typing.Annotated:
        return annotation.__metadata__[0]
    if typing.get_origin(annotation) is tuple:
        return types.BaseTuple.from_types([numba_type(field) for field in typing.get_args(annotation)])
    fields = typing.get_type_hints(annotation, include_extras=True).values()
    return types.BaseTuple.from_types([numba_type(field) for field in fields], annotation)


def signature_of(function: Callable[..., Any]) -> Any:
    hints = {name: numba_type(hint) for name, hint in typing.get_type_hints(function, include_extras=True).items()}
    return hints.pop("return")(*hints.values())


class _LinkedOnly(JITCodeLibrary):
    """A helper is optimised and made machine code inside each kernel that links it, so not on its own as well."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        # Numba stores a function's environment in its machine code, of which there is none.
        return SimpleNamespace(set_env=lambda _name, _environment: None)


class _HelperCompiler(Compiler):
    def __init__(self, typing: Any, target: Any, _library: Any, *rest: Any) -> None:
        super().__init__(typing, target, _LinkedOnly(target.codegen(), "helper"), *rest)


class _Helper(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Numba would compile once more for each literal argument.
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)

    def __call__(self, *args: Any) -> Any:
        raise TypeError(f"{self.__name__} can be called from compiled code only")


def _helper(function: Callable[P, R], inline: bool, allocates: bool = False) -> Callable[P, R]:
    options = {**OPTIONS, "nopython": True, "_nrt": allocates, "no_cpython_wrapper": True, "forceinline": inline}
    return cast(Callable[P, R], _Helper(function, targetoptions=options, pipeline_class=_HelperCompiler))


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """A function for compiled callers. It counts no references, so it can neither allocate nor return an array."""
    return _helper(function, inline=False)


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """A helper that is small, or in an innermost loop."""
    return _helper(function, inline=True)


def shared(function: Callable[P, R]) -> Callable[P, R]:
    """A function that runs as plain Python from Python, and compiled from kernels."""
    return cast(Callable[P, R], register_jitable(error_model="numpy")(function))


def allocating(function: Callable[P, R]) -> Callable[P, R]:
    """A helper that returns new arrays, for stages to call outside their loops."""
    return _helper(function, inline=False, allocates=True)


@cache
def _announce() -> None:
    if sys.stderr and sys.stderr.isatty():
        print("sigmafree: compiling for this machine, once. `sigmafree warmup` does it ahead.", file=sys.stderr)


class Kernel(Generic[P, R]):
    """A function compiled on first use for the types that it is annotated with, and cached on disk."""

    def __init__(self, function: Callable[P, R], allocates: bool, nogil: bool = True) -> None:
        self.function, self.options = function, {"_nrt": allocates, "nogil": nogil, **OPTIONS}
        fingerprint(function.__module__)  # Now, in case the files are replaced while this process lives.

    @cached_property
    def run(self) -> Callable[P, R]:
        dispatcher = njit(self.function, **self.options)
        dispatcher._cache = cache_for(self.function)
        dispatcher.compile(signature_of(self.function))
        dispatcher.disable_compile()
        if dispatcher.stats.cache_misses:
            _announce()
        return cast(Callable[P, R], dispatcher)

    @cached_property
    def address(self) -> int:
        """What another kernel calls this one by; see `pointers.slot`."""
        (compiled,) = cast(Any, self.run).overloads.values()
        return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


def kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """A kernel that cannot allocate: one for the inside of a loop."""
    return Kernel(function, allocates=False)


def stage(function: Callable[P, R]) -> Kernel[P, R]:
    """A kernel that may allocate: one step of a fit, called from Python."""
    return Kernel(function, allocates=True)


def callback(function: Callable[P, R]) -> Kernel[P, R]:
    """A kernel that calls into Python with `objmode`, which takes the GIL for that long."""
    return Kernel(function, allocates=True, nogil=False)
