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

from sigmafree.jit.internals import cache_under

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
    target = numba.config.CPU_NAME or llvm.get_host_cpu_name(), numba.config.CPU_FEATURES
    machine = [numba.__version__, str(target), str(numba.config.BOUNDSCHECK)]
    return hashlib.sha256("\0".join([*machine, *map(source_of, sorted(modules))]).encode()).hexdigest()[:16]


def cache_on_disk(dispatcher: Any, function: Callable[..., Any]) -> None:
    if not function.__closure__ and function.__module__.startswith("sigmafree."):  # The hash covers only our code.
        cache_under(dispatcher, fingerprint(function.__module__))
