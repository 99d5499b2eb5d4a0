"""A user's model with Numba kernels. The engine's vector is the model's `parameters`."""

from functools import cache, cached_property
from typing import Any

import numpy as np

from sigmafree.custom.problem import NUDGE, CustomProblem, is_valid
from sigmafree.engine.interfaces import Geometry
from sigmafree.jit.algebra import copy
from sigmafree.jit.arrays import IndexMatrix, Matrix, Tensor, Vector
from sigmafree.jit.compile import Kernel, inlined, stage
from sigmafree.jit.lanes import WIDTH, stack_floats
from sigmafree.models.linear import step
from sigmafree.models.problem import geometry_of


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
    def measure(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
        parameters, row = stack_floats(size), stack_floats(columns)  # Local copies let the loop vectorise.
        for k in range(size):
            parameters[k] = model[k]
        for i in range(start * WIDTH, stop * WIDTH):
            errors, square = errors_at(parameters, rows, i, row), 0.0
            for c in range(dim):
                square += errors[c] * errors[c]
            squares[np.uint64(i)] = square

    @stage
    def linearise(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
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

    return solve, measure, linearise, step


class CompiledProblem(CustomProblem):
    @cached_property
    def geometry(self) -> Geometry:
        kind, size = self.kind, np.size(self.example.parameters)  # type: ignore[attr-defined]
        kernels = _kernels(kind.solve_kernel, kind.residual_kernel, kind.sample_size, len(self.table), size, self.dim)
        solutions = getattr(kind, "solutions", 1)
        geometry = geometry_of(
            kernels, sample_size=kind.sample_size, solutions=solutions, size=size, dim=self.dim, dof=size
        )
        return geometry._replace(dof=self.dof)

    def decode(self, vector: Vector) -> Any:
        return self.kind.from_parameters(vector.copy())

    def encode(self, model: Any) -> Vector:
        return np.array(model.parameters, float).ravel()

    @property
    def validity(self) -> Any:  # type: ignore[override]
        return is_valid if hasattr(self.kind, "is_valid") else None
