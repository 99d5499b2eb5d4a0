"""Which columns of which files make a problem's arrays."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from sigmafree.cli.models import Kind, kind_of
from sigmafree.io.cells import is_missing
from sigmafree.io.table import Table
from sigmafree.models.base import FLAT_HEADERS, SOLID_HEADERS
from sigmafree.models.linear import MAX_FEATURES

ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
SIDES = {2: Kind(((2,),), ("u v", *FLAT_HEADERS)), 3: Kind(((3,),), SOLID_HEADERS)}


class Asked(NamedTuple):
    """The columns that the options name."""

    columns: Sequence[str] = ()
    response: str | None = None
    quality: str | None = None
    noise: str | None = None
    normals: Sequence[str] = ()
    features: Sequence[str] = ()
    categories: Sequence[str] = ()
    intercept: Any = None  # The option, if it is given.


class Data(NamedTuple):
    arrays: list[Any]
    names: list[str]
    options: dict[str, Any]  # The library's options that have a value for each row.
    notes: list[str]
    columns: list[int]  # Of the first table.


def _by_name(table: Table, kind: Kind, free: list[int]) -> list[int]:
    for names in kind.names if table.named else ():
        found = [table.find(name) for name in names.split()]
        columns = [column for group in found for column in group]
        whole = len(found) > 2 or len(kind.shapes[0]) == 1 or tuple(map(len, found)) in kind.shapes
        fits = len(set(columns)) == len(columns) and len(columns) in map(sum, kind.shapes)
        if all(found) and whole and fits and not set(columns) & (set(table.numeric) - set(free)):
            return columns
    return []


def _by_default(table: Table, kind: Kind, free: list[int]) -> list[int]:
    """By the usual names; else all the columns of numbers; else, for a shape in a bare table, the first ones."""
    if columns := _by_name(table, kind, free):
        return columns
    if len(free) in map(sum, kind.shapes) and not table.cloud:
        return free
    first, *others = kind.shapes[0]
    return free[:first] if not (table.named or others) and len(free) > first else []


def _choose(table: Table, name: str, asked: Asked, free: list[int]) -> list[int]:
    kind = kind_of(name)
    counts = " or ".join(str(sum(shape)) for shape in reversed(kind.shapes))
    if asked.columns:
        if len(columns := table.select(asked.columns)) not in map(sum, kind.shapes):
            raise ValueError(f"{name} takes {counts} columns ({kind.names[0]}), and --columns gives {len(columns)}")
    elif not (columns := _by_default(table, kind, free)):
        raise ValueError(
            f"{table.source}: {name} takes {counts} columns ({kind.names[0]}), and the columns of numbers are "
            f"{table.listing(free) or 'none'}; choose with --columns"
        )
    return columns


def _is_whole_and_named(table: Table, column: int, pattern: str) -> bool:
    name = re.sub(r"(?<=[a-z])(?=I[Dd]$)|[ .-]", "_", table.names[column]).strip("_").casefold()
    return bool(re.fullmatch(pattern, name)) and not (np.nan_to_num(table.numbers([column])) % 1).any()


def _without_identifiers(table: Table, asked: Asked, columns: list[int]) -> list[int]:
    """Columns that only number the rows are no measurements. One may stand as the feature if there is no other."""
    names = r"(.*_)?(id|idx)|index|row|row_?(names?|number|no)|nr|#|fid|objectid|unnamed:_\d+"
    wanted = table.select([asked.response]) if asked.response else []
    identifiers = [k for k in columns if k not in wanted and _is_whole_and_named(table, k, names)]
    if len(columns) - len(identifiers) == 1 and (wanted or columns[0] in identifiers):
        identifiers = identifiers[1:]
    if identifiers:
        table.notes = [*table.notes, f"not used, being an identifier: {table.listing(identifiers)}"]
    return [k for k in columns if k not in identifiers]


def _check_response(table: Table, column: int) -> None:
    """`--labels` appends a column of 0, 1, 2 ..., but a response may have that name too."""
    if _is_whole_and_named(table, column, r"label(_\d+)?"):
        labels = np.unique(table.numbers([column]))
        if set(labels) <= set(range(len(labels) + 1)):
            raise ValueError(
                f"{table.source}: the last column, {table.names[column]}, looks like the labels of an earlier fit; "
                "choose with --columns, or give it as --response"
            )


def _regression(table: Table, name: str, asked: Asked, free: list[int]) -> list[int]:
    """The features, then the response."""
    if table.cloud or table.suffixes == (".npz",):  # Their columns come in no telling order.
        usual = table.select(["x", "y", "z"]) if table.cloud else table.find("X") + table.find("y")
        free = usual if len(set(usual)) == len(usual) > 1 and table.find("y") else free
    columns = table.select(asked.columns) or _without_identifiers(table, asked, free)
    if columns and not (asked.columns or asked.response):
        _check_response(table, columns[-1])
    response = table.select([asked.response]) if asked.response else columns[-1:]
    columns += [column for column in table.select(asked.categories) if column not in columns]
    features, lone = [column for column in columns if column not in response], bool(kind_of(name).shapes)
    if len(response) != 1 or not features or (lone and len(features) > 1):
        wanted = "one feature" if lone else "one or more features"
        raise ValueError(
            f"{table.source}: {name} takes {wanted} and one response, "
            f"and the columns of numbers are {table.listing(columns) or 'none'}"
            + "; choose with --columns"
            * (len(features) > 1)
        )
    return features + response


def _free(table: Table, asked: Asked) -> list[int]:
    names = [*filter(None, [asked.quality, asked.noise]), *asked.normals, *asked.features, *asked.categories]
    taken = set(table.select(names))
    return [column for column in table.numeric if column not in taken]


def _refuse_dates(table: Table, columns: list[int]) -> None:
    for column in columns:
        if ISO_DATE.match(next((word for word in table.words(column) or () if not is_missing(word)), "")):
            raise ValueError(
                f"{table.source}: column {table.names[column]} holds dates; "
                "give them as numbers, such as the days since the first"
            )


def _indicators(table: Table, column: int, words: list[str] | None, first: int) -> tuple[Any, list[str], list[str]]:
    """A column of 0 and 1 for each category from the `first` on, their names, and notes."""
    title = table.names[column]
    if words is None:
        words = [f"{code:.15g}" for code in table.numbers([column])[:, 0].tolist()]
    words = [unicodedata.normalize("NFKC", word) for word in words]
    levels = sorted(
        {word for word in words if not is_missing(word)}, key=lambda word: (len(word) * word.isdigit(), word)
    )
    if not 1 < len(levels) <= min(MAX_FEATURES, table.length // 2):
        _refuse_dates(table, [column])
        raise ValueError(
            f"{table.source}: column {title} has {len(levels):,} values in {table.length:,} rows, and so no categories"
        )
    numbers = {level: float(k) for k, level in enumerate(levels)}
    codes = np.array([numbers.get(word, np.nan) for word in words])[:, None]
    names = [f"{title}={level}" for level in levels[first:]]
    notes = [f"the categories of {title} are set against {levels[0]}"] * first
    if blanks := sorted(set(words) - {*levels, "", "nan"}):
        notes.append(f"in {title}, {' and '.join(blanks)} stands for a missing value; if it is a category, rename it")
    return (codes == np.arange(first, len(levels))) + 0 * codes, names, notes


def _with_categories(table: Table, columns: list[int], asked: Asked) -> tuple[Any, list[str], list[str]]:
    """The values of a regression's columns, the response last; their names; and notes."""
    blocks, names, coded = [], [], table.select(asked.categories)
    notes: list[str] = []
    first = int(
        asked.intercept is not False
    )  # With no intercept, the first such column has a level for every category.
    for column in columns:
        if column != columns[-1] and ((words := table.words(column)) is not None or column in coded):
            block, own, more = _indicators(table, column, words, first)
            notes, first = notes + more, 1
        else:
            block, own = table.numbers([column]), [table.names[column]]
        blocks.append(block)
        names += own
    return np.hstack(blocks), names, notes


