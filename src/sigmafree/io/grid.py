"""Tables that people lay out, in text or a worksheet: where the names and the numbers are."""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sigmafree.io.cells import Notation, is_missing, is_number, is_text
from sigmafree.io.table import Table, check_width

SURVEYED = 300  # The rows from which a layout is worked out.
COMMENT = re.compile(r"^\s*(#+(?=\s|$)|//)")
INDEX_NAMES = "id", "index", "row", "rownames", "unnamed: 0"
SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)


class Row(NamedTuple):
    line: int
    cells: list[str]  # Stripped, with no empty ones at the end.
    comment: bool = False

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def trimmed(cells: Sequence[str]) -> list[str]:
    kept = [cell.strip() for cell in cells]
    while kept and not kept[-1]:
        kept.pop()
    return kept


class Grid(Table):
    unit = "line"
    notation: Notation

    @abstractmethod
    def _data_rows(self) -> Iterator[Row]: ...

    def words(self, column: int) -> list[str] | None:
        return [row.cell(column) for row in self._data_rows()] if column in self.textual else None

    def lay_out(self, rows: list[Row], header: int | None, spaced: bool = False) -> int:
        """Name the columns from the first rows that are not empty, and return the line on which the data begin.

        In a `spaced` table the words of a title cannot be told from cells.
        """
        check_width(max((len(row.cells) for row in rows), default=0))
        below = [row for row in rows if row.line > (header or 0) and not row.comment]
        body = [row for row in below if not all(is_text(cell) or is_missing(cell) for cell in row.cells)]
        if not body:
            raise ValueError("there are no rows of numbers")
        body = body[len(body) // 3 :] if len(body) > 5 else body  # Clear of any preamble.
        self.width = max(len(row.cells) for row in body)
        filled = [[cell for row in body if not is_missing(cell := row.cell(k))] for k in range(self.width)]
        numeric = [k for k, cells in enumerate(filled) if 2 * sum(map(is_text, cells)) < len(cells)]
        if not numeric:
            raise ValueError("no column holds numbers")
        self.textual = [k for k, cells in enumerate(filled) if cells and k not in numeric]
        usual = Counter(len(row.cells) for row in body).most_common(1)[0][0]
        start = self._first_data(below, numeric, usual, spaced) if header is None else self._after(below, numeric)
        above = [row for row in rows if row.line < start.line]
        heading = self._heading(above, numeric, header, spaced, start)
        self.header_line, self.named = (heading.line, True) if heading else (0, False)
        self._name(heading.cells if heading else [], filled, numeric, start)
        skipped = [row.line for row in above if row.line != self.header_line and not row.comment]
        self.notes = [f"skipped {self.unit}{'s' * (len(skipped) > 1)} {', '.join(map(str, skipped))}"] * bool(skipped)
        return start.line

    def _after(self, rows: list[Row], numeric: list[int]) -> Row:
        """The first row that is not all words, as a row of units is."""
        words = (
            row for row in rows if not any(is_text(row.cell(k)) for k in numeric) or self._has_number(row, numeric)
        )
        return next(words, rows[0])

    @staticmethod
    def _has_number(row: Row, numeric: list[int]) -> bool:
        return any(is_number(row.cell(k)) for k in numeric)

    def _first_data(self, rows: list[Row], numeric: list[int], usual: int, spaced: bool) -> Row:
        """The first row of numbers alone, or a flawed row just above it, which must raise an error and not vanish."""

        def short(row: Row) -> bool:  # Such as a count of points, or a year as the title.
            return len(row.cells) == 1 < usual and row is rows[0]

        def clean(row: Row) -> bool:
            cells = [row.cell(k) for k in numeric]
            return not any(map(is_text, cells)) and not all(map(is_missing, cells)) and not short(row)

        def numbering(row: Row) -> bool:  # pandas' names for an array's columns, after its index.
            return len(row.cells) > 2 and row.cells == ["", *map(str, range(len(row.cells) - 1))]

        index = next((k for k, row in enumerate(rows) if clean(row) and not numbering(row)), 0)
        while index and not numbering(before := rows[index - 1]) and not short(before):
            if spaced and len(before.cells) != usual:
                break
            # NaN in every column is a row; dashes are a rule, or the units of pure numbers.
            empty = all(is_missing(cell := before.cell(k)) and cell.strip("-") for k in numeric)
            if not (self._has_number(before, numeric) or empty):
                break
            index -= 1
        return rows[index]

    def _heading(self, above: list[Row], numeric: list[int], given: int | None, spaced: bool, start: Row) -> Row | None:
        if given is not None:
            if given and given not in (row.line for row in above):
                raise ValueError(f"{self.unit} {given} is empty, so it is not the header")
            return next((row for row in above if row.line == given), None)
        block: list[Row] = []  # The rows that touch each other, last above the data.
        for row in reversed([row for row in above if not row.comment] or above[-1:]):
            if block and row.line != block[-1].line - 1:
                break
            block.append(row)

        def names_all(row: Row) -> bool:
            if spaced:  # R leaves out the name of its first column, the row names.
                row_names = len(row.cells) == self.width - 1 and (start.cell(0) == "1" or 0 not in numeric)
                return (len(row.cells) == self.width or row_names) and not all(map(is_missing, row.cells))
            return all(row.cell(k).strip("-") for k in numeric if k or len(numeric) == 1)

        fitting = [row for row in block if names_all(row)]
        if len(fitting) > 1:
            raise ValueError(
                f"{self.unit}s {fitting[1].line} and {fitting[0].line} could each hold the column names; "
                f"say which with --header, such as --header {fitting[1].line}"
            )
        if not fitting and block and not block[0].comment and len(block[0].cells) > 1 and not spaced:
            raise ValueError(
                f"{self.unit} {block[0].line} names {sum(map(bool, block[0].cells))} columns, but the rows have "
                f"{self.width}. Decimal commas need another separator; --header {block[0].line} accepts the names"
            )
        if fitting and spaced and len(fitting[0].cells) < self.width:
            return fitting[0]._replace(cells=["", *fitting[0].cells])
        return fitting[0] if fitting else None

    def _name(self, heading: list[str], filled: list[list[str]], numeric: list[int], start: Row) -> None:
        self.width = max(self.width, len(heading), len(start.cells) if not heading else 0)
        heading = heading + [""] * (self.width - len(heading))
        self.names = [" ".join(name.split()) or str(k + 1) for k, name in enumerate(heading)]
        blank = [k for k, name in enumerate(heading) if name and not (k < len(filled) and filled[k])]
        unnamed = self.named and not heading[0]  # As pandas and R write an index.
        index = [0] if unnamed or (heading[0].casefold() in INDEX_NAMES and len(numeric) > 2) else []
        self.numeric = sorted(set(numeric + blank) - set(index))

    def check_last(self, row: Row) -> None:
        if word := next((cell for cell in row.cells if SUMMARY.fullmatch(cell)), None):
            raise ValueError(f"{self.unit} {row.line} looks like a summary ({word!r}), not an observation; remove it")

    def parse(self, line: int, cells: Sequence[Any], columns: Sequence[int]) -> list[float]:
        """The numbers of one row, whose cells are numbers already or text."""
        values = []
        for k in columns:
            cell = cells[k] if k < len(cells) else ""
            try:
                values.append(self.notation.parse(cell.strip()) if isinstance(cell, str) else cell)
            except ValueError as cause:
                hint = "" if self.named else f"; if the names are on {self.unit} N, give --header N"
                raise ValueError(f"{self.unit} {line}, column {self.names[k]}: {cause}{hint}") from None
        return values
