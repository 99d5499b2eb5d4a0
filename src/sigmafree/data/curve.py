"""An order in which rows that are near in space are mostly near in the list."""

import numpy as np

from sigmafree.data.working_set import AnyData
from sigmafree.jit.arrays import Indices, Matrix, Vector
from sigmafree.jit.compile import shared_stage, stage
from sigmafree.jit.sorting import sort_by_byte


def _hilbert_keys(levels: int) -> Indices:
    """The position along Hilbert's curve of each cell of a square grid, row by row."""
    keys = np.zeros((1, 1), np.int64)
    for _ in range(levels):
        size = keys.size
        keys = np.block([[keys.T, keys[::-1, ::-1].T + 3 * size], [keys + size, keys + 2 * size]])
    return keys.ravel()


def _morton_bits(levels: int) -> Indices:
    """Each cell number with two zeros after each of its bits."""
    return sum((np.arange(2**levels) >> level & 1) << 3 * level for level in range(levels))  # type: ignore[return-value]


PLANE_CELLS, SPACE_CELLS = 64, 32
HILBERT, MORTON = _hilbert_keys(6), _morton_bits(5)


@stage
def _order(columns: Matrix, n: int, centre: Vector, radius: float) -> Indices:
    cells = PLANE_CELLS if len(columns) == 2 else SPACE_CELLS
    keys, order, half_sorted = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    for i in range(n):
        key = 0
        for column in range(len(columns)):
            x = (columns[column, i] - centre[column]) / radius
            # Squeezed so that far rows fit the grid without crowding the rest.
            cell = min(max(int((0.5 + 0.5 * x / (1.5 + abs(x))) * cells), 0), cells - 1)
            key = key * cells + cell if len(columns) == 2 else key * 2 + MORTON[cell]
        keys[i], order[i] = HILBERT[key] if len(columns) == 2 else key, i
    sort_by_byte(keys, 0, order, half_sorted)
    sort_by_byte(keys, 8, half_sorted, order)
    return order


@shared_stage
def curve_order(data: AnyData) -> Indices:
    """The rows along a curve through the first two or three columns that place them."""
    first, stop = data.facts.place[0], min(data.facts.place[1], data.facts.place[0] + 3)
    return _order(
        data.rows.values[first:stop], data.rows.length, data.frame.centre[first:stop], data.frame.radius[first]
    )
