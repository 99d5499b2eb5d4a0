"""Similarities and rigid motions. The vector is R, t and the scale in 3D; a 2D problem lies in the plane z = 0."""

import math
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.checks import ROUNDED, as_rows
from sigmafree.core.problem import Problem
from sigmafree.core.spec import MIN_WIDTH, AffineDegeneracy, Frame, Kernels, ModelSpec, Scaling, Side, Solver
from sigmafree.jit.algebra import (
    Triple,
    along,
    apply,
    cross,
    dot,
    flat,
    matrix_at,
    minus,
    put,
    rotated,
    times,
    triple_at,
)
from sigmafree.jit.arrays import Array, Matrix, Tensor, Vector
from sigmafree.jit.compile import inlined, kernel
from sigmafree.jit.lanes import packs, splat
from sigmafree.models.base import MATCH_HEADERS, Input, Model, difference
from sigmafree.solvers.triangles import similar_triangles

SCALE_DIRECTION = 6
FREE = {2: (2, 3, 4), 3: (0, 1, 2, 3, 4, 5)}  # Of three angles, three shifts and the scale.


@inlined
def move(model: Vector, lanes: Any, j: int) -> tuple[Triple, Triple]:
    """The point turned and scaled, and the residual."""
    turned = times(apply(matrix_at(model, 0), (lanes[0, j], lanes[1, j], lanes[2, j])), model[12])
    return turned, minus(turned, minus((lanes[3, j], lanes[4, j], lanes[5, j]), triple_at(model, 9)))


@kernel
def squared_residuals(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    lanes, out = packs(rows), packs(squares)
    for j in range(start, stop):
        _, residual = move(model, lanes, j)
        out[j] = dot(residual, residual)


@kernel
def jacobian(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    lanes, terms = packs(rows), packs(out)
    for j in range(stop - start):
        turned, residual = move(model, lanes, start + j)
        for c in range(3):
            axis = splat(1.0 * (c == 0)), splat(1.0 * (c == 1)), splat(1.0 * (c == 2))
            by_angle = cross(turned, axis)
            terms[0, c, j], terms[1 + SCALE_DIRECTION, c, j] = residual[c], turned[c]
            for k in range(3):
                terms[1 + k, c, j], terms[4 + k, c, j] = by_angle[k], axis[k]


@kernel
def retract(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    R, t = rotated(matrix_at(model, 0), triple_at(delta, 0)), along(triple_at(model, 9), triple_at(delta, 3), 1.0)
    put(moved, 0, flat(R) + t + (model[12] * math.exp(delta[SCALE_DIRECTION]),))


def _encode(kind: "type[Similarity]", dim: int, model: "Similarity", frame: Frame) -> Vector:
    if len(model.R) != dim:
        raise ValueError(f"the model is {len(model.R)}D, and the points are {dim}D")
    if "scale" not in kind.parameters:
        if abs(model.scale - 1) > ROUNDED:
            raise ValueError(f"a rigid motion has a scale of 1, not {model.scale:g}")
        model = kind(model.R, model.t)
    d, shift, scales = len(model.R), frame.shift, frame.scale
    R, t = np.eye(3), np.zeros(3)
    R[:d, :d] = model.R
    t[:d] = (model.apply(shift[None, :d])[0] - shift[3 : 3 + d]) / scales[3]
    return np.r_[R.ravel(), t, model.scale * scales[0] / scales[3]]


@cache
def _spec(kind: "type[Similarity]", dim: int) -> ModelSpec:
    def decode(vector: Vector, frame: Frame) -> Similarity:
        shift, scales = frame.shift, frame.scale
        R, scale = vector[:9].reshape(3, 3)[:dim, :dim].copy(), float(vector[12] * scales[3] / scales[0])
        return kind(R, shift[3 : 3 + dim] + scales[3] * vector[9 : 9 + dim] - scale * R.dot(shift[:dim]), scale)

    scaled = "scale" in kind.parameters
    free, scaling = FREE[dim] + (SCALE_DIRECTION,) * scaled, Scaling.OWN if scaled else Scaling.SHARED
    solver, constants = Solver(similar_triangles, dim), np.array([float(scaled)])
    freedom = 1 + (scaled and dim == 2)  # A turn about the flat; and a point fixes no scale.
    spec = ModelSpec(
        "similarity" if scaled else "rigid motion",
        Kernels(solver, squared_residuals, jacobian, retract, 13, dim, len(free), written=(3, 7), free=free),
        partial(_encode, kind, dim),
        decode,
        columns=6,
        sides=(Side(0, dim, scaling), Side(3, 3 + dim, scaling)),
        constants=constants,
        second=np.array([0, 0, 0, 1, 1, 1]),
        affine_degeneracies=[AffineDegeneracy(side, dim - 2, freedom, 0.5) for side in (0, 1)],
        difference=difference,
    )
    if dim == 2:
        return spec._replace(coherent=np.array([0, 1, 3, 4]))
    # Features of a surface are placed far less sharply than those of an image. Most samples fail the test of lengths,
    # and cost a few nanoseconds.
    return spec._replace(widths=(2 * MIN_WIDTH, 2 * MIN_WIDTH), iterations=100_000, keeps_lengths=not scaled)


@dataclass(frozen=True, eq=False)
class Similarity(Model):
    """b = scale R a + t, in 2D or 3D, where R is a rotation and never a reflection."""

    R: Array
    t: Array
    scale: float = 1.0
    inputs = Input("a", (2, 3), "points"), Input("b", (2, 3), "points")
    headers = "x1 y1 z1 x2 y2 z2", "a b", "X1 X2", *MATCH_HEADERS
    parameters: ClassVar[tuple[str, ...]] = ("R", "t", "scale")

    @classmethod
    def pack(cls, a: Array, b: Array) -> Problem:
        if b.shape[1] != a.shape[1]:
            raise ValueError(f"b has {b.shape[1]} columns, but a has {a.shape[1]}")
        return Problem(_spec(cls, a.shape[1]), {0: a, 3: b})

    @property
    def matrix(self) -> Array:
        """The homogeneous matrix, 3 x 3 or 4 x 4."""
        matrix = np.eye(len(self.R) + 1)
        matrix[:-1] = np.c_[self.scale * self.R, self.t]
        return matrix

    def apply(self, points: ArrayLike) -> Array:
        return as_rows(points, "points", (len(self.R),)) @ (self.scale * self.R.T) + self.t

    def inverse(self) -> Self:
        return type(self)(self.R.T, -self.R.T @ self.t / self.scale, 1 / self.scale)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"matrix": self.matrix.tolist()}


@dataclass(frozen=True, eq=False)
class Rigid(Similarity):
    """b = R a + t, in 2D or 3D."""

    parameters = ("R", "t")
