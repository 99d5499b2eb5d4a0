"""Which columns of which files make a problem's arrays."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from sigmafree.cli.models import Kind, kind_of
from sigmafree.io.table import Table
from sigmafree.models.base import FLAT_HEADERS, SOLID_HEADERS

SIDES = {2: Kind(((2,),), ("u v", *FLAT_HEADERS)), 3: Kind(((3,),), SOLID_HEADERS)}


class Asked(NamedTuple):
    """The columns that the options name."""

    columns: Sequence[str] = ()
    response: str | None = None
    quality: str | None = None
    noise: str | None = None
    normals: Sequence[str] = ()
    features: Sequence[str] = ()


class Data(NamedTuple):
    arrays: list[Any]
    names: list[str]
    options: dict[str, Any]  # The library's options that have a value for each row.
    notes: list[str]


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


def _regression(table: Table, asked: Asked, free: list[int]) -> list[int]:
    """The features, then the response."""
    if table.cloud or table.suffixes == (".npz",):  # Their columns come in no telling order.
        usual = table.select(["x", "y", "z"]) if table.cloud else table.find("X") + table.find("y")
        free = usual if len(set(usual)) == len(usual) > 1 and table.find("y") else free
    columns = table.select(asked.columns) or _without_identifiers(table, asked, free)
    if columns and not (asked.columns or asked.response):
        _check_response(table, columns[-1])
    response = table.select([asked.response]) if asked.response else columns[-1:]
    features = [column for column in columns if column not in response]
    if len(response) != 1 or not features:
        raise ValueError(
            f"{table.source}: linear takes one or more features and one response, "
            f"and the columns of numbers are {table.listing(columns) or 'none'}"
        )
    return features + response


def _free(table: Table, asked: Asked) -> list[int]:
    names = [*filter(None, [asked.quality, asked.noise]), *asked.normals, *asked.features]
    taken = set(table.select(names))
    return [column for column in table.numeric if column not in taken]


def _gather(parts: list[tuple[Table, list[int]]], widths: Sequence[int], asked: Asked) -> Data:
    first = parts[0][0]
    values = (
        np.hstack([table.numbers(columns) for table, columns in parts]) if parts[1:] else first.numbers(parts[0][1])
    )
    arrays = [values[:, start:stop] for start, stop in pairwise(accumulate(widths, initial=0))]
    if asked.normals:
        arrays.append(first.numbers(first.select(asked.normals)))
    per_row = {"quality": [asked.quality or ""], "noise": [asked.noise or ""], "features": asked.features}
    options = {option: first.numbers(first.select(names)) for option, names in per_row.items() if any(names)}
    notes = [note for table, _ in parts for note in table.notes]
    for table, columns in parts:
        if len(set(columns)) < len(columns):
            raise ValueError(f"--columns names a column twice: {table.listing(columns)}")
        text = sorted(set(range(len(table.names))) - {*table.numeric, *columns})
        if not asked.columns and (text := [k for k in text if table.names[k] != str(k + 1) or not table.named]):
            notes.append(f"not used: {table.listing(text)}")
    if incomplete := len(values) - np.count_nonzero(np.isfinite(values).all(1)):
        notes.append(f"rows that lack a finite value, and count as outliers: {incomplete:,}")
    return Data(arrays, [table.names[column] for table, columns in parts for column in columns], options, notes)


def from_table(table: Table, name: str, asked: Asked) -> Data:
    free = _free(table, asked)
    kind = kind_of(name)
    columns = _regression(table, asked, free) if "response" in kind.takes else _choose(table, name, asked, free)
    widths = next((shape for shape in kind.shapes if sum(shape) == len(columns)), (len(columns) - 1, 1))
    return _gather([(table, columns)], widths, asked)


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
