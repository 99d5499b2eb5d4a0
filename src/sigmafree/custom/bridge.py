"""Kernels that hand the work to Python. `constants[HANDLE]` is the handle of the object that does it."""

import math

from numba import objmode

from sigmafree.core.callbacks import call
from sigmafree.jit.algebra import fill
from sigmafree.jit.arrays import IndexMatrix, Matrix, Tensor, Vector
from sigmafree.jit.compile import callback, helper
from sigmafree.jit.lanes import WIDTH

# A call into Python costs as much as this many packs of NumPy, so the first call measures them all.
LEAD = 64
HANDLE = 0


@helper
def _unpadded(rows: Matrix, stop: int) -> int:
    end = min(stop * WIDTH, rows.shape[1])
    while end and math.isnan(rows[0, end - 1]):
        end -= 1
    return end


@callback
def solve(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    with objmode(found="int64"):
        found = call(constants[HANDLE], "solve", rows, samples, models)
    return found


@callback
def squared_residuals(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    if start and stop <= LEAD:
        return
    first, end = start * WIDTH, _unpadded(rows, max(stop, LEAD))
    fill(squares[end : max(stop, LEAD) * WIDTH], math.inf)
    handle, number, address = constants[HANDLE], model[0], rows.ctypes.data
    if first < end:
        with objmode():
            call(handle, "squared_residuals", number, address, rows, first, end, squares)


@callback
def jacobian(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    first, end = start * WIDTH, _unpadded(rows, stop)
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
