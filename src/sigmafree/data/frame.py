"""Centring and scaling by medians, which outliers hardly move."""

import math

import numpy as np

from sigmafree.core.spec import Facts, PlainFrame, Scaling
from sigmafree.jit.algebra import fill
from sigmafree.jit.arrays import Indices, Matrix, Vector
from sigmafree.jit.compile import helper, stage
from sigmafree.jit.lanes import maximum, stack_floats
from sigmafree.jit.sorting import select

MEDIAN_ROWS = 63  # The frame needs only to be roughly right.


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


@stage
def frame_of(facts: Facts, table: Matrix, chosen: Indices) -> PlainFrame:
    """For some rows of a table in the caller's units. The first of them must be a fair sample."""
    sides = facts.sides
    shift, scale, centre, radius = (
        np.empty(len(table)),
        np.empty(len(table)),
        np.empty(len(table)),
        np.empty(len(table)),
    )
    for column in range(len(table)):
        shift[column], scale[column], centre[column], radius[column] = 0.0, 1.0, 0.0, 1.0
    common = remoteness = 0.0
    for side in range(len(sides) if len(chosen) else 0):
        first, stop = sides[side, 0], sides[side, 1]
        fill(radius[first:stop], _radius(table[first:stop], chosen, centre[first:stop]))
        common = maximum(radius[first], common)
    for side in range(len(sides) if len(chosen) else 0):
        for column in range(sides[side, 0], sides[side, 1]):
            remoteness = maximum(abs(centre[column]) / radius[column], remoteness)
            if sides[side, 2] == Scaling.ANCHORED.value:
                scale[column] = radius[column] + abs(centre[column])
                centre[column], radius[column] = centre[column] / scale[column], radius[column] / scale[column]
            elif sides[side, 2] != Scaling.KEEP.value:
                shift[column], centre[column] = centre[column], 0.0
                scale[column] = common if sides[side, 2] == Scaling.SHARED.value else radius[column]
                radius[column] /= scale[column]
    if facts.offsets:
        fill(scale[facts.offsets :], scale[sides[len(sides) - 1, 0]])
    column = sides[facts.residual_side, 0]
    extent = facts.extent if facts.extent else radius[column]
    # Our own arithmetic resolves 1e-13 of the extent, and the caller's floats two steps of their last digit.
    resolution = extent * (1e-13 + 4e-16 * remoteness)
    return shift, scale, centre, radius, facts.unit if facts.unit else scale[column], extent, resolution
