"""Packed copies of some rows, so that a refit touches only those near its model."""

from typing import NamedTuple

import numpy as np

from sigmafree.core.interfaces import Geometry, Rows
from sigmafree.core.rows import spare_rows, take
from sigmafree.engine.least_squares import Workspace, workspace
from sigmafree.jit.arrays import Indices, Vector
from sigmafree.jit.compile import allocating, helper


class Room(NamedTuple):
    rows: Rows
    chosen: Indices
    work: Workspace


@allocating
def room_for(geometry: Geometry, rows: Rows, most: int) -> Room:
    near = spare_rows(len(rows.values), min(rows.length, most))
    return Room(near, np.empty(rows.length, np.int64), workspace(geometry, near.length))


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
