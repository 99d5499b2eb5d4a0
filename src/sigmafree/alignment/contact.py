"""Point-to-plane refinement (Chen and Medioni 1992). A row is a point of one scan, its nearest in the other, and that
one's normal. The vector is a rigid motion's."""

import math
from typing import NamedTuple

import numpy as np

from sigmafree.alignment.clouds import Surface
from sigmafree.core.interfaces import Rows
from sigmafree.core.loss import Loss
from sigmafree.core.problem import Problem
from sigmafree.engine.polish import refined
from sigmafree.jit.algebra import cross, dot
from sigmafree.jit.arrays import Indices, Mask, Matrix, Tensor, Vector
from sigmafree.jit.compile import kernel
from sigmafree.jit.lanes import packs
from sigmafree.models.similarity import Rigid, move
from sigmafree.scans.segment import PARALLEL


@kernel
def squared_residuals(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    lanes, out = packs(rows), packs(squares)
    for j in range(start, stop):
        height = dot(move(model, lanes, j)[1], (lanes[6, j], lanes[7, j], lanes[8, j]))
        out[j] = height * height


@kernel
def jacobian(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    lanes, terms = packs(rows), packs(out)
    for j in range(stop - start):
        turned, gap = move(model, lanes, start + j)
        normal = lanes[6, start + j], lanes[7, start + j], lanes[8, start + j]
        terms[0, 0, j], terms[7, 0, j], by_angle = dot(gap, normal), dot(turned, normal), cross(turned, normal)
        for k in range(3):
            terms[1 + k, 0, j], terms[4 + k, 0, j] = by_angle[k], normal[k]


MATCHED = Rigid.pack(np.empty((0, 3)), np.empty((0, 3))).spec
SPEC = MATCHED._replace(
    kernels=MATCHED.kernels._replace(squared_residuals=squared_residuals, jacobian=jacobian, dim=1, written=(1, 7)),
    columns=9,
    second=None,
)


class Contact(NamedTuple):
    """Some points of the first scan, each with the nearest of the second."""

    table: Matrix
    places: Indices  # In the second; -1 if none is within reach.
    heights: Vector  # Above its patch.
    facing: Mask  # Whether it lies over that patch and parallel to it.


def moved(vector: Vector, points: Matrix) -> Matrix:
    return vector[:9].reshape(3, 3) @ points + vector[9:12, None]


def contact(vector: Vector, points: Matrix, normals: Matrix, target: Surface, reach: float) -> Contact:
    places = target.nearest_to(there := moved(vector, points), reach)[:, 0]
    table = Problem(SPEC, {0: points.T, 3: target.points.T[places], 6: target.normals.T[places]}).table()
    gaps, theirs = there - table[3:6, : len(places)], table[6:, : len(places)]
    heights = (gaps * theirs).sum(0)
    over = (places >= 0) & (np.square(gaps).sum(0) - heights**2 < target.widths(places) ** 2)
    parallel = np.square((vector[:9].reshape(3, 3) @ normals * theirs).sum(0)) > PARALLEL
    return Contact(table, np.where(over, places, -1), np.abs(heights), over & parallel)


def closest(vector: Vector, points: Matrix, normals: Matrix, target: Surface, size: float, rounds: int) -> Vector:
    """Iterated closest points, on a loss that narrows from the `size` of a voxel to the noise."""
    geometry, width = SPEC.geometry(None), size  # type: ignore[arg-type]
    for _ in range(rounds):
        pairs, weights = (
            contact(vector, points, normals, target, 3 * size),
            np.zeros(points.shape[1] + -points.shape[1] % 8),
        )
        if np.count_nonzero(pairs.facing) < 2 * geometry.dof:
            break
        weights[: points.shape[1]] = pairs.facing
        width = max(min(5 * float(np.median(pairs.heights[pairs.facing])), width), width / 2)
        rows = Rows(pairs.table, weights, weights, points.shape[1])
        before, vector = vector, refined(geometry, rows, vector, Loss(width, 4 * width), 2)
        if math.dist(before, vector) < width / 50 and width < size / 4:
            break
    return vector
