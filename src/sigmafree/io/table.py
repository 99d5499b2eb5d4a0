"""What every format gives: named columns of numbers, and a way to write rows back."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from sigmafree.io import READERS
from sigmafree.io.atomic import replacing

Mask = NDArray[np.bool_]
Labels = NDArray[np.int32]

MAX_ROWS, MAX_COLUMNS, MAX_TEXT_BYTES = 250_000_000, 20_000, 2**31


@contextmanager
def blaming(source: str) -> Iterator[None]:
    """Whatever a reader trips over, the file is the cause, and the error names it."""
    try:
        yield
    except ImportError:
        raise
    except ValueError as cause:
        raise ValueError(f"{source}: {str(cause).removeprefix(f'{source}: ')}") from cause
    except Exception as cause:
        raise ValueError(f"{source}: damaged, truncated or in another format ({cause!s:.200})") from cause


def check_claim(rows: int, least_bytes: float, available: int) -> None:
    """Refuse a header's count of rows before any memory is set aside for them."""
    if rows < 0 or least_bytes > available:
        raise ValueError(f"truncated or damaged: the header claims {rows:,} rows, but there are {available:,} bytes")
    if rows > MAX_ROWS:
        raise ValueError(f"the header claims {rows:,} rows, and the limit is {MAX_ROWS:,}")


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise ValueError(f"there are {columns:,} columns, and the limit is {MAX_COLUMNS:,}")


class Table(ABC):
    source: str
    length: int
    names: list[str]  # Columns without a name go by their number, from 1.
    numeric: list[int]  # The columns that may be chosen by default.
    named = True
    changeable = False  # Whether it has `change`.
    cloud = False  # Whether the columns besides x, y and z are attributes, never coordinates.
    suffixes: tuple[str, ...] = ()  # What an output's name must end in. Text takes any that no other format has.
    notes: Sequence[str] = ()  # What reading left out.

    @abstractmethod
    def _numbers(self, columns: Sequence[int]) -> NDArray[Any]: ...

    @abstractmethod
    def _write(self, stream: BinaryIO, suffix: str, rows: Mask, labels: Labels | None) -> None:
        """The chosen rows. With `labels`, all are chosen, and there is one more column."""

    def change(self, columns: Sequence[int], values: NDArray[Any]) -> None:
        """Give some columns of numbers new values, for the rows that are written afterwards."""
        raise NotImplementedError

    def numbers(self, columns: Sequence[int]) -> NDArray[Any]:
        """An array with these columns. Missing values are NaN."""
        with blaming(self.source):
            values = self._numbers(columns)
            for k, column in enumerate(columns):
                if self.length and np.isnan(values[0, k]) and np.isnan(values[:, k]).all():
                    raise ValueError(f"column {self.names[column]} has no values; choose others with --columns")
        return values

    def words(self, column: int) -> list[str] | None:
        """The cells of a column of text. None for one of numbers."""
        return None

    def find(self, name: str) -> list[int]:
        """The columns of that name: one, all those of an array, or none. Case counts only where it must."""
        for spelling in (str, str.casefold):
            whole = [k for k, own in enumerate(self.names) if spelling(own) == spelling(name)]
            if len(whole) > 1:
                raise ValueError(f"{self.source}: {len(whole)} columns are named {name}; choose by number")
            parts = [k for k, own in enumerate(self.names) if spelling(own).startswith(spelling(name) + "[")]
            if whole or parts:
                return whole or parts
        return []

    def select(self, names: Sequence[str]) -> list[int]:
        """Columns by name, or else by number from 1."""
        chosen = []
        for name in names:
            numbered = [int(name) - 1] if name.isdecimal() and 0 < int(name) <= len(self.names) else []
            if not (found := self.find(name) or numbered):
                raise ValueError(f"{self.source} has no column {name}; it has {self.listing(range(len(self.names)))}")
            chosen += found
        return chosen

    def listing(self, columns: Sequence[int]) -> str:
        more = f" and {len(columns) - 20} more" if len(columns) > 20 else ""
        return ", ".join(self.names[k][:40] for k in columns[:20]) + more

    @property
    def label_name(self) -> str:
        taken = {name.casefold().partition("[")[0] for name in self.names}
        return next(name for k in count(1) if (name := "label" if k == 1 else f"label_{k}") not in taken)

    def check_output(self, path: Path, labelled: bool = False) -> None:
        suffix = path.suffix.lower()
        if suffix not in self.suffixes if self.suffixes else suffix in READERS:
            wanted = " or ".join(self.suffixes) or "a text file's suffix"
            raise ValueError(f"{path} is written in the format of {self.source}, so its name must end in {wanted}")

    def write_rows(self, path: Path, rows: Mask) -> None:
        self.check_output(path)
        with replacing(path) as stream:
            self._write(stream, path.suffix.lower(), rows, None)

    def write_labels(self, path: Path, labels: Labels) -> None:
        self.check_output(path, labelled=True)
        with replacing(path) as stream:
            self._write(stream, path.suffix.lower(), np.ones(self.length, bool), labels.astype(np.int32))
