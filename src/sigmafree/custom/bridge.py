"""Kernels that hand the work to Python. `constants[HANDLE]` is the handle of the object that does it."""

import math

import numpy as np
from numba import objmode

from sigmafree.core.callbacks import call
from sigmafree.jit.algebra import fill
from sigmafree.jit.arrays import IndexMatrix, Matrix, Tensor, Vector
from sigmafree.jit.compile import callback
from sigmafree.jit.lanes import WIDTH
from sigmafree.solvers.descent import unpadded

# A call into Python costs as much as this many packs of NumPy, so the first call measures them all.
LEAD = 64
# The constants keep the latest models' residuals on those first rows, each in the line that its number gives.
LINES = 16
HANDLE, ADDRESS, NUMBERS, LEADS = 0, 1, 2, 2 + LINES


@callback
def solve(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    batch, handle, address = np.empty((len(samples), samples.shape[1], len(rows))), constants[HANDLE], rows.ctypes.data
    for s in range(len(samples)):
        for member in range(samples.shape[1]):
            for column in range(len(rows)):
                batch[s, member, column] = rows[column, samples[s, member]]
    end = unpadded(rows, LEAD * WIDTH)
    with objmode(first="int64", found="int64"):
        first, found = call(handle, "solve", batch, address, rows, end)
    for k in range(found):
        models[k, 0] = first + k
    return found


@callback
def squared_residuals(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    handle, number, address, line = constants[HANDLE], int(model[0]), rows.ctypes.data, int(model[0]) % LINES
    lead = 0 if start else unpadded(rows, LEAD * WIDTH)
    first, end = max(start, LEAD) * WIDTH, unpadded(rows, stop * WIDTH)
    missing = 0 if constants[ADDRESS] == address and constants[NUMBERS + line] == number else lead
    if missing or first < end:
        with objmode():
            call(handle, "squared_residuals", number, address, rows, missing, first, end, squares)
    if not start:
        errors = constants[LEADS + line * LEAD * WIDTH :]
        for i in range(lead):
            squares[i] = errors[i] * errors[i]
        fill(squares[lead : LEAD * WIDTH], math.inf)
    fill(squares[max(first, end) : stop * WIDTH], math.inf)


@callback
def jacobian(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    first, end = start * WIDTH, max(unpadded(rows, stop * WIDTH), start * WIDTH)
    fill(out[0, 0, end - first :], math.inf)
    handle, number = constants[HANDLE], model[0]
    with objmode():
        call(handle, "jacobian", number, rows, first, end, out)


@callback
def retract(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    with objmode():
        moved[0] = call(constants[HANDLE], "retract", model[0], delta)


@callback
def refit(model: Vector, constants: Vector, rows: Matrix, weights: Vector, moved: Vector) -> bool:
    with objmode():
        moved[0] = call(constants[HANDLE], "refit", rows, weights)
    return bool(moved[0] >= 0)
