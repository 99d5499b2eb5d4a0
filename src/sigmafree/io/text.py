"""CSV, TSV and tables spaced out, XYZ among them. Rows are written back as they were typed."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import compress, islice
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from sigmafree.io.cells import Notation, is_missing, is_number
from sigmafree.io.grid import COMMENT, SURVEYED, Grid, Row, trimmed
from sigmafree.io.table import MAX_TEXT_BYTES, Labels, Mask

SEPARATORS, SPACES = "\t;|,", " "
# A line that holds no row: separators at most, a comment, or the fence of a pasted table.
NO_ROW = re.compile(r"""[\s,;|"]*$|\s*(#+(\s|$)|//|```)""")
QUOTED = re.compile(r'(?:^|(?<=[\s,;|]))"[^"]*(?:""[^"]*)*("|\Z)')
BLOCK = 8192
MAX_LINE = 2**20


def _split(line: str, separator: str) -> list[str]:
    if '"' not in line:
        return line.split() if separator == SPACES else line.split(separator)
    line = line.replace("\t", " ").strip() if separator == SPACES else line
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _separator(lines: list[str]) -> str:
    """The one that splits most lines and leaves the greatest share of numbers."""

    def share(separator: str) -> float:
        rows = [cells for line in lines if len(cells := _split(line, separator)) > 1]
        cells = [cell for row in rows for cell in map(str.strip, row) if not is_missing(cell)]
        return sum(map(is_number, cells)) / len(cells) if cells and 2 * len(rows) > len(lines) else 0.0

    lines = lines[len(lines) // 2 :][:40] if len(lines) > 5 else lines  # Clear of any preamble.
    shares = {separator: share(separator) for separator in SEPARATORS + SPACES}
    best = max(SEPARATORS, key=shares.__getitem__)
    if best == "," and shares[","] < 1 and shares[SPACES]:
        # Commas that are all inside numbers are decimal.
        words = [word for line in lines for word in _split(line, SPACES) if "," in word]
        return SPACES if all(map(is_number, words)) else ","
    return best if shares[best] and not shares[best] < shares[SPACES] == 1 else SPACES


def _records(lines: list[str]) -> list[str]:
    """Join the lines of a quoted cell into its first. The others stay as empty lines, so that numbers hold."""
    opened = None
    for index, line in enumerate(lines):
        if opened is not None and line.count('"') % 2:
            lines[opened : index + 1] = ["\n".join(lines[opened : index + 1])] + [""] * (index - opened)
            opened = None
        elif opened is None and line.count('"') % 2 and not COMMENT.match(line):
            opened = index if "" in QUOTED.findall(line) else None  # Not an inch mark.
    if opened is not None:
        raise ValueError(f"line {opened + 1} opens a quote that never closes")
    return lines


class Text(Grid):
    changeable = True

    @staticmethod
    def check_size(size: int) -> None:
        if size > MAX_TEXT_BYTES:
            raise ValueError(f"the limit for text is {MAX_TEXT_BYTES >> 30} GiB; use a binary format")

    def __init__(self, source: str, data: bytes, header: int | None, decimal: str | None) -> None:
        self.check_size(len(data))
        self.source, self.encoding = source, json.detect_encoding(data)
        text = data.decode(self.encoding, "surrogateescape")  # Names in a legacy code page are written back intact.
        if "\0" in text:
            raise ValueError("this is not text, and its suffix names no binary format that is supported")
        self.newline = "\r\n" if "\r\n" in text else "\n"
        lines = (text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text).split("\n")
        if max(map(len, lines)) > MAX_LINE:
            raise ValueError(f"a line is longer than the limit of {MAX_LINE:,} characters")
        lines = _records(lines) if '"' in text else lines
        self.separator = _separator(list(islice((line for line in lines if not NO_ROW.match(line)), SURVEYED)))
        rows = list(islice(self._rows(lines, header), SURVEYED))
        first = self.lay_out(rows, header, spaced=self.separator == SPACES)
        self.above, body = lines[: first - 1], lines[first - 1 :]
        # Most lines begin with a digit, and need no closer look.
        kept = [line[:1].isdigit() or not NO_ROW.match(line) for line in body]
        self.lines, self.line_numbers = list(compress(body, kept)), first + np.flatnonzero(kept)
        self.length, self.cells = len(self.lines), len(_split(self.lines[0], self.separator))
        self.check_last(Row(self.line_numbers[-1], trimmed(_split(self.lines[-1], self.separator))))
        cells = (row.cell(k) for row in rows if row.line >= first and not row.comment for k in self.numeric)
        self.notation = Notation(decimal, cells, continental=self.separator == ";")

    def _rows(self, lines: list[str], header: int | None) -> Iterator[Row]:
        for number, line in enumerate(lines, 1):
            if number == 1 and line.lower().startswith("sep="):  # Excel's hint, which the cells make needless.
                continue
            comment = bool(COMMENT.match(line))
            if cells := trimmed(_split(COMMENT.sub("", line), self.separator)):
                yield Row(number, cells, comment and number != header)

    def _data_rows(self) -> Iterator[Row]:
        for number, line in zip(self.line_numbers, self.lines, strict=True):
            yield Row(int(number), trimmed(_split(line, self.separator)))

    def _quickly(self, lines: list[str], columns: Sequence[int]) -> NDArray[Any]:
        """NumPy's parser. It raises ValueError for all but plain numbers in rows of equal length."""
        if self.notation.doubtful or self.cells <= max(columns):
            raise ValueError
        if self.notation.mark == ",":
            if self.separator == "," or any("." in line for line in lines):
                raise ValueError
            lines = [line.replace(",", ".") for line in lines]
        used = set(columns)
        record = np.dtype([(str(k), float if k in used else "U1") for k in range(self.cells)])
        delimiter = None if self.separator == SPACES else self.separator
        records = np.loadtxt(lines, record, comments=None, delimiter=delimiter, quotechar='"', ndmin=1)
        if len(records) != len(lines):
            raise ValueError
        return np.array([records[str(k)] for k in columns]).T

    def _carefully(self, number: int, line: str, columns: Sequence[int]) -> list[float]:
        cells = _split(line, self.separator)
        too_many = len(cells) > self.width and len(trimmed(cells)) > self.width
        # Without separators, a gap anywhere shifts the cells after it.
        needed = self.width if self.separator == SPACES else max([*self.numeric, *columns]) + 1
        if too_many or len(cells) < needed:
            raise ValueError(f"line {number} has {len(cells)} cells, not {self.width}: {line[:60]!r}")
        return self.parse(number, cells, columns)

    def _numbers(self, columns: Sequence[int]) -> NDArray[Any]:
        values = np.empty((self.length, len(columns)), order="F")
        self._carefully(self.line_numbers[0], self.lines[0], columns)
        for start in range(0, self.length, BLOCK):
            block = slice(start, start + BLOCK)
            with suppress(ValueError):
                values[block] = self._quickly(self.lines[block], columns)
                continue
            numbered = zip(self.line_numbers[block], self.lines[block], strict=True)
            values[block] = [self._carefully(number, line, columns) for number, line in numbered]
        return values

    def change(self, columns: Sequence[int], values: NDArray[Any]) -> None:
        separator = " " if self.separator == SPACES else self.separator
        for index in np.flatnonzero(np.isfinite(values).all(1)).tolist():
            cells = _split(self.lines[index], self.separator)
            for column, value in zip(columns, values[index].tolist(), strict=True):
                cells[column] = f"{value:.12g}".replace(".", self.notation.mark or ".")
            csv.writer(line := io.StringIO(), delimiter=separator, lineterminator="").writerow(cells)
            self.lines[index] = line.getvalue()

    def _extended(self, line: str, cell: object) -> str:
        if self.separator == SPACES:
            return f"{line.rstrip()} {cell}"
        cells = len(_split(line, self.separator))
        return line + self.separator * (1 + max(self.width, self.cells) - cells) + str(cell)

    def _write(self, stream: BinaryIO, suffix: str, rows: Mask, labels: Labels | None) -> None:
        above, lines = list(self.above), list(compress(self.lines, rows.tolist()))
        if labels is not None:
            lines = list(map(self._extended, lines, labels.tolist()))
            if self.named:
                above[self.header_line - 1] = self._extended(above[self.header_line - 1], self.label_name)
        elif not self.named and len(above) == 1 and above[0].strip() == str(self.length):
            above = [str(len(lines))]  # The count of points that heads a .pts file.
        stream.write(self.newline.join([*above, *lines, ""]).encode(self.encoding, "surrogateescape"))
