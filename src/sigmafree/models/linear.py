"""Linear regression. The rows are the features, then y; the vector is the coefficients, then the intercept."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.checks import as_real, as_rows
from sigmafree.core.problem import Problem
from sigmafree.core.spec import UNTESTED_WIDTHS, Frame, Kernels, ModelSpec, Scaling, Side, Solver
from sigmafree.jit.arrays import Array, Matrix, Tensor, Vector
from sigmafree.jit.compile import inlined, kernel
from sigmafree.jit.lanes import Lanes, packs, splat
from sigmafree.models.base import Input, Model, difference
from sigmafree.solvers.interpolation import interpolate

MAX_FEATURES = 1000
SAMPLING_WORK = 1e8  # A sample costs the cube of its size; this bounds the default budget's total.
DEPENDENT = 1e-7  # A feature is dependent if the others leave less than this share of its spread.


@inlined
def _error(model: Vector, lanes: Any, j: int) -> Lanes:
    last = len(model) - 1
    error = model[last] - lanes[last, j]
    for feature in range(last):
        error += model[feature] * lanes[feature, j]
    return error


@kernel
def squared_residuals(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    lanes, out = packs(rows), packs(squares)
    for j in range(start, stop):
        error = _error(model, lanes, j)
        out[j] = error * error


@kernel
def jacobian(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    lanes, terms = packs(rows), packs(out)
    for j in range(stop - start):
        terms[0, 0, j], terms[len(model), 0, j] = _error(model, lanes, start + j), splat(1.0)
    for feature in range(len(model) - 1):
        for j in range(stop - start):
            terms[1 + feature, 0, j] = lanes[feature, start + j]


@kernel
def retract(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    for k in range(len(model)):
        moved[k] = model[k] + delta[k]


def _encode(model: "Linear", frame: Frame) -> Vector:
    at_centre = model.intercept + np.dot(model.coef, frame.shift[:-1])
    return np.r_[model.coef * frame.scale[:-1], at_centre - frame.shift[-1]] / frame.scale[-1]


def _decode(vector: Vector, frame: Frame) -> "Linear":
    coef = vector[:-1] * frame.scale[-1] / frame.scale[:-1]
    return Linear(coef, float(frame.shift[-1] + frame.scale[-1] * vector[-1] - coef.dot(frame.shift[:-1])))


def default_names(count: int) -> tuple[str, ...]:
    return ("x",) if count == 1 else tuple(f"x{k + 1}" for k in range(count))


def names_of(X: Any, y: Any) -> tuple[str, ...]:
    """Of the features and then the response, if the features have any: as a DataFrame, a Series or a dict has."""

    def of(array: Any) -> list[Any]:
        if isinstance(array, Mapping):
            return list(array)
        name = getattr(array, "name", None)
        return list(array.columns) if hasattr(array, "columns") else [] if name is None else [name]

    return tuple(map(str, [*features, *(of(y) or ["y"])[:1]])) if (features := of(X)) else ()


def by_name(X: Any, names: Sequence[str], argument: str) -> Any:
    """If X has labels, as a DataFrame or a dict has: a column for each name, in their order. Otherwise X."""
    if not (names and (hasattr(X, "columns") or isinstance(X, Mapping))):
        return X
    labels = list(X.columns if hasattr(X, "columns") else X)
    found = list(map(str, labels))
    if missing := [name for name in names if name not in found]:
        raise ValueError(f"{argument} has no column {missing[0]}; the fit was of {', '.join(names)}")
    if found == list(names) and hasattr(X, "columns"):
        return X
    return np.column_stack([as_real(X[labels[found.index(name)]], argument) for name in names])


def first_dependent(columns: Array, intercept: bool) -> int | None:
    """The first feature that those before it determine."""
    features = columns[:-1]
    design = np.c_[np.ones((features.shape[1], int(intercept))), features.T]
    # Scaling each row leaves the rank alone, and keeps a wild row from hiding the others.
    design /= np.maximum(np.abs(features).max(0), 1)[:, None]
    left = np.abs(np.diagonal(np.linalg.qr(design, mode="r")))
    dependent = np.flatnonzero(left <= DEPENDENT * np.linalg.norm(design, axis=0)[: len(left)])
    return int(dependent[0]) - intercept if len(dependent) else None


def _dependence(names: Sequence[Any], intercept: bool, columns: Array) -> str | None:
    if (column := first_dependent(columns, intercept)) is None:
        return None
    constant = not (np.ptp(columns[column]) if intercept else columns[column].any())
    how = "is constant" if constant else "depends linearly on the columns before it"
    return f"Column {names[column]} of X {how}, so its coefficient is not determined."


@cache
def linear_spec(size: int, intercept: bool = True) -> ModelSpec:
    dof, scaling = size - (not intercept), Scaling.OWN if intercept else Scaling.ANCHORED
    return ModelSpec(
        "regression",
        Kernels(Solver(interpolate, dof), squared_residuals, jacobian, retract, size, 1, dof, written=(1, size)),
        _encode,
        _decode,
        columns=size,
        sides=tuple(Side(column, column + 1, scaling) for column in range(size)),
        response=(np.arange(size) == size - 1).astype(np.int64),
        place=(0, size - 1),
        iterations=min(10_000, math.ceil(SAMPLING_WORK / size**3)),
        widths=UNTESTED_WIDTHS,
        linear=True,
        tested_for_significance=False,  # A weak regression is still a regression.
        replicated=True,
        undetermined=partial(_dependence, range(size), intercept),
        difference=difference,
    )


@dataclass(frozen=True, eq=False)
class Linear(Model):
    """y = X coef + intercept. The residual is in y."""

    coef: Array
    intercept: float
    names: tuple[str, ...] = field(default=(), repr=False)  # Of the features, if they had any.
    inputs = Input("X", None, "features"), Input("y", (1,), "response")
    keywords = ("intercept",)
    parameters = ("coef", "intercept")

    @classmethod
    def pack(cls, X: Array, y: Array, intercept: bool = True) -> Problem:
        if not 0 < X.shape[1] <= MAX_FEATURES:
            raise ValueError(f"X must have from 1 to {MAX_FEATURES} columns, not {X.shape[1]}")
        if not isinstance(intercept, bool | np.bool_):
            raise ValueError(f"intercept must be True or False, not {intercept!r}")
        return Problem(linear_spec(X.shape[1] + 1, bool(intercept)), {0: X, X.shape[1]: y})

    @classmethod
    def problem(cls, *arguments: Any, **keywords: Any) -> Problem:
        problem = super().problem(*arguments, **keywords)
        if not (names := names_of(*arguments)):
            return problem
        undetermined = partial(_dependence, names, keywords.get("intercept", True))
        spec = problem.spec._replace(
            names=names,
            undetermined=undetermined,
            decode=lambda vector, frame: replace(_decode(vector, frame), names=names[:-1]),
        )
        return problem._replace(spec=spec)

    def residuals(self, *arrays: Any) -> Array:
        return super().residuals(*(by_name(X, self.names, "X") for X in arrays[:1]), *arrays[1:])

    def features(self, X: Any, length: int = 0) -> Array:
        if len(self.names) > 1 and hasattr(X, "to_dict") and np.ndim(X) == 1 and self.names[0] in map(str, X.index):
            X = X.to_dict()  # One row of a DataFrame.
        rows = as_real(by_name(X, self.names, "X"), "X")
        return as_rows(
            rows.reshape(1, -1) if rows.ndim < 2 and rows.size == len(self.coef) else rows, "X", (len(self.coef),)
        )

    def predict(self, X: ArrayLike) -> Array:
        return self.features(X) @ self.coef + self.intercept

    def slopes(self, X: ArrayLike, errors: Array) -> Array:
        """Of the prediction by each parameter."""
        return np.c_[(rows := self.features(X)), np.ones(len(rows))]

    def labels(self, features: Sequence[str]) -> list[str]:
        """Of the parameters, given the features' names if they have any."""
        return [*(features or default_names(len(self.coef))), "intercept"]

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in super().to_dict().items() if name != "names" or value}

    @classmethod
    def field_names(cls, required: bool = False) -> list[str]:
        return ["coef", "intercept"]

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        return replace(super().from_dict(values), names=tuple(values.get("names", ())))
