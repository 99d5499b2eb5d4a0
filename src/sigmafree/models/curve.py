"""Any function of any variables. The rows are the variables, then y; the vector is the parameters.

Both stay in the caller's units, since only the function knows what they mean.
"""

import inspect
import math
import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate
from typing import Any, Self

import numpy as np

from sigmafree.checks import as_real, as_rows, require_length
from sigmafree.core import interfaces
from sigmafree.core.problem import Problem
from sigmafree.core.spec import UNTESTED_WIDTHS, Frame, Kernels, ModelSpec, Nonlinear, Scaling, Side, Solver
from sigmafree.jit.arrays import Array, Matrix, Vector
from sigmafree.models import curve_kernels as kernels
from sigmafree.models.base import Input, Model, difference
from sigmafree.models.counts import Counting, counting_noise, steps_of
from sigmafree.models.curve_kernels import HIGH, LOW, MEASURED, SIZES, START
from sigmafree.models.formula import Formula
from sigmafree.models.functions import (
    Broadcast,
    ByRows,
    Compiled,
    Whole,
    as_argument,
    caller_of,
    columns_of,
    evaluate,
    variables_of,
)
from sigmafree.models.linear import default_names, names_of

# By how f is called: the samples in a batch, the most in all, and their reliability. That is over 1 where samples are
# the cost, since the descents on other rows also rescue some that hold an outlier.
PACES = {Compiled: (16, 2048, 2.5), Broadcast: (32, 4096, 1.0), ByRows: (16, 512, 2.5), Whole: (16, 512, 2.5)}
PYTHON_LEAD, PYTHON_BLOCK = 64, 1024  # Packs: a call into Python costs as much as the first, and little of the second.
MAX_PARAMETERS = 100
MIN_EXTENT = 1e-100  # Under it, the squares of the least residuals would vanish.


@cache
def _spec(size: int, columns: int, bounded: bool, caller: type) -> ModelSpec:
    """All but what depends on the function and the rows."""
    batch, iterations, reliability = PACES[caller]
    solver, own = Solver(kernels.solve, size, 1, batch, reliability), kernels.refit if bounded else None
    block = interfaces.BLOCK if caller is Compiled else PYTHON_BLOCK
    return ModelSpec(
        "curve",
        Kernels(
            solver,
            kernels.squared_residuals,
            kernels.jacobian,
            kernels.retract,
            size,
            dim=1,
            dof=size,
            refit=own,
            block=block,
        ),
        lambda model, frame: model.params,
        lambda vector, frame: Curve(vector),
        columns=columns,
        sides=tuple(Side(column, column + 1, Scaling.KEEP) for column in range(columns)),
        unit=1.0,
        response=(np.arange(columns) == columns - 1).astype(np.int64),
        iterations=iterations,
        widths=UNTESTED_WIDTHS,
        tested_for_significance=False,
        replicated=True,
        difference=difference,
    )


def _parameter_names(f: Any) -> list[str]:
    if isinstance(f, Formula):
        return list(f.parameters)
    plain = getattr(f, "py_func", f)
    if inspect.isfunction(plain) and not hasattr(plain, "__wrapped__"):  # Thirty times quicker than its signature.
        return list(plain.__code__.co_varnames[1 : plain.__code__.co_argcount])
    try:
        listed = inspect.signature(f).parameters.values()
    except ValueError:
        return []
    return [each.name for each in listed if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)][1:]


def _start(p0: Any, names: list[str]) -> Vector:
    if isinstance(p0, Mapping):
        if unknown := p0.keys() - set(names):
            raise ValueError(f"p0 has {min(map(str, unknown))}, but the parameters are {', '.join(names)}")
        p0 = [p0.get(name, 1.0) for name in names]
    start = np.ones(len(names)) if p0 is None else as_real(p0, "p0").astype(float).ravel()
    if not (0 < len(start) <= MAX_PARAMETERS and math.isfinite(sum(start.tolist()))):
        raise ValueError(f"p0 must be from 1 to {MAX_PARAMETERS} finite numbers, one for each parameter, not {p0!r}")
    return start


