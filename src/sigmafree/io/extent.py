"""Where the rows of a file begin and end. A header's count is not taken on trust."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, takewhile
from typing import IO, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")

PADDING = b"\0\t\n\r\x1a "  # With the mark that DOS put at the end of a file.
BLOCK_BYTES = 2**20
MAX_BLANK_BYTES, SURVEYED = 16, 1000


def surplus(rows: int, rest: str) -> ValueError:
    return ValueError(f"the header counts {rows:,} rows, but {rest} follow them; correct the count or save it again")


def check_end(stream: IO[bytes], rows: int, end: float = math.inf) -> None:
    """Only padding may follow the rows that have been read, up to `end`."""
    start, padded = stream.tell(), True
    while block := stream.read(int(max(min(BLOCK_BYTES, end - stream.tell()), 0))):
        padded = padded and not block.strip(PADDING)
    if not padded:
        raise surplus(rows, f"{stream.tell() - start:,} more bytes")


def filled_lines(lines: Iterable[bytes]) -> Iterator[bytes]:
    return (text for line in lines for part in line.splitlines() if (text := part.strip(PADDING)))


def _wildness(records: NDArray[Any]) -> int:
    """Floats that are read a byte or two out of step have exponents far from zero."""
    fields = [records[name][:SURVEYED] for name in records.dtype.names or ()]
    with np.errstate(invalid="ignore"):
        return sum(int(np.abs(np.frexp(field)[1]).sum()) for field in fields if field.dtype.kind == "f")


def read_binary(stream: IO[bytes], read: Callable[[], tuple[T, NDArray[Any]]]) -> T:
    """What `read` makes of the data after a header of text. It also gives the records that it found.

    A line end there may be a blank line, or by chance the first byte of a number, so both readings are tried.
    """
    start, readings, errors = stream.tell(), [], []
    lines = stream.read(MAX_BLANK_BYTES).split(b"\n")[:-1]
    blank = takewhile(lambda line: not line.strip(), lines)
    for skipped in accumulate((len(line) + 1 for line in blank), initial=0):
        stream.seek(start + skipped)
        try:
            result, records = read()
            check_end(stream, len(records))
            readings.append((_wildness(records), result))
        except ValueError as error:
            errors.append(error)
    if not readings:
        raise errors[0]
    return min(readings, key=lambda reading: reading[0])[1]
