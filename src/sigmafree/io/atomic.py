"""Writing that loses nothing."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from sigmafree.io import STANDARD_INPUT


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
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose bytes appear at `path` all at once, or not at all."""
    path = path.resolve()
    draft = path.with_name(f".sigmafree-{os.urandom(6).hex()}.part")
    try:
        with draft.open("x+b") as stream:
            if path.exists():
                shutil.copymode(path, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
