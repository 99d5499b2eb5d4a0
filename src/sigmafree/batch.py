"""Many problems, on all cores or on any executor."""

import math
import os
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import suppress
from itertools import chain
from pickle import PicklingError
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sigmafree import api
from sigmafree.arguments import is_ours, split_keywords
from sigmafree.checks import as_count
from sigmafree.fitting.options import OPTION_NAMES, Options, checked
from sigmafree.models.curve import Curve
from sigmafree.result import Fit, Status
from sigmafree.stacks import is_stack, unstacked

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

# A chunk ends at either limit: ten milliseconds of work or so, beside which sending it is cheap.
CHUNK_PROBLEMS, CHUNK_ROWS = 64, 50_000
CHUNKS_PER_WORKER = 3
UNKNOWN_WORKERS = 32
WORTH_A_POOL = 0.002  # Seconds of work.
NUMPY_ROWS = 10_000  # From so many, a function in NumPy spends enough time without the GIL for threads to break even.
PER_PROBLEM = OPTION_NAMES | {"estimate", "gravity"}


class Task(NamedTuple):
    arrays: tuple[Any, ...]
    options: dict[str, Any]
    rows: int


Shipped = tuple[Fit[Any], Any]  # With its extent apart, which pickling would work out.


def _invalid(task: Task, cause: BaseException) -> Fit[Any]:
    reason = str(cause) if isinstance(cause, ValueError) else f"{type(cause).__name__}: {cause}"
    return Fit.empty(Status.INVALID, reason, task.rows)


def _fit_one(model: Any, task: Task) -> Fit[Any]:
    try:
        return api.fit(model, *task.arrays, **task.options)
    except Exception as cause:
        return _invalid(task, cause)


def _fit_chunk(model: Any, tasks: list[Task], token: bytes) -> list[Shipped]:
    """`token` makes each call unique. Dask merges equal calls, and so would cancel one batch along with another."""
    return [(fit := _fit_one(model, task), fit.__dict__.pop("extent")) for task in tasks]


def _split(problem: Any) -> tuple[tuple[Any, ...], Mapping[str, Any]]:
    """A problem's arrays, and its own options."""
    arrays = problem if isinstance(problem, tuple) else (problem,)
    if isinstance(problem, list) and problem and getattr(problem[0], "ndim", 0) > 1:
        arrays = tuple(problem)
    # A camera may be a dict too, but has none of these keys.
    if arrays and isinstance(arrays[-1], Mapping) and (not arrays[-1] or arrays[-1].keys() & PER_PROBLEM):
        return arrays[:-1], arrays[-1]
    return arrays, {}


def tasks_of(problems: Iterable[Any], shared: dict[str, Any]) -> Iterator[Task]:
    streamed = not isinstance(problems, Sized)
    for problem in problems:
        arrays, own = _split(problem)
        options, rows = {**shared, **own} if own else shared, 0
        with suppress(TypeError, IndexError):
            rows = len(arrays[0])
        if isinstance(seed := options.get("seed"), np.random.Generator):  # Drawn in order, as serial calls would.
            options = options | {"seed": int(Options(seed=seed).random_state()[0])}
        if streamed:  # A stream may fill one buffer again and again.
            arrays, options = tuple(map(_own, arrays)), options if options is shared else _own(options)
        yield Task(arrays, options, rows)


def _own(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _own(entry) for name, entry in value.items()}
    return value.copy() if isinstance(value, np.ndarray) else value


def _chunks(tasks: Iterator[Task], workers: int, left: float) -> Iterator[list[Task]]:
    """Small at first, and at the end if that is known, so that every worker is busy throughout."""
    chunk: list[Task] = []
    rows = seen = 0
    try:
        for seen, task in enumerate(tasks, 1):
            chunk.append(task)
            rows += task.rows
            if rows >= CHUNK_ROWS or len(chunk) >= min(CHUNK_PROBLEMS, min(seen, left - seen) / (2 * workers)):
                yield chunk
                chunk, rows = [], 0
    except Exception:  # The stream broke: what it gave before is still fitted.
        yield from filter(None, [chunk])
        raise
    yield from filter(None, [chunk])


