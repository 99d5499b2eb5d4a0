"""The quickest way to call a user's f(x, *parameters) that gives the same values as SciPy's way."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numba import njit, objmode
from numba.extending import is_jitted

from sigmafree.checks import as_real
from sigmafree.core.callbacks import call, handle_of
from sigmafree.jit.arrays import Array, Indices, Matrix, Tensor, Vector
from sigmafree.jit.compile import Kernel, callback, inlined, stage
from sigmafree.jit.internals import address_in
from sigmafree.jit.lanes import stack_floats
from sigmafree.jit.pointers import address_of
from sigmafree.solvers.descent import values

PROBE_ROWS = np.array(((0.9, 0.35, 0.62), (0.48, 0.1, 0.48)))  # As shares of the rows: out of order, with a repeat.


class Variables(NamedTuple):
    """The caller's x."""

    given: Any  # As `curve_fit` would pass it on.
    columns: Array | None  # One row for each observation, if it holds numbers.
    axis: int | None  # Its axis that lists the variables, if it has one.

    def laid_out(self, x: Array) -> Array:
        """From an array whose first axis lists the variables."""
        return x[0] if self.axis is None else x.transpose(*range(1, x.ndim), 0) if self.axis else x


def as_argument(x: Any) -> Any:
    """What has columns by name, or is no array, is f's own business."""
    return as_real(x, "x").astype(float) if isinstance(x, list | tuple) or _is_array(x) else x


def _is_array(x: Any) -> bool:
    return hasattr(x, "__array__") and not hasattr(x, "columns")


def variables_of(x: Any, length: int) -> Variables:
    given = as_argument(x)
    with suppress(ValueError):
        array = as_real(list(given.values()) if isinstance(given, Mapping) else given, "x").astype(float, copy=False)
        if array.shape == (length,):
            return Variables(given, array[:, None], None)
        if array.ndim == 2 and array.size and length in array.shape:
            axis = int(array.shape[1] != length or hasattr(x, "columns"))
            return Variables(given, array if axis else array.T, axis)
    return Variables(given, None, None)


def columns_of(x: Any, length: int) -> Array:
    """A column for each variable; or the rows' numbers, if x holds none."""
    columns = variables_of(x, length).columns
    return np.arange(length)[:, None] if columns is None else columns


@np.errstate(all="ignore")
def evaluate(f: Callable[..., Any], x: Any, parameters: Any) -> Any:
    try:
        return f(x, *parameters)
    except OverflowError:  # Python's own functions raise it where NumPy's give infinity.
        return math.nan


@callback
def in_python(handle: float, parameters: Tensor, x: Tensor, groups: Indices, out: Tensor) -> None:
    with objmode():
        call(handle, "values", parameters, x, groups, out)


class Whole:
    """f sees all of the caller's x each time, as it must if a row's value depends on the others: a convolution, an
    integral, a shift by x[0]. The last of the table's variables is then each row's number."""

    def __init__(self, f: Callable[..., Any], variables: Variables, length: int) -> None:
        self.f, self.variables, self.length = f, variables, length
        self.address, self.handle = address_of(in_python, values), handle_of(self)

    def values(self, parameters: Tensor, x: Tensor, groups: Indices, out: Tensor) -> None:
        given = self.variables.given
        for sets, rows, lines in zip(parameters, x[-1, groups].astype(np.int64), out, strict=True):
            for one, line in zip(sets, lines, strict=True):
                found = evaluate(self.f, given.copy() if isinstance(given, np.ndarray) else given, one)
                line[:] = np.broadcast_to(np.ravel(found), self.length)[rows]


class ByRows(Whole):
    """f sees only the rows that are wanted, under one set of parameters at a time."""

    def values(self, parameters: Tensor, x: Tensor, groups: Indices, out: Tensor) -> None:
        for sets, group, lines in zip(parameters, groups, out, strict=True):
            for one, line in zip(sets, lines, strict=True):
                line[:] = evaluate(self.f, self.variables.laid_out(x[:, group].copy()), one)


class Broadcast(Whole):
    """f sees every sample and every set of parameters at once."""

    def values(self, parameters: Tensor, x: Tensor, groups: Indices, out: Tensor) -> None:
        if parameters.size == parameters.shape[2]:
            out[:] = evaluate(self.f, self.variables.laid_out(x[:, groups[0]].copy()), parameters[0, 0])
        else:
            rows = self.variables.laid_out(x.take(groups, 1)[:, :, None])
            out[:] = evaluate(self.f, rows, parameters.transpose(2, 0, 1)[..., None])


def _as_tuple(size: int) -> Callable[[Vector], Any]:
    """Compiled code can spread only a tuple into arguments, and must know its length."""
    if size == 1:
        return inlined(lambda vector: (vector[0],))
    before = _as_tuple(size - 1)
    return inlined(lambda vector: before(vector) + (vector[size - 1],))


