"""The fundamental matrix. Its vector is F, then the epipole in image 2, whose sign orients it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.engine.interfaces import Geometry
from sigmafree.jit.algebra import (
    apply,
    cross,
    dot,
    flat,
    longer,
    matrix_at,
    null_vector,
    put,
    times,
    transposed,
    triple_at,
    unit,
)
from sigmafree.jit.arrays import Array, Matrix, Tensor, Vector
from sigmafree.jit.compile import helper, kernel
from sigmafree.jit.lanes import stack_floats
from sigmafree.models.base import Model, leading_positive
from sigmafree.models.epipolar import linearise_sampson, measure_oriented
from sigmafree.models.homography import Homography, MatchProblem, into_frame, out_of_frame
from sigmafree.models.problem import Flat, Problem, geometry_of
from sigmafree.rows.working_set import SHARED_SCALE
from sigmafree.solvers.seven_point import eight_point, nearest_singular, seven_point
from sigmafree.verdict.degeneracy import Degeneracy
from sigmafree.verdict.parallax import Plane, dominant_plane, exact_plane, finds_parallax, with_parallax

if TYPE_CHECKING:
    from sigmafree.fitting.run import Run

PIXEL_METRICS = (1.0, 0.0, 1.0) * 2


@helper
def _directions(model: Vector, basis: Matrix) -> None:
    """Seven of the nine products of a left and a right frame. One of the others would raise the rank, one the scale."""
    F, epipole = matrix_at(model, 0), triple_at(model, 9)
    v, kernel = unit(longer(longer(F[0], F[1]), F[2])), null_vector(F)
    u = unit(apply(F, v))
    left, right = (u, cross(epipole, u), epipole), (v, cross(kernel, v), kernel)
    for k in range(7):
        a, b = left[(k + 1) // 3], right[(k + 1) % 3]
        put(basis[k], 0, times(b, a[0]) + times(b, a[1]) + times(b, a[2]))


@kernel
def linearise(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    basis = stack_floats(7, 9)
    _directions(model, basis)
    linearise_sampson(matrix_at(model, 0), basis, constants, rows, start, stop, out)


@kernel
def step(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    basis = stack_floats(7, 9)
    _directions(model, basis)
    for entry in range(9):
        moved[entry] = model[entry]
        for k in range(7):
            moved[entry] += delta[k] * basis[k, entry]
    F = nearest_singular(matrix_at(moved, 0))
    epipole = null_vector(transposed(F))
    # The epipole's sign must keep the matches on the side where they were.
    same = 0.0
    for column in range(3):
        same += dot(
            cross(epipole, transposed(F)[column]), cross(triple_at(model, 9), transposed(matrix_at(model, 0))[column])
        )
    put(moved, 0, flat(F) + times(epipole, 1.0 if same > 0.0 else -1.0))


class FundamentalProblem(MatchProblem):
    noun = "fundamental matrix"
    flats = Flat(0, 1, 4), Flat(1, 1, 4)
    scaling = SHARED_SCALE

    def __init__(self, x1: ArrayLike, x2: ArrayLike, solver: str = "7-point") -> None:
        if solver not in ("7-point", "8-point"):
            raise ValueError(f"solver must be '7-point' or '8-point', not {solver!r}")
        super().__init__(x1, x2)
        self.minimal = solver == "7-point"

    @cached_property
    def geometry(self) -> Geometry:
        solver, sample_size, solutions = (seven_point, 7, 3) if self.minimal else (eight_point, 8, 1)
        kernels, constants = (solver, measure_oriented, linearise, step), (0.0, *PIXEL_METRICS)
        return geometry_of(
            kernels,
            sample_size=sample_size,
            solutions=solutions,
            size=12,
            dim=1,
            dof=7,
            supple=True,
            constants=constants,
        )

    def decode(self, vector: Vector) -> "Fundamental":
        matrix = into_frame(self.frame, 2).T.dot(vector[:9].reshape(3, 3)).dot(into_frame(self.frame, 0))
        return Fundamental(matrix * (leading_positive(matrix) / math.hypot(*matrix.flat)))

    def encode(self, model: "Fundamental") -> Vector:
        F = out_of_frame(self.frame, 2).T @ model.matrix @ out_of_frame(self.frame, 0)
        return np.r_[F.ravel() / np.linalg.norm(F), np.linalg.svd(F)[0][:, 2]]

    def guesses(self, model: "Fundamental") -> list[Vector]:
        vector = self.encode(model)
        return [vector, np.r_[vector[:9], -vector[9:]]]

    def _planar(self, plane: Plane) -> Degeneracy:
        H = out_of_frame(self.frame, 2) @ plane.H @ into_frame(self.frame, 0)
        reason = "One homography explains the matches: the scene is planar, or the camera only rotated."
        return Degeneracy(reason, Homography(H / (H[2, 2] or 1.0)))

    def examine(self, run: "Run") -> Degeneracy | None:
        plane = dominant_plane(run)
        if plane is None:
            return None
        return None if finds_parallax(run, plane, with_parallax(run, plane)) else self._planar(plane)

    def explain_failure(self, run: "Run") -> Degeneracy | None:
        plane = exact_plane(run)
        return None if plane is None else self._planar(plane)


@dataclass(frozen=True, eq=False)
class Fundamental(Model):
    """x2' matrix x1 = 0, with rank 2 and unit norm. The residual is Sampson's distance."""

    matrix: Array
    parameters = ("matrix",)

    @classmethod
    def problem(cls, *arrays: Any, **options: Any) -> Problem:
        return FundamentalProblem(*arrays, **options)
