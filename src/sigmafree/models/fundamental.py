"""The fundamental matrix. Its vector is F, then the epipole in image 2, whose sign orients it."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from sigmafree.core.problem import Problem
from sigmafree.core.spec import AffineDegeneracy, Frame, Kernels, ModelSpec, Scaling, Solver, Submodel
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
from sigmafree.models import homography
from sigmafree.models.base import MATCH_HEADERS, MATCHES, Model, leading_positive
from sigmafree.models.epipolar import oriented_residuals, sampson_jacobian
from sigmafree.models.matches import into_frame, match_spec, out_of_frame
from sigmafree.models.viewing import PLAIN_CONSTANTS
from sigmafree.solvers.seven_point import eight_point, nearest_singular, seven_point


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
def jacobian(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    basis = stack_floats(7, 9)
    _directions(model, basis)
    sampson_jacobian(matrix_at(model, 0), basis, constants, rows, start, stop, out)


@kernel
def retract(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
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


def _encode(model: "Fundamental", frame: Frame) -> Vector:
    F = out_of_frame(frame, 2).T @ model.matrix @ out_of_frame(frame, 0)
    return np.r_[F.ravel() / np.linalg.norm(F), np.linalg.svd(F)[0][:, 2]]


def _decode(vector: Vector, frame: Frame) -> "Fundamental":
    matrix = into_frame(frame, 2).T.dot(vector[:9].reshape(3, 3)).dot(into_frame(frame, 0))
    return Fundamental(matrix * (leading_positive(matrix) / math.hypot(*matrix.flat)))


PLANAR = "One homography explains the matches: the scene is planar, or the camera only rotated."
SOLVERS = {"7-point": Solver(seven_point, 7, 3), "8-point": Solver(eight_point, 8)}


@cache
def _spec(solver: Solver) -> ModelSpec:
    return match_spec(
        "fundamental matrix",
        Kernels(solver, oriented_residuals, jacobian, retract, size=12, dim=1, dof=7, high_leverage=True),
        _encode,
        _decode,
        Scaling.SHARED,
        constants=PLAIN_CONSTANTS,
        variants=lambda vector: [vector, np.r_[vector[:9], -vector[9:]]],
        affine_degeneracies=[AffineDegeneracy(side, 1, 4) for side in (0, 1)],
        submodel=Submodel(PLANAR, homography.SPEC.decode, lambda H, vector: [vector]),
        uncalibrated=True,
    )


@dataclass(frozen=True, eq=False)
class Fundamental(Model):
    """x2' matrix x1 = 0, with rank 2 and unit norm. The residual is Sampson's distance."""

    matrix: Array
    inputs, headers, keywords = MATCHES, MATCH_HEADERS, ("solver",)
    parameters = ("matrix",)

    @classmethod
    def pack(cls, x1: Array, x2: Array, solver: str = "7-point") -> Problem:
        if solver not in tuple(SOLVERS):
            raise ValueError(f"solver must be '7-point' or '8-point', not {solver!r}")
        return Problem(_spec(SOLVERS[solver]), {0: x1, 2: x2})

    def pixel_fundamental(self) -> Array:
        return self.matrix
