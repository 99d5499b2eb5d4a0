"""Every name of Numba's that is not in its public API.

The first few are how its own extensions are written, and we cannot do without them. The rest only save time: if a
release of Numba lacks one, its own behaviour takes over.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from llvmlite.binding import parse_assembly
from numba import njit, types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.np.arrayobj import populate_array

__all__ = ["AbstractTemplate", "cgutils", "infer_global", "populate_array"]

CACHE_LINE = 64
MISSING = ImportError, AttributeError, TypeError  # What a private name raises once it has moved or changed.


def reference_counting(enabled: bool) -> dict[str, bool]:
    """The JIT option for it. Without it, taking a view of an array costs nothing."""
    with suppress(*MISSING):
        from numba.core.cpu import CPUTargetOptions

        if hasattr(CPUTargetOptions, "_nrt"):
            return {"_nrt": enabled}
    return {}


def _linked_only() -> Callable[..., Any]:
    from numba.core.codegen import JITCodeLibrary
    from numba.core.compiler import Compiler
    from numba.core.registry import CPUDispatcher

    class Library(JITCodeLibrary):
        def _optimize_final_module(self) -> None:
            pass

        def _finalize_final_module(self) -> None:
            self._finalized = True

        @property
        def codegen(self) -> Any:
            # Numba stores a function's environment in its machine code, of which there is none.
            return SimpleNamespace(set_env=lambda _name, _environment: None)

    class Pipeline(Compiler):
        def __init__(self, typing: Any, target: Any, _library: Any, *rest: Any) -> None:
            super().__init__(typing, target, Library(target.codegen(), "helper"), *rest)

    class Helper(CPUDispatcher):
        def get_call_template(self, args: Any, kws: Any) -> Any:
            # Numba would compile once more for each literal argument.
            return super().get_call_template(tuple(map(types.unliteral, args)), kws)

        def __call__(self, *args: Any) -> Any:
            raise TypeError(f"{self.__name__} can be called from compiled code only")

    return lambda function, **options: Helper(
        function, targetoptions=options | {"nopython": True}, pipeline_class=Pipeline
    )


def helper_compiler() -> Callable[..., Any]:
    """Like `njit`, for a function that is optimised inside each kernel that links it, so not on its own as well."""
    with suppress(*MISSING):
        return _linked_only()
    return njit


@contextmanager
def around_the_gil(released: Callable[[Any], None], wanted: Callable[[Any], None]) -> Iterator[None]:
    """What is compiled meanwhile has more code just after it releases the GIL, and just before it takes it back."""
    with ExitStack() as stack:
        with suppress(*MISSING):
            from numba.core import callwrapper
            from numba.core.compiler_lock import global_compiler_lock

            stack.enter_context(global_compiler_lock)

            usual = callwrapper._GilManager

            class Manager(usual):  # type: ignore[misc, valid-type]
                def __init__(self, builder: Any, *rest: Any) -> None:
                    super().__init__(builder, *rest)
                    released(builder)

                def emit_cleanup(self) -> None:
                    wanted(self.builder)
                    super().emit_cleanup()

            stack.callback(setattr, callwrapper, "_GilManager", usual)
            callwrapper._GilManager = Manager
        yield


@contextmanager
def aligned_arrays() -> Iterator[None]:
    """What is compiled meanwhile starts its arrays on a cache line. On Numba's 32 bytes, half the time every load and
    store of eight floats would touch two."""
    with ExitStack() as stack:
        with suppress(*MISSING):
            from numba.core.base import BaseContext

            usual = BaseContext.get_preferred_array_alignment
            stack.callback(setattr, BaseContext, "get_preferred_array_alignment", usual)
            BaseContext.get_preferred_array_alignment = lambda _context, _kind: CACHE_LINE
        yield


def box_without_python() -> None:
    """To return an array, Numba looks its class up with a Python function, in which Ctrl-C becomes a SystemError. The
    function only memoises, which `cache` does in C."""
    with suppress(*MISSING):
        from numba.core import serialize

        serialize._numba_unpickle = cache(serialize._numba_unpickle)


def compiled_as(value: Any, dispatcher: Any) -> None:
    """Have compiled code call `dispatcher` wherever it names `value`."""
    value._dispatcher, value._numba_type_ = dispatcher, types.Dispatcher(dispatcher)


def _without_bitcode(entry: Any, compiled: Any) -> Any:
    """Numba stores each function's bitcode, for inlining, and parsing it is most of the time to load one. We call a
    stored kernel only by its address, so the names of its entry points suffice."""
    with suppress(ValueError, *MISSING):
        (library, kind, (machine_code, _)), *rest = entry
        names = compiled.fndesc.llvm_func_name, compiled.fndesc.llvm_cpython_wrapper_name
        stubs = parse_assembly("\n".join(f'define void @"{name}"() {{ unreachable }}' for name in names))
        return (library, kind, (machine_code, stubs.as_bitcode())), *rest
    return entry


def cache_under(dispatcher: Any, fingerprint: str) -> None:
    """Keep a dispatcher's machine code on disk, in files whose names carry `fingerprint`.

    Numba's own cache would go stale, so the fallback is to compile in each process. So it is if no folder is writable.
    """
    with suppress(RuntimeError, *MISSING):
        from numba.core.caching import CompileResultCacheImpl, FunctionCache
        from numba.core.runtime import rtsys

        class Names(CompileResultCacheImpl):
            def __init__(self, function: Callable[..., Any]) -> None:
                super().__init__(function)
                self._filename_base: str = f"{self._filename_base}-{fingerprint}"

            def reduce(self, compiled: Any) -> Any:
                return _without_bitcode(super().reduce(compiled), compiled)

        class Cache(FunctionCache):
            _impl_class = Names

            def load_overload(self, signature: Any, target: Any) -> Any:
                with suppress(*MISSING):
                    # Numba would first import its whole compiler, which takes a third of a second.
                    rtsys.initialize(target)
                    return self._load_overload(signature, target)
                return super().load_overload(signature, target)

        dispatcher._cache = Cache(dispatcher.py_func)


def is_on_disk(dispatcher: Any) -> bool:
    with suppress(*MISSING):
        return Path(dispatcher._cache._cache_file._index_path).exists()
    return False


def address_in(dispatcher: Any) -> int:
    """Of the one function that a dispatcher has compiled."""
    (compiled,) = dispatcher.overloads.values()
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


def call_at(context: Any, builder: Any, address: Any, signature: Any, arguments: list[Any]) -> Any:
    """Emit a call to such an address, which passes on any exception."""
    convention, result, kinds = context.call_conv, signature.return_type, signature.args
    function = builder.inttoptr(address, convention.get_function_type(result, kinds).as_pointer())
    status, value = convention.call_function(builder, function, result, kinds, arguments)
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return value