def _row_by_row(f: Any, size: int, variables: int, axis: int | None) -> Kernel[Any, Any]:
    spread, row_of = _as_tuple(size), inlined((lambda row: row[0]) if axis is None else (lambda row: row))

    @stage
    def loop(handle: float, parameters: Tensor, x: Tensor, groups: Indices, out: Tensor) -> None:
        row = stack_floats(variables)
        for b in range(len(out)):
            for s in range(out.shape[1]):
                arguments, group = spread(parameters[b, s]), np.uint64(groups[b])
                for i in range(out.shape[2]):
                    for column in range(variables):
                        row[column] = x[column, group, i]
                    out[b, s, i] = f(row_of(row), *arguments)

    return loop


def _in_arrays(f: Any, size: int, variables: int, axis: int | None) -> Kernel[Any, Any]:
    spread, flat, turned = _as_tuple(size), axis is None, axis == 1

    @stage
    def loop(handle: float, parameters: Tensor, x: Tensor, groups: Indices, out: Tensor) -> None:
        own: Matrix = np.empty((variables, out.shape[2]))
        for b in range(len(out)):
            for s in range(out.shape[1]):
                for column in range(variables):
                    for i in range(out.shape[2]):
                        own[column, i] = x[column, groups[b], i]
                if flat:
                    found = f(own[0], *spread(parameters[b, s]))
                elif turned:
                    found = f(own.T, *spread(parameters[b, s]))
                else:
                    found = f(own, *spread(parameters[b, s]))
                for i in range(out.shape[2]):
                    out[b, s, i] = found[i] if len(found) == out.shape[2] else math.nan

    return loop


class Compiled:
    """A Numba function, linked into a kernel. Its first use in a process compiles that."""

    handle = 0.0

    def __init__(self, loop: Any) -> None:
        self.loop, self.address, self.proven = loop, address_in(loop), False

    def values(self, parameters: Tensor, x: Tensor, groups: Indices, out: Tensor) -> None:
        self.loop(0.0, parameters, x, groups, out)


@lru_cache(64)
def _compiled(f: Any, size: int, variables: int, axis: int | None) -> Compiled | None:
    """A loop over single rows allocates nothing, but not every function can take one."""
    if is_jitted(f):  # On single numbers, it would raise where its arrays divide by zero.
        f = njit(f.py_func, error_model="numpy", fastmath=f.targetoptions.get("fastmath", False))
    for form in (_row_by_row, _in_arrays):
        with suppress(Exception):
            return Compiled(form(f, size, variables, axis).run)
    return None


def _expected(f: Callable[..., Any], given: Any, length: int, parameters: Vector) -> Vector:
    """An exception from f here is the caller's to see."""
    found = np.asarray(evaluate(f, given.copy() if isinstance(given, np.ndarray) else given, parameters))
    if found.dtype.kind not in "fiub" or found.size not in (1, length):
        raise ValueError(f"f must give {length} real numbers, one for each y, not {found.dtype} {found.shape}")
    return found.ravel() if found.size == length else np.full(length, found.item())


def caller_of(
    f: Callable[..., Any], variables: Variables, length: int, size: int, trials: Callable[[], tuple[Vector, Vector]]
) -> Whole | Compiled:
    """`trials` gives two sets of parameters, on which each shortcut must agree with a plain call."""
    columns, jitted = variables.columns, is_jitted(f) or hasattr(f, "_dispatcher")  # As `numba.vectorize` makes.
    compiled = _compiled(f, size, columns.shape[1], variables.axis) if jitted and columns is not None else None
    if compiled and compiled.proven:
        return compiled
    sets = trials()
    expected = np.array([_expected(f, variables.given, length, parameters) for parameters in sets], float)
    if columns is not None and length:
        rows = (PROBE_ROWS * length).astype(np.int64)
        x, expected = np.ascontiguousarray(columns.T[:, rows]), expected[:, rows].swapaxes(0, 1)
        out, finite = np.empty(expected.shape), np.isfinite(expected)
        for caller in (compiled if jitted else Broadcast(f, variables, length), ByRows(f, variables, length)):
            with suppress(Exception):  # f was not written for this shortcut.
                caller.values(np.array((sets, sets)), x, np.arange(2), out)  # type: ignore[union-attr]
                if (np.abs(out[finite] - expected[finite]) <= 1e-10 * np.abs(expected[finite])).all() and finite.any():
                    if caller is compiled and compiled:
                        compiled.proven = bool(finite.all() and np.ptp(expected[:, 0]))
                    return caller  # type: ignore[return-value]
    return Whole(f, variables, length)
