"""The decorators that compile our code, with every JIT option in one place."""

import gc
import sys
import typing
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any, Generic, ParamSpec, TypeVar, cast

from numba import config, njit, types
from numba.extending import register_jitable

from sigmafree.jit.cache import cache_on_disk, fingerprint
from sigmafree.jit.internals import (
    aligned_arrays,
    around_the_gil,
    box_without_python,
    compiled_as,
    helper_compiler,
    is_on_disk,
    reference_counting,
)
from sigmafree.jit.turns import await_turn, give_turn

P = ParamSpec("P")
R = TypeVar("R")

# NaN and infinity keep their meaning: they mark outliers and failed solves.
OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}, "no_cfunc_wrapper": True}
SCALARS = {int: types.int64, float: types.float64, bool: types.boolean, type(None): types.none}
_compile_helper = helper_compiler()
box_without_python()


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


def _helper(function: Callable[P, R], inline: bool, allocates: bool = False) -> Callable[P, R]:
    options = {**OPTIONS, **reference_counting(allocates), "no_cpython_wrapper": True, "forceinline": inline}
    return cast(Callable[P, R], _compile_helper(function, **options))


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


def shared_stage(function: Callable[P, R]) -> Callable[P, R]:
    """Like `shared`, for a function that may allocate and call stages. From Python it takes a `Data` or a `Candidate`,
    and from a stage their flat twins."""
    compiled_as(function, allocating(function))
    return function


@cache
def _announce() -> None:
    if sys.stderr and sys.stderr.isatty():
        print("sigmafree: compiling for this machine, once. `sigmafree warmup` does it ahead.", file=sys.stderr)


@contextmanager
def _without_collection() -> Iterator[None]:
    """The compiler makes millions of small objects, and collecting garbage among them takes a sixth of its time."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


class Kernel(Generic[P, R]):
    """A function compiled on first use for the types that it is annotated with, and cached on disk."""

    def __init__(self, function: Callable[P, R], allocates: bool, nogil: bool = True) -> None:
        self.function, self.options = function, {**reference_counting(allocates), "nogil": nogil, **OPTIONS}
        fingerprint(function.__module__)  # Now, in case the files are replaced while this process lives.
        compiled_as(self, _helper(function, inline=False, allocates=allocates))

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        """The form that a `shared_stage` can use. Elsewhere `run` is quicker."""
        return self.run(*args, **kwargs)

    def _dispatcher_for_python(self) -> Any:
        dispatcher = njit(self.function, **self.options)
        cache_on_disk(dispatcher, self.function)
        return dispatcher

    @cached_property
    def _was_cached(self) -> bool:
        return is_on_disk(self._dispatcher_for_python())

    @property
    def is_ready(self) -> bool:
        """Whether it can run with no compiling."""
        return "run" in self.__dict__ or self._was_cached

    @cached_property
    def run(self) -> Callable[P, R]:
        if config.DISABLE_JIT:
            raise RuntimeError("sigmafree's kernels use SIMD values and cannot run as Python: unset NUMBA_DISABLE_JIT")
        dispatcher = self._dispatcher_for_python()
        with around_the_gil(give_turn, await_turn), aligned_arrays(), _without_collection():
            dispatcher.compile(signature_of(self.function))
        dispatcher.disable_compile()
        if dispatcher.stats.cache_misses:
            _announce()
        return cast(Callable[P, R], dispatcher)

    @cached_property
    def unchecked(self) -> Callable[P, R]:
        """`run` without its test of the arguments' types, which is slow for long tuples. They must be as annotated."""
        return cast(Callable[P, R], cast(Any, self.run).get_overload(signature_of(self.function)))


def kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """A kernel that cannot allocate: one for the inside of a loop."""
    return Kernel(function, allocates=False)


def stage(function: Callable[P, R]) -> Kernel[P, R]:
    """A kernel that may allocate: one step of a fit, called from Python.

    It returns no named tuple. Numba would run Python to make one, and crash if Ctrl-C came just then.
    """
    return Kernel(function, allocates=True)


def callback(function: Callable[P, R]) -> Kernel[P, R]:
    """A kernel that calls into Python with `objmode`, which takes the GIL for that long."""
    return Kernel(function, allocates=True, nogil=False)
