"""Numbers as people write them."""

import math
import re
from collections.abc import Iterable

MISSING = re.compile(r"|-+|[\u2013\u2014?.]|n/?a|[+-]?nan|null|none|<na>|#n/a|#[a-z/0]+[!?]", re.IGNORECASE)
SPACES = " \u00a0\u202f'\u2019"  # What may group thousands, whichever the decimal mark.
ASCII = {0x2212: "-", 0xFF0D: "-", 0xFF0E: "."}  # A true minus, and full-width signs. Python reads any digits.
DATE = re.compile(r"\d{1,4}\.\d\d?\.\d.*")
# "$5", "12 %" or "4.3 kg": its column holds numbers, and must not be passed over as text.
DECORATED = re.compile(rf"([^\w#]{{0,3}}|[A-Z]{{3}} )\d[\d.,{SPACES}]*\D{{0,4}}")


def _grammar(mark: str, other: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{other}{SPACES}]\d{{3}})+)"
    return re.compile(rf"[+-]?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?|inf(inity)?)", re.IGNORECASE)


GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


def marks_of(cell: str) -> set[str]:
    """The decimal marks under which the cell is a number."""
    return {mark for mark, grammar in GRAMMARS.items() if grammar.fullmatch(cell.translate(ASCII))}


def is_number(cell: str) -> bool:
    return not cell.endswith(",") and bool(marks_of(cell))


def is_missing(cell: str) -> bool:
    return bool(MISSING.fullmatch(cell))


def is_text(cell: str) -> bool:
    return bool(DATE.fullmatch(cell)) or not (is_missing(cell) or is_number(cell) or DECORATED.fullmatch(cell))


class Notation:
    """A file's decimal mark: the one given, or the one that its cells show."""

    def __init__(self, given: str | None, cells: Iterable[str], continental: bool = False) -> None:
        """`continental` files, those with semicolons, may mean a thousand by 1.000."""
        numbers = [cell for cell in cells if is_number(cell)]
        shown = {mark for cell in numbers if len(marks := marks_of(cell)) == 1 for mark in marks}
        self.mark = given or ("," if shown == {","} else ".")
        self.other = ".,".replace(self.mark, "")
        # Beside decimal commas, 1.234 could be a slip as well as a thousand.
        self.grouping = bool(given) or shown == {"."} or any(self.other in c and self.mark in c for c in numbers)
        self.doubtful = continental and not (given or shown) and any(cell.lstrip("-").isdigit() for cell in numbers)

    def parse(self, cell: str) -> float:
        if self.mark == "." and not self.doubtful and "_" not in cell:
            try:
                return float(cell)
            except ValueError:
                pass
        if is_missing(cell):
            return math.nan
        if not (marks := marks_of(cell)):
            raise ValueError(f"{cell[:40]!r} is not a number")
        if self.mark not in marks:
            raise ValueError(f"{cell!r} does not have the decimal mark '{self.mark}' of the other numbers (--decimal)")
        unsure = (self.other in cell and not self.grouping) or (self.doubtful and "." in cell)
        if unsure and len(marks) == 2:
            raise ValueError(f"the mark in {cell!r} may be decimal or group thousands; give --decimal . or --decimal ,")
        return float(cell.translate(ASCII | dict.fromkeys(map(ord, SPACES + self.other))).replace(",", "."))