class _Dispatch:
    """Keeps a few chunks in flight for each worker, and gives their results in order."""

    def __init__(self, model: Any, executor: "Executor", workers: int) -> None:
        self.model, self.executor, self.workers = model, executor, workers

    def submit(self, chunk: list[Task]) -> "Future[list[Shipped]]":
        from concurrent.futures import Future

        try:
            return self.executor.submit(_fit_chunk, self.model, chunk, os.urandom(16))
        except (PicklingError, TypeError, AttributeError) as cause:  # Some executors pickle at once.
            failed: Future[list[Shipped]] = Future()
            failed.set_exception(cause)
            return failed

    def collect(self, chunk: list[Task], future: "Future[list[Shipped]]") -> list[Fit[Any]]:
        from concurrent.futures import BrokenExecutor, CancelledError

        try:
            shipped = future.result()
        except (BrokenExecutor, CancelledError):
            raise
        except Exception as cause:  # A problem could not be sent, or killed each worker that took it. Find which.
            if len(chunk) == 1:
                return [_invalid(chunk[0], cause)]
            halves = chunk[: len(chunk) // 2], chunk[len(chunk) // 2 :]
            return [fit for half in halves for fit in self.collect(half, self.submit(half))]
        for (fit, extent), task in zip(shipped, chunk, strict=True):
            fit.extent = extent
            fit.data = () if fit.status is Status.INVALID else task.arrays
        return [fit for fit, _ in shipped]

    def results(self, tasks: Iterator[Task], left: float) -> Iterator[Fit[Any]]:
        pending: deque[tuple[list[Task], Future[list[Shipped]]]] = deque()
        chunks, failure = _chunks(tasks, self.workers, left), None
        try:
            while True:
                while failure is None and len(pending) < CHUNKS_PER_WORKER * self.workers:
                    try:
                        chunk = next(chunks)
                        pending.append((chunk, self.submit(chunk)))
                    except Exception as cause:  # The stream's end, or its fault: either waits its turn.
                        failure = cause
                if not pending:
                    break
                yield from self.collect(*pending.popleft())
        finally:
            for _, future in pending:
                future.cancel()
        if failure is not None and not isinstance(failure, StopIteration):
            raise failure


def _on_all_cores(model: Any, tasks: Iterator[Task], workers: int, left: float) -> Iterator[Fit[Any]]:
    """In threads, as the kernels release the GIL. A kernel that calls back into Python would only queue for it."""
    calls_back = model is Curve or not (is_ours(model) or hasattr(model, "solve_kernel"))
    spent = -math.inf  # The first fit loads the kernels, and does not count.
    for task in tasks:
        if workers > 1 and (task.rows > CHUNK_ROWS or (spent > WORTH_A_POOL and task.rows >= calls_back * NUMPY_ROWS)):
            break
        start, fit = time.perf_counter(), _fit_one(model, task)
        spent, left = max(spent + time.perf_counter() - start, 0), left - 1
        yield fit
    else:
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(workers := int(max(min(workers, left), 1))) as pool:
        yield from _Dispatch(model, pool, workers).results(chain([task], tasks), left)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _check(model: Any, options: dict[str, Any]) -> None:
    """A mistake that every problem would share is the caller's, and is raised at once."""
    if not isinstance(model, type):
        raise ValueError(f"model must be a class, such as sigmafree.Plane or your own, not {model!r}")
    checked(split_keywords("fit_batch", model, options)[0])


def fit_batch(
    model: Any,
    problems: Iterable[Any],
    executor: "Executor | None" = None,
    *,
    workers: int | None = None,
    **options: Any,
) -> Iterator[Fit[Any]]:
    """Fit every problem, with the results of serial calls to `fit`, in order.

    Parameters
    ----------
    problems
        Tuples of what `fit` takes after the model, from a list or a stream of any length. A tuple may end in a dict
        of options for that problem, such as its `quality`. A malformed problem gets the status INVALID.
        Or one tuple of stacked (B, N, d) arrays or tensors, with cameras that are shared or stacked too.
    executor
        Any `concurrent.futures` executor, such as Dask's `client.get_executor()`. By default, this machine's cores.
    workers
        How many cores to use; with an executor, how many workers to keep busy.
    options
        For every problem.
    """
    _check(model, options)
    if executor is not None and (isinstance(executor, type) or not hasattr(executor, "submit")):
        raise TypeError(f"executor must be a concurrent.futures executor, like ProcessPoolExecutor(), not {executor!r}")
    if workers is not None:
        workers = as_count(workers, "workers")
    arrays, own = _split(tuple(problems) if isinstance(problems, list) else problems)
    if is_stack(model, arrays, isinstance(problems, list)):
        problems, options = unstacked(model, arrays, {**options, **own})
    tasks, left = tasks_of(problems, options), len(problems) if isinstance(problems, Sized) else math.inf
    if executor is not None:
        busy = workers or getattr(executor, "_max_workers", UNKNOWN_WORKERS)
        return _Dispatch(model, executor, busy).results(tasks, left)
    return _on_all_cores(model, tasks, workers or usable_cores(), left)
