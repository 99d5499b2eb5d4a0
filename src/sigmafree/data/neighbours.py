"""The neighbour graph: each row's nearest others, among those near it on a space-filling curve."""

import math
from typing import Any

import numpy as np

from sigmafree.data.curve import curve_order
from sigmafree.data.working_set import AnyData
from sigmafree.jit.algebra import fill
from sigmafree.jit.arrays import IndexMatrix, Indices, Matrix, Vector
from sigmafree.jit.compile import inlined, shared_stage, stage
from sigmafree.jit.lanes import (
    TAGS,
    WIDTH,
    Lanes,
    float_bits,
    lane,
    maximum,
    minimum,
    splat,
    stack_lanes,
    tagged,
    where,
    windows,
)

FEW, MANY = 8, 15  # Neighbours for the default prior, and for RLSAC, whose paper takes 15.
MAX_WINDOW = 511
FAR = 1e30
SAME_POINT = 1e-5  # Squared, in radii of the data: about a pixel.


@inlined
def _squares(points: Matrix, first: int, stop: int, row: int, other: int) -> Lanes:
    squares = splat(0.0)
    for column in range(first, stop):
        line = windows(points[column])
        gap = line[np.uint64(other)] - line[np.uint64(row)]
        squares += gap * gap
    return squares


@inlined
def _key(points: Matrix, split: int, columns: int, row: int, other: int, tag: int) -> Lanes:
    """The squared distances of eight rows to eight others."""
    first, second = _squares(points, 0, split, row, other), _squares(points, split, columns, row, other)
    # A match that shares a point with this one, or nearly, is no neighbour.
    apart = minimum(first, second) > SAME_POINT if split else second < FAR
    return tagged(where(apart, first + second, 2 * FAR), tag)


@inlined
def insert(nearest: Any, count: int, key: Lanes) -> None:
    for k in range(count):
        nearest[k], key = minimum(key, nearest[k]), maximum(key, nearest[k])


@inlined
def _link(
    points: Matrix, split: int, columns: int, count: int, window: int, curve: Indices, graph: IndexMatrix
) -> None:
    nearest, n = stack_lanes(MANY), len(curve)
    for start in range(0, n, WIDTH):
        row = window + start
        for k in range(count):
            nearest[k] = tagged(splat(FAR), window)
        for tag in range(window):
            behind = _key(points, split, columns, row, row - window + tag, tag)
            ahead = _key(points, split, columns, row, row + 1 + tag, window + 1 + tag)
            # Of a far row behind and a near one ahead, or the reverse, a rough graph tries only the closer.
            insert(nearest, count, minimum(behind, ahead))
            if count == MANY:
                insert(nearest, count, maximum(behind, ahead))
        for k in range(count):
            for i in range(min(WIDTH, n - start)):
                tag = float_bits(lane(nearest[k], i)) & (TAGS - 1)
                graph[curve[start + i], k] = curve[start + i - window + tag]


@stage
def _graph(
    values: Matrix, curve: Indices, columns: Indices, radii: Vector, split: int, count: int, window: int
) -> IndexMatrix:
    n = len(curve)
    points, graph = np.empty((len(columns), n + 2 * window + WIDTH)), np.empty((n, count), np.int64)
    for c in range(len(columns)):
        source, factor = values[columns[c]], 1.0 / radii[columns[c]]
        fill(points[c], math.nan)
        for i in range(n):
            points[c, window + i] = source[curve[i]] * factor
    # With its sizes known, the usual cases stay in registers.
    if count == FEW and split == 2 and len(columns) == 4:
        _link(points, 2, 4, FEW, window, curve, graph)
    elif count == FEW and split == 2 and len(columns) == 5:
        _link(points, 2, 5, FEW, window, curve, graph)
    else:
        _link(points, split, len(columns), count, window, curve, graph)
    return graph


@shared_stage
def neighbour_graph(data: AnyData, columns: Indices, split: int, count: int, reach: float) -> IndexMatrix:
    """For each row, `count` others, nearest first in radii of the data. It stands in itself for those that it lacks.

    If `split` is not 0, a match's second point starts at that one of `columns`. The search looks `reach` times the root
    of the number of rows each way.
    """
    window = min(int(reach * math.sqrt(data.rows.length)) + 4, MAX_WINDOW, data.rows.length)
    return _graph(data.rows.values, curve_order(data), columns, data.frame.radius, split, count, window)
