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
from sigmafree.jit.algebra import copy, fill
from sigmafree.jit.arrays import Array, IndexMatrix, Matrix, Tensor, Vector
from sigmafree.jit.compile import allocating, helper, stage
from sigmafree.jit.lanes import WIDTH, maximum, minimum
from sigmafree.jit.random import below
from sigmafree.jit.sorting import select
from sigmafree.models.base import Input, Model, difference
from sigmafree.models.counts import counting_noise, steps_of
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
from sigmafree.solvers import descent
from sigmafree.solvers.descent import Function, descend, differentiate, nudge, scale_of, unpadded, within_bounds

ADDRESS, HANDLE, LEAD, TABLE = range(4)  # Places in the constants. The table has a line for each of the next.
START, LOW, HIGH, SIZES = range(4)
# By how f is called: the samples in a batch, the most in all, and their reliability. That is over 1 where samples are
# the cost, since the descents on other rows also rescue some that hold an outlier.
PACES = {Compiled: (16, 2048, 2.5), Broadcast: (32, 4096, 1.0), ByRows: (16, 512, 2.5), Whole: (16, 512, 2.5)}
TWINS = 16
PYTHON_LEAD, PYTHON_BLOCK = (
    64,
    1024,
)  # Packs. A call into Python costs as much as the first, and hardly counts beside the next.
SPREADS = 0.0, 1.25, 1.25, 1.25, 0.0, 1.25, 1.25, 2.5  # In octaves: how far the samples' starts may lie from p0.
FINAL_STEPS, FINAL_FALL = 1000, 1e-4  # The second is in variances: a hundredth of a standard error.
ROUGH_STEPS = 40
SAME_CURVE = 1e-5  # Of its range.
DEPENDENT = 1e-14  # Of a slope's square: what the error of a forward difference leaves.
MAX_PARAMETERS, MEASURED = 100, 128  # The second: rows that show the spread of y and the parameters' effects.


@allocating
def _function(constants: Vector, size: int) -> Function:
    table = constants[TABLE:]
    low, high = table[LOW * size : HIGH * size], table[HIGH * size : SIZES * size]
    return Function(int(constants[ADDRESS]), constants[HANDLE], low, high, table[SIZES * size :])


@allocating
def _values(function: Function, model: Vector, rows: Matrix, first: int, end: int, slopes: bool) -> Matrix:
    """At some rows: the function; or with `slopes`, the residuals and their derivatives."""
    x, groups = np.empty((len(rows) - 1, 1, end - first)), np.empty(1, np.int64)
    sets = np.empty((1, 1 + len(model) * slopes, len(model)))
    out, groups[0] = np.empty((1, sets.shape[1], end - first)), 0
    for column in range(len(x)):
        copy(rows[column, first:end], x[column, 0])
    nudge(function, model, sets[0])
    if first < end:
        descent.values(function.address, function.handle, sets, x, groups, out)
    if slopes:
        differentiate(function, sets[0], rows[len(x), first:end], out[0])
    return out[0]


