"""A user's model in plain NumPy. The engine's vector is just the model's number in a list."""

from typing import Any, NamedTuple

import numpy as np

from sigmafree.core.callbacks import handle_of
from sigmafree.core.problem import Problem
from sigmafree.core.spec import Kernels, Solver
from sigmafree.custom import bridge
from sigmafree.custom.probe import NUDGE, UserModel, is_valid
from sigmafree.jit.arrays import Array, IndexMatrix, Matrix, Tensor, Vector

MAX_SOLUTIONS = 64
BLOCK = 1024  # Packs linearised in one call, whose own cost then hardly counts.


class Entry(NamedTuple):
    model: Any
    sample: Array | None = None  # The rows that it was solved from, and which of their solutions it is.
    branch: int = 0


class Interpreter:
    """Refinement moves the model's `parameters` if it has them, or else calls its `least_squares`.

    A model with neither is refined through its solver: the sample's coordinates are its parameters.
    """

    def __init__(self, user: UserModel) -> None:
        self.user, self.kind = user, user.kind
        self.entries: list[Entry] = []
        self.parametrised = hasattr(self.kind, "from_parameters")
        self.refits = hasattr(self.kind, "least_squares") and not self.parametrised
        self._block: tuple[tuple[int, ...], list[Array]] = ((), [])
        self._nudged: tuple[float, list[tuple[Any, float]]] = (-1, [])

    def problem(self) -> Problem:
        user, refit = self.user, bridge.refit if self.refits else None
        directions = 0 if self.refits else self.kind.sample_size * user.columns
        if self.parametrised and user.example is not None:
            directions = np.size(user.example.parameters)
        solver, sizes = (
            Solver(bridge.solve, self.kind.sample_size, MAX_SOLUTIONS),
            (1, user.dim, user.dof, (user.dim, directions), tuple(range(directions))),
        )
        kernels = Kernels(
            solver, bridge.squared_residuals, bridge.jacobian, bridge.retract, *sizes, refit=refit, block=BLOCK
        )
        constants = np.array([handle_of(self)])
        return user.problem(kernels, self.encode, self.decode, constants=lambda frame: constants)

    def _number(self, entry: Entry) -> int:
        self.entries.append(entry)
        return len(self.entries) - 1

    def decode(self, vector: Vector) -> Any:
        return self.entries[int(vector[0])].model

    def encode(self, model: Any) -> Vector:
        return np.array([self._number(Entry(model))], float)

    def solve(self, rows: Matrix, samples: IndexMatrix, models: Matrix) -> int:
        first = len(self.entries)
        batch = rows.take(samples.T, axis=1)
        for sample, *arrays in zip(batch.transpose(2, 0, 1), *self.user.arrays(batch), strict=True):
            found = self.user.models_of(arrays)
            if len(found) > MAX_SOLUTIONS:
                raise ValueError(f"{self.user.noun}.from_sample gave {len(found)} models; the limit is {MAX_SOLUTIONS}")
            self.entries += [Entry(model, sample, branch) for branch, model in enumerate(found)]
        count = len(self.entries) - first
        models[:count, 0] = range(first, first + count)
        return count

    def squared_residuals(
        self, number: float, address: int, rows: Matrix, first: int, end: int, squares: Vector
    ) -> None:
        # Most hypotheses see only the first block. Its views hold their memory, so an address cannot be reused.
        if self._block[0] != (key := (address, first, end)):
            self._block = key, self.user.arrays(rows[:, first:end])
        errors = self.user.errors(self.entries[int(number)].model, self._block[1])
        if len(errors) == 1:
            np.square(errors[0], out=squares[first:end], dtype=float)
        else:
            np.einsum("ij,ij->j", errors, errors, out=squares[first:end], dtype=float)

    def _moved(self, entry: Entry, delta: Vector) -> Entry:
        """The entry itself, if the move leaves no valid model."""
        if self.parametrised:
            parameters = np.asarray(entry.model.parameters)
            model = self.kind.from_parameters(parameters + delta.reshape(parameters.shape))
            return Entry(model) if is_valid(model) else entry
        if entry.sample is None:
            return entry
        sample = entry.sample + delta.reshape(entry.sample.shape)
        models = self.user.models_of(self.user.arrays(sample))
        return Entry(models[entry.branch], sample, entry.branch) if entry.branch < len(models) else entry

    def _neighbours(self, number: float) -> list[tuple[Any, float]]:
        """The model nudged along each direction, and by how much. Every block of rows asks for the same ones."""
        if self._nudged[0] != number:
            entry = self.entries[int(number)]
            if self.parametrised:
                sizes = np.abs(np.ravel(entry.model.parameters))
                sizes = np.maximum(sizes, 1e-3 * sizes.max() or 1.0)
            else:
                sizes = np.repeat(self.user.sizes, self.kind.sample_size)
            nudged = [(self._moved(entry, delta).model, delta.sum()) for delta in np.diag(NUDGE * sizes)]
            self._nudged = number, nudged
        return self._nudged[1]

    def jacobian(self, number: float, rows: Matrix, first: int, end: int, out: Tensor) -> None:
        arrays = self.user.arrays(rows[:, first:end])
        out[0, :, : end - first] = errors = self.user.errors(self.entries[int(number)].model, arrays)
        for direction, (model, nudge) in enumerate(() if self.refits else self._neighbours(number)):
            with np.errstate(invalid="ignore"):
                out[1 + direction, :, : end - first] = (self.user.errors(model, arrays) - errors) / nudge

    def retract(self, number: float, delta: Vector) -> int:
        return self._number(self._moved(self.entries[int(number)], delta))

    def refit(self, rows: Matrix, weights: Vector) -> int:
        used = weights.nonzero()[0]
        if len(used) < self.kind.sample_size:
            return -1
        model = self.kind.least_squares(*self.user.arrays(rows.take(used, axis=1)), weights[used])
        return self._number(Entry(model)) if model is not None and is_valid(model) else -1
