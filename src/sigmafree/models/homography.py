"""Homographies, and the affine maps among them. The residual is the transfer error in the second image."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.checks import as_rows
from sigmafree.core.problem import Problem
from sigmafree.core.spec import SLACK, AffineDegeneracy, Frame, Kernels, Scaling, Solver
from sigmafree.jit.algebra import apply, matrix_at, times
from sigmafree.jit.arrays import Array, Matrix, Tensor, Vector
from sigmafree.jit.compile import inlined, kernel
from sigmafree.jit.lanes import packs, splat, where
from sigmafree.models.base import MATCH_HEADERS, MATCHES, Model
from sigmafree.models.matches import into_frame, match_spec, out_of_frame
from sigmafree.models.viewing import PLAIN_CONSTANTS
from sigmafree.solvers.four_point import four_point, three_point_affine


@inlined
def last_row_directions(model: Vector) -> tuple[int, int]:
    """The two entries of the last row that move. The largest stays, which fixes the scale."""
    if abs(model[8]) >= max(abs(model[6]), abs(model[7])):
        return 6, 7
    return (7, 8) if abs(model[6]) > abs(model[7]) else (6, 8)


@kernel
def squared_residuals(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    """Points more than `constants[SLACK]` beyond the horizon are outliers."""
    H, lanes, out, horizon = matrix_at(model, 0), packs(rows), packs(squares), -constants[SLACK]
    for j in range(start, stop):
        u, v, w = apply(H, (lanes[0, j], lanes[1, j], splat(1.0)))
        du, dv = u - w * lanes[2, j], v - w * lanes[3, j]
        out[j] = where(w > horizon, (du * du + dv * dv) / (w * w), math.inf)


@kernel
def jacobian(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    H, lanes, terms = matrix_at(model, 0), packs(rows), packs(out)
    a, b = last_row_directions(model)
    for j in range(stop - start):
        x = lanes[0, start + j], lanes[1, start + j], splat(1.0)
        image = apply(H, x)
        inverse = 1.0 / image[2]
        scaled = times(x, inverse)
        along_a = scaled[1] if a == 7 else scaled[0]
        along_b = scaled[1] if b == 7 else scaled[2]
        for c in range(2):
            position = image[c] * inverse
            terms[0, c, j] = position - lanes[2 + c, start + j]
            for k in range(3):
                terms[1 + 3 * c + k, c, j], terms[4 - 3 * c + k, c, j] = scaled[k], splat(0.0)
            terms[7, c, j], terms[8, c, j] = -position * along_a, -position * along_b


@kernel
def retract(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    a, b = last_row_directions(model)
    for k in range(9):
        moved[k] = model[k] + (delta[k] if k < 6 else delta[6] if k == a else delta[7] if k == b else 0.0)


def _matrix(vector: Array, frame: Frame) -> Array:
    matrix = out_of_frame(frame, 2).dot(vector.reshape(3, 3)).dot(into_frame(frame, 0))
    matrix /= matrix[2, 2] or 1.0
    return matrix


def _encode(model: "Homography", frame: Frame) -> Vector:
    H = into_frame(frame, 2) @ model.matrix @ out_of_frame(frame, 0)
    return (H / (H[2, 2] or 1.0)).ravel()


KERNELS = Kernels(Solver(four_point, 4), squared_residuals, jacobian, retract, size=9, dim=2, dof=8)
SPEC = match_spec(
    "homography",
    KERNELS,
    _encode,
    lambda vector, frame: Homography(_matrix(vector, frame)),
    Scaling.OWN,
    constants=PLAIN_CONSTANTS,
    iterations=50_000,  # Most samples fail the test of orientation, and cost little.
    affine_degeneracies=[AffineDegeneracy(side, 1, 3, 0.5) for side in (0, 1)],
)
AFFINE = SPEC._replace(
    noun="affine map",
    kernels=KERNELS._replace(solver=Solver(three_point_affine, 3), dof=6, written=(2, 8)),
    decode=lambda vector, frame: Affine(_matrix(vector, frame)),
    iterations=10_000,
    affine_degeneracies=[AffineDegeneracy(side, 1, 2, 0.5) for side in (0, 1)],
)


@dataclass(frozen=True, eq=False)
class Homography(Model):
    """x2 ~ matrix x1, with matrix[2, 2] = 1."""

    matrix: Array
    inputs, headers = MATCHES, MATCH_HEADERS
    parameters = ("matrix",)

    @classmethod
    def pack(cls, x1: Array, x2: Array) -> Problem:
        return Problem(SPEC, {0: x1, 2: x2})

    def apply(self, points: ArrayLike) -> Array:
        image = as_rows(points, "points", (2,)) @ self.matrix[:, :2].T + self.matrix[:, 2]
        return image[:, :2] / image[:, 2:]

    def inverse(self) -> Self:
        matrix = np.linalg.inv(self.matrix)
        return type(self)(matrix / (matrix[2, 2] or 1.0))


@dataclass(frozen=True, eq=False)
class Affine(Homography):
    """x2 = matrix x1, with a last row of (0, 0, 1)."""

    @classmethod
    def pack(cls, x1: Array, x2: Array) -> Problem:
        return Problem(AFFINE, {0: x1, 2: x2})
