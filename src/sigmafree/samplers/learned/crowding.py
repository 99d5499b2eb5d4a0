"""How crowded each row's surroundings are."""

import numpy as np

from sigmafree.jit.arrays import Matrix, Vector
from sigmafree.jit.compile import inlined, stage
from sigmafree.jit.lanes import WIDTH, Lanes, packs, splat, total, where

CROWD_ROWS = 512


@inlined
def _distances(points: Matrix, row: int, pack: int) -> Lanes:
    lanes, squares = packs(points), splat(0.0)
    for column in range(len(points)):
        gap = lanes[column, pack] - points[column, row]
        squares += gap * gap
    return squares


@stage
def crowding(points: Matrix, reaches: Vector) -> Vector:
    """The share of rows within each row's squared reach, judged by the first `CROWD_ROWS`."""
    shares, witnesses = np.empty(len(reaches)), min(len(reaches), CROWD_ROWS)
    for row in range(len(reaches)):
        count = splat(0.0)
        for pack in range((witnesses + WIDTH - 1) // WIDTH):
            count += where(_distances(points, row, pack) < reaches[row], 1.0, 0.0)
        shares[row] = (total(count) + (row >= witnesses)) / witnesses
    return shares
