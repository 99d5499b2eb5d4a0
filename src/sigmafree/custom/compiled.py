"""A user's model with Numba kernels. The engine's vector is the model's `parameters`."""

from functools import cache
from typing import Any

import numpy as np

from sigmafree.core.problem import Problem
from sigmafree.core.spec import Kernels, Solver
from sigmafree.custom.probe import UserModel, is_valid
from sigmafree.jit.algebra import copy
from sigmafree.jit.arrays import IndexMatrix, Matrix, Tensor, Vector
from sigmafree.jit.compile import Kernel, inlined, stage
from sigmafree.jit.lanes import WIDTH, stack_floats
from sigmafree.models.linear import retract
from sigmafree.solvers.descent import NUDGE


@cache
def _kernels(solver: Any, residual: Any, m: int, columns: int, size: int, dim: int) -> tuple[Kernel[Any, Any], ...]:
    """The user's kernels for one sample and one row, looped over a batch and a block."""
    components = residual if dim > 1 else inlined(lambda parameters, row: (residual(parameters, row),))

    @inlined
    def errors_at(parameters: Vector, rows: Matrix, i: int, row: Vector) -> Any:
        for column in range(columns):
            row[column] = rows[column, np.uint64(i)]
        return components(parameters, row)

    @stage
    def solve(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
        sample, found, most = stack_floats(m, columns), 0, len(models) // WIDTH
        for s in range(len(samples)):
            for member in range(m):
                for column in range(columns):
                    sample[member, column] = rows[column, samples[s, member]]
            found += min(max(solver(sample, models[found : found + most]), 0), most)
        return found

    @stage
    def squared_residuals(
        model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector
    ) -> None:
        parameters, row = stack_floats(size), stack_floats(columns)  # Local copies let the loop vectorise.
        for k in range(size):
            parameters[k] = model[k]
        for i in range(start * WIDTH, stop * WIDTH):
            errors, square = errors_at(parameters, rows, i, row), 0.0
            for c in range(dim):
                square += errors[c] * errors[c]
            squares[np.uint64(i)] = square

    @stage
    def jacobian(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
        parameters, row, largest = stack_floats(size), stack_floats(columns), 0.0
        for k in range(size):
            largest = max(largest, abs(model[k]))
        for k in range(size + 1):
            copy(model, parameters)
            nudge = NUDGE * max(abs(model[k - 1]), 1e-3 * largest if largest else 1.0)
            parameters[k - 1] += nudge if k else 0.0
            for i in range((stop - start) * WIDTH):
                errors = errors_at(parameters, rows, start * WIDTH + i, row)
                for c in range(dim):
                    out[k, c, i] = (errors[c] - out[0, c, i]) / nudge if k else errors[c]

    return solve, squared_residuals, jacobian


def compiled_problem(user: UserModel) -> Problem:
    kind, size = user.kind, np.size(user.example.parameters)  # type: ignore[attr-defined]
    solve, squares, derivatives = _kernels(
        kind.solve_kernel, kind.residual_kernel, kind.sample_size, user.columns, size, user.dim
    )
    solver, free = Solver(solve, kind.sample_size, getattr(kind, "solutions", 1)), tuple(range(size))
    kernels = Kernels(solver, squares, derivatives, retract, size, user.dim, user.dof, (user.dim, size), free)
    return user.problem(
        kernels,
        lambda model: np.array(model.parameters, float).ravel(),
        lambda vector: kind.from_parameters(vector.copy()),
        validity=is_valid if hasattr(kind, "is_valid") else None,
    )