def _bounds(bounds: Any, size: int) -> Matrix:
    try:
        low, high = (bounds.lb, bounds.ub) if hasattr(bounds, "lb") else bounds
        limits = np.array([np.broadcast_to(as_real(side, "bounds"), size) for side in (low, high)], float)
    except (TypeError, ValueError) as cause:
        raise ValueError(f"bounds must be (lower, upper), each one number or {size}, not {bounds!r}") from cause
    if not (limits[0] < limits[1]).all():
        raise ValueError(f"bounds must have each lower one under its upper one, not {bounds!r}")
    return limits


def _table(p0: Any, bounds: Any, names: list[str]) -> Matrix:
    start = _start(p0, names)
    table = np.empty((4, len(start)))
    table[START], table[LOW], table[HIGH] = start, -math.inf, math.inf
    table[SIZES] = [abs(value) or 1.0 for value in start.tolist()]
    if bounds is not None:
        low, high = _bounds(bounds, len(start))
        if p0 is not None and not isinstance(p0, Mapping) and ((start < low) | (start > high)).any():
            raise ValueError(f"p0 must lie within bounds, but is {start.tolist()}")
        margin = 1e-10 * np.minimum(table[SIZES], high - low)  # On a bound itself f may divide by zero.
        table[LOW], table[HIGH] = low + margin, high - margin
        room = np.minimum(high - low, 2.0) / 2
        table[START] = np.where(start < low, low + room, np.where(start > high, high - room, start))
        table[START] = table[START].clip(table[LOW], table[HIGH])
    return table


def _beside_the_start(table: Matrix) -> Vector:
    room = np.where(table[HIGH] - table[START] < table[START] - table[LOW], table[LOW], table[HIGH]) - table[START]
    return table[START] + 1e-3 * room.clip(-table[SIZES], table[SIZES])


def _rows_in(x: Any) -> tuple[int, ...]:
    """The shape of the values at x, for a function that gives one for all."""
    if isinstance(x, Mapping):
        return np.shape(next(iter(x.values()), 0.0))
    return (len(x),) if hasattr(x, "columns") else np.shape(x)[-1:] if isinstance(x, np.ndarray) else ()


