"""The working set: finite, distinct rows in random order, centred and scaled."""

import math

import numpy as np

from sigmafree.jit.algebra import fill
from sigmafree.jit.arrays import IndexMatrix, Indices, Matrix, RandomState, Vector
from sigmafree.jit.compile import helper, stage
from sigmafree.jit.lanes import maximum, packs, stack_floats, where
from sigmafree.jit.random import below
from sigmafree.jit.sorting import select
from sigmafree.rows.distinct import label_equal

LARGEST_VALUE = 1e150  # Beyond it squares overflow, so the row is an outlier.
MEDIAN_ROWS = 63  # The frame needs only to be roughly right.
KEEP, OWN_SCALE, SHARED_SCALE = 0, 1, 2


@helper
def _choose(table: Matrix, length: int, random: RandomState, chosen: Indices) -> int:
    """Fill `chosen` with usable rows in random order: all, or a uniform subset. Returns how many."""
    count = 0
    for i in range(length):
        usable = True
        for column in range(len(table)):
            usable &= abs(table[column, i]) < LARGEST_VALUE
        if usable:
            place = below(random, count + 1)
            if count < len(chosen):
                chosen[count] = chosen[place]
            if place < len(chosen):
                chosen[place] = i
            count += 1
    return min(count, len(chosen))


@helper
def _radius(columns: Matrix, chosen: Indices, centre: Vector) -> float:
    """Set `centre` to the median, and return the median distance from it: the largest, if most rows are at it."""
    values = stack_floats(MEDIAN_ROWS)[: min(len(chosen), MEDIAN_ROWS)]
    for column in range(len(columns)):
        for i in range(len(values)):
            values[i] = columns[column, chosen[i]]
        centre[column] = select(values, len(values) // 2)
    largest = 0.0
    for i in range(len(chosen)):
        square = 0.0
        for column in range(len(columns)):
            square += (columns[column, chosen[i]] - centre[column]) ** 2
        largest = maximum(square, largest)
        if i < len(values):
            values[i] = square
        if i == len(values) - 1 and select(values, len(values) // 2) > 0.0:
            return math.sqrt(values[len(values) // 2])
    return math.sqrt(largest) if largest > 0.0 else 1.0


@helper
def _normalise(table: Matrix, chosen: Indices, sides: IndexMatrix, frame: Matrix) -> None:
    """Move `table` into its frame, whose lines are each column's shift, scale, and its centre and radius after them."""
    shift, scale, centre, radius = frame[0], frame[1], frame[2], frame[3]
    fill(shift, 0.0)
    fill(scale, 1.0)
    fill(centre, 0.0)
    fill(radius, 1.0)
    common = 0.0
    for side in range(len(sides)):
        first, stop = sides[side, 0], sides[side, 1]
        fill(radius[first:stop], _radius(table[first:stop], chosen, centre[first:stop]))
        common = maximum(radius[first], common)
    lanes = packs(table)
    for side in range(len(sides)):
        for column in range(sides[side, 0], sides[side, 1]):
            if sides[side, 2] != KEEP:
                shift[column], centre[column] = centre[column], 0.0
                scale[column] = common if sides[side, 2] == SHARED_SCALE else radius[column]
                radius[column] /= scale[column]
                offset, factor = shift[column], 1.0 / scale[column]
                for j in range(lanes.shape[1]):
                    value = lanes[column, j]
                    lanes[column, j] = where(abs(value) < LARGEST_VALUE, (value - offset) * factor, math.nan)


@stage
def working_set(
    table: Matrix,
    length: int,
    sides: IndexMatrix,
    paired: bool,
    merge: bool,
    most: int,
    frame: Matrix,
    random: RandomState,
) -> tuple[Indices, Vector, IndexMatrix, Matrix]:
    """Normalise `table` in place, unless it has a `frame`. A line of `sides` is a first column, a stop and a scaling.

    Returns the chosen rows, how often each occurs, a name for its point on each side of a match, and the frame.
    """
    chosen = np.empty(min(length, most), np.int64)
    count = _choose(table, length, random, chosen)
    size = 16
    while size < 3 * count:
        size *= 2
    slots, first, counts = np.empty(size, np.int64), np.empty(count, np.int64), np.empty(count)
    fill(counts, 1.0)
    if merge:
        label_equal(table[: sides[len(sides) - 1, 1]], chosen[:count], slots, first)
        count = 0
        for i in range(len(first)):
            if first[i] == i:
                chosen[count], slots[i] = chosen[i], count
                count += 1
            else:
                counts[slots[first[i]]] += 1.0
    points = np.empty((2 if paired and merge else 0, count), np.int64)
    for side in range(len(points)):
        label_equal(table[sides[side, 0] : sides[side, 1]], chosen[:count], slots, points[side])
    if not len(frame):
        frame = np.empty((4, len(table)))
        _normalise(table, chosen[:count], sides[: len(sides) if count else 0], frame)
    return chosen[:count], counts[:count], points, frame
