"""The nearest neighbours of each row, and how crowded its surroundings are."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from sigmafree.jit.algebra import fill
from sigmafree.jit.arrays import IndexMatrix, Indices, Matrix, Vector
from sigmafree.jit.compile import inlined, stage
from sigmafree.jit.lanes import (
    WIDTH,
    Lanes,
    bits,
    bits_float,
    float_bits,
    lane,
    maximum,
    minimum,
    packs,
    splat,
    stack_floats,
    total,
    where,
)

NEIGHBOURS = 15  # The paper's k.
SAME_POINT = 1e-5  # A squared distance, in radii of the data: about a pixel.
CROWD_ROWS = 512
# A key is a squared distance with the row in its last bits, so that inserting one in two packs takes no branch.
KEYS, ROW_BITS, LEAST_KEY = 2 * WIDTH + 1, 2**24 - 1, 1e-300


@inlined
def _distances(points: Matrix, first: int, stop: int, row: int, pack: int) -> Lanes:
    lanes, squares = packs(points), splat(0.0)
    for column in range(first, stop):
        gap = lanes[column, pack] - points[column, row]
        squares += gap * gap
    return squares


@inlined
def _offer(points: Matrix, split: int, row: int, pack: int, keys: Vector) -> None:
    """Insert the rows of one pack into a row's sorted keys, which start at `keys[1]`."""
    near, far = _distances(points, 0, split, row, pack), _distances(points, split, len(points), row, pack)
    both = near + far + LEAST_KEY
    wanted = both < keys[NEIGHBOURS]
    if split:
        wanted &= (near > SAME_POINT) & (far > SAME_POINT)
    flags = bits(wanted)
    while flags:
        place = trailing_zeros(flags)
        flags &= flags - 1
        if pack * WIDTH + place != row:
            key = bits_float(float_bits(lane(both, place)) & ~ROW_BITS | pack * WIDTH + place)
            before, held = packs(keys), packs(keys[1:])
            low, high = maximum(before[0], minimum(key, held[0])), maximum(before[1], minimum(key, held[1]))
            held[0], held[1] = low, high


@stage
def nearest_rows(points: Matrix, names: Indices, axis: int, split: int) -> tuple[IndexMatrix, Matrix]:
    """Each row's neighbours, nearest first, and their squared distances. A row stands in for those that it lacks.

    `points` rise along column `axis` and are padded with NaN; `names` are their places in the result. If `split`
    is not 0, a second side starts at that column, and matches that share a point are not neighbours.
    """
    n, end, keys = len(names), points.shape[1] // WIDTH, stack_floats(KEYS)
    neighbours, distances = np.empty((n, NEIGHBOURS), np.int64), np.empty((n, NEIGHBOURS))
    for row in range(n):
        fill(keys, bits_float(float_bits(1e300) & ~ROW_BITS | row))
        keys[0], x = 0.0, points[axis, row]
        left, right = row // WIDTH, row // WIDTH + 1
        while left >= 0 or right < end:
            if left >= 0:
                _offer(points, split, row, left, keys)
                left = left - 1 if (x - points[axis, left * WIDTH]) ** 2 < keys[NEIGHBOURS] else -1
            if right < end:
                _offer(points, split, row, right, keys)
                right = right + 1 if (points[axis, right * WIDTH] - x) ** 2 < keys[NEIGHBOURS] else end
        for k in range(NEIGHBOURS):
            neighbours[names[row], k], distances[names[row], k] = names[float_bits(keys[1 + k]) & ROW_BITS], keys[1 + k]
    return neighbours, distances


@stage
def crowding(points: Matrix, reaches: Vector) -> Vector:
    """The share of rows within each row's squared reach, judged by the first `CROWD_ROWS`."""
    shares, witnesses = np.empty(len(reaches)), min(len(reaches), CROWD_ROWS)
    for row in range(len(reaches)):
        count = splat(0.0)
        for pack in range((witnesses + WIDTH - 1) // WIDTH):
            count += where(_distances(points, 0, len(points), row, pack) < reaches[row], 1.0, 0.0)
        shares[row] = (total(count) + (row >= witnesses)) / witnesses
    return shares
