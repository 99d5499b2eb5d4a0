"""`sigmafree warmup`."""

import re
import time
from importlib import import_module
from typing import Any

from sigmafree.cli.progress import tracked

DEFINES_KERNELS = re.compile(r"^from sigmafree\.jit\.compile import", re.MULTILINE)


def kernels() -> list[Any]:
    """Every kernel of the package. Each has one signature, so none depends on the data that reach it."""
    from sigmafree.jit.cache import PACKAGE
    from sigmafree.jit.compile import Kernel

    files = [file for file in sorted(PACKAGE.rglob("*.py")) if DEFINES_KERNELS.search(file.read_text("utf-8"))]
    names = [".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts) for file in files]
    values = [value for name in names for value in vars(import_module(name.removesuffix(".__init__"))).values()]
    return list(dict.fromkeys(value for value in values if isinstance(value, Kernel)))


def warmup() -> None:
    """Compile every kernel now, so that no later fit waits."""
    start, found = time.perf_counter(), kernels()
    compiled = sum(bool(kernel.run.stats.cache_misses) for kernel in tracked(found, "Compiling"))
    print(f"{len(found)} kernels are ready; {compiled} were compiled, in {time.perf_counter() - start:.0f} s.")
