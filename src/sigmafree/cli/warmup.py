"""`sigmafree warmup`."""

import re
import time
from functools import cache
from importlib import import_module
from typing import Any

from sigmafree.cli.progress import tracked

DEFINES_KERNELS = re.compile(r"^from sigmafree\.jit\.compile import", re.MULTILINE)
MAX_WORKERS = 16  # The slowest kernel alone takes longer than the rest would on more.


@cache
def kernels() -> list[Any]:
    """Every kernel of the package. Each has one signature, so none depends on the data that reach it."""
    from sigmafree.jit.cache import PACKAGE
    from sigmafree.jit.compile import Kernel

    files = [file for file in sorted(PACKAGE.rglob("*.py")) if DEFINES_KERNELS.search(file.read_text("utf-8"))]
    names = [".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts) for file in files]
    values = [value for name in names for value in vars(import_module(name.removesuffix(".__init__"))).values()]
    return list(dict.fromkeys(value for value in values if isinstance(value, Kernel)))


def _compile(index: int) -> bool:
    return bool(kernels()[index].run.stats.cache_misses)


def warmup() -> None:
    """Compile every kernel now, on all cores, so that no later fit waits."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    from sigmafree.batch import usable_cores

    start = time.perf_counter()
    with ProcessPoolExecutor(min(usable_cores(), MAX_WORKERS), get_context("spawn")) as pool:
        jobs = [pool.submit(_compile, index) for index in range(len(kernels()))]
        compiled = sum(job.result() for job in tracked(jobs, "Compiling"))
    print(f"{len(jobs)} kernels are ready; {compiled} were compiled, in {time.perf_counter() - start:.0f} s.")
