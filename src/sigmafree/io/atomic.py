"""Writing that loses nothing."""

import os
import shutil
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from sigmafree.io import STANDARD_INPUT

# These end a process with no exception, so no `finally` runs.
ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def _identity(path: Path) -> object:
    """Equal for two names of one file, whether by links, by letter case or by a shell's redirection."""
    try:
        status = os.fstat(0) if path == STANDARD_INPUT else path.stat()
    except OSError:
        return path.resolve()
    return status.st_dev, status.st_ino


def check_outputs(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Refuse, before any work, outputs that would replace an input or each other, or that cannot be written."""
    taken = dict.fromkeys(map(_identity, inputs), "an input, which is never overwritten")
    for path in outputs:
        if path == STANDARD_INPUT or (path.exists() and not path.is_file()):
            raise ValueError(f"{path} is not a regular file, so it cannot be an output")
        if (identity := _identity(path)) in taken:
            raise ValueError(f"{path} is {taken[identity]}")
        if not path.parent.is_dir():
            raise ValueError(f"{path} cannot be written: there is no folder {path.parent}")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise ValueError(f"{path} cannot be written: permission denied")
        taken[identity] = "named for two outputs"


@contextmanager
def _removing(draft: Path) -> Iterator[None]:
    """Remove the file at the end, even if a signal ends the process. A program's own handlers are left alone."""

    def end(number: int, frame: object) -> None:
        draft.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    allowed = threading.current_thread() is threading.main_thread()
    taken = [number for number in ENDINGS if allowed and signal.getsignal(number) is signal.SIG_DFL]
    for number in taken:
        signal.signal(number, end)
    try:
        yield
    finally:
        with suppress(OSError):  # It must not hide the error that came first.
            draft.unlink()
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose bytes appear at `path` all at once, or not at all. An OSError names `path`."""
    target = path.resolve()
    draft = target.with_name(f".sigmafree-{os.urandom(6).hex()}.part")
    try:
        with _removing(draft):
            with draft.open("x+b") as stream:
                if target.exists():
                    shutil.copymode(target, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
    except OSError as cause:
        raise OSError(cause.errno, f"cannot be written: {cause.strerror or cause}", str(path)) from cause
