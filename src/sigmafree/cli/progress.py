"""Progress on standard error, shown only on a terminal."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

from sigmafree.cli import printable

T = TypeVar("T")


def _display() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    return Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty())


def working(description: str, shown: bool = True) -> AbstractContextManager[Any]:
    """A pulsing bar and a clock, for work of unknown length."""
    if not (shown and sys.stderr.isatty()):
        return nullcontext()
    display = _display()
    display.add_task(printable(description), total=None)
    return display


def tracked(steps: Sequence[T], description: str) -> Iterator[T]:
    if len(steps) < 2 or not sys.stderr.isatty():
        yield from steps
        return
    with _display() as display:
        yield from display.track(steps, description=description)