@dataclass(frozen=True, eq=False)
class Curve(Model):
    """y = function(x, *params). The residual is in y."""

    params: Array
    function: Callable[..., Any] | None = field(default=None, repr=False)
    names: tuple[str, ...] = ()  # Of the parameters.
    inputs = Input("x", None, "features"), Input("y", (1,), "response")
    keywords = "f", "p0", "bounds"
    parameters = ("params",)

    @classmethod
    def problem(cls, *arguments: Any, **keywords: Any) -> Problem:
        if len(arguments) != 2:
            raise TypeError(f"Curve takes x, y; the arguments given are {len(arguments)}")
        return cls.pack(arguments[0], arguments[1], **keywords)

    @classmethod
    def pack(cls, x: Any, y: Any, f: Any = None, p0: Any = None, bounds: Any = None) -> Problem:
        titles, y = names_of(x, y), as_rows(y, "y", (1,))
        variables = variables_of(x, len(y))
        if variables.columns is None and isinstance(variables.given, np.ndarray) and variables.given.ndim == 1:
            require_length(y, "y", len(variables.given), "x")
        if isinstance(f, str):
            count = 1 if variables.columns is None else variables.columns.shape[1]
            f = Formula(f, titles[:-1] or default_names(count), variables.axis)
        if not callable(f):
            raise ValueError(f"f must be a function f(x, *parameters) or a formula, not {f!r}")
        known = _parameter_names(f)
        table = _table(p0, bounds, known)
        start, size = table[START], table.shape[1]
        if isinstance(f, Formula) and size != len(known):
            raise ValueError(f"p0 has {size} numbers, but the parameters are {', '.join(known)}")
        names = (*known[:size], *(f"p{k}" for k in range(len(known), size)))
        caller = caller_of(f, variables, len(y), size, lambda: (start, _beside_the_start(table)))
        some = slice(None, None, len(y) // MEASURED + 1)
        noise = None
        if steps := steps_of(y[:, 0], some):
            if steps.step == 1 and variables.columns is not None and variables.columns.shape[1] == 1:
                noise = counting_noise(variables.columns[:, 0], y[:, 0])
            y = steps.spread(y)
        columns = [] if variables.columns is None else [variables.columns]
        columns += [np.arange(len(y))[:, None], y] if type(caller) is Whole else [y]
        firsts = list(accumulate((block.shape[1] for block in columns), initial=0))
        constants = np.concatenate(
            ((caller.address, caller.handle, PYTHON_LEAD * (type(caller) is not Compiled)), table.ravel())
        )
        sample = np.concatenate([block[some].T for block in columns], dtype=float)
        extent = kernels.measure.run(constants, size, np.ascontiguousarray(sample))

        def predict(vector: Vector, rows: Matrix) -> Vector:
            return kernels.predict.run(vector, constants, np.ascontiguousarray(rows))

        def as_given(rows: Matrix) -> Matrix:
            return rows if steps is None else np.vstack((rows[:-1], steps.rounded(rows[-1])))

        def distances(vector: Vector, frame: Frame, rows: Matrix) -> Vector:
            return np.fmin(np.abs(predict(vector, rows) - as_given(rows)[-1]), math.inf)

        def converge(vector: Vector, rows: Matrix, weights: Vector, final: bool) -> tuple[Vector, str | None]:
            vector, loose = kernels.converge.run(vector, constants, as_given(rows), weights, final)
            reason = f"The rows do not determine {names[loose]}: it has no effect there, or other parameters mimic it."
            return vector, None if loose < 0 else reason

        def encode(model: Curve, frame: Frame) -> Vector:
            return np.reshape(model.params, size).clip(table[LOW], table[HIGH])

        way: type = type(caller)
        spec = _spec(size, firsts[-1], bounds is not None, way)._replace(
            encode=encode,
            decode=lambda vector, frame: Curve(vector.copy(), f, names),
            extent=max(extent, MIN_EXTENT),
            constants=lambda frame, alive=caller: constants,  # type: ignore[misc]
            place=(0, firsts[1]),
            nonlinear=(Nonlinear if noise is None else Counting)(start, predict, converge),
            names=titles,
            distances=distances if steps else None,
        )
        return Problem(spec, dict(zip(firsts, columns, strict=False)), noise=noise)

    def _at(self, x: Any, params: Array) -> Array:
        if self.function is None:
            raise ValueError("the function was not stored with this curve; give it as Fit.from_json(text, function=f)")
        values = np.asarray(evaluate(self.function, given := as_argument(x), params), float)
        return values if values.ndim else np.full(_rows_in(given), values)

    def predict(self, x: Any) -> Array:
        """`x` is laid out as in the fit."""
        return self._at(x, self.params)

    def residuals(self, *arrays: Any) -> Array:
        x, y = arrays
        return np.fmin(np.abs(np.ravel(self.predict(x)) - as_rows(y, "y", (1,))[:, 0]), math.inf)

    def slopes(self, x: Any, errors: Array) -> Array:
        """Of the prediction by each parameter: the mean of those from a small part of its standard error each way."""
        steps, middle = np.maximum(1e-3 * errors, 1e-12 * np.abs(self.params)) + 1e-300, np.ravel(self.predict(x))
        sides = [
            [
                (np.ravel(self._at(x, self.params + sign * move)) - middle) / (sign * move.sum())
                for move in np.diag(steps)
            ]
            for sign in (1, -1)
        ]
        return np.ma.masked_invalid(sides).mean(0).filled(math.nan).T

    def features(self, x: Any, length: int) -> Array:
        return columns_of(self.function.arranged(x) if isinstance(self.function, Formula) else x, length)

    def labels(self, features: Sequence[str]) -> list[str]:
        return list(self.names) or [f"p{k}" for k in range(len(self.params))]

    def to_dict(self) -> dict[str, Any]:
        formula = self.function.to_dict() if isinstance(self.function, Formula) else None
        return {"params": np.asarray(self.params).tolist(), "names": list(self.names), "formula": formula}

    @classmethod
    def field_names(cls, required: bool = False) -> list[str]:
        return ["params"]

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        function = Formula.from_dict(values["formula"]) if values.get("formula") else None
        return cls(as_real(values["params"], "params").astype(float).ravel(), function, tuple(values.get("names", ())))

    def __getstate__(self) -> dict[str, Any]:
        """A lambda or a local function cannot be pickled, and is left out."""
        try:
            pickle.dumps(self.function)
        except (pickle.PicklingError, AttributeError, TypeError):
            return vars(self) | {"function": None}
        return vars(self)
