"""Similarities and rigid motions. The vector is R, t and the scale in 3D; a 2D problem lies in the plane z = 0."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.checks import as_rows
from sigmafree.engine.interfaces import Geometry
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
from sigmafree.models.base import Model
from sigmafree.models.problem import LEAST_WIDTH, Flat, Problem, geometry_of, matched, sides_of
from sigmafree.rows.working_set import OWN_SCALE, SHARED_SCALE
from sigmafree.solvers.triangles import similar_triangles

SCALE_DIRECTION = 6
FREE = {2: (2, 3, 4), 3: (0, 1, 2, 3, 4, 5)}  # Of three angles, three shifts and the scale.


@inlined
def _move(model: Vector, lanes: Any, j: int) -> tuple[Triple, Triple]:
    """The point turned and scaled, and the residual."""
    turned = times(apply(matrix_at(model, 0), (lanes[0, j], lanes[1, j], lanes[2, j])), model[12])
    return turned, minus(turned, minus((lanes[3, j], lanes[4, j], lanes[5, j]), triple_at(model, 9)))


@kernel
def measure(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    lanes, out = packs(rows), packs(squares)
    for j in range(start, stop):
        _, residual = _move(model, lanes, j)
        out[j] = dot(residual, residual)


@kernel
def linearise(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    lanes, terms = packs(rows), packs(out)
    for j in range(stop - start):
        turned, residual = _move(model, lanes, start + j)
        for c in range(3):
            axis = splat(1.0 * (c == 0)), splat(1.0 * (c == 1)), splat(1.0 * (c == 2))
            by_angle = cross(turned, axis)
            terms[0, c, j], terms[1 + SCALE_DIRECTION, c, j] = residual[c], turned[c]
            for k in range(3):
                terms[1 + k, c, j], terms[4 + k, c, j] = by_angle[k], axis[k]


@kernel
def step(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    R, t = rotated(matrix_at(model, 0), triple_at(delta, 0)), along(triple_at(model, 9), triple_at(delta, 3), 1.0)
    put(moved, 0, flat(R) + t + (model[12] * math.exp(delta[SCALE_DIRECTION]),))


class SimilarityProblem(Problem):
    second = np.array([0, 0, 0, 1, 1, 1])

    def __init__(self, kind: "type[Similarity]", a: ArrayLike, b: ArrayLike) -> None:
        first, second = matched(a, b, ("a", "b"), ((2, 3), (2, 3)))
        self.kind, self.dim, self.scaled = kind, first.shape[1], kind is Similarity
        if second.shape[1] != self.dim:
            raise ValueError(f"b has {second.shape[1]} columns, but a has {self.dim}")
        scaling = OWN_SCALE if self.scaled else SHARED_SCALE
        super().__init__({0: first, 3: second}, 6, sides_of((0, self.dim, scaling), (3, 3 + self.dim, scaling)))
        self.noun = "similarity" if self.scaled else "rigid motion"
        self.flats = Flat(0, self.dim - 2, 1, 0.5), Flat(1, self.dim - 2, 1, 0.5)
        self.coherent = np.array([0, 1, 3, 4]) if self.dim == 2 else None
        if self.dim == 3:  # Features of a surface are placed far less sharply than those of an image.
            self.widths = 2 * LEAST_WIDTH, 2 * LEAST_WIDTH
            # Most samples fail the test of lengths, and cost a few nanoseconds.
            self.iterations = 100_000 if self.scaled else 500_000

    @cached_property
    def geometry(self) -> Geometry:
        free = FREE[self.dim] + (SCALE_DIRECTION,) * self.scaled
        return geometry_of(
            (similar_triangles, measure, linearise, step),
            sample_size=self.dim,
            size=13,
            dim=self.dim,
            dof=len(free),
            full=(3, 7),
            free=free,
            constants=(float(self.scaled),),
        )

    def decode(self, vector: Vector) -> "Similarity":
        d, (shift, scales) = self.dim, self.frame[:2]
        R, scale = vector[:9].reshape(3, 3)[:d, :d].copy(), float(vector[12] * scales[3] / scales[0])
        return self.kind(R, shift[3 : 3 + d] + scales[3] * vector[9 : 9 + d] - scale * R.dot(shift[:d]), scale)

    def encode(self, model: "Similarity") -> Vector:
        d, (shift, scales) = self.dim, self.frame[:2]
        R, t = np.eye(3), np.zeros(3)
        R[:d, :d] = model.R
        t[:d] = (model.apply(shift[None, :d])[0] - shift[3 : 3 + d]) / scales[3]
        return np.r_[R.ravel(), t, model.scale * scales[0] / scales[3]]


@dataclass(frozen=True, eq=False)
class Similarity(Model):
    """b = scale R a + t, in 2D or 3D, where R is a rotation and never a reflection."""

    R: Array
    t: Array
    scale: float = 1.0
    parameters: ClassVar[tuple[str, ...]] = ("R", "t", "scale")

    @classmethod
    def problem(cls, *arrays: Any, **options: Any) -> Problem:
        return SimilarityProblem(cls, *arrays, **options)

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