def _gather(parts: list[tuple[Table, list[int]]], widths: Sequence[int], asked: Asked, coded: bool = False) -> Data:
    """If `coded`, features that are text stand for categories."""
    first, names = parts[0][0], [table.names[column] for table, columns in parts for column in columns]
    notes = [note for table, _ in parts for note in table.notes]
    if coded and (asked.categories or not set(parts[0][1]) <= set(first.numeric)):
        values, names, more = _with_categories(*parts[0], asked)
        widths, notes = (len(names) - 1, 1), notes + more
    elif parts[1:]:
        values = np.hstack([table.numbers(columns) for table, columns in parts])
    else:
        _refuse_dates(first, parts[0][1])
        values = first.numbers(parts[0][1])
    arrays = [values[:, start:stop] for start, stop in pairwise(accumulate(widths, initial=0))]
    if asked.normals:
        arrays.append(first.numbers(first.select(asked.normals)))
    per_row = {"quality": [asked.quality or ""], "noise": [asked.noise or ""], "features": asked.features}
    options = {option: first.numbers(first.select(given)) for option, given in per_row.items() if any(given)}
    for table, columns in parts:
        if len(set(columns)) < len(columns):
            raise ValueError(f"--columns names a column twice: {table.listing(columns)}")
        text = sorted(set(range(len(table.names))) - {*table.numeric, *columns})
        if not asked.columns and (text := [k for k in text if table.names[k] != str(k + 1) or not table.named]):
            notes.append(f"not used: {table.listing(text)}" + "; --categories takes text" * coded)
    if incomplete := len(values) - np.count_nonzero(np.isfinite(values).all(1)):
        notes.append(f"rows that lack a finite value, and count as outliers: {incomplete:,}")
    return Data(arrays, names, options, notes, parts[0][1])


def from_table(table: Table, name: str, asked: Asked) -> Data:
    free = _free(table, asked)
    kind = kind_of(name)
    columns = _regression(table, name, asked, free) if "response" in kind.takes else _choose(table, name, asked, free)
    widths = next((shape for shape in kind.shapes if sum(shape) == len(columns)), (len(columns) - 1, 1))
    return _gather([(table, columns)], widths, asked, "categories" in kind.takes)


def from_pair(first: Table, second: Table, name: str, asked: Asked) -> Data | None:
    """A problem with one array in each file, or None if the files are problems of their own."""
    kind, free = kind_of(name), [_free(first, asked), second.numeric]
    if "response" in kind.takes:
        if len(free[1]) != 1:
            return None
        choices = [[first.select(asked.columns) or free[0], free[1]]]
    elif asked.columns:
        choices = [[first.select(asked.columns), second.select(asked.columns)]]
        choices = [each for each in choices if tuple(map(len, each)) in kind.shapes]
    elif _by_default(first, kind, free[0]):
        return None
    else:
        choices = [
            [
                _by_default(table, SIDES[width], own)
                for table, width, own in zip((first, second), shape, free, strict=True)
            ]
            for shape in kind.shapes
        ]
    if not (columns := next(filter(all, choices), None)):
        return None
    if first.length != second.length:
        raise ValueError(
            f"{first.source} has {first.length:,} rows and {second.source} has {second.length:,}, "
            "but each row of one must match the same row of the other"
        )
    return _gather([(first, columns[0]), (second, columns[1])], [len(side) for side in columns], asked)
