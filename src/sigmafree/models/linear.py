"""Linear regression. The rows are the features, then y; the vector is the coefficients, then the intercept."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.checks import as_rows, require_length
from sigmafree.engine.interfaces import Geometry
from sigmafree.engine.least_squares import Loss
from sigmafree.engine.polish import refine
from sigmafree.jit.arrays import Array, Matrix, Tensor, Vector
from sigmafree.jit.compile import inlined, kernel
from sigmafree.jit.lanes import Lanes, packs, splat
from sigmafree.models.base import Model
from sigmafree.models.problem import UNJUDGED_DRAWS, UNJUDGED_WIDTHS, Problem, geometry_of, sides_of
from sigmafree.rows.working_set import OWN_SCALE
from sigmafree.solvers.interpolation import interpolate
from sigmafree.verdict.degeneracy import Degeneracy

if TYPE_CHECKING:
    from sigmafree.fitting.run import Run

MOST_FEATURES = 1000
SAMPLING_WORK = 1e8  # A sample costs the cube of its size; this bounds the default budget's total.
DEPENDENT = 1e-7  # A feature is dependent if the others leave less than this share of its spread.
NARROWING_STEPS = 8


@inlined
def _error(model: Vector, lanes: Any, j: int) -> Lanes:
    last = len(model) - 1
    error = model[last] - lanes[last, j]
    for feature in range(last):
        error += model[feature] * lanes[feature, j]
    return error


@kernel
def measure(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    lanes, out = packs(rows), packs(squares)
    for j in range(start, stop):
        error = _error(model, lanes, j)
        out[j] = error * error


@kernel
def linearise(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    lanes, terms = packs(rows), packs(out)
    for j in range(stop - start):
        terms[0, 0, j], terms[len(model), 0, j] = _error(model, lanes, start + j), splat(1.0)
    for feature in range(len(model) - 1):
        for j in range(stop - start):
            terms[1 + feature, 0, j] = lanes[feature, start + j]


@kernel
def step(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    for k in range(len(model)):
        moved[k] = model[k] + delta[k]


class LinearProblem(Problem):
    noun = "regression"
    judged = False  # A weak regression is still a regression.
    replicated = True
    widths, least_iterations = UNJUDGED_WIDTHS, UNJUDGED_DRAWS

    def __init__(self, X: ArrayLike, y: ArrayLike) -> None:
        features, response = as_rows(X, "X", None), as_rows(y, "y", (1,))
        require_length(response, "y", len(features), "X")
        self.size = features.shape[1] + 1
        if not 1 < self.size <= MOST_FEATURES + 1:
            raise ValueError(f"X must have from 1 to {MOST_FEATURES} columns, not {self.size - 1}")
        self.names = [str(name) for name in getattr(X, "columns", range(self.size - 1))]
        self.iterations = min(self.iterations, math.ceil(SAMPLING_WORK / self.size**3))
        sides = sides_of(*((column, column + 1, OWN_SCALE) for column in range(self.size)))
        super().__init__({0: features, self.size - 1: response}, self.size, sides)

    @cached_property
    def geometry(self) -> Geometry:
        kernels = interpolate, measure, linearise, step
        return geometry_of(kernels, sample_size=self.size, size=self.size, dim=1, dof=self.size)

    def decode(self, vector: Vector) -> "Linear":
        shift, scale = self.frame[:2]
        coef = vector[:-1] * scale[-1] / scale[:-1]
        return Linear(coef, float(shift[-1] + scale[-1] * vector[-1] - coef.dot(shift[:-1])))

    def encode(self, model: "Linear") -> Vector:
        shift, scale = self.frame[:2]
        at_centre = model.intercept + np.dot(model.coef, shift[:-1])
        return np.r_[model.coef * scale[:-1], at_centre - shift[-1]] / scale[-1]

    def starts(self, run: "Run") -> list[Vector]:
        """With many features no blind sample is clean. So narrow a least-squares fit down to its core, from all the
        rows and from the half with the most ordinary features."""
        rows = run.rows
        leverage = np.square(rows.values[:-1]).sum(0)
        ordinary = rows._replace(weights=1.0 * (leverage <= np.median(leverage[: rows.length])))
        starts = []
        for first in (rows, ordinary):
            vector = np.zeros(self.size)
            refine.run(run.geometry, first, vector, Loss(math.inf, math.inf), 2)
            for _ in range(NARROWING_STEPS):
                squares = run.squares(vector)
                width = 2 * math.sqrt(np.partition(squares, len(squares) // 2)[len(squares) // 2]) + self.resolution
                refine.run(run.geometry, rows, vector, Loss(width, 5 * width), 2)
            starts.append(vector)
        return starts

    def _dependence(self, features: Array) -> Degeneracy | None:
        # Scaling each row leaves the rank alone, and keeps a wild row from hiding the others.
        design = np.c_[np.ones(features.shape[1]), features.T] / np.maximum(np.abs(features).max(0), 1)[:, None]
        left = np.abs(np.diagonal(np.linalg.qr(design, mode="r")))
        dependent = np.flatnonzero(left <= DEPENDENT * np.linalg.norm(design, axis=0)[: len(left)])
        if not len(dependent):
            return None
        column = dependent[0] - 1
        how = "depends linearly on the columns before it" if np.ptp(features[column]) else "is constant"
        return Degeneracy(f"Column {self.names[column]} of X {how}, so its coefficient is not determined.")

    def examine(self, run: "Run") -> Degeneracy | None:
        return self._dependence(run.rows.values[:-1, run.inliers()])

    def unfit(self, run: "Run") -> Degeneracy | None:
        return self._dependence(run.rows.values[:-1, : run.rows.length])


@dataclass(frozen=True, eq=False)
class Linear(Model):
    """y = X coef + intercept. The residual is in y."""

    coef: Array
    intercept: float
    parameters = ("coef", "intercept")

    @classmethod
    def problem(cls, *arrays: Any, **options: Any) -> Problem:
        return LinearProblem(*arrays, **options)

    def predict(self, X: ArrayLike) -> Array:
        return as_rows(X, "X", (len(self.coef),)) @ self.coef + self.intercept
