"""A disk cache for kernels that cannot go stale.

Numba watches only a function's own file. Here the file names carry a hash of every module that the kernel's module
imports, directly or not, so an edit or an upgrade makes a new entry, and processes never write different code to one
name.
"""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache, NullCache
from numba.core.runtime import rtsys

PACKAGE = Path(__file__).parents[1]
# The linter bans relative imports, and a test checks this pattern against Python's own parser.
IMPORT = re.compile(r"^from (sigmafree[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def source_of(module: str) -> str:
    """The text of one of our modules; empty for any other name."""
    path = PACKAGE.joinpath(*module.split(".")[1:])
    files = (path.with_suffix(".py"), path / "__init__.py")
    return next((file.read_text("utf-8") for file in files if file.is_file()), "")


@cache
def imported_by(module: str) -> frozenset[str]:
    found = set()
    for origin, names in IMPORT.findall(source_of(module)):
        found |= {origin, *(f"{origin}.{name}" for name in re.findall(r"\w+", names))}
    return frozenset(filter(source_of, found))


@cache
def fingerprint(module: str) -> str:
    modules, pending = set(), {module}
    while pending:
        modules |= pending
        pending = {name for parent in pending for name in imported_by(parent)} - modules
    machine = [numba.__version__, llvm.get_host_cpu_name(), str(numba.config.BOUNDSCHECK)]
    return hashlib.sha256("\0".join([*machine, *map(source_of, sorted(modules))]).encode()).hexdigest()[:16]


class _HashedNames(CompileResultCacheImpl):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._filename_base: str = f"{self._filename_base}-{fingerprint(function.__module__)}"


class _HashedCache(FunctionCache):
    _impl_class = _HashedNames

    def load_overload(self, signature: Any, target: Any) -> Any:
        # Numba would first import its whole compiler, which loading machine code does not need: a third of a second.
        rtsys.initialize(target)
        return self._load_overload(signature, target)


def cache_for(function: Callable[..., Any]) -> Any:
    if function.__closure__ or not function.__module__.startswith("sigmafree."):  # The hash covers only our code.
        return NullCache()
    try:
        return _HashedCache(function)
    except RuntimeError:  # No folder is writable: compile in each process.
        return NullCache()
