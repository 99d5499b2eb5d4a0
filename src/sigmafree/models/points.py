"""What the shapes share: points in three columns, with z = 0 for a 2D problem."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.checks import as_rows
from sigmafree.jit.algebra import Triple
from sigmafree.jit.arrays import Array, Vector
from sigmafree.jit.compile import inlined
from sigmafree.models.problem import Problem, sides_of
from sigmafree.rows.working_set import OWN_SCALE

ROUND_FOLDS = math.pi / math.sqrt(2)  # The circle within a square, over its diagonal.


@inlined
def point_at(lanes: Any, j: int) -> Triple:
    return lanes[0, j], lanes[1, j], lanes[2, j]


class PointProblem(Problem):
    compact = True
    residual_side = 0

    def __init__(self, points: ArrayLike, dims: tuple[int, ...], extra: Array | None = None) -> None:
        blocks = {0: as_rows(points, "points", dims)} | ({} if extra is None else {3: extra})
        self.dim = blocks[0].shape[1]
        super().__init__(blocks, 3 * len(blocks), sides_of((0, self.dim, OWN_SCALE)))

    def restored(self, point: Vector) -> Array:
        return self.frame[0, : self.dim] + self.unit * point[: self.dim]

    def normalised(self, point: ArrayLike) -> Vector:
        return self.padded(np.subtract(point, self.frame[0, : self.dim]) / self.unit)

    def padded(self, vector: ArrayLike) -> Vector:
        return np.r_[vector, np.zeros(3 - self.dim)]
