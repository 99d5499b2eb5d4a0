"""Homographies, and the affine maps among them. The residual is the transfer error in the second image."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.checks import as_rows
from sigmafree.engine.interfaces import Geometry
from sigmafree.jit.algebra import apply, matrix_at, times
from sigmafree.jit.arrays import Array, Matrix, Tensor, Vector
from sigmafree.jit.compile import inlined, kernel
from sigmafree.jit.lanes import packs, splat, where
from sigmafree.models.base import Model
from sigmafree.models.problem import Flat, Problem, geometry_of, matched, sides_of
from sigmafree.rows.working_set import OWN_SCALE
from sigmafree.solvers.four_point import four_point, three_point_affine


@inlined
def _last_row_directions(model: Vector) -> tuple[int, int]:
    """The two entries of the last row that move. The largest stays, which fixes the scale."""
    if abs(model[8]) >= max(abs(model[6]), abs(model[7])):
        return 6, 7
    return (7, 8) if abs(model[6]) > abs(model[7]) else (6, 8)


@kernel
def measure(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    """Points more than `constants[0]` beyond the horizon are outliers."""
    H, lanes, out, horizon = matrix_at(model, 0), packs(rows), packs(squares), -constants[0]
    for j in range(start, stop):
        u, v, w = apply(H, (lanes[0, j], lanes[1, j], splat(1.0)))
        du, dv = u - w * lanes[2, j], v - w * lanes[3, j]
        out[j] = where(w > horizon, (du * du + dv * dv) / (w * w), math.inf)


@kernel
def linearise(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    H, lanes, terms = matrix_at(model, 0), packs(rows), packs(out)
    a, b = _last_row_directions(model)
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
def step(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    a, b = _last_row_directions(model)
    for k in range(9):
        moved[k] = model[k] + (delta[k] if k < 6 else delta[6] if k == a else delta[7] if k == b else 0.0)


def into_frame(frame: Matrix, first: int) -> Array:
    """The 3 x 3 matrix that normalises the image point in two columns."""
    (x, y), (scale, _) = frame[:2, first : first + 2].tolist()
    return np.array((1 / scale, 0.0, -x / scale, 0.0, 1 / scale, -y / scale, 0.0, 0.0, 1.0)).reshape(3, 3)


def out_of_frame(frame: Matrix, first: int) -> Array:
    (x, y), (scale, _) = frame[:2, first : first + 2].tolist()
    return np.array((scale, 0.0, x, 0.0, scale, y, 0.0, 0.0, 1.0)).reshape(3, 3)


def homography_geometry() -> Geometry:
    return geometry_of((four_point, measure, linearise, step), sample_size=4, size=9, dim=2, dof=8, constants=(0.0,))


class MatchProblem(Problem):
    """Matches between two images, in the first four columns."""

    second = np.array([0, 0, 1, 1, 0, 0, 0, 1, 1, 1])
    coherent = np.arange(4)
    scaling = OWN_SCALE

    def __init__(self, x1: ArrayLike, x2: ArrayLike) -> None:
        first, second = matched(x1, x2, ("x1", "x2"), ((2,), (2,)))
        super().__init__({0: first, 2: second}, 4, sides_of((0, 2, self.scaling), (2, 4, self.scaling)))

    def reporting_constants(self) -> Vector:
        constants = self.geometry.constants.copy()
        constants[0] = math.inf
        return constants


class HomographyProblem(MatchProblem):
    noun = "homography"
    iterations = 50_000  # Most samples fail the test of orientation, and cost little.
    flats = Flat(0, 1, 2, 0.5), Flat(1, 1, 2, 0.5)

    @cached_property
    def geometry(self) -> Geometry:
        return homography_geometry()

    def _matrix(self, vector: Vector) -> Array:
        matrix = out_of_frame(self.frame, 2).dot(vector.reshape(3, 3)).dot(into_frame(self.frame, 0))
        matrix /= matrix[2, 2] or 1.0
        return matrix

    def decode(self, vector: Vector) -> "Homography":
        return Homography(self._matrix(vector))

    def encode(self, model: "Homography") -> Vector:
        H = into_frame(self.frame, 2) @ model.matrix @ out_of_frame(self.frame, 0)
        return (H / (H[2, 2] or 1.0)).ravel()


class AffineProblem(HomographyProblem):
    noun = "affine map"
    iterations = Problem.iterations
    flats = Flat(0, 1, 1, 0.5), Flat(1, 1, 1, 0.5)

    @cached_property
    def geometry(self) -> Geometry:
        kernels = three_point_affine, measure, linearise, step
        return geometry_of(kernels, sample_size=3, size=9, dim=2, dof=6, full=(2, 8), constants=(0.0,))

    def decode(self, vector: Vector) -> "Affine":
        return Affine(self._matrix(vector))


@dataclass(frozen=True, eq=False)
class Homography(Model):
    """x2 ~ matrix x1, with matrix[2, 2] = 1."""

    matrix: Array
    parameters = ("matrix",)

    @classmethod
    def problem(cls, *arrays: Any, **options: Any) -> Problem:
        return HomographyProblem(*arrays, **options)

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
    def problem(cls, *arrays: Any, **options: Any) -> Problem:
        return AffineProblem(*arrays, **options)
