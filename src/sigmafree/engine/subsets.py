"""Packed copies of some rows, so that a refit touches only those near its model."""

import math
from typing import NamedTuple

import numpy as np

from sigmafree.engine.interfaces import Geometry, Rows
from sigmafree.engine.least_squares import Workspace, workspace
from sigmafree.jit.algebra import fill, pack_count
from sigmafree.jit.arrays import Indices, Matrix, Vector
from sigmafree.jit.compile import allocating, helper, stage
from sigmafree.jit.lanes import WIDTH


class Room(NamedTuple):
    rows: Rows
    chosen: Indices
    work: Workspace


@allocating
def room_for(geometry: Geometry, rows: Rows, most: int) -> Room:
    near = spare_rows(len(rows.values), min(rows.length, most))
    return Room(near, np.empty(rows.length, np.int64), workspace(geometry, near.length))


@allocating
def spare_rows(columns: int, length: int) -> Rows:
    padded = pack_count(length) * WIDTH
    return Rows(np.empty((columns, padded)), np.empty(padded), length)


@helper
def take(rows: Rows, chosen: Indices, spare: Rows) -> None:
    """Copy the chosen rows into `spare`, and pad them."""
    count = len(chosen)
    for column in range(len(rows.values) + 1):
        source = rows.values[column] if column < len(rows.values) else rows.weights
        target = spare.values[column] if column < len(rows.values) else spare.weights
        for i in range(count):
            target[i] = source[chosen[i]]
        for i in range(count, pack_count(count) * WIDTH):
            target[i] = math.nan if column < len(rows.values) else 0.0


@helper
def gather_near(rows: Rows, squares: Vector, cut: float, room: Room) -> int:
    """Copy into `room` the rows within `cut`: as many of them as it holds."""
    count = select_near(rows.length, squares, cut, room.rows.length, room.chosen)
    take(rows, room.chosen[:count], room.rows)
    return count


@helper
def select_near(length: int, squares: Vector, cut: float, most: int, chosen: Indices) -> int:
    """List the rows within `cut`, thinned evenly to `most`. Returns their count."""
    count = 0
    for i in range(length):
        chosen[count] = i
        count += squares[i] < cut * cut
    if count <= most:
        return count
    stride = count / most
    for i in range(most):
        chosen[i] = chosen[int(i * stride)]
    return most


@stage
def subset(rows: Rows, chosen: Indices, equal: bool) -> tuple[Matrix, Vector, int]:
    """The fields of the chosen rows' copy; with `equal`, each has a weight of 1."""
    copied = spare_rows(len(rows.values), len(chosen))
    take(rows, chosen, copied)
    if equal:
        fill(copied.weights[: len(chosen)], 1.0)
    return copied.values, copied.weights, len(chosen)
