"""Excel workbooks, through openpyxl. A formula counts as the value that it last showed."""

import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import compress, islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from sigmafree.extras import require
from sigmafree.io.cells import Notation
from sigmafree.io.grid import SURVEYED, Grid, Row, trimmed
from sigmafree.io.table import Labels, Mask

MAX_UNPACKED_BYTES, MAX_CELLS, MAX_SHEET_ROWS = 2**30, 20_000_000, 2**20


def _plain(value: Any) -> float | str:
    return value if type(value) in (int, float) else "" if value is None else str(value)


def _filled_rows(sheet: Any) -> dict[int, Sequence[Any]]:
    sheet.reset_dimensions()  # Some writers state them wrongly.
    rows, cells = {}, 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells += len(row)
        if cells > MAX_CELLS or number > MAX_SHEET_ROWS:
            raise ValueError(f"the limit for a sheet is {MAX_CELLS:,} cells in {MAX_SHEET_ROWS:,} rows")
        if any(str(cell.value).strip() for cell in row if cell.value is not None):
            rows[number] = row
    return rows


def _has_numbers(sheet: Any) -> bool:
    sheet.reset_dimensions()
    rows = islice(sheet.iter_rows(values_only=True), SURVEYED)
    return sum(any(type(value) in (int, float) for value in row) for row in rows) > 1


def _choose(book: Any, name: str | None) -> Any:
    titles = ", ".join(sheet.title for sheet in book.worksheets)
    if name is not None:
        if name not in book.sheetnames:
            raise ValueError(f"there is no sheet {name}; the sheets are {titles}")
        return book[name]
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    candidates = visible if len(visible) == 1 else list(filter(_has_numbers, visible))
    if len(candidates) != 1:
        raise ValueError(f"choose one of the sheets {titles} with --sheet")
    return candidates[0]


class Workbook(Grid):
    unit, suffixes = "row", (".xlsx",)

    def __init__(self, path: Path, header: int | None, decimal: str | None, sheet: str | None) -> None:
        openpyxl, self.source = require("openpyxl", "files"), str(path)
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB")
        with (
            warnings.catch_warnings(action="ignore", category=UserWarning),  # Of styles and extensions.
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            chosen = _choose(book, sheet)
            self.title, self.rows = chosen.title, _filled_rows(chosen)
        first = self.lay_out([self._row(number) for number in islice(self.rows, SURVEYED)], header)
        self.data = [number for number in self.rows if number >= first]
        self.length = len(self.data)
        self.check_last(self._row(self.data[-1]))
        typed = (cell.value for number in self.data[:SURVEYED] for cell in self.rows[number])
        self.notation = Notation(decimal, (value.strip() for value in typed if isinstance(value, str)))

    def _row(self, number: int) -> Row:
        return Row(number, trimmed([str(_plain(cell.value)) for cell in self.rows[number]]))

    def _data_rows(self) -> Iterator[Row]:
        return map(self._row, self.data)

    def _numbers(self, columns: Sequence[int]) -> NDArray[Any]:
        rows = [self.parse(number, [_plain(cell.value) for cell in self.rows[number]], columns) for number in self.data]
        return np.array(rows, float)

    def _write(self, stream: BinaryIO, suffix: str, rows: Mask, labels: Labels | None) -> None:
        openpyxl = require("openpyxl", "files")
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet(self.title)

        def copied(old: Any) -> Any:
            if old.value is None:
                return None
            cell = openpyxl.cell.WriteOnlyCell(sheet, old.value)
            cell.number_format = old.number_format
            if old.data_type == "s":  # Text that begins with = stays text.
                cell.data_type = "s"
            return cell

        added: dict[int, Any] = {}
        if labels is not None:
            added = {self.header_line: self.label_name} | dict(zip(self.data, labels.tolist(), strict=True))
        width = max(self.width, *(len(self._row(number).cells) for number in self.data)) if added else 0
        for number in [*range(1, self.data[0]), *compress(self.data, rows)]:
            cells = [copied(cell) for cell in self.rows.get(number, ())]
            sheet.append([*(cells + [None] * width)[:width], added[number]] if number in added else cells)
        book.save(stream)