@stage
def solve(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    """Each sample starts from p0, with most of its parameters changed at random."""
    size, random = models.shape[1], np.empty(1, np.uint64)
    function, starts, random[0] = _function(constants, size), np.empty((len(samples), size)), 0
    for b in range(len(samples)):
        for k in range(size):
            random[0] += np.uint64(samples[b, k])
            first, octaves = constants[TABLE + k], below(random, 2001) / 1000 - 1.0
            octaves *= SPREADS[b % len(SPREADS)] * (below(random, 4) > 0)
            start = first * 2.0**octaves if first else octaves * function.sizes[k]
            starts[b, k] = within_bounds(function, k, start)
    found = descent.solve_from(function, starts, rows, len(rows) - 1, samples)
    for b in range(len(found)):
        copy(found[b], models[b])
    return len(found)


@stage
def squared_residuals(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    lead = int(constants[LEAD])
    if start and stop <= lead:
        return
    first, last = start * WIDTH, min(max(stop, lead) * WIDTH, rows.shape[1])
    fitted = _values(_function(constants, len(model)), model, rows, first, max(unpadded(rows, last), first), False)[0]
    fill(squares[first + len(fitted) : last], math.nan)
    y, out = rows[len(rows) - 1, first:], squares[first:]
    for i in range(len(fitted)):
        out[i] = (fitted[i] - y[i]) ** 2


@stage
def jacobian(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    first = start * WIDTH
    terms = _values(
        _function(constants, len(model)), model, rows, first, max(unpadded(rows, stop * WIDTH), first), True
    )
    for k in range(len(terms)):
        copy(terms[k], out[k, 0])
        fill(out[k, 0, terms.shape[1] : (stop - start) * WIDTH], math.nan)


@stage
def retract(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    function = _function(constants, len(model))
    for k in range(len(model)):
        moved[k] = model[k] + delta[k] * scale_of(function, model, k)


@stage
def _predict(model: Vector, constants: Vector, rows: Matrix) -> Vector:
    fitted = np.empty(rows.shape[1])
    fill(fitted, math.nan)
    copy(_values(_function(constants, len(model)), model, rows, 0, unpadded(rows, len(fitted)), False)[0], fitted)
    return fitted


@allocating
def _weighted(rows: Matrix, weights: Vector, most: int) -> tuple[Tensor, Matrix, Vector]:
    """At most so many of the rows that have weight, and the roots of their weights."""
    chosen, roots, count = np.empty(len(weights), np.int64), np.empty(len(weights)), 0
    for i in range(len(weights)):
        if weights[i] > 0.0 and count < most:
            chosen[count], roots[count] = i, math.sqrt(weights[i])
            count += 1
    x, y = descent.gathered(rows, len(rows) - 1, chosen[:count].reshape((1, count)))
    return x, y, roots[:count]


@allocating
def _least_squares(function: Function, model: Vector, rows: Matrix, weights: Vector, final: bool) -> Matrix:
    """In place. Returns the normal equations."""
    x, y, roots = _weighted(rows, weights, len(weights) if final else MEASURED)
    steps, least = (FINAL_STEPS, FINAL_FALL / len(roots)) if final else (ROUGH_STEPS, descent.ROUGH)
    return descend(function, model.reshape((1, len(model))), x, y, roots, False, steps, least)[0]


@stage
def refit(model: Vector, constants: Vector, rows: Matrix, weights: Vector, moved: Vector) -> bool:
    """The engine's own descent knows no bounds."""
    copy(model, moved)
    _least_squares(_function(constants, len(model)), moved, rows, weights, len(weights) > MEASURED)
    return True


@helper
def _octaves_apart(function: Function, model: Vector, start: Vector) -> tuple[float, float]:
    """In all, and for the furthest parameter. A change of sign is a long way."""
    total = most = 0.0
    for k in range(len(model)):
        small = 0.1 * abs(start[k]) if start[k] else function.sizes[k]
        apart = abs(math.asinh(model[k] / small) - math.asinh(start[k] / small)) / math.log(2.0)
        total, most = total + apart, maximum(apart, most)
    return total, most


@allocating
def _nearest_twin(function: Function, start: Vector, model: Vector, rows: Matrix, weights: Vector) -> None:
    """Other parameters may give the same curve: a width's sign, a phase, the order of two terms. Take those nearest
    the start, as a plain descent would. They are sought from mixtures of the two."""
    least, furthest = _octaves_apart(function, model, start)
    if furthest < SPREADS[1]:
        return
    size, (x, y, roots) = len(model), _weighted(rows, weights, 6 * len(model))
    twins, groups, random = np.empty((TWINS, 1, size)), np.empty(TWINS, np.int64), np.empty(1, np.uint64)
    out, random[0] = np.empty((TWINS, 1, len(roots))), 0
    for b in range(TWINS):
        groups[b] = 0
        for k in range(size):
            near = abs(model[k] - start[k]) < abs(start[k]) if b == 1 else below(random, 2) > 0
            own = math.copysign(model[k], start[k]) if near or not b else start[k]
            twins[b, 0, k] = within_bounds(function, k, own)
    descent.values(function.address, function.handle, model.reshape((1, 1, size)), x, groups[:1], y.reshape((1, 1, -1)))
    descend(function, twins.reshape((TWINS, size)), x, y, roots, False, descent.PATIENT, 0.1 * descent.ROUGH)
    descent.values(function.address, function.handle, twins, x, groups, out)
    for b in range(TWINS):
        gap = spread = 0.0
        for i in range(len(roots)):
            gap, spread = gap + abs(out[b, 0, i] - y[0, i]), spread + abs(y[0, i] - y[0, 0])
        apart = _octaves_apart(function, twins[b, 0], start)[0]
        if gap < SAME_CURVE * spread and apart < least - 1.0:
            least = apart
            copy(twins[b, 0], model)


@stage
def _converge(given: Vector, constants: Vector, rows: Matrix, weights: Vector, final: bool) -> tuple[Vector, int]:
    """Also the first parameter whose effect those before it can mimic, or -1."""
    model, function = np.empty(len(given)), _function(constants, len(given))
    copy(given, model)
    if final:
        _nearest_twin(function, constants[TABLE : TABLE + len(model)], model, rows, weights)
    system = _least_squares(function, model, rows, weights, final)
    for a in range(len(model)):
        whole = system[a, a]
        for b in range(a + 1):
            for k in range(b):
                system[a, b] -= system[a, k] * system[b, k] / system[k, k]
        if not system[a, a] > DEPENDENT * whole:
            return model, a
    return model, -1


@stage
def _measure(constants: Vector, size: int, rows: Matrix) -> float:
    """Set the parameters' sizes from their slopes at the start. Returns the spread of y."""
    function, n, work = _function(constants, size), rows.shape[1], np.empty(rows.shape[1])
    terms, y = _values(function, constants[TABLE : TABLE + size], rows, 0, n, True), rows[len(rows) - 1]
    for k in range(size):
        height = slope = 0.0
        for i in range(n):
            if abs(terms[0, i]) < math.inf:
                height, slope = maximum(abs(terms[0, i] + y[i]), height), maximum(abs(terms[k + 1, i]), slope)
        # A parameter that hardly matters at the start may matter elsewhere.
        ratio = height / slope if height and slope else 1.0
        function.sizes[k] *= minimum(ratio, 1e3) if constants[TABLE + k] else ratio
    count = 0
    for i in range(n):
        work[count] = y[i]
        count += abs(y[i]) < math.inf
    if not count:
        return 1.0
    finite, tail = work[:count], count // 20  # A peak may hold few of the rows.
    spread = select(finite, count - 1 - tail) - select(finite, tail)
    if not spread:
        spread = maximum(abs(select(finite, 0)), abs(select(finite, count - 1)))
    return 0.25 * spread if spread else 1.0


@cache
def _spec(size: int, columns: int, bounded: bool, caller: type) -> ModelSpec:
    """All but what depends on the function and the rows."""
    batch, iterations, reliability = PACES[caller]
    solver, own = Solver(solve, size, 1, batch, reliability), refit if bounded else None
    block = interfaces.BLOCK if caller is Compiled else PYTHON_BLOCK
    return ModelSpec(
        "curve",
        Kernels(solver, squared_residuals, jacobian, retract, size, dim=1, dof=size, refit=own, block=block),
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
        extent = _measure.run(constants, size, np.ascontiguousarray(sample))

        def predict(vector: Vector, rows: Matrix) -> Vector:
            return _predict.run(vector, constants, np.ascontiguousarray(rows))

        def as_given(rows: Matrix) -> Matrix:
            return rows if steps is None else np.vstack((rows[:-1], steps.rounded(rows[-1])))

        def distances(vector: Vector, frame: Frame, rows: Matrix) -> Vector:
            return np.fmin(np.abs(predict(vector, rows) - as_given(rows)[-1]), math.inf)

        def converge(vector: Vector, rows: Matrix, weights: Vector, final: bool) -> tuple[Vector, str | None]:
            vector, loose = _converge.run(vector, constants, as_given(rows), weights, final)
            reason = f"The rows do not determine {names[loose]}: it has no effect there, or other parameters mimic it."
            return vector, None if loose < 0 else reason

        def encode(model: Curve, frame: Frame) -> Vector:
            return np.reshape(model.params, size).clip(table[LOW], table[HIGH])

        spec = _spec(size, firsts[-1], bounds is not None, type(caller))._replace(
            encode=encode,
            decode=lambda vector, frame: Curve(vector.copy(), f, names),
            extent=extent,
            constants=lambda frame, alive=caller: constants,  # type: ignore[misc]
            place=(0, firsts[1]),
            nonlinear=Nonlinear(start, predict, converge),
            names=titles,
            distances=distances if steps else None,
        )
        return Problem(spec, dict(zip(firsts, columns, strict=False)), noise=noise)

    def _at(self, x: Any, params: Array) -> Array:
        if self.function is None:
            raise ValueError("the function was not stored with this curve; give it as Fit.from_json(text, function=f)")
        return np.asarray(evaluate(self.function, as_argument(x), params), float)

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
        return columns_of(x, length)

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
